#include <ds2p/algorithms/alternation/plain_coding.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/cauchy_coder.h>
#include <ds2p/core/storage/state.h>

namespace ds2p::internal {
namespace {

class OmpCoding final : public CodingStep {
 public:
  explicit OmpCoding(const OmpOptions& options) : options_(options) {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    return code_all(dictionary, samples, options_);
  }

  [[nodiscard]] EncoderOptions encoder() const override { return {.coder = Coder::kOmp, .omp = options_}; }

 private:
  OmpOptions options_;
};

class LassoCoding final : public CodingStep {
 public:
  LassoCoding(const CodeBudget& budget, std::optional<double> lambda, Penalty penalty)
      : penalty_(penalty),
        steered_(!lambda),
        target_(kExtraEntries * budget.sparsity),
        options_{.lambda = lambda.value_or(kFirstLambda / std::sqrt(budget.sparsity)),
                 .nonnegative = budget.nonnegative} {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    Coding coding = penalty_ == Penalty::kL1 ? code_all(dictionary, samples, options_) : descend(dictionary, samples);
    if (steered_) {
      const double crowding = std::clamp(coding.codes.mean_nonzeros() / target_, 0.5, 2.0);
      options_.lambda = std::max(options_.lambda * std::pow(crowding, kGain), kLeastLambda);
    }
    return coding;
  }

  [[nodiscard]] EncoderOptions encoder() const override {
    return {.coder = penalty_ == Penalty::kL1 ? Coder::kLasso : Coder::kOmp, .lasso = options_};
  }

  void exchange(State& state) override { state("lambda", options_.lambda); }

 private:
  // Even on exactly sparse data, ℓ1 codes carry about a tenth more entries, all tiny.
  static constexpr double kExtraEntries = 1.1;
  // As a share of a typical coefficient, 1/√sparsity.
  static constexpr double kFirstLambda = 0.3;
  static constexpr double kLeastLambda = 1e-5;
  static constexpr double kGain = 0.3;

  [[nodiscard]] Coding descend(const at::Tensor& dictionary, const Source& samples) const {
    const double step = 0.95 / Layer{dictionary}.squared_norm();
    return code_blocks(dictionary, samples, [&](const at::Tensor& signals, const Block& /*block*/) {
      const at::Tensor codes = cauchy_codes(dictionary, signals, options_.lambda, step, options_.nonnegative);
      return SparseCodes::from_dense(at::hardshrink(codes, cauchy_width(options_.lambda)));
    });
  }

  Penalty penalty_;
  bool steered_;
  double target_;
  LassoOptions options_;
};

}  // namespace

std::unique_ptr<CodingStep> omp_coding(const CodeBudget& budget, double min_gain) {
  return std::make_unique<OmpCoding>(OmpOptions{budget.sparsity, 0, budget.nonnegative, min_gain});
}

std::unique_ptr<CodingStep> lasso_coding(const CodeBudget& budget, std::optional<double> lambda, Penalty penalty) {
  return std::make_unique<LassoCoding>(budget, lambda, penalty);
}

}  // namespace ds2p::internal
