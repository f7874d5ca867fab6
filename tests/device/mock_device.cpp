// The device "mock", which computes on the CPU but keeps a GPU's rules: an op refuses a mix of its
// tensors and the CPU's, and reading its memory through a pointer crashes.
#include <atomic>
#include <cstdint>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include "device/mock_device.h"

namespace ds2p::internal::test {
namespace {

const c10::Device kDevice(c10::kPrivateUse1, 0);
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

std::atomic<int64_t> waits = 0;
// The copies by which the mock itself computes do not count.
thread_local int computing = 0;

// From a real address to one that is not mapped, and back.
void* flip(const void* address) {
  const auto bits = reinterpret_cast<uintptr_t>(address);
  return reinterpret_cast<void*>(bits ^ (uintptr_t{1} << 54U));  // NOLINT(performance-no-int-to-ptr)
}

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    c10::DataPtr real = c10::GetCPUAllocator()->allocate(bytes + 1);
    return {flip(real.get()), real.release_context(), real.get_deleter(), kDevice};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(flip(to), flip(from), bytes);
  }
} allocator;

struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::kPrivateUse1> {
  [[nodiscard]] c10::Device getDevice() const override { return kDevice; }
  [[nodiscard]] c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, kDevice);
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
} hooks;

at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(flip(tensor.const_data_ptr()), tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                         std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, kKeys, c10::dtype_or_default(dtype));
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, kKeys, c10::dtype_or_default(dtype), format);
}

// Only outputs are resized, so their values need not be kept.
const at::Tensor& resize_output(const at::Tensor& tensor, at::IntArrayRef sizes,
                                std::optional<at::MemoryFormat> /*format*/) {
  if (tensor.sizes() != sizes) {
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(at::empty(sizes, tensor.options()).storage());
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  }
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): the op's signature.
}

at::Tensor transfer(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  if (computing == 0 && to.is_cpu() && !from.is_cpu()) ++waits;
  if (to.numel() > 0) on_host(to).copy_(on_host(from));
  return to;
}

at::Tensor resize_and_transfer(const at::Tensor& from, const at::Tensor& to) {
  return transfer(from, resize_output(to, from.sizes(), {}), false);
}

// As on a GPU, a scalar or a list of indices may come from the CPU.
void compute_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    std::vector<at::Tensor> tensors;
    if (argument.isTensor()) tensors = {argument.toTensor()};
    if (argument.isTensorList()) tensors = argument.toTensorVector();
    for (const at::Tensor& tensor : tensors) {
      TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, op.schema().name(), " mixes devices");
    }
  }
  if (computing == 0 && (op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape)))
    ++waits;
  ++computing;
  const auto done = c10::make_scope_exit([] { --computing; });
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

}  // namespace

int64_t waits_for_the_mock() { return waits; }

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard)

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  c10::register_privateuse1_backend("mock");
  at::RegisterPrivateUse1HooksInterface(&hooks);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&compute_on_host>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize_output);
  library.impl("_copy_from", transfer);
  library.impl("_copy_from_and_resize", resize_and_transfer);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  // Lets Module::to move a parameter here.
  library.impl("_has_compatible_shallow_copy_type", [](const at::Tensor&, const at::Tensor&) { return true; });
}

}  // namespace ds2p::internal::test
