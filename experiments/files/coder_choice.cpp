#include <ds2p/experiments/files/coder_choice.h>

#include <algorithm>
#include <array>

#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {
namespace {

// Basis pursuit denoising is the lasso stopped at a residual instead of at a λ.
enum class Choice : uint8_t { kOmp, kLasso, kThreshold, kUnrolled, kBpdn };
constexpr std::array<std::string_view, 5> names(Choice /*tag*/) {
  return {"omp", "lasso", "threshold", "unrolled", "bpdn"};
}

Choice choice_of(const EncoderOptions& own) {
  return own.coder == Coder::kLasso && own.lasso.tolerance > 0 ? Choice::kBpdn : static_cast<Choice>(own.coder);
}

// Without --coder, the flags that are given pick it.
Choice implied(const std::optional<EncoderOptions>& own, const CoderChoice& flags) {
  if (flags.coder) return static_cast<Choice>(find_name(*flags.coder, names(Choice{}), "--coder", "a coder"));
  const bool unrolled = own && own->coder == Coder::kUnrolled;
  if (flags.unroll || (unrolled && !flags.sparsity && !flags.tolerance && !flags.masked)) return Choice::kUnrolled;
  if (!flags.lambda.empty()) return Choice::kLasso;
  if (flags.sparsity || flags.tolerance || unrolled) return Choice::kOmp;
  if (!own) refuse("the model does not say how to encode: pass --sparsity for OMP, or --lambda for the lasso");
  return choice_of(*own);
}

std::vector<double> lambda_for(const std::optional<EncoderOptions>& own, const CoderChoice& flags) {
  if (!flags.lambda.empty()) return flags.lambda;
  if (own && own->coder == Coder::kUnrolled) return own->unrolled.lambda;
  require(own && own->lasso.lambda > 0 && own->lasso.tolerance == 0, "the model has no λ of its own: pass --lambda");
  return {own.value_or(EncoderOptions{}).lasso.lambda};
}

void refuse_unused(Choice choice, const CoderChoice& flags) {
  const auto check = [&](bool given, std::string_view flag, std::initializer_list<Choice> takers) {
    require(!given || std::ranges::count(takers, choice) > 0, "the coder {} has no use for {}", name_of(choice), flag);
  };
  check(flags.sparsity.has_value(), "--sparsity", {Choice::kOmp, Choice::kThreshold, Choice::kLasso, Choice::kBpdn});
  check(!flags.lambda.empty(), "--lambda", {Choice::kLasso, Choice::kThreshold, Choice::kUnrolled});
  check(flags.lambda.size() > 1, "several values of --lambda", {Choice::kUnrolled});
  check(flags.tolerance.has_value(), "--tolerance", {Choice::kOmp, Choice::kBpdn});
  require(!flags.masked || choice != Choice::kUnrolled, "the coder unrolled cannot take --mask: choose omp or lasso");
  check(flags.unroll.has_value(), "--unroll", {Choice::kUnrolled});
}

OmpOptions omp_options(const Model& model, const CoderChoice& flags, bool nonnegative) {
  require(flags.sparsity || flags.tolerance || model.code_length(), "the coder omp needs --sparsity or --tolerance");
  const int64_t most = std::min(model.dictionaries.front().size(0), model.features());
  const int64_t usual = flags.tolerance ? most : model.code_length().value_or(most);
  return {flags.sparsity.value_or(usual), flags.tolerance.value_or(0), nonnegative};
}

UnrollOptions unroll_options(const Model& model, const CoderChoice& flags) {
  const bool trained = model.encoder && model.encoder->coder == Coder::kUnrolled;
  UnrollOptions options = trained ? model.encoder->unrolled : UnrollOptions{.iterations = 1000};
  options.lambda = lambda_by_layer(lambda_for(model.encoder, flags), model.depth());
  if (!flags.lambda.empty()) options.lambda_start = 0;
  options.iterations = flags.unroll.value_or(options.iterations);
  const bool nonnegative = flags.nonnegative || (model.encoder && model.encoder->nonnegative());
  if (nonnegative) options.nonnegative = std::max(options.nonnegative, Nonnegative::kCodes);
  return options;
}

}  // namespace

EncoderOptions choose_encoder(const Model& model, const CoderChoice& flags) {
  const Choice choice = implied(model.encoder, flags);
  refuse_unused(choice, flags);
  EncoderOptions own = model.encoder.value_or(EncoderOptions{});
  const bool nonnegative = flags.nonnegative || own.nonnegative();
  const bool tuned =
      flags.sparsity || !flags.lambda.empty() || flags.tolerance || flags.unroll || nonnegative != own.nonnegative();
  if (model.encoder && choice == choice_of(own) && !tuned) return own;
  switch (choice) {
    case Choice::kOmp:
      return {.coder = Coder::kOmp, .omp = omp_options(model, flags, nonnegative)};
    case Choice::kLasso:
      return {.coder = Coder::kLasso,
              .lasso = {.lambda = lambda_for(model.encoder, flags).front(),
                        .max_atoms = flags.sparsity,
                        .nonnegative = nonnegative}};
    case Choice::kThreshold:
      if (choice_of(own) == Choice::kThreshold && flags.lambda.empty() && !flags.sparsity)
        return {.coder = Coder::kThreshold,
                .threshold = {own.threshold.threshold, own.threshold.sparsity, nonnegative}};
      return {.coder = Coder::kThreshold,
              .threshold = flags.lambda.empty()
                               ? ThresholdOptions{0, omp_options(model, flags, nonnegative).sparsity, nonnegative}
                               : ThresholdOptions{flags.lambda.front(), flags.sparsity, nonnegative}};
    case Choice::kUnrolled:
      return {.coder = Coder::kUnrolled, .unrolled = unroll_options(model, flags)};
    case Choice::kBpdn:
      break;
  }
  require(flags.tolerance || own.lasso.tolerance > 0, "the coder bpdn needs --tolerance, the residual norm to stop at");
  EncoderOptions options =
      flags.tolerance ? EncoderOptions{.coder = Coder::kLasso, .lasso = {.tolerance = *flags.tolerance}} : own;
  if (flags.sparsity) options.lasso.max_atoms = options.omp.sparsity = *flags.sparsity;
  options.lasso.nonnegative = nonnegative;
  return options;
}

}  // namespace ds2p::internal
