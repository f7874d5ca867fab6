#include <ds2p/cli/program.h>

#include <array>
#include <exception>
#include <utility>

#include <ATen/Parallel.h>
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <ds2p/cli/commands.h>
#include <ds2p/cli/signals.h>
#include <ds2p/cli/study_commands.h>
#include <ds2p/core/runtime/files.h>
#include <ds2p/experiments/config/config.h>
#include <ds2p/kernels/cpu/simd/target.h>

namespace ds2p {
namespace {

constexpr int kMaxThreads = 1024;

constexpr const char* kOverview = R"(Examples:
  ds2p train --data my.csv --atoms 256 --sparsity 5 --out runs/a
  ds2p encode runs/a my.csv --out codes.npz
  ds2p denoise noisy.png --out clean.png

Run ds2p COMMAND --help for a command's flags and examples.)";

constexpr const char* kModelHelp = "A .safetensors model, a run folder, or an array of atoms";
constexpr const char* kOverwriteImages = "Replace images that are already in an --out folder";

// A flag that sets one key of the config.
struct RunFlag {
  const char* name;
  const char* key;
  const char* value;  // "PATH" and "NAME" are strings as typed.
  const char* help;
};

constexpr std::array<RunFlag, 16> kRunFlags{{
    {"--seed", "seed", "N", "Seed of the data, the start and the batches"},
    {"--dtype", "dtype", "NAME", "float32 or float64"},
    {"--data", "data.path", "PATH", "An array [samples, features], a table, an image, or a folder of them"},
    {"--patch", "data.preprocessing.patch", "N", "Side of an image patch"},
    {"--atoms", "atoms", "N,...", "Each layer's atom count, the deepest first"},
    {"--sparsity", "sparsity", "N,...", "Non-zeros of a code, then of an atom of layer 1, and so on"},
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

class Parser {
 public:
  Parser() {
    app_.require_subcommand(1);
    app_.get_formatter()->enable_footer_formatting(false);
    app_.set_version_flag("--version",
                          fmt::format("ds2p {} (LibTorch {}, {})", DS2P_VERSION, TORCH_VERSION, cpu::simd_target()));
    add_training();
    add_coding();
    add_imaging();
    add_studies();
    app_.footer(kOverview);
    CLI::App& report = add("report", "Rebuild or merge reports from saved runs",
                           {"runs/a --out a.html", "runs/a runs/b --out both.html"}, "FILE.html", report_command);
    report.add_option("DIR", arguments_.folders, "Run folders, or folders of them")->required();
  }

  int run(const std::vector<std::string>& words, Streams streams, const TeamPointer& team) {
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error, streams.out, streams.messages) == 0 ? 0 : kExitBadInput;
    }
    arguments_.team = team;
    // The leader does the other commands alone.
    const bool divides = command_ == train_command || command_ == compare_command || command_ == encode_command ||
                         command_ == sweep_command;
    return divides || leads(team) ? command_(arguments_, streams) : 0;
  }

 private:
  using Command = int (*)(const Arguments&, Streams);

  CLI::App& add(const char* name, const char* help, const std::vector<const char*>& examples, const char* out,
                Command command) {
    CLI::App& app = *app_.add_subcommand(name, help);
    std::string footer = "Examples:";
    for (const char* example : examples) footer += fmt::format("\n  ds2p {} {}", name, example);
    app.footer(footer)->callback([this, command] { command_ = command; });
    if (out != nullptr) {
      app.add_option("--out", arguments_.out, "Where the results go")
          ->type_name(out)
          ->required()
          ->check([](const std::string& path) { return path.empty() ? "it is empty" : ""; });
    }
    app.add_option_function<int>("--threads", at::set_num_threads, "Threads to use; results do not depend on it")
        ->check(CLI::Range(1, kMaxThreads));
    return app;
  }

  void add_flag(CLI::App& app, const RunFlag& flag) {
    const bool is_text = flag.value == std::string_view("PATH") || flag.value == std::string_view("NAME");
    const auto set = [this, flag, is_text](const std::string& text) {
      arguments_.patches.push_back(is_text ? patch_at(flag.key, text) : typed_patch(flag.key, text));
    };
    app.add_option_function<std::string>(flag.name, set, flag.help)->type_name(flag.value);
  }

  void add_config(CLI::App& app, size_t flags) {
    app.add_option("CONFIG", arguments_.config, "A JSON config, which flags override");
    app.add_flag("--overwrite", arguments_.overwrite, "Replace what an earlier run left in the folder");
    if (flags > kGenerateFlags)
      app.add_flag("--resume", arguments_.resume, "Go on from the last checkpoint in the folder");
    for (const RunFlag& flag : std::span(kRunFlags).first(flags)) add_flag(app, flag);
    const auto set = [this](const std::vector<std::string>& settings) {
      for (const std::string& setting : settings) {
        const size_t equals = setting.find('=');
        require(equals != std::string::npos && equals > 0, "--set takes key.path=VALUE, not {:?}", setting);
        arguments_.patches.push_back(typed_patch(setting.substr(0, equals), setting.substr(equals + 1)));
      }
    };
    app.add_option_function<std::vector<std::string>>("--set", set, "Set any config key")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_reading(CLI::App& app) {
    for (const RunFlag& flag : kReadingFlags) add_flag(app, flag);
    const auto set = [this](int64_t given) { arguments_.patches.push_back(patch_at("data.transpose", given > 0)); };
    app.add_flag_function("--transpose,!--no-transpose", set, "Samples are columns");
  }

  void add_run(CLI::App& app) {
    add_config(app, kRunFlags.size());
    add_reading(app);
    for (const auto& [step, help] : kPreprocessingFlags) {
      const auto set = [this, key = fmt::format("data.preprocessing.{}", step)] {
        arguments_.patches.push_back(patch_at(key, true));
      };
      app.add_flag_callback(fmt::format("--{}", step), set, help);
    }
  }

  void add_seeds(CLI::App& app, const char* help) {
    app.add_option("--seeds", arguments_.study.seeds, help)->check(CLI::Range(1, static_cast<int>(kMaxSweepRuns)));
  }

  void add_training() {
    const std::string methods = fmt::to_string(fmt::join(names(Method{}), ", "));
    CLI::App& train = add("train", "Learn a model with one learner",
                          {"--data my.npy --atoms 800,200 --sparsity 3,3 --out runs/a",
                           "--data sets.npz:train --centre --whiten --atoms 256 --sparsity 5 --out runs/b",
                           "--data photos/ --method online --atoms 256 --sparsity 5 --seconds 10 --out runs/c",
                           "configs/paper.json --set data.generator.snr=30 --out runs/d"},
                          "DIR", train_command);
    add_run(train);
    add_flag(train, {"--method", "method", "NAME", methods.c_str()});
    CLI::App& compare = add("compare", "Run several learners on the same data and start",
                            {"configs/paper.json --out runs/paper",
                             "--data my.csv --method ksvd,online --atoms 64 --sparsity 4 --out runs/both"},
                            "DIR", compare_command);
    add_run(compare);
    add_seeds(compare, "Repeat with so many seeds, and show the spread");
    compare.add_option("--method", arguments_.methods, "Any of " + methods)
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_config(add("generate", "Write synthetic data with its codes and its truth",
                   {"configs/paper.json --out paper", "configs/paper.json --seed 1 --dtype float64 --out paper-1"},
                   "DIR", generate_command),
               kGenerateFlags);
  }

  static CLI::App& on_cpu(CLI::App& app) {
    app.add_option("--device", "Only cpu: the coders run there")->type_name("NAME")->check(CLI::IsMember({"cpu"}));
    return app;
  }

  CLI::App& add_model(CLI::App& app, const char* input, const char* help) {
    app.add_option("MODEL", arguments_.model, kModelHelp)->required();
    app.add_option(input, arguments_.input, help)->required();
    app.add_option("--dtype", arguments_.dtype, "float32 or float64; left out, the model's");
    return on_cpu(app);
  }

  void add_coding() {
    CLI::App& encode =
        add_model(add("encode", "Turn signals into sparse codes, by default as the model was trained to",
                      {"runs/a my.npy --out codes.npz", "runs/a my.csv --coder lasso --lambda 0.1 --out codes.npy",
                       "runs/a gappy.npy --mask gaps.npy --sparsity 5 --out codes.npz"},
                      "FILE.npz|npy|csv", encode_command),
                  "DATA", "An array, a table, an image, or a folder of them");
    encode.add_option("--mask", arguments_.mask, "Shaped like DATA, and non-zero where an entry is to be ignored")
        ->type_name("PATH");
    add_reading(encode);
    CoderChoice& coder = arguments_.coder;
    encode.add_option("--coder", coder.coder, "omp, lasso, bpdn, threshold or unrolled");
    encode.add_option("--sparsity", coder.sparsity, "Most atoms in a code")->check(CLI::PositiveNumber);
    encode.add_option("--lambda", coder.lambda, "L1 weight, or the level for threshold")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::NonNegativeNumber);
    encode.add_option("--tolerance", coder.tolerance, "Residual norm at which omp and bpdn stop")
        ->check(CLI::NonNegativeNumber);
    encode.add_option("--unroll", coder.unroll, "Iterations of the unrolled coder")->check(CLI::PositiveNumber);
    encode.add_flag("--nonnegative", coder.nonnegative, "Allow no negative coefficient");
    add_model(
        add("decode", "Turn codes back into signals or an image",
            {"runs/a codes.npz --out signals.npy", "runs/c photo-codes.npz --out photo.png"}, "FILE", decode_command),
        "CODES", "A sparse .npz file, or any dense array")
        .add_flag("--overwrite", arguments_.overwrite, kOverwriteImages);
  }

  CLI::App& add_image(CLI::App& app) {
    app.add_option("IMAGE", arguments_.input,
                   "PNG, JPEG, TIFF, BMP, WebP, PGM, PPM or a .npy array, or a folder of them")
        ->required();
    app.add_option("--seed", arguments_.seed, "Seed of the patches that are learnt from");
    app.add_flag("--overwrite", arguments_.overwrite, kOverwriteImages);
    return on_cpu(app);
  }

  void add_imaging() {
    CLI::App& denoise = add_image(add("denoise", "Remove white noise from a grey or colour image",
                                      {"noisy.png --out clean.png", "noisy.tif --sigma 25 --fast --out clean.tif",
                                       "photos/ --model runs/c --out cleaned/"},
                                      "IMAGE", denoise_command));
    denoise.add_option("--sigma", arguments_.sigma,
                       "The noise's standard deviation in the image's units; left out, estimated");
    denoise.add_option("--model", arguments_.model, "Use this model's atoms instead of learning from the image")
        ->type_name("MODEL");
    denoise.add_flag("--fast", arguments_.fast, "Trade some quality for speed");
    add_image(add("inpaint", "Fill an image's missing pixels", {"scratched.png --mask scratches.png --out mended.png"},
                  "IMAGE", inpaint_command))
        .add_option(
            "--mask", arguments_.mask,
            "An image or array of the same size, non-zero where a pixel is missing; left out, those with no data")
        ->type_name("PATH");
  }

  void add_studies() {
    StudyArguments& study = arguments_.study;
    CLI::App& sweep = add("sweep", "Run a grid of settings and seeds, and rank them",
                          {"configs/widths.json --out runs/widths",
                           "configs/widths.json --data my.npy --seeds 3 --out runs/mine --resume"},
                          "DIR", sweep_command);
    add_run(sweep);
    add_flag(sweep, {"--method", "method", "NAME", "The learner, in place of any that the config lists"});
    add_seeds(sweep, "How many seeds each cell runs");
    sweep.get_option("CONFIG")->required();

    CLI::App& inspect = add("inspect", "Show a model's coherence, RIP bounds and the assumptions that it meets",
                            {"runs/a", "runs/a --truth paper/truth.safetensors --json"}, nullptr, inspect_command);
    on_cpu(inspect).add_option("MODEL", arguments_.model, kModelHelp)->required();
    inspect.add_option("--truth", study.truth, "Also show the errors against this model")->type_name("MODEL");
    inspect.add_option("--sparsity", arguments_.coder.sparsity, "Non-zeros of a code; left out, the model's budget")
        ->check(CLI::PositiveNumber);

    CLI::App& plan = add("plan", "Say how many samples and how much memory an architecture needs",
                         {"--features 100 --atoms 800,200 --sparsity 3,3"}, nullptr, plan_command);
    for (const RunFlag& flag : kRunFlags) {
      if (flag.value == std::string_view("N,...")) add_flag(plan, flag);
    }
    add_flag(plan, {"--features", "features", "N", "Length of a signal"});
    add_flag(plan, {"--samples", "samples", "N", "Plan for so many samples, not for the recommended count"});
    for (const char* name : {"--features", "--atoms", "--sparsity"}) plan.get_option(name)->required();
    for (CLI::App* app : {&inspect, &plan}) app->add_flag("--json", study.json, "Print JSON instead of text");

    CLI::App& paper = add("paper", "Reproduce the DS2P paper's results in one report",
                          {"--out runs/paper", "--quick --out runs/paper-quick"}, "DIR", paper_command);
    on_cpu(paper).add_flag("--quick", study.quick, "Smaller instances and fewer runs, as a check");
    paper.add_option("--recipe-epochs", study.recipe_epochs, "Epochs of the paper's autoencoder recipe, of its 150")
        ->check(CLI::Range(1, 150));
    paper.add_option("--seed", arguments_.seed, "The first seed")->check(CLI::Range(0, 1 << 30));
    paper.add_flag("--overwrite", arguments_.overwrite, "Replace what an earlier run left in the folder");
    paper.add_flag("--resume", arguments_.resume, "Keep what an earlier run finished");
  }

  CLI::App app_{"Deep sparse dictionary learning.", "ds2p"};
  Arguments arguments_;
  Command command_ = nullptr;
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
    const int status = Parser().run(arguments, {out, messages}, team);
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

}  // namespace ds2p
