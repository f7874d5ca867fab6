#include <ds2p/core/model.h>

namespace ds2p {

bool EncoderOptions::nonnegative() const {
  const std::array by_coder{omp.nonnegative, lasso.nonnegative, threshold.nonnegative,
                            unrolled.nonnegative != Nonnegative::kNone};
  return by_coder.at(static_cast<size_t>(coder));
}

EncoderOptions EncoderOptions::scaled(double factor) const {
  EncoderOptions result = *this;
  result.omp.tolerance *= factor;
  result.omp.min_gain *= factor;
  result.lasso.lambda *= factor;
  result.lasso.tolerance *= factor;
  result.threshold.threshold *= factor;
  result.unrolled.lambda_start *= factor;
  for (double& lambda : result.unrolled.lambda) lambda *= factor;
  if (result.cutoff) *result.cutoff *= factor;
  return result;
}

std::string Span::label() const {
  return first == last ? fmt::format("layer {}", first) : fmt::format("layers {}-{}", first, last);
}

std::vector<int64_t> Model::sparsity() const {
  if (!encoder) return {};
  std::vector<int64_t> counts{encoder->omp.sparsity};
  for (int64_t l = 0; l + 1 < depth(); ++l) counts.push_back(dictionaries[l].ne(0).sum(1).max().item<int64_t>());
  return counts;
}

Model Model::to(at::ScalarType dtype) const {
  Model converted = *this;
  for (at::Tensor& dictionary : converted.dictionaries) dictionary = dictionary.to(dtype);
  return converted;
}

}  // namespace ds2p
