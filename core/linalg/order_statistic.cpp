#include <ds2p/core/linalg/order_statistic.h>

#include <algorithm>
#include <span>

#include <ATen/ATen.h>

namespace ds2p::internal {

double kth_smallest(const at::Tensor& values, int64_t rank) {
  TORCH_INTERNAL_ASSERT(rank >= 1 && rank <= values.numel());
  const at::Tensor copy = at::empty({values.numel()}, at::kDouble).copy_(values);
  const std::span numbers(copy.data_ptr<double>(), copy.numel());
  std::ranges::nth_element(numbers, numbers.begin() + rank - 1);
  return numbers[rank - 1];
}

}  // namespace ds2p::internal
