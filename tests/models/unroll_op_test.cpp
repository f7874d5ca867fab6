#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd.h>

#include <ds2p/kernels/unroll.h>

#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using Tensors = std::vector<at::Tensor>;

Tensors call_op(const char* name, torch::jit::Stack stack) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
  return stack.front().toTensorVector();
}

TEST(UnrollOp, GivesShapesBothWaysWithoutAnyValues) {
  const auto blank = [](at::IntArrayRef shape) { return at::empty(shape, at::kMeta).requires_grad_(); };
  const Tensors layers{blank({30, 20}), blank({20, 10})};
  const Tensors codes = call_op("ds2p::unroll", {blank({4, 5, 10}), layers, "{}", c10::IValue()});
  EXPECT_THAT(codes.at(0).sizes(), testing::ElementsAre(4, 5, 30));
  EXPECT_THAT(codes.at(1).sizes(), testing::ElementsAre(4, 5, 20));
  EXPECT_EQ(torch::autograd::grad({codes[0]}, layers, {at::empty_like(codes[0])}).at(1).sizes(), layers[1].sizes());
}

TEST(UnrollOp, TheBackwardOfATraceMatchesTheReference) {
  const Tensors inputs{test::gaussian({5, 10}, 0), test::unit_atoms(20, 10, 1), at::tensor({0.2})};
  for (const at::Tensor& input : inputs) input.requires_grad_();
  const at::Tensor weights = test::gaussian({5, 20}, 2);
  const Tensors codes = unroll(inputs[0], inputs[1], {.iterations = 9, .backend = Backend::kReference}, inputs[2]);
  const Tensors expected = torch::autograd::grad(codes, inputs, {weights});
  const Tensors found = call_op("ds2p::unroll_backward", {inputs, Tensors{weights}, R"({"iterations": 9})"});
  for (size_t i = 0; i < inputs.size(); ++i) EXPECT_THAT(found.at(i), test::TensorNear(expected[i], 1e-10));
}

}  // namespace
}  // namespace ds2p::internal
