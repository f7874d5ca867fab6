#include <ds2p/data/storage/migrations.h>

#include <ATen/ATen.h>

namespace ds2p::internal {

namespace {

// The search's challenge was a tensor that could be missing, and is an optional number.
void from_version_2(NamedTensors& stage) {
  if (const auto challenge = stage.find("learner.challenge"); challenge != stage.end())
    stage["learner.challenge.value"] = std::exchange(challenge->second, at::scalar_tensor(1, at::kLong));
}

}  // namespace

NamedTensors migrated(NamedTensors stage, int64_t version) {
  if (version <= 2) from_version_2(stage);
  return stage;
}

}  // namespace ds2p::internal
