#include <ds2p/algorithms/search/candidates.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kBlockCandidates = 32;

// R = Y − XD in float32. It is dense, so with sparse samples it is left as that difference.
class Residuals {
 public:
  Residuals(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes)
      : dictionary_(dictionary.to(at::kFloat)), codes_(in_float(codes)) {
    if (samples.is_sparse()) {
      signals_ = in_float(samples.sparse_slice(0, samples.size()));
    } else {
      dense_ = residuals_of(dictionary, samples, codes).to(at::kFloat);
    }
  }

  [[nodiscard]] const at::Tensor& dictionary() const { return dictionary_; }
  [[nodiscard]] const SparseCodes& codes() const { return codes_; }

  [[nodiscard]] at::Tensor row(int64_t index) const {
    if (dense_.defined()) return dense_[index];
    return signals_.slice(index, index + 1)
        .to_dense()
        .sub_(reconstruct(codes_.slice(index, index + 1), dictionary_))[0];
  }

  // R·Cᵀ [n, count], given the `overlaps` D·Cᵀ.
  [[nodiscard]] at::Tensor times(const at::Tensor& atoms, const at::Tensor& overlaps) const {
    return dense_.defined() ? dense_.mm(atoms.t())
                            : reconstruct(signals_, atoms.t()).sub_(reconstruct(codes_, overlaps));
  }

  // Wᵀ·R + Tᵀ·D [count, features], for W [n, count] and T [atoms, count].
  [[nodiscard]] at::Tensor mixed(const at::Tensor& weights, const at::Tensor& of_atoms) const {
    if (dense_.defined()) return weights.t().mm(dense_).addmm_(of_atoms.t(), dictionary_);
    return reconstruct(signals_.transposed(), weights)
        .addmm_(dictionary_.t(), of_atoms - reconstruct(codes_.transposed(), weights))
        .t();
  }

 private:
  static SparseCodes in_float(const SparseCodes& codes) {
    return {codes.offsets, codes.indices, codes.values.to(at::kFloat), codes.atoms};
  }

  at::Tensor dictionary_;
  SparseCodes codes_;
  SparseCodes signals_;
  at::Tensor dense_;
};

// Scores candidates against coded samples, in float32.
class Trades {
 public:
  Trades(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes, bool nonnegative)
      : residuals_(dictionary, samples, codes), least_(nonnegative ? 0 : std::numeric_limits<float>::lowest()) {}

  // What sample `row` wants in place of its weakest atom, which is the likeliest stand-in, or of a random one.
  [[nodiscard]] at::Tensor wish(int64_t row, Random& random) const {
    const auto codes = sparse_view<float>(residuals_.codes());
    const std::span values(codes.row_values(row), codes.support(row).size());
    if (values.empty()) return residuals_.row(row);
    const int64_t weakest = std::ranges::min_element(values, {}, [](float x) { return std::abs(x); }) - values.begin();
    const int64_t entry = random.sign() > 0 ? weakest : random.below(std::ssize(values));
    return residuals_.row(row).add(residuals_.dictionary()[codes.support(row)[entry]], values[entry]);
  }

  // Returns the gains [n, count] of `atoms` [count, features], and Σ ⟨e, c⟩·e over the wishes e that gain from each.
  [[nodiscard]] std::pair<at::Tensor, at::Tensor> score(const at::Tensor& atoms) const {
    const at::Tensor overlaps = residuals_.dictionary().mm(atoms.t());
    const at::Tensor weights = residuals_.times(atoms, overlaps);
    const at::Tensor gains = at::zeros_like(weights);
    const at::Tensor traded = at::zeros_like(overlaps);
    const auto views = std::array{matrix_view<float>(weights), matrix_view<float>(overlaps), matrix_view<float>(gains),
                                  matrix_view<float>(traded)};
    for (int64_t row = 0; row < views[0].rows; ++row)
      score_row(row, views[0].row(row), views[1], views[2].row(row), views[3]);
    return {gains, residuals_.mixed(weights, traded)};
  }

 private:
  // `weights` comes in as ⟨r, c⟩, and leaves as ⟨e, c⟩ for the best trade, or 0.
  void score_row(int64_t row, float* weights, cpu::MatrixView<float> overlaps, float* gains,
                 cpu::MatrixView<float> traded) const {
    const auto codes = sparse_view<float>(residuals_.codes());
    const cpu::Support support = codes.support(row);
    const float* values = codes.row_values(row);
    const auto projection = [&](size_t entry, int64_t c) {
      return std::max(weights[c] + values[entry] * overlaps.row(support[entry])[c], least_);
    };
    for (size_t entry = 0; entry < support.size(); ++entry) {
      for (int64_t c = 0; c < overlaps.columns; ++c) {
        const float p = projection(entry, c);
        gains[c] = std::max(gains[c], p * p - values[entry] * values[entry]);
      }
    }
    for (int64_t c = 0; c < overlaps.columns; ++c) {
      if (gains[c] == 0) {
        weights[c] = 0;
        continue;
      }
      const auto gain = [&](size_t entry) { return std::pow(projection(entry, c), 2) - std::pow(values[entry], 2); };
      const size_t best = std::ranges::max(std::views::iota(size_t{0}, support.size()), {}, gain);
      weights[c] = projection(best, c);
      traded.row(support[best])[c] += weights[c] * values[best];
    }
  }

  Residuals residuals_;
  float least_;
};

}  // namespace

Candidates mine_candidates(const at::Tensor& dictionary, const Source& samples, const Coding& coding, int64_t count,
                           bool nonnegative, Random random) {
  const Trades trades(dictionary, samples, coding.codes, nonnegative);
  const at::Tensor energy = coding.residuals.square().cumsum(0);
  const std::span totals(energy.const_data_ptr<double>(), energy.numel());
  std::vector<at::Tensor> wishes(count);
  for (at::Tensor& wish : wishes)
    wish = trades.wish(std::ranges::lower_bound(totals, random.uniform() * totals.back()) - totals.begin(), random);

  const at::Tensor atoms = unit_rows(at::stack(wishes));
  const at::Tensor gains = atoms.new_empty({count, samples.size()});
  for_each_block(count, kBlockCandidates, [&](const Block& block, int /*worker*/) {
    const at::Tensor some = atoms.slice(0, block.begin, block.end);
    some.copy_(unit_rows(trades.score(some).second));
    gains.slice(0, block.begin, block.end).copy_(trades.score(some).first.t());
  });
  return {atoms.to(dictionary.dtype()), gains};
}

}  // namespace ds2p::internal
