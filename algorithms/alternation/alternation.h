/// The single-layer learner: code the samples, update the dictionary, and repeat. AltMinDict, MOD, K-SVD and online
/// learning differ only in the two steps that they hand it.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include <ds2p/algorithms/alternation/idle_atoms.h>
#include <ds2p/algorithms/alternation/layer_learner.h>
#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/algorithms/updates/updates.h>
#include <ds2p/core/learning/plateau.h>

namespace ds2p::internal {

struct AlternationOptions {
  std::optional<int64_t> batch_size = std::nullopt;  ///< None for all samples in every step.
  int64_t atom_sparsity = 0;                         ///< Most non-zeros in an atom, or 0 for no limit.
  bool nonnegative_atoms = false;
  /// Without a batch size, more samples than this are still taken in batches, of at most this many.
  int64_t most_rows = std::numeric_limits<int64_t>::max();
  /// It has converged after four steps that together lower the cost by less than this share.
  double least_gain = 1e-3;
  /// Mini-batches count as one such step for this many samples an atom, over which their noise averages out.
  int64_t window = 200;
  bool reseeds = true;  ///< Whether idle atoms are replaced.
};

class Alternation final : public LayerLearner {
 public:
  /// `start` is [atoms, features].
  Alternation(const at::Tensor& start, std::unique_ptr<CodingStep> coding, std::unique_ptr<UpdateStep> update,
              const AlternationOptions& options = {});

  Source begin_stage(const Source& data) override;
  [[nodiscard]] std::optional<int64_t> batch_size() const override { return options_.batch_size; }
  Step step(const Source& batch) override;
  void set_coding(std::unique_ptr<CodingStep> coding) { coding_ = std::move(coding); }
  /// A step without the judging of progress. Returns the batch's coding from before the update.
  Coding update(const Source& batch);

  [[nodiscard]] Model model() const override { return {update_->layers(dictionary_), encoder()}; }
  void exchange(State& state) override;

  [[nodiscard]] EncoderOptions encoder() const override { return coding_->encoder(); }
  [[nodiscard]] const at::Tensor& dictionary() const override { return dictionary_; }
  /// The last step's codes, from before its update, or none before the first or with batches.
  [[nodiscard]] std::optional<SparseCodes> last_codes() const override { return last_codes_; }

 private:
  [[nodiscard]] Layer layer_of(const at::Tensor& atoms) const;
  void reseed(const at::Tensor& atoms, const Source& batch, const Coding& coding);
  [[nodiscard]] std::optional<std::string> judge(const Coding& coding);
  [[nodiscard]] double progress(const Coding& coding) const;

  AlternationOptions options_;
  std::unique_ptr<CodingStep> coding_;
  std::unique_ptr<UpdateStep> update_;
  at::Tensor dictionary_;
  std::optional<SparseCodes> last_codes_;
  IdleAtoms idle_;
  Plateau plateau_;
  double window_cost_ = 0;
  int64_t window_samples_ = 0;
  double windows_ = 0;
  double last_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace ds2p::internal
