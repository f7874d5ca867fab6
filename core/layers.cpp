#include <ds2p/core/layers.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <ds2p/core/error.h>
#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/random.h>

namespace ds2p {

using namespace internal;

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

std::vector<int64_t> atom_counts(at::TensorList dictionaries) {
  std::vector<int64_t> counts;
  for (const at::Tensor& dictionary : dictionaries) counts.push_back(dictionary.size(0));
  return counts;
}

at::Tensor product(at::TensorList dictionaries) {
  at::Tensor result = dictionaries.back();
  for (auto l = std::ssize(dictionaries) - 2; l >= 0; --l) result = blocked_product(dictionaries[l], result);
  return result;
}

Dictionaries normalised(Dictionaries dictionaries) {
  for (auto l = std::ssize(dictionaries) - 1; l >= 0; --l) {
    const at::Tensor norms = row_divisors(dictionaries[l]);
    dictionaries[l] = dictionaries[l] / norms;
    if (l > 0) dictionaries[l - 1] = dictionaries[l - 1] * norms.t();
  }
  return dictionaries;
}

at::Tensor Layer::apply(const at::Tensor& codes) const {
  return equal_bits ? blocked_product(codes, atoms) : codes.mm(atoms);
}

at::Tensor Layer::adjoint(const at::Tensor& signals) const {
  return equal_bits ? blocked_product(signals, atoms.t()) : signals.mm(atoms.t());
}

at::Tensor Layer::projected() const {
  at::Tensor kept = atoms;
  if (nonnegative) {
    // An atom with no positive entry is nearest to the axis of its largest.
    const auto [largest, place] = atoms.max(1, /*keepdim=*/true);
    kept = atoms.relu().scatter(1, place, largest.masked_fill(largest <= 0, 1));
  }
  return unit_rows(sparsity > 0 ? keep_largest(kept, sparsity) : kept);
}

double Layer::squared_norm() const {
  constexpr int64_t kIterations = 16;
  const at::NoGradGuard no_grad;
  const at::Tensor tall =
      (atoms.size(0) >= atoms.size(1) ? atoms : atoms.t()).to(at::promote_types(atoms.scalar_type(), at::kFloat));
  Random random(0, "lanczos");
  std::vector<double> start(tall.size(1));
  std::ranges::generate(start, [&] { return random.uniform() - 0.5; });
  at::Tensor basis = at::tensor(start).to(tall.options());
  basis /= basis.norm();
  at::Tensor previous = at::zeros_like(basis);
  // The entries beside and on the diagonal, in turn. They are read together, so that a device is waited for once.
  std::vector<at::Tensor> bands{basis.new_zeros({})};
  for (int64_t k = 0; k < kIterations; ++k) {
    const at::Tensor image = tall.t().mv(tall.mv(basis));
    bands.push_back(image.dot(basis));
    image.addcmul_(basis, bands.back(), -1).addcmul_(previous, bands[2 * k], -1);
    bands.push_back(image.norm());
    previous = std::exchange(basis, image.div_(bands.back()));
  }
  const at::Tensor on_host = at::stack(bands).to(at::kCPU, at::kDouble);
  const auto band = on_host.accessor<double, 1>();
  const at::Tensor tridiagonal = at::zeros({kIterations + 1, kIterations + 1}, at::kDouble);
  auto entries = tridiagonal.accessor<double, 2>();
  for (int64_t k = 0; k < kIterations; ++k) {
    entries[k][k] = band[2 * k + 1];
    if (!std::isfinite(entries[k][k])) return entries[k][k];
    if (k + 1 == kIterations || band[2 * k + 2] <= 1e-5 * entries[k][k]) break;
    entries[k + 1][k] = band[2 * k + 2];
  }
  return at::linalg_eigvalsh(tridiagonal, "L").max().item<double>();
}

}  // namespace ds2p
