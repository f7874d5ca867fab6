#include <ds2p/core/linalg/batch_axes.h>

#include <algorithm>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {

at::Tensor as_rows(const at::Tensor& batch, std::string_view name, int64_t width, const at::Tensor& dictionary) {
  require(batch.defined() && batch.layout() == at::kStrided, "{} must be a dense tensor", name);
  require(batch.dim() > 0 && batch.size(-1) == width, "{} must have {} features along their last axis, not shape {}",
          name, width, batch.sizes());
  require(batch.device() == dictionary.device(), "{} are on {}, but the dictionaries are on {}: move one with to()",
          name, batch.device().str(), dictionary.device().str());
  require(batch.dtype() == dictionary.dtype(), "{} are {}, but the dictionaries are {}: convert one with to()", name,
          c10::toString(batch.scalar_type()), c10::toString(dictionary.scalar_type()));
  return batch.reshape({-1, width});
}

at::Tensor with_axes_of(const at::Tensor& batch, const at::Tensor& rows) {
  std::vector<int64_t> shape = batch.sizes().vec();
  shape.back() = rows.size(1);
  return rows.reshape(shape);
}

bool has_tangent(const at::Tensor& signals, at::TensorList others) {
  const auto is_followed = [](const at::Tensor& tensor) { return tensor._fw_grad(/*level=*/0).defined(); };
  return is_followed(signals) || std::ranges::any_of(others, is_followed);
}

}  // namespace ds2p::internal
