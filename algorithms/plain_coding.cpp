#include <ds2p/algorithms/plain_coding.h>

#include <algorithm>
#include <cmath>

namespace ds2p {
namespace {

class OmpCoding final : public CodingStep {
 public:
  explicit OmpCoding(const CodeBudget& budget)
      : options_{.sparsity = budget.sparsity, .nonnegative = budget.nonnegative} {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    return code_all(dictionary, samples, options_);
  }

  [[nodiscard]] EncoderOptions encoder() const override { return {.coder = Coder::kOmp, .omp = options_}; }

 private:
  OmpOptions options_;
};

class LassoCoding final : public CodingStep {
 public:
  LassoCoding(const CodeBudget& budget, std::optional<double> lambda)
      : steered_(!lambda),
        target_(kExtraEntries * budget.sparsity),
        options_{.lambda = lambda.value_or(kFirstLambda / std::sqrt(budget.sparsity)),
                 .nonnegative = budget.nonnegative} {}

  Coding code(const at::Tensor& dictionary, const Source& samples) override {
    Coding coding = code_all(dictionary, samples, options_);
    if (steered_) {
      const double crowding = std::clamp(coding.codes.mean_nonzeros() / target_, 0.5, 2.0);
      options_.lambda = std::max(options_.lambda * std::pow(crowding, kGain), kLeastLambda);
    }
    return coding;
  }

  [[nodiscard]] EncoderOptions encoder() const override { return {.coder = Coder::kLasso, .lasso = options_}; }

 private:
  // Even on exactly sparse data, ℓ1 codes carry about a tenth more entries, all tiny.
  static constexpr double kExtraEntries = 1.1;
  // As a share of a typical coefficient, 1/√sparsity.
  static constexpr double kFirstLambda = 0.3;
  static constexpr double kLeastLambda = 1e-5;
  static constexpr double kGain = 0.3;

  bool steered_;
  double target_;
  LassoOptions options_;
};

}  // namespace

std::unique_ptr<CodingStep> omp_coding(const CodeBudget& budget) { return std::make_unique<OmpCoding>(budget); }

std::unique_ptr<CodingStep> lasso_coding(const CodeBudget& budget, std::optional<double> lambda) {
  return std::make_unique<LassoCoding>(budget, lambda);
}

}  // namespace ds2p
