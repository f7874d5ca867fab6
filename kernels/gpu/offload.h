/// Which work goes to a GPU. Samples and codes stay on the CPU, and only the passes that gain much are sent over.
#pragma once

#include <ATen/core/Tensor.h>

namespace ds2p::gpu {

/// Whether this build has kernels for such a device, and for a tensor's type too.
[[nodiscard]] bool has_kernels(c10::Device device);
[[nodiscard]] bool has_kernels(const at::Tensor& tensor);

/// While one lives, this thread's passes of OMP and its online updates run on `device`, if that has kernels.
class OffloadScope {
 public:
  explicit OffloadScope(c10::Device device);
  ~OffloadScope();
  OffloadScope(const OffloadScope&) = delete;
  OffloadScope& operator=(const OffloadScope&) = delete;

 private:
  c10::Device outer_;
};

/// `atoms` on that device, or else as they are.
[[nodiscard]] at::Tensor offloaded(const at::Tensor& atoms);

}  // namespace ds2p::gpu
