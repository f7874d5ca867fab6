#include <ds2p/core/linalg/blocked_product.h>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <ds2p/core/runtime/parallel.h>

namespace ds2p::internal {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Large tiles multiply a little faster, but there must be enough to share out evenly.
int64_t tile_side(const at::Tensor& result) {
  constexpr int64_t kLarge = 256;
  constexpr int64_t kEnough = 16;
  constexpr int64_t kSmall = 64;
  int64_t side = kLarge;
  while (side > kSmall && result.numel() < kEnough * side * side) side /= 2;
  return side;
}

class BlockedProduct : public torch::autograd::Function<BlockedProduct> {
 public:
  static at::Tensor forward(AutogradContext* context, const at::Tensor& left, const at::Tensor& right) {
    context->save_for_backward({left, right});
    const at::Tensor result = left.new_empty({left.size(0), right.size(1)});
    const int64_t side = tile_side(result);
    const int64_t across = ceil_div(result.size(1), side);
    for_each_block(ceil_div(result.size(0), side) * across, 1, [&](const Block& block, int /*worker*/) {
      const int64_t row = block.index / across * side;
      const int64_t column = block.index % across * side;
      at::Tensor tile = result.slice(0, row, row + side).slice(1, column, column + side);
      at::mm_out(tile, left.slice(0, row, row + side), right.slice(1, column, column + side));
    });
    return result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    const variable_list factors = context->get_saved_variables();
    variable_list gradients(2);
    if (context->needs_input_grad(0)) gradients[0] = apply(outputs[0], factors[1].t());
    if (context->needs_input_grad(1)) gradients[1] = apply(factors[0].t(), outputs[0]);
    return gradients;
  }
};

}  // namespace

at::Tensor blocked_product(const at::Tensor& left, const at::Tensor& right) {
  return left.is_cpu() ? BlockedProduct::apply(left, right) : left.mm(right);
}

}  // namespace ds2p::internal
