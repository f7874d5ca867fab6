/// Options that were given, and that a run would ignore.
#pragma once

#include <string>
#include <vector>

#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

struct UnusedKey {
  std::string key;     ///< As in a config: "autoencoder.unroll".
  std::string reason;  ///< Completes "… has no effect".
};

/// The learner that runs. `auto` is the autoencoder if it is given a key that only that takes, whatever the value.
[[nodiscard]] Method chosen_method(const LearnOptions& options);

/// `has_start` says whether the run starts from a model.
[[nodiscard]] std::vector<UnusedKey> unused_keys(const LearnOptions& options, bool has_start);

/// Refuses the first, if there is any.
void refuse_unused(const std::vector<UnusedKey>& keys);

}  // namespace ds2p::internal
