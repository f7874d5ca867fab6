#include <ds2p/kernels/gpu/omp.h>

#include <tuple>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/kernels/gpu/launch.h>
#include <ds2p/kernels/gpu/offload.h>

namespace ds2p::gpu {
namespace {

// The rows at a norm of 1 or 0, and their norms in float64. No square overflows, whatever their scale.
std::tuple<at::Tensor, at::Tensor> scaled_to_unit(const at::Tensor& rows) {
  const at::Tensor wide = rows.detach().to(at::kDouble);
  const at::Tensor largest = wide.abs().amax(1, /*keepdim=*/true);
  const at::Tensor tamed = wide / largest.masked_fill(largest == 0, 1);
  const at::Tensor norms = tamed.norm(2, 1, /*keepdim=*/true);
  return {tamed.div_(norms.clamp_min(1)).to(rows.dtype()).contiguous(), (largest * norms).view({-1})};
}

// left·rightᵀ, to the full precision of their type.
at::Tensor inner_products(const at::Tensor& left, const at::Tensor& right) {
  const NoAutocast no_autocast;
  const at::NoTF32Guard no_rounding;
  return left.mm(right.t());
}

}  // namespace

bool Omp::takes(const at::Tensor& dictionary) { return has_kernels(dictionary) && dictionary.size(0) <= kMostAtoms; }

Omp::Omp(const at::Tensor& dictionary) : atoms_(dictionary.size(0)) {
  check_finite(dictionary, "dictionary");
  const auto packed = static_cast<int64_t>(cuda::kPackBytes / dictionary.element_size());
  std::tie(unit_atoms_, norms_) =
      scaled_to_unit(at::constant_pad_nd(dictionary, {0, 0, 0, ceil_div(atoms_, packed) * packed - atoms_}));
  gram_ = inner_products(unit_atoms_, unit_atoms_);
  squares_ = gram_.diagonal().contiguous();
}

std::pair<SparseCodes, at::Tensor> Omp::encode(const at::Tensor& signals, const OmpOptions& options) const {
  constexpr int64_t kValuesAtOnce = int64_t{1} << 27;
  const at::Tensor rows = signals.to(device());
  check_finite(rows, "signals");
  std::vector<SparseCodes> codes;
  std::vector<at::Tensor> residuals;
  for (const at::Tensor& part : rows.split(kValuesAtOnce / std::max(atoms_, 4 * rows.size(1)))) {
    check_deadline();
    std::tie(codes.emplace_back(), residuals.emplace_back()) = encode_part(part, options);
  }
  return {SparseCodes::concatenate(codes), at::cat(residuals)};
}

std::pair<SparseCodes, at::Tensor> Omp::encode_part(const at::Tensor& signals, const OmpOptions& options) const {
  const int64_t count = signals.size(0);
  const int64_t sparsity = std::min({options.sparsity, atoms_, signals.size(1)});
  at::Tensor rows;
  at::Tensor norms;
  std::tie(rows, norms) = scaled_to_unit(signals);
  const at::Tensor correlations = inner_products(rows, unit_atoms_);
  const at::Tensor indices = rows.new_empty({count, sparsity}, at::kInt);
  const at::Tensor values = rows.new_zeros({count, sparsity});
  const at::Tensor residuals = at::empty_like(norms);
  AT_DISPATCH_FLOATING_TYPES(rows.scalar_type(), "omp", [&] {
    launch(typename cuda::GreedyCoder<scalar_t>::Job{.dictionary = unit_atoms_.data_ptr<scalar_t>(),
                                                     .atom_norms = norms_.data_ptr<double>(),
                                                     .gram = gram_.data_ptr<scalar_t>(),
                                                     .squares = squares_.data_ptr<scalar_t>(),
                                                     .signals = rows.data_ptr<scalar_t>(),
                                                     .signal_norms = norms.data_ptr<double>(),
                                                     .correlations = correlations.data_ptr<scalar_t>(),
                                                     .indices = indices.data_ptr<int32_t>(),
                                                     .values = values.data_ptr<scalar_t>(),
                                                     .residuals = residuals.data_ptr<double>(),
                                                     .samples = count,
                                                     .atoms = static_cast<int>(gram_.size(0)),
                                                     .features = static_cast<int>(rows.size(1)),
                                                     .sparsity = static_cast<int>(sparsity),
                                                     .tolerance = options.tolerance,
                                                     .min_gain = options.min_gain,
                                                     .nonnegative = options.nonnegative},
           device());
  });
  const at::Tensor used = values != 0;
  return {{at::constant_pad_nd(used.sum(1).cumsum(0), {1, 0}).cpu(), indices.masked_select(used).cpu(),
           values.masked_select(used).cpu(), atoms_},
          residuals.cpu()};
}

}  // namespace ds2p::gpu
