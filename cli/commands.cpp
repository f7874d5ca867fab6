#include <ds2p/cli/commands.h>

#include <algorithm>
#include <map>

#include <ds2p/cli/progress.h>
#include <ds2p/cli/signals.h>
#include <ds2p/cli/study_commands.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/experiments/config/config_keys.h>
#include <ds2p/experiments/files/codec.h>
#include <ds2p/experiments/files/restoration.h>
#include <ds2p/experiments/runs/checkpoints.h>
#include <ds2p/experiments/runs/runs.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/inputs.h>
#include <ds2p/report/report.h>
#include <ds2p/report/sections/verdict.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

int conclude(const std::vector<Run>& runs, const FolderArguments& arguments, const Context& context) {
  if (!leads(context.team)) return 0;

  context.out << verdict_of(runs).text() << "Report: " << fs::absolute(arguments.out / kReportFile).string() << '\n';
  const auto any = [&](Stop stop) {
    return std::ranges::any_of(runs, [&](const Run& run) { return run.summary.training.stop() == stop; });
  };
  if (any(Stop::kInterrupted) || stop_requested()) return kExitInterrupted;
  return any(Stop::kDiverged) ? kExitFailed : 0;
}

Restoration restoration_of(const ImageArguments& arguments, const Context& context) {
  return {arguments.input, arguments.out, arguments.overwrite, notes_on(context.messages),
          show_share(context.messages)};
}

SavedModel model_of(const CodecArguments& arguments) {
  SavedModel saved = open_model(arguments.model);
  if (arguments.dtype)
    saved.model = saved.model.to(parse_options<LearnOptions>({{"dtype", *arguments.dtype}}).scalar_type());
  return saved;
}

}  // namespace

WatchMaker progress_on(std::ostream& messages, const TeamPointer& team) {
  return [&messages, together = team != nullptr](const std::string& name) {
    set_work_to_save(together);
    Watch watch = show_progress(name, messages, stop_requested());
    watch.observe = [show = watch.observe](const Progress& progress) {
      set_work_to_save(true);
      show(progress);
    };
    return watch;
  };
}

Destination destination_of(const FolderArguments& arguments, const Context& context) {
  return {arguments.out, arguments.overwrite, arguments.resume, context.team, notes_on(context.messages, context.team)};
}

Note notes_on(std::ostream& messages, const TeamPointer& team) {
  return [&messages, shown = leads(team)](const std::string& note) {
    if (shown) messages << note << '\n';
  };
}

int train_command(const RunArguments& arguments, const Context& context) {
  refuse_idle_flags(arguments.patches, "train", [](const std::string& key) { return !key.starts_with("sweep"); });
  // With no config, a resumed run takes its own.
  const auto own = arguments.resume && !arguments.config ? checkpointed_config(arguments.out) : std::nullopt;
  const Request request = own ? Request::of_run(*own, arguments.patches) : Request(arguments.config, arguments.patches);
  return conclude({train(request, destination_of(arguments, context), progress_on(context.messages, context.team))},
                  arguments, context);
}

int compare_command(const CompareArguments& arguments, const Context& context) {
  const Request request(arguments.config, arguments.patches);
  refuse_idle_flags(arguments.patches, "compare", [&](const std::string& key) {
    return key != "method" && key != "name" &&
           (!key.starts_with("sweep") || (arguments.seeds && key == "sweep.tolerance"));
  });
  std::vector<Method> methods;
  read_json(Json(arguments.methods), methods, "--method");
  if (arguments.seeds) return compare_seeds_command(arguments, methods, context);
  return conclude(
      compare(request, methods, destination_of(arguments, context), progress_on(context.messages, context.team)),
      arguments, context);
}

int report_command(const ReportArguments& arguments, const Context& context) {
  require(extension_of(arguments.out) == ".html" || extension_of(arguments.out) == ".htm",
          "--out must be an .html file, not {}", arguments.out.string());
  check_output_file(arguments.out, {});
  std::vector<Run> runs;

  std::vector<std::string> origins;
  std::map<std::string, int> holders;
  for (const fs::path& folder : arguments.folders) {
    for (const fs::path& home : run_folders(folder)) {
      ++holders[runs.emplace_back(read_run(home)).summary.name];

      origins.push_back(folder.string());
    }
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    if (holders[runs[i].summary.name] > 1) runs[i].summary.name += fmt::format(" ({})", origins[i]);
  }
  write_file(arguments.out, render_report(runs));
  context.out << "Report: " << fs::absolute(arguments.out).string() << '\n';
  return 0;
}

int generate_command(const RunArguments& arguments, const Context& context) {
  const Request request(arguments.config, arguments.patches);
  refuse_idle_flags(arguments.patches, "generate", [&](const std::string& key) {
    return key.starts_with("data.generator") || key == "data.seed" || key == "dtype" || key == "init_snr" ||
           (key == "seed" && !request.base().data.seed);
  });
  generate(request, {arguments.out, arguments.overwrite});
  context.messages << "Wrote the data, its codes and the truth to " << arguments.out.string() << '\n';
  return 0;
}

int encode_command(const EncodeArguments& arguments, const Context& context) {
  check_codes_path(arguments.out);
  Paths inputs = files_read_from(arguments.input);
  inputs.push_back(model_file_of(arguments.model));
  if (arguments.mask) std::ranges::copy(files_read_from(*arguments.mask), std::back_inserter(inputs));
  DataOptions data;
  for (const Json& patch : arguments.patches) read_json(patch.at("data"), data, "data");
  validate(data, "data");
  require(!data.labels || extension_of(arguments.out) == ".csv", "--labels has no effect unless --out is a .csv file");
  if (data.labels) inputs.push_back(*data.labels);
  if (leads(context.team)) check_output_file(arguments.out, inputs);
  SavedModel saved = model_of(arguments);
  CoderChoice choice = arguments.coder;
  choice.masked = arguments.mask.has_value();
  saved.model.encoder = choose_encoder(saved.model, choice);
  const CodesFile file =
      encode_file(saved, {arguments.input, static_cast<const ReadOptions&>(data), arguments.mask, data.labels},
                  notes_on(context.messages, context.team), context.team);
  if (!leads(context.team)) return 0;
  write_codes(arguments.out, file);
  context.messages << fmt::format("Wrote {} codes with {:.2f} non-zeros each to {}\n", file.codes.rows(),
                                  file.codes.mean_nonzeros(), arguments.out.string());
  if (file.codes.entries() == 0)
    context.messages << "Every code is zero: unless the data is, lower --lambda or --tolerance.\n";
  if (!file.extras.empty() && extension_of(arguments.out) != ".npz") {
    context.messages << "A " << extension_of(arguments.out)
                     << " file holds only the codes. To decode them later, write .npz instead.\n";
  }
  return 0;
}

int decode_command(const DecodeArguments& arguments, const Context& context) {
  const Note note = notes_on(context.messages);
  const SavedModel saved = model_of(arguments);
  decode_file(saved, read_codes(arguments.input, saved.model.dictionaries.front().size(0), note), arguments.out,
              {model_file_of(arguments.model), file_of(arguments.input)}, arguments.overwrite, note);
  context.messages << "Wrote " << arguments.out.string() << '\n';
  return 0;
}

int denoise_command(const DenoiseArguments& arguments, const Context& context) {
  denoise_files(restoration_of(arguments, context), {arguments.sigma, arguments.fast, arguments.seed}, arguments.model);
  return 0;
}

int inpaint_command(const InpaintArguments& arguments, const Context& context) {
  inpaint_files(restoration_of(arguments, context), arguments.mask, arguments.seed);
  return 0;
}

}  // namespace ds2p::internal
