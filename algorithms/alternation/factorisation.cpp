#include <ds2p/algorithms/alternation/factorisation.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/kernels/cpu/updates/atom_updates.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kRoundsInStep = 10;
constexpr int64_t kSweeps = 4;
constexpr int64_t kFirstRowsPerAtom = 32;
constexpr int64_t kGrowth = 4;
constexpr int64_t kMostValues = int64_t{1} << 26;
// Fitting n of the rows misleads by about atoms/n of the error. They are used up once a step gains this share of that.
constexpr double kAskedShare = 0.3;
// What a step must gain once it has all the rows.
constexpr double kLeastGain = 1e-3;

// One of X and D, with a row for each atom.
struct Factor {
  at::Tensor values;
  at::Tensor ahead;  // Carried on by the momentum.

  void descend(const at::Tensor& gram, const at::Tensor& targets, double momentum) {
    const at::Tensor next = ahead.clone();
    AT_DISPATCH_FLOATING_TYPES(next.scalar_type(), "descend_nonnegative", [&] {
      cpu::AtomUpdates<scalar_t>::descend_nonnegative(matrix_view<const scalar_t>(gram),
                                                      matrix_view<const scalar_t>(targets), kSweeps,
                                                      matrix_view<scalar_t>(next));
    });
    ahead = std::exchange(values, next).lerp(next, 1 + momentum).relu_();
  }

  void exchange(State& state) {
    state("values", values);
    state("ahead", ahead);
  }
};

// Y [n, features], held for its two products.
class Rows {
 public:
  Rows() = default;
  explicit Rows(const Source& rows) : energy_(rows.norms(0, rows.size()).square().sum().item<double>()) {
    if (rows.is_sparse()) {
      sparse_ = rows.sparse_slice(0, rows.size());
      transposed_ = sparse_.transposed();
    } else {
      dense_ = rows.all();
    }
  }

  [[nodiscard]] double energy() const { return energy_; }
  // D·Yᵀ [atoms, n]
  [[nodiscard]] at::Tensor along(const at::Tensor& atoms) const {
    return dense_.defined() ? blocked_product(atoms, dense_.t()) : reconstruct(sparse_, atoms.t()).t().contiguous();
  }
  // XᵀY [atoms, features], for `codes` Xᵀ.
  [[nodiscard]] at::Tensor mixed(const at::Tensor& codes) const {
    return dense_.defined() ? blocked_product(codes, dense_) : reconstruct(transposed_, codes.t()).t().contiguous();
  }

 private:
  double energy_ = 0;
  at::Tensor dense_;
  SparseCodes sparse_;
  SparseCodes transposed_;
};

at::Tensor gram_of(const at::Tensor& rows) { return blocked_product(rows, rows.t()); }

double inner_product(const at::Tensor& left, const at::Tensor& right) {
  return left.to(at::kDouble).mul(right).sum().item<double>();
}

class Factorisation final : public LayerLearner {
 public:
  Factorisation(const at::Tensor& start, int64_t seed)
      : seed_(seed), atoms_{start.contiguous(), start.contiguous()}, dictionary_(start) {}

  Source begin_stage(const Source& data) override {
    const int64_t atoms = dictionary_.size(0);
    const int64_t width = atoms + (data.is_sparse() ? 0 : data.features());
    return data.sample(std::max(kMostValues / width, kFirstRowsPerAtom * atoms), Random(seed_, "factorisation"));
  }

  Step step(const Source& samples) override {
    const int64_t atoms = dictionary_.size(0);
    if (used_up_) take_more(samples);
    const int64_t count = codes_.values.size(1);
    if (std::exchange(held_, count) != count) rows_ = first_rows(samples, count);
    const double before = error_;
    for (int64_t round = 0; round < kRoundsInStep; ++round) alternate();
    if (!std::isfinite(error_)) throw Divergence("the factorisation gave NaN or an infinity");
    dictionary_ = Layer{atoms_.values, 0, /*nonnegative=*/true}.projected();

    const bool all = count == samples.size();
    const double least = all ? kLeastGain : kAskedShare * static_cast<double>(atoms) / static_cast<double>(count);
    used_up_ = !(before - error_ > std::max(least * error_, rounding_level(dictionary_.scalar_type())));
    Step report{{{"residual", std::sqrt(error_)},
                 {"nonzeros", codes_.values.count_nonzero().item<double>() / static_cast<double>(count)}},
                std::nullopt,
                static_cast<double>(count) / static_cast<double>(samples.size()) / 2};
    if (used_up_ && all)
      report.converged =
          fmt::format("the fit stopped improving, at a residual of {:.2g} of the signal", std::sqrt(error_));
    used_up_ = used_up_ && !all;
    return report;
  }

  [[nodiscard]] const at::Tensor& dictionary() const override { return dictionary_; }
  [[nodiscard]] EncoderOptions encoder() const override {
    return {.omp = greedy_options(dictionary_, {dictionary_.size(0), /*nonnegative=*/true})};
  }

  void exchange(State& state) override {
    state("atoms", atoms_);
    state("codes", codes_);
    state("dictionary", dictionary_);
    state("error", error_);
    state("streak", streak_);
    state("used_up", used_up_);
  }

 private:
  static Rows first_rows(const Source& samples, int64_t count) {
    return Rows(samples.subset(at::arange(count)).undivided());
  }

  void take_more(const Source& samples) {
    const int64_t wanted =
        codes_.values.defined() ? kGrowth * codes_.values.size(1) : kFirstRowsPerAtom * dictionary_.size(0);
    const int64_t count = 2 * wanted > samples.size() ? samples.size() : wanted;
    atoms_ = {dictionary_, dictionary_};
    const SparseCodes exact = code_all(dictionary_, samples.subset(at::arange(count)), encoder().omp).codes;
    codes_.values = codes_.ahead = exact.to_dense().t().contiguous();
    error_ = std::numeric_limits<double>::infinity();
    streak_ = 0;
  }

  // The momentum grows as in FISTA, and falls back when the error rises.
  void alternate() {
    const double momentum = static_cast<double>(streak_) / static_cast<double>(streak_ + 3);
    codes_.descend(gram_of(atoms_.ahead), rows_.along(atoms_.ahead), momentum);
    const at::Tensor gram = gram_of(codes_.ahead);
    const at::Tensor targets = rows_.mixed(codes_.ahead);
    atoms_.descend(gram, targets, momentum);
    const double change =
        inner_product(gram, gram_of(atoms_.values.to(at::kDouble))) - 2 * inner_product(targets, atoms_.values);
    const double error = std::max(1 + change / rows_.energy(), 0.0);
    ++streak_;
    if (error > std::exchange(error_, error)) {
      streak_ /= 2;
      atoms_.ahead = atoms_.values;
      codes_.ahead = codes_.values;
    }
  }

  int64_t seed_;
  Rows rows_;
  int64_t held_ = 0;  // How many rows those are.
  Factor atoms_;
  Factor codes_;
  at::Tensor dictionary_;
  double error_ = 1;  // Squared, as a share of the rows' energy.
  int64_t streak_ = 0;
  bool used_up_ = true;
};

}  // namespace

std::unique_ptr<LayerLearner> nonnegative_factorisation(const at::Tensor& start, int64_t seed) {
  return std::make_unique<Factorisation>(start, seed);
}

}  // namespace ds2p::internal
