/// What each command does once its arguments are parsed. Each returns the exit status.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <ds2p/core/runtime/team.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/experiments/files/coder_choice.h>
#include <ds2p/experiments/runs/runs.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitInterrupted = 130;

/// Where a command speaks, and the processes that share its work.
struct Context {
  std::ostream& out;
  std::ostream& messages;
  TeamPointer team;
};

struct FolderArguments {
  std::filesystem::path out;
  bool overwrite = false;
  bool resume = false;
};

struct RunArguments : FolderArguments {
  std::optional<std::filesystem::path> config;
  std::vector<Json> patches;  ///< The flags, as changes to the config.
};

struct CompareArguments : RunArguments {
  std::vector<std::string> methods;
  std::optional<int64_t> seeds;
};

struct ReportArguments {
  std::vector<std::filesystem::path> folders;
  std::filesystem::path out;
};

struct CodecArguments {
  std::filesystem::path model;
  std::filesystem::path input;
  std::optional<std::string> dtype;
  std::filesystem::path out;
};

struct EncodeArguments : CodecArguments {
  std::vector<Json> patches;  ///< The flags that say how to read the data.
  std::optional<std::filesystem::path> mask;
  CoderChoice coder;
};

struct DecodeArguments : CodecArguments {
  bool overwrite = false;
};

struct ImageArguments {
  std::filesystem::path input;
  std::filesystem::path out;
  bool overwrite = false;
  int64_t seed = 0;
};

struct DenoiseArguments : ImageArguments {
  std::optional<double> sigma;
  std::optional<std::filesystem::path> model;
  bool fast = false;
};

struct InpaintArguments : ImageArguments {
  std::optional<std::filesystem::path> mask;
};

/// From a run's first progress on, a signal asks it to stop and save. A `team` always stops together.
[[nodiscard]] WatchMaker progress_on(std::ostream& messages, const TeamPointer& team);
/// Of a `team`, only the leader's are shown.
[[nodiscard]] Note notes_on(std::ostream& messages, const TeamPointer& team = nullptr);
[[nodiscard]] Destination destination_of(const FolderArguments& arguments, const Context& context);

int train_command(const RunArguments& arguments, const Context& context);
int compare_command(const CompareArguments& arguments, const Context& context);
int report_command(const ReportArguments& arguments, const Context& context);
int generate_command(const RunArguments& arguments, const Context& context);
int encode_command(const EncodeArguments& arguments, const Context& context);
int decode_command(const DecodeArguments& arguments, const Context& context);
int denoise_command(const DenoiseArguments& arguments, const Context& context);
int inpaint_command(const InpaintArguments& arguments, const Context& context);

}  // namespace ds2p::internal
