#include <ds2p/core/model.h>

namespace ds2p {

std::variant<OmpOptions, LassoOptions, ThresholdOptions, UnrollOptions> EncoderOptions::chosen() const {
  return std::array<decltype(chosen()), 4>{omp, lasso, threshold, unrolled}.at(static_cast<size_t>(coder));
}

bool EncoderOptions::nonnegative() const {
  return std::visit([](const auto& options) { return options.nonnegative != decltype(options.nonnegative){}; },
                    chosen());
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

std::optional<int64_t> Model::code_length() const {
  return !budget && encoder && encoder->coder == Coder::kOmp ? encoder->omp.sparsity : budget;
}

Shape Model::shape() const {
  Shape found{atom_counts(dictionaries), {code_length().value_or(0)}};
  if (encoder && encoder->nonnegative()) found.nonnegative = depth() > 1 ? Nonnegative::kAll : Nonnegative::kCodes;
  for (const at::Tensor& inner : at::TensorList(dictionaries).slice(0, depth() - 1)) {
    found.sparsity.push_back(std::max<int64_t>(inner.ne(0).sum(1).max().item<int64_t>(), 1));
    if (inner.lt(0).any().item<bool>()) found.nonnegative = std::min(found.nonnegative, Nonnegative::kCodes);
  }
  found.nonnegative_atoms = found.nonnegative != Nonnegative::kNone && dictionaries.back().ge(0).all().item<bool>();
  return found;
}

Model Model::to(at::ScalarType dtype) const {
  Model converted = *this;
  for (at::Tensor& dictionary : converted.dictionaries) dictionary = dictionary.to(dtype);
  return converted;
}

void Shape::check(int64_t features, std::string_view path) const {
  constexpr size_t kMaxDepth = 16;
  constexpr int64_t kMaxEntries = int64_t{1} << 30;
  require(!atoms.empty(), "{}atoms is missing: give each layer's atom count, as in 800,200", path);
  require(atoms.size() <= kMaxDepth, "{}atoms has {} layers, and the limit is {}", path, atoms.size(), kMaxDepth);
  require(sparsity.size() == atoms.size(), "{0}sparsity has {1} values, and {0}atoms has {2}: give one of each a layer",
          path, sparsity.size(), atoms.size());
  for (size_t l = 0; l < atoms.size(); ++l) {
    require(sparsity[l] <= atoms[l], "{0}sparsity[{1}] is {2}, but there are only {3} atoms to mix ({0}atoms[{1}])",
            path, l, sparsity[l], atoms[l]);
    const int64_t columns = l + 1 < atoms.size() ? atoms[l + 1] : features;
    require(atoms[l] * columns <= kMaxEntries, "{}atoms[{}] makes a dictionary of {} × {}, and the limit is {} entries",
            path, l, atoms[l], columns, kMaxEntries);
  }
}

double Shape::weights(int64_t features) const {
  double count = depth() > 1 ? atoms.front() * features : 0;
  for (int64_t l = 0; l < depth(); ++l) count += atoms[l] * (l + 1 < depth() ? atoms[l + 1] : features);
  return count;
}

}  // namespace ds2p
