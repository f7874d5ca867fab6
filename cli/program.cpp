#include <ds2p/cli/program.h>

#include <array>
#include <exception>

#include <ATen/Parallel.h>
#include <CLI/CLI.hpp>
#include <fmt/ranges.h>
#include <torch/version.h>

#include <ds2p/cli/commands.h>
#include <ds2p/experiments/config.h>
#include <ds2p/kernels/cpu/target.h>

namespace ds2p {
namespace {

constexpr int kMaxThreads = 1024;

// A flag that sets one key of the config.
struct RunFlag {
  const char* name;
  const char* key;
  const char* value;  // "PATH" and "NAME" are strings as typed.
  const char* help;
};

constexpr std::array<RunFlag, 15> kRunFlags{{
    {"--seed", "seed", "N", "Seed of the data, the start and the batches"},
    {"--dtype", "dtype", "NAME", "float32 or float64"},
    {"--data", "data.path", "PATH", "A .npy array [samples, features], an image, or a folder of either"},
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

class Parser {
 public:
  Parser() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version",
                          fmt::format("ds2p {} (LibTorch {}, {})", DS2P_VERSION, TORCH_VERSION, cpu::simd_target()));
    add_training();
    add_coding();
    CLI::App& report = add("report", "Rebuild or merge reports from saved runs", "runs/a runs/b --out both.html",
                           "FILE.html", report_command);
    report.add_option("DIR", arguments_.folders, "Run folders, or folders of them")->required();
  }

  int run(const std::vector<std::string>& words, Streams streams) {
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error, streams.out, streams.messages) == 0 ? 0 : kExitBadInput;
    }
    return command_(arguments_, streams);
  }

 private:
  using Command = int (*)(const Arguments&, Streams);

  CLI::App& add(const char* name, const char* help, const char* example, const char* out, Command command) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.footer(fmt::format("Example: ds2p {} {}", name, example))->callback([this, command] { command_ = command; });
    app.add_option("--out", arguments_.out, "Where the results go")
        ->type_name(out)
        ->required()
        ->check([](const std::string& path) { return path.empty() ? "it is empty" : ""; });
    app.add_option_function<int>("--threads", at::set_num_threads, "Threads to use; results do not depend on it")
        ->check(CLI::Range(1, kMaxThreads));
    return app;
  }

  void add_flag(CLI::App& app, const RunFlag& flag) {
    const bool is_text = flag.value == std::string_view("PATH") || flag.value == std::string_view("NAME");
    const auto set = [this, flag, is_text](const std::string& text) {
      arguments_.patches.push_back(patch_at(flag.key, is_text ? Json(text) : typed_value(text)));
    };
    app.add_option_function<std::string>(flag.name, set, flag.help)->type_name(flag.value);
  }

  void add_config(CLI::App& app, size_t flags) {
    app.add_option("CONFIG", arguments_.config, "A JSON config, which flags override");
    app.add_flag("--overwrite", arguments_.overwrite, "Replace what an earlier run left in the folder");
    for (const RunFlag& flag : std::span(kRunFlags).first(flags)) add_flag(app, flag);
    const auto set = [this](const std::vector<std::string>& settings) {
      for (const std::string& setting : settings) {
        const size_t equals = setting.find('=');
        require(equals != std::string::npos && equals > 0, "--set takes key.path=VALUE, not {:?}", setting);
        arguments_.patches.push_back(patch_at(setting.substr(0, equals), typed_value(setting.substr(equals + 1))));
      }
    };
    app.add_option_function<std::vector<std::string>>("--set", set, "Set any config key")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_training() {
    const std::string methods = fmt::to_string(fmt::join(names(Method{}), ", "));
    CLI::App& train = add("train", "Learn a model with one learner",
                          "--data my.npy --atoms 800,200 --sparsity 3,3 --out runs/a", "DIR", train_command);
    add_config(train, kRunFlags.size());
    add_flag(train, {"--method", "method", "NAME", methods.c_str()});
    CLI::App& compare = add("compare", "Run several learners on the same data and start",
                            "configs/paper.json --out runs/paper", "DIR", compare_command);
    add_config(compare, kRunFlags.size());
    compare.add_option("--method", arguments_.methods, "Any of " + methods)
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_config(add("generate", "Write synthetic data with its codes and its truth", "configs/paper.json --out paper",
                   "DIR", generate_command),
               kGenerateFlags);
  }

  CLI::App& add_model(CLI::App& app, const char* input, const char* help) {
    app.add_option("MODEL", arguments_.model, "A .safetensors model, a run folder, or a .npy matrix of atoms")
        ->required();
    app.add_option(input, arguments_.input, help)->required();
    app.add_option("--dtype", arguments_.dtype, "float32 or float64; left out, the model's");
    app.add_option("--device", "Only cpu: the coders run there")->check(CLI::IsMember({"cpu"}));
    return app;
  }

  void add_coding() {
    CLI::App& encode = add_model(add("encode", "Turn signals into sparse codes, by default as the model was trained to",
                                     "runs/a my.npy --out codes.npz", "FILE.npz|npy", encode_command),
                                 "DATA", "A .npy array, a folder of them, or an image");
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
    add_model(add("decode", "Turn codes back into signals or an image", "runs/a codes.npz --out signals.npy", "FILE",
                  decode_command),
              "CODES", "A .npz or .npy file");
  }

  CLI::App app_{"Deep sparse dictionary learning.", "ds2p"};
  Arguments arguments_;
  Command command_ = nullptr;
};

}  // namespace

int run_program(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& messages) {
  const auto fail = [&](const char* message, int status) {
    messages << "ds2p: " << message << '\n';
    return status;
  };
  try {
    return Parser().run(arguments, {out, messages});
  } catch (const InputError& error) {
    return fail(error.what(), kExitBadInput);
  } catch (const c10::Error& error) {
    return fail(error.what_without_backtrace(), kExitFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kExitFailed);
  }
}

}  // namespace ds2p
