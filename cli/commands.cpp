#include <ds2p/cli/commands.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>

#include <unistd.h>

#include <ds2p/cli/progress.h>
#include <ds2p/cli/study_commands.h>
#include <ds2p/core/files.h>
#include <ds2p/experiments/checkpoints.h>
#include <ds2p/experiments/codec.h>
#include <ds2p/experiments/restoration.h>
#include <ds2p/experiments/runs.h>
#include <ds2p/io/inputs.h>
#include <ds2p/report/report.h>
#include <ds2p/report/verdict.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> interrupted = false;

int conclude(const std::vector<Run>& runs, const Arguments& arguments, Streams streams) {
  if (!leads(arguments.team)) return 0;
  if (!runs.empty()) streams.messages << "Data: " << runs.front().summary.data << '\n';
  streams.out << verdict_of(runs).text() << "Report: " << fs::absolute(arguments.out / kReportFile).string() << '\n';
  const auto any = [&](Stop stop) {
    return std::ranges::any_of(runs, [&](const Run& run) { return run.summary.training.stop() == stop; });
  };
  if (any(Stop::kInterrupted)) return kExitInterrupted;
  return any(Stop::kDiverged) ? kExitFailed : 0;
}

// Before any work, so that none is lost.
void check_out(const Arguments& arguments) {
  fs::path folder = fs::absolute(arguments.out);
  if (!fs::is_directory(folder)) folder = folder.parent_path();
  while (::access(folder.c_str(), F_OK) != 0) folder = folder.parent_path();
  require(fs::is_directory(folder) && ::access(folder.c_str(), W_OK) == 0,
          "--out cannot go into {}: choose a folder that is writable", folder.string());
  for (const fs::path& input : {arguments.model, arguments.input, arguments.mask.value_or("")}) {
    std::error_code missing;
    require(!fs::equivalent(file_of(input), arguments.out, missing),
            "--out is {}, which is also an input: choose another file", input.string());
  }
}

Restoration restoration_of(const Arguments& arguments, Streams streams) {
  check_out(arguments);
  return {arguments.input, arguments.out, arguments.overwrite, notes_on(streams.messages),
          show_share(streams.messages)};
}

SavedModel model_of(const Arguments& arguments) {
  check_out(arguments);
  SavedModel saved = open_model(arguments.model);
  if (arguments.dtype)
    saved.model = saved.model.to(parse_options<LearnOptions>({{"dtype", *arguments.dtype}}).scalar_type());
  return saved;
}

}  // namespace

const std::atomic<bool>& stop_on_signals() {
  interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return interrupted;
}

WatchMaker progress_on(std::ostream& messages) {
  stop_on_signals();
  return [&messages](const std::string& name) { return show_progress(name, messages, interrupted); };
}

Destination destination_of(const Arguments& arguments) {
  return {arguments.out, arguments.overwrite, arguments.resume, arguments.team};
}

Note notes_on(std::ostream& messages) {
  return [&messages](const std::string& note) { messages << note << '\n'; };
}

int train_command(const Arguments& arguments, Streams streams) {
  std::vector<Json> patches = arguments.patches;
  // With no config, a resumed run takes its own.
  if (const auto own = arguments.resume && !arguments.config ? checkpointed_config(arguments.out) : std::nullopt)
    patches.insert(patches.begin(), *own);
  const Request request(arguments.config, patches);
  return conclude({train(request, destination_of(arguments), progress_on(streams.messages))}, arguments, streams);
}

int compare_command(const Arguments& arguments, Streams streams) {
  const Request request(arguments.config, arguments.patches);
  std::vector<Method> methods;
  read_json(Json(arguments.methods), methods, "--method");
  if (arguments.study.seeds) return compare_seeds_command(arguments, methods, streams);
  return conclude(compare(request, methods, destination_of(arguments), progress_on(streams.messages)), arguments,
                  streams);
}

int report_command(const Arguments& arguments, Streams streams) {
  require(extension_of(arguments.out) == ".html" || extension_of(arguments.out) == ".htm",
          "--out must be an .html file, not {}", arguments.out.string());
  std::vector<Run> runs;
  std::vector<fs::path> homes;
  std::vector<std::string> origins;
  std::map<std::string, int> holders;
  for (const fs::path& folder : arguments.folders) {
    for (const fs::path& home : run_folders(folder)) {
      ++holders[runs.emplace_back(read_run(home)).summary.name];
      homes.push_back(home);
      origins.push_back(folder.string());
    }
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    if (holders[runs[i].summary.name] > 1) runs[i].summary.name += fmt::format(" ({})", origins[i]);
  }
  write_report(arguments.out, runs, homes);
  streams.out << "Report: " << fs::absolute(arguments.out).string() << '\n';
  return 0;
}

int generate_command(const Arguments& arguments, Streams streams) {
  generate(Request(arguments.config, arguments.patches).base(), {arguments.out, arguments.overwrite});
  streams.messages << "Wrote the data, its codes and the truth to " << arguments.out.string() << '\n';
  return 0;
}

int encode_command(const Arguments& arguments, Streams streams) {
  check_codes_path(arguments.out);
  SavedModel saved = model_of(arguments);
  CoderChoice choice = arguments.coder;
  choice.masked = arguments.mask.has_value();
  saved.model.encoder = choose_encoder(saved.model, choice);
  const CodesFile file =
      encode_file(saved, arguments.input, arguments.mask, notes_on(streams.messages), arguments.team);
  if (!leads(arguments.team)) return 0;
  write_codes(arguments.out, file);
  streams.messages << fmt::format("Wrote {} codes with {:.2f} non-zeros each to {}\n", file.codes.rows(),
                                  file.codes.mean_nonzeros(), arguments.out.string());
  if (file.codes.entries() == 0)
    streams.messages << "Every code is zero: unless the data is, lower --lambda or --tolerance.\n";
  if (!file.extras.empty() && extension_of(arguments.out) == ".npy") {
    streams.messages << "A .npy file holds only the codes. To decode them later, write .npz instead.\n";
  }
  return 0;
}

int decode_command(const Arguments& arguments, Streams streams) {
  const Note note = notes_on(streams.messages);
  decode_file(model_of(arguments), read_codes(arguments.input, note), arguments.out, arguments.overwrite, note);
  streams.messages << "Wrote " << arguments.out.string() << '\n';
  return 0;
}

int denoise_command(const Arguments& arguments, Streams streams) {
  denoise_files(restoration_of(arguments, streams), {arguments.sigma, arguments.fast, arguments.seed},
                arguments.model.empty() ? std::nullopt : std::optional(arguments.model));
  return 0;
}

int inpaint_command(const Arguments& arguments, Streams streams) {
  inpaint_files(restoration_of(arguments, streams), arguments.mask.value_or(""), arguments.seed);
  return 0;
}

}  // namespace ds2p
