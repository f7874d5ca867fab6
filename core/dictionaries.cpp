#include <ds2p/core/dictionaries.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/core/error.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/runtime/random.h>

namespace ds2p {
namespace {

at::Tensor row_norms(const at::Tensor& matrix) {
  const at::Tensor norms = at::linalg_vector_norm(matrix, 2, 1, /*keepdim=*/true);
  return norms.masked_fill(norms == 0, 1);
}

// Several times faster than at::topk on short rows: most entries fail one predictable comparison.
template <typename T>
void copy_largest(const T* row, int64_t columns, int64_t count, T* output, std::vector<std::pair<T, int64_t>>& kept) {
  kept.clear();
  T smallest = 0;
  for (int64_t j = 0; j < columns; ++j) {
    if (std::abs(row[j]) <= smallest) continue;
    const T size = std::isnan(row[j]) ? std::numeric_limits<T>::infinity() : std::abs(row[j]);
    if (std::ssize(kept) == count) kept.pop_back();
    kept.emplace(std::ranges::upper_bound(kept, size, std::greater{}, &std::pair<T, int64_t>::first), size, j);
    if (std::ssize(kept) == count) smallest = kept.back().first;
  }
  for (const auto& entry : kept) output[entry.second] = row[entry.second];
}

}  // namespace

void check_shape(const std::vector<int64_t>& atoms, const std::vector<int64_t>& sparsity, int64_t features,
                 std::string_view path) {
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

void check_stack(at::TensorList dictionaries) {
  require(!dictionaries.empty(), "a model needs at least one dictionary");
  for (size_t l = 0; l < dictionaries.size(); ++l) {
    const at::Tensor& layer = dictionaries[l];
    require(layer.defined() && layer.dim() == 2 && layer.numel() > 0 && layer.is_floating_point(),
            "dictionary {} must be a floating-point matrix [atoms, features] that is not empty", l + 1);
    if (l == 0) continue;
    const at::Tensor& below = dictionaries[l - 1];
    require(below.size(1) == layer.size(0), "dictionary {} has {} columns, but dictionary {} has {} atoms (rows)", l,
            below.size(1), l + 1, layer.size(0));
    require(below.options().type_equal(layer.options()), "dictionaries {} and {} differ in type or device", l, l + 1);
  }
}

void check_finite(const at::Tensor& matrix, std::string_view name, int64_t first_row) {
  if (std::isfinite(matrix.sum().item<double>())) return;
  const at::Tensor places = matrix.isfinite().logical_not().nonzero();
  if (places.size(0) == 0) return;  // Only the sum overflowed.
  const auto row = places[0][0].item<int64_t>();
  const auto column = places[0][1].item<int64_t>();
  refuse("{} holds {} at row {}, column {} (counting from 0): remove or fill it", name,
         matrix[row][column].item<double>(), first_row + row, column);
}

std::vector<int64_t> atom_counts(at::TensorList dictionaries) {
  std::vector<int64_t> counts;
  for (const at::Tensor& dictionary : dictionaries) counts.push_back(dictionary.size(0));
  return counts;
}

double weight_count(const std::vector<int64_t>& atoms, int64_t features) {
  double count = atoms.size() > 1 ? atoms.front() * features : 0;
  for (size_t l = 0; l < atoms.size(); ++l) count += atoms[l] * (l + 1 < atoms.size() ? atoms[l + 1] : features);
  return count;
}

at::Tensor product(at::TensorList dictionaries) {
  at::Tensor result = dictionaries.back();
  for (auto l = std::ssize(dictionaries) - 2; l >= 0; --l) result = blocked_product(dictionaries[l], result);
  return result;
}

at::Tensor unit_rows(const at::Tensor& matrix) { return matrix / row_norms(matrix); }

Dictionaries normalised(Dictionaries dictionaries) {
  for (auto l = std::ssize(dictionaries) - 1; l >= 0; --l) {
    const at::Tensor norms = row_norms(dictionaries[l]);
    dictionaries[l] = dictionaries[l] / norms;
    if (l > 0) dictionaries[l - 1] = dictionaries[l - 1] * norms.t();
  }
  return dictionaries;
}

at::Tensor keep_largest(const at::Tensor& matrix, int64_t count) {
  constexpr int64_t kBlockRows = 128;
  const at::Tensor rows = matrix.to(at::kCPU, at::promote_types(matrix.scalar_type(), at::kFloat)).contiguous();
  const at::Tensor result = at::zeros_like(rows);
  const int64_t columns = rows.size(1);
  AT_DISPATCH_FLOATING_TYPES(rows.scalar_type(), "keep_largest", [&] {
    const auto* input = rows.const_data_ptr<scalar_t>();
    auto* output = result.data_ptr<scalar_t>();
    for_each_block(rows.size(0), kBlockRows, [&](const Block& block, int /*worker*/) {
      std::vector<std::pair<scalar_t, int64_t>> kept;
      for (int64_t i = block.begin; i < block.end; ++i)
        copy_largest(input + i * columns, columns, count, output + i * columns, kept);
    });
  });
  return result.to(matrix.options());
}

at::Tensor project_atoms(const at::Tensor& atoms, int64_t sparsity, bool nonnegative) {
  at::Tensor kept = atoms;
  if (nonnegative) {
    // An atom with no positive entry is nearest to the axis of its largest.
    const auto [largest, place] = atoms.max(1, /*keepdim=*/true);
    kept = atoms.relu().scatter(1, place, largest.masked_fill(largest <= 0, 1));
  }
  return unit_rows(sparsity > 0 ? keep_largest(kept, sparsity) : kept);
}

double squared_spectral_norm(const at::Tensor& matrix) {
  constexpr int64_t kIterations = 16;
  const at::NoGradGuard no_grad;
  const at::Tensor tall =
      (matrix.size(0) >= matrix.size(1) ? matrix : matrix.t()).to(at::promote_types(matrix.scalar_type(), at::kFloat));
  Random random(0, "lanczos");
  std::vector<double> start(tall.size(1));
  std::ranges::generate(start, [&] { return random.uniform() - 0.5; });

  at::Tensor basis = at::tensor(start).to(tall.options());
  basis /= basis.norm();
  at::Tensor previous = at::zeros_like(basis);
  const at::Tensor tridiagonal = at::zeros({kIterations + 1, kIterations + 1}, at::kDouble);
  auto entries = tridiagonal.accessor<double, 2>();
  double beside = 0;
  for (int64_t k = 0; k < kIterations; ++k) {
    const at::Tensor image = tall.t().mv(tall.mv(basis));
    entries[k][k] = image.dot(basis).item<double>();
    if (!std::isfinite(entries[k][k])) return entries[k][k];
    image.sub_(basis, entries[k][k]).sub_(previous, beside);
    beside = image.norm().item<double>();
    if (k + 1 == kIterations || beside <= 1e-5 * entries[k][k]) break;
    entries[k + 1][k] = beside;
    previous = std::exchange(basis, image.div_(beside));
  }
  return at::linalg_eigvalsh(tridiagonal, "L").max().item<double>();
}

}  // namespace ds2p
