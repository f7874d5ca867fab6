/// Any learner on any signals, in the signals' own units.
///
///     const Learnt learnt = learn(signals, {.atoms = {800, 200}, .sparsity = {3, 3}});
#pragma once

#include <memory>
#include <vector>

#include <ds2p/core/source.h>
#include <ds2p/core/sparse_codes.h>
#include <ds2p/training/learn_options.h>

namespace ds2p {

namespace internal {
struct Stream;
}  // namespace internal

struct Learnt {
  Model model;  ///< After a divergence, the last good one.
  Summary summary;
};

/// data [n, features], as a tensor or a Source. Without a `start`, the learner starts from the data alone.
[[nodiscard]] Learnt learn(const Source& data, const LearnOptions& options, const Dictionaries& start = {},
                           const Watch& watch = {});

/// A mini-batch learner that is fed as data arrives.
///
///     StreamLearner learner({.method = Method::kOnline, .atoms = {256}, .lambda = {0.15}});
///     for (const at::Tensor& batch : batches) learner.update(batch);
///     save_model("model.safetensors", {learner.model()});
class StreamLearner {
 public:
  /// `options.limits` play no part. Give a saved model's dictionaries as `start` to go on from it.
  explicit StreamLearner(LearnOptions options, Dictionaries start = {});
  StreamLearner(StreamLearner&&) noexcept;
  StreamLearner& operator=(StreamLearner&&) noexcept;
  ~StreamLearner();

  /// One step on signals [n, features]. The first rows fix the data's scale and, without a start, become the atoms:
  /// batches are held back until there are enough, and until then the step has no measures.
  Step update(const at::Tensor& signals);

  [[nodiscard]] Model model() const;

  /// All that it has learnt and holds back, for `save_checkpoint`.
  [[nodiscard]] Checkpoint checkpoint();
  /// Goes on from there, as if it had never stopped. Refuses one of a learner with other options or another start.
  void resume(const Checkpoint& checkpoint);

 private:
  std::unique_ptr<internal::Stream> stream_;
};

}  // namespace ds2p
