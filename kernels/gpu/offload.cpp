#include <ds2p/kernels/gpu/offload.h>

#include <utility>

#include <ds2p/kernels/gpu/launch.h>

namespace ds2p::gpu {
namespace {

thread_local c10::Device current(c10::kCPU);

}  // namespace

bool has_kernels(c10::Device device) { return launcher_for(device.type()) != nullptr; }

bool has_kernels(const at::Tensor& tensor) {
  return has_kernels(tensor.device()) && (tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kDouble);
}

OffloadScope::OffloadScope(c10::Device device) : outer_(std::exchange(current, device)) {}

OffloadScope::~OffloadScope() { current = outer_; }

at::Tensor offloaded(const at::Tensor& atoms) { return has_kernels(current) ? atoms.to(current) : atoms; }

}  // namespace ds2p::gpu
