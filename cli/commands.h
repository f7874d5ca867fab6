/// What each command does once its arguments are parsed. Each returns the exit status.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <ds2p/core/options_json.h>
#include <ds2p/core/runtime/team.h>
#include <ds2p/experiments/files/coder_choice.h>
#include <ds2p/experiments/runs/runs.h>
#include <ds2p/io/text.h>

namespace ds2p {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitInterrupted = 130;

/// What only the commands of study_commands.h take.
struct StudyArguments {
  std::optional<int64_t> seeds;
  std::optional<std::filesystem::path> truth;
  bool json = false;
  bool quick = false;
  std::optional<int64_t> recipe_epochs;
};

/// The arguments of every command; each uses some.
struct Arguments {
  std::optional<std::filesystem::path> config;
  std::vector<Json> patches;
  std::vector<std::string> methods;
  std::filesystem::path model;
  std::filesystem::path input;
  std::vector<std::filesystem::path> folders;
  std::optional<std::filesystem::path> mask;
  CoderChoice coder;
  std::optional<double> sigma;
  bool fast = false;
  int64_t seed = 0;
  std::optional<std::string> dtype;
  std::filesystem::path out;
  bool overwrite = false;
  bool resume = false;
  StudyArguments study;
  TeamPointer team;
};

struct Streams {
  std::ostream& out;
  std::ostream& messages;
};

/// From a run's first progress on, a signal asks it to stop and save. A `team` always stops together.
[[nodiscard]] WatchMaker progress_on(std::ostream& messages, const TeamPointer& team);
/// Of a `team`, only the leader's are shown.
[[nodiscard]] Note notes_on(std::ostream& messages, const TeamPointer& team = nullptr);
[[nodiscard]] Destination destination_of(const Arguments& arguments, Streams streams);

int train_command(const Arguments& arguments, Streams streams);
int compare_command(const Arguments& arguments, Streams streams);
int report_command(const Arguments& arguments, Streams streams);
int generate_command(const Arguments& arguments, Streams streams);
int encode_command(const Arguments& arguments, Streams streams);
int decode_command(const Arguments& arguments, Streams streams);
int denoise_command(const Arguments& arguments, Streams streams);
int inpaint_command(const Arguments& arguments, Streams streams);

}  // namespace ds2p
