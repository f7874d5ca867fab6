#include <ds2p/core/runtime/device.h>

#include <ATen/ATen.h>
#include <ATen/detail/CUDAHooksInterface.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

c10::Device parse_device(const std::string& name) {
  try {
    return {name};
  } catch (const c10::Error&) {
    refuse(R"(device "{}" is not a name that LibTorch knows: use "cpu", "cuda" or "cuda:N")", name);
  }
}

std::string why_missing(c10::Device device, const c10::Error& error) {
  if (!device.is_cuda()) return "this LibTorch cannot compute on it";
  const auto& cuda = at::detail::getCUDAHooks();
  if (!cuda.isBuilt())
    return "ds2p was built against a LibTorch without CUDA, and docs/library.md says how to change that";
  const c10::DeviceIndex count = cuda.deviceCount();
  if (count == 0) return "this machine has no NVIDIA GPU with a working driver";
  if (device.index() >= count) return fmt::format("the last GPU here is cuda:{}", count - 1);
  return error.msg().substr(0, error.msg().find('\n'));
}

}  // namespace

c10::Device find_device(const std::string& name) {
  const c10::Device device = parse_device(name);
  try {
    const at::Tensor probe = at::ones({1}, device);
    std::ignore = probe.item();
    return probe.device();
  } catch (const c10::Error& error) {
    refuse(R"(device "{}" is not available: {}. Use "cpu")", name, why_missing(device, error));
  }
}

}  // namespace ds2p::internal
