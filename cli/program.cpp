#include <ds2p/cli/program.h>

#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include <ATen/Parallel.h>
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <ds2p/cli/commands.h>
#include <ds2p/cli/signals.h>
#include <ds2p/cli/study_commands.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/experiments/config/config.h>
#include <ds2p/kernels/cpu/simd/target.h>

namespace ds2p::internal {
namespace {

constexpr int kMaxThreads = 1024;

constexpr const char* kOverview = R"(Examples:
  ds2p train --data my.csv --atoms 256 --sparsity 5 --out runs/a
  ds2p encode runs/a my.csv --out codes.npz
  ds2p denoise noisy.png --out clean.png

Run ds2p COMMAND --help for a command's flags and examples.)";

constexpr const char* kModelHelp = "A .safetensors model, a run folder, or an array of atoms";
constexpr const char* kJsonHelp = "Print JSON instead of text";
constexpr const char* kOverwriteImages = "Replace images that are already in an --out folder";

// A flag that sets one key of the config.
struct RunFlag {
  const char* name;
  const char* key;
  const char* value;  // "PATH" and "NAME" are strings as typed.
  const char* help;
};

constexpr std::array<RunFlag, 17> kRunFlags{{
    {"--seed", "seed", "N", "Seed of the data, the start and the batches"},
    {"--dtype", "dtype", "NAME", "float32 or float64"},
    {"--data", "data.path", "PATH", "An array [samples, features], a table, an image, or a folder of them"},
    {"--patch", "data.preprocessing.patch", "N", "Side of an image patch"},
    {"--atoms", "atoms", "N,...", "Each layer's atom count, the deepest first"},
    {"--sparsity", "sparsity", "N,...", "Non-zeros of a code, then of an atom of layer 1, and so on"},
    {"--explain", "explain", "X", "In place of --sparsity: the share of the variance to explain, as in 0.95"},
    {"--lambda", "lambda", "X,...", "L1 weights in the data's units, held fixed"},
    {"--init", "init", "PATH", "Start from this model instead of from the data"},
    {"--truth", "truth", "PATH", "Score against this model"},
    {"--steps", "limits.steps", "N", "Most updates in each stage"},
    {"--epochs", "limits.epochs", "N", "Most passes in each stage"},
    {"--seconds", "limits.seconds", "X", "Most training time for each learner"},
    {"--batch-size", "batch_size", "N", "Signals in one step"},
    {"--unroll", "autoencoder.unroll", "N", "The encoder's iterations, held fixed"},
    {"--backend", "autoencoder.backend", "NAME", "auto, fused or reference"},
    {"--device", "device", "NAME", "Where the autoencoder runs"},
}};
constexpr size_t kGenerateFlags = 2;

constexpr std::array<RunFlag, 6> kReadingFlags{{
    {"--columns", "data.columns", "LIST", "The columns to read, by name or counted from 1, as in mass,3-7"},
    {"--drop-columns", "data.drop_columns", "LIST", "Columns to leave out"},
    {"--header-rows", "data.header_rows", "N", "How many rows of a table stand above its data"},
    {"--decimal", "data.decimal", "NAME", "point or comma; the other then groups thousands"},
    {"--feature-axes", "data.feature_axes", "N", "How many of an array's last axes are the features"},
    {"--labels", "data.labels", "PATH", "A line of text for each sample"},
}};

// Each switches on the step of data.preprocessing that has its name.
constexpr std::array<std::pair<const char*, const char*>, 4> kPreprocessingFlags{{
    {"centre", "Subtract the mean sample"},
    {"whiten", "ZCA-whiten the samples"},
    {"normalise", "Scale each sample to unit norm"},
    {"colour", "Cut colour patches from images"},
}};

std::string method_names() { return fmt::to_string(fmt::join(names(Method{}), ", ")); }

void add_flag(CLI::App& app, std::vector<Json>& patches, const RunFlag& flag) {
  const bool is_text = flag.value == std::string_view("PATH") || flag.value == std::string_view("NAME");
  const auto set = [&patches, flag, is_text](const std::string& text) {
    patches.push_back(is_text ? patch_at(flag.key, text) : typed_patch(flag.key, text));
  };
  app.add_option_function<std::string>(flag.name, set, flag.help)->type_name(flag.value);
}

void add_config(CLI::App& app, RunArguments& arguments, size_t flags) {
  app.add_option("CONFIG", arguments.config, "A JSON config, which flags override");
  app.add_flag("--overwrite", arguments.overwrite, "Replace what an earlier run left in the folder");
  if (flags > kGenerateFlags)
    app.add_flag("--resume", arguments.resume, "Go on from the last checkpoint in the folder");
  for (const RunFlag& flag : std::span(kRunFlags).first(flags)) add_flag(app, arguments.patches, flag);
  const auto set = [&arguments](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      require(equals != std::string::npos && equals > 0, "--set takes key.path=VALUE, not {:?}", setting);
      arguments.patches.push_back(typed_patch(setting.substr(0, equals), setting.substr(equals + 1)));
    }
  };
  app.add_option_function<std::vector<std::string>>("--set", set, "Set any config key")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_reading(CLI::App& app, std::vector<Json>& patches) {
  for (const RunFlag& flag : kReadingFlags) add_flag(app, patches, flag);
  const auto set = [&patches](int64_t given) { patches.push_back(patch_at("data.transpose", given > 0)); };
  app.add_flag_function("--transpose,!--no-transpose", set, "Samples are columns");
}

void add_run(CLI::App& app, RunArguments& arguments) {
  add_config(app, arguments, kRunFlags.size());
  add_reading(app, arguments.patches);
  for (const auto& [step, help] : kPreprocessingFlags) {
    const auto set = [&arguments, key = fmt::format("data.preprocessing.{}", step)] {
      arguments.patches.push_back(patch_at(key, true));
    };
    app.add_flag_callback(fmt::format("--{}", step), set, help);
  }
  app.add_flag_callback(
      "--nonnegative", [&arguments] { arguments.patches.push_back(patch_at("nonnegative", "codes")); },
      "Allow no negative coefficient");
}

void add_seeds(CLI::App& app, std::optional<int64_t>& seeds, const char* help) {
  app.add_option("--seeds", seeds, help)->check(CLI::Range(1, static_cast<int>(kMaxSweepRuns)));
}

CLI::App& on_cpu(CLI::App& app) {
  app.add_option("--device", "Only cpu: the coders run there")->type_name("NAME")->check(CLI::IsMember({"cpu"}));
  return app;
}

void add_model(CLI::App& app, CodecArguments& arguments, const char* input, const char* help) {
  app.add_option("MODEL", arguments.model, kModelHelp)->required();
  app.add_option(input, arguments.input, help)->required();
  app.add_option("--dtype", arguments.dtype, "float32 or float64; left out, the model's");
  on_cpu(app);
}

void add_image(CLI::App& app, ImageArguments& arguments) {
  app.add_option("IMAGE", arguments.input, "PNG, JPEG, TIFF, BMP, WebP, PGM, PPM or a .npy array, or a folder of them")
      ->required();
  app.add_option("--seed", arguments.seed, "Seed of the patches that are learnt from");
  app.add_flag("--overwrite", arguments.overwrite, kOverwriteImages);
  on_cpu(app);
}

class Parser {
 public:
  Parser() {
    app_.require_subcommand(1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.set_version_flag("--version",
                          fmt::format("ds2p {} (LibTorch {}, {})", DS2P_VERSION, TORCH_VERSION, cpu::simd_target()));
    add_train();
    add_compare();
    add_generate();
    add_encode();
    add_decode();
    add_denoise();
    add_inpaint();
    add_sweep();
    add_inspect();
    add_plan();
    add_paper();
    app_.footer(kOverview);
    add_report();
  }

  int run(const std::vector<std::string>& words, const Context& context) {
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error, context.out, context.messages) == 0 ? 0 : kExitBadInput;
    }
    return chosen_(context);
  }

 private:
  // Which processes of a team take part in a command.
  enum class Ranks : uint8_t { kLeader, kAll };

  // `out` says what --out names, if the command has one. The arguments live as long as the parser.
  template <typename Arguments>
  std::pair<CLI::App&, Arguments&> add(const char* name, const char* help, const std::vector<const char*>& examples,
                                       const char* out, int (*command)(const Arguments&, const Context&),
                                       Ranks ranks = Ranks::kLeader) {
    const auto arguments = std::make_shared<Arguments>();
    const auto carry_out = [=](const Context& context) {
      if (ranks == Ranks::kAll) return command(*arguments, context);
      return leads(context.team) ? command(*arguments, {context.out, context.messages, nullptr}) : 0;
    };
    CLI::App& app = *app_.add_subcommand(name, help);
    std::string footer = "Examples:";
    for (const char* example : examples) footer += fmt::format("\n  ds2p {} {}", name, example);
    app.footer(footer)->callback([this, carry_out] { chosen_ = carry_out; });
    if constexpr (requires { arguments->out; }) {
      app.add_option("--out", arguments->out, "Where the results go")
          ->type_name(out)
          ->required()
          ->check([](const std::string& path) { return path.empty() ? "it is empty" : ""; });
    }
    app.add_option_function<int>("--threads", at::set_num_threads, "Threads to use; results do not depend on it")
        ->check(CLI::Range(1, kMaxThreads));
    return {app, *arguments};
  }

  void add_train() {
    const auto [app, arguments] =
        add("train", "Learn a model with one learner",
            {"--data my.npy --atoms 800,200 --sparsity 3,3 --out runs/a",
             "--data sets.npz:train --centre --whiten --atoms 256 --sparsity 5 --out runs/b",
             "--data photos/ --method online --atoms 256 --sparsity 5 --seconds 10 --out runs/c",
             "configs/paper.json --set data.generator.snr=30 --out runs/d"},
            "DIR", train_command, Ranks::kAll);
    add_run(app, arguments);
    add_flag(app, arguments.patches, {"--method", "method", "NAME", method_names().c_str()});
  }

  void add_compare() {
    const auto [app, arguments] = add("compare", "Run several learners on the same data and start",
                                      {"configs/paper.json --out runs/paper",
                                       "--data my.csv --method ksvd,online --atoms 64 --sparsity 4 --out runs/both"},
                                      "DIR", compare_command, Ranks::kAll);
    add_run(app, arguments);
    add_seeds(app, arguments.seeds, "Repeat with so many seeds, and show the spread");
    app.add_option("--method", arguments.methods, "Any of " + method_names())
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void add_generate() {
    const auto [app, arguments] =
        add("generate", "Write synthetic data with its codes and its truth",
            {"configs/paper.json --out paper", "configs/paper.json --seed 1 --dtype float64 --out paper-1"}, "DIR",
            generate_command);
    add_config(app, arguments, kGenerateFlags);
  }

  void add_encode() {
    const auto [app, arguments] =
        add("encode", "Turn signals into sparse codes, by default as the model was trained to",
            {"runs/a my.npy --out codes.npz", "runs/a my.csv --coder lasso --lambda 0.1 --out codes.npy",
             "runs/a gappy.npy --mask gaps.npy --sparsity 5 --out codes.npz"},
            "FILE.npz|npy|csv", encode_command, Ranks::kAll);
    add_model(app, arguments, "DATA", "An array, a table, an image, or a folder of them");
    app.add_option("--mask", arguments.mask, "Shaped like DATA, and non-zero where an entry is to be ignored")
        ->type_name("PATH");
    add_reading(app, arguments.patches);
    CoderChoice& coder = arguments.coder;
    app.add_option("--coder", coder.coder, "omp, lasso, bpdn, threshold or unrolled");
    app.add_option("--sparsity", coder.sparsity, "Most atoms in a code")->check(CLI::PositiveNumber);
    app.add_option("--lambda", coder.lambda, "L1 weight, or the level for threshold")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::NonNegativeNumber);
    app.add_option("--tolerance", coder.tolerance, "Residual norm at which omp and bpdn stop")
        ->check(CLI::NonNegativeNumber);
    app.add_option("--unroll", coder.unroll, "Iterations of the unrolled coder")->check(CLI::PositiveNumber);
    app.add_flag("--nonnegative", coder.nonnegative, "Allow no negative coefficient");
  }

  void add_decode() {
    const auto [app, arguments] =
        add("decode", "Turn codes back into signals or an image",
            {"runs/a codes.npz --out signals.npy", "runs/c photo-codes.npz --out photo.png"}, "FILE", decode_command);
    add_model(app, arguments, "CODES", "A sparse .npz file, or any dense array");
    app.add_flag("--overwrite", arguments.overwrite, kOverwriteImages);
  }

  void add_denoise() {
    const auto [app, arguments] = add("denoise", "Remove white noise from a grey or colour image",
                                      {"noisy.png --out clean.png", "noisy.tif --sigma 25 --fast --out clean.tif",
                                       "photos/ --model runs/c --out cleaned/"},
                                      "IMAGE", denoise_command);
    add_image(app, arguments);
    app.add_option("--sigma", arguments.sigma,
                   "The noise's standard deviation in the image's units; left out, estimated");
    app.add_option("--model", arguments.model, "Use this model's atoms instead of learning from the image")
        ->type_name("MODEL");
    app.add_flag("--fast", arguments.fast, "Trade some quality for speed");
  }

  void add_inpaint() {
    const auto [app, arguments] =
        add("inpaint", "Fill an image's missing pixels", {"scratched.png --mask scratches.png --out mended.png"},
            "IMAGE", inpaint_command);
    add_image(app, arguments);
    app.add_option(
           "--mask", arguments.mask,
           "An image or array of the same size, non-zero where a pixel is missing; left out, those with no data")
        ->type_name("PATH");
  }

  void add_sweep() {
    const auto [app, arguments] = add("sweep", "Run a grid of settings and seeds, and rank them",
                                      {"configs/widths.json --out runs/widths",
                                       "configs/widths.json --data my.npy --seeds 3 --out runs/mine --resume"},
                                      "DIR", sweep_command, Ranks::kAll);
    add_run(app, arguments);
    add_flag(app, arguments.patches,
             {"--method", "method", "NAME", "The learner, in place of any that the config lists"});
    add_seeds(app, arguments.seeds, "How many seeds each cell runs");
    app.get_option("CONFIG")->required();
  }

  void add_inspect() {
    const auto [app, arguments] =
        add("inspect", "Show a model's coherence, RIP bounds and the assumptions that it meets",
            {"runs/a", "runs/a --truth paper/truth.safetensors --json"}, nullptr, inspect_command);
    on_cpu(app).add_option("MODEL", arguments.model, kModelHelp)->required();
    app.add_option("--truth", arguments.truth, "Also show the errors against this model")->type_name("MODEL");
    app.add_option("--sparsity", arguments.sparsity, "Non-zeros of a code; left out, the model's budget")
        ->check(CLI::PositiveNumber);
    app.add_flag("--json", arguments.json, kJsonHelp);
  }

  void add_plan() {
    const auto [app, arguments] = add("plan", "Say how many samples and how much memory an architecture needs",
                                      {"--features 100 --atoms 800,200 --sparsity 3,3"}, nullptr, plan_command);
    for (const RunFlag& flag : kRunFlags) {
      if (flag.value == std::string_view("N,...")) add_flag(app, arguments.patches, flag);
    }
    add_flag(app, arguments.patches, {"--features", "features", "N", "Length of a signal"});
    add_flag(app, arguments.patches,
             {"--samples", "samples", "N", "Plan for so many samples, not for the recommended count"});
    for (const char* name : {"--features", "--atoms", "--sparsity"}) app.get_option(name)->required();
    app.add_flag("--json", arguments.json, kJsonHelp);
  }

  void add_paper() {
    const auto [app, arguments] = add("paper", "Reproduce the DS2P paper's results in one report",
                                      {"--out runs/paper", "--quick --out runs/paper-quick"}, "DIR", paper_command);
    on_cpu(app).add_flag("--quick", arguments.quick, "Smaller instances and fewer runs, as a check");
    app.add_option("--recipe-epochs", arguments.recipe_epochs, "Epochs of the paper's autoencoder recipe, of its 150")
        ->check(CLI::Range(1, 150));
    app.add_option("--seed", arguments.seed, "The first seed")->check(CLI::Range(0, 1 << 30));
    app.add_flag("--overwrite", arguments.overwrite, "Replace what an earlier run left in the folder");
    app.add_flag("--resume", arguments.resume, "Keep what an earlier run finished");
  }

  void add_report() {
    const auto [app, arguments] =
        add("report", "Rebuild or merge reports from saved runs",
            {"runs/a --out a.html", "runs/a runs/b --out both.html"}, "FILE.html", report_command);
    app.add_option("DIR", arguments.folders, "Run folders, or folders of them")->required();
  }

  CLI::App app_{"Deep sparse dictionary learning.", "ds2p"};
  std::function<int(const Context&)> chosen_;
};

}  // namespace

int run_program(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& messages,
                const TeamPointer& team) {
  const auto fail = [&](const char* message, int status) {
    messages << "ds2p: " << message << '\n';
    return status;
  };
  const SignalHandling signals;
  const int64_t written = files_written();
  try {
    const int status = Parser().run(arguments, {out, messages, team});
    return out.flush() || status != 0 ? status : fail("cannot write to standard output", kExitFailed);
  } catch (const InputError& error) {
    // A refusal promises that nothing has changed. An input that turns out bad later fails the command.
    return fail(error.what(), files_written() == written ? kExitBadInput : kExitFailed);
  } catch (const std::bad_alloc&) {
    return fail("out of memory", kExitFailed);
  } catch (const c10::Error& error) {
    return fail(error.what_without_backtrace(), kExitFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kExitFailed);
  }
}

}  // namespace ds2p::internal
