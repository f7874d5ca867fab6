/// Seeing to it that a checkpoint is resumed by the job that made it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ds2p/core/source.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

using MayChange = std::function<bool(const std::string& key, const Json& before, const Json& now)>;

/// In words, how the second options differ from the first, but for limits that grow or go, and for what `may_change`.
[[nodiscard]] std::vector<std::string> changes_between(const Json& first, const Json& second,
                                                       const MayChange& may_change = nullptr);

/// What a run was given.
struct JobRecord {
  LearnOptions options;
  std::string inputs;  ///< Identifies the data and the start.

  void add_to(Checkpoint& checkpoint) const;
  /// Refuses a checkpoint that records another job. Those of version 1 record none.
  void check(const Checkpoint& checkpoint) const;
};

/// A hash of the `start` and of any `data`.
[[nodiscard]] std::string fingerprint_of_inputs(const Dictionaries& start, const std::optional<Source>& data);

}  // namespace ds2p::internal
