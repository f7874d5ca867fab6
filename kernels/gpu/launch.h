/// The way from tensors to the kernels of kernels/cuda/. A kind of device has them once a launcher is registered for
/// it.
#pragma once

#include <c10/core/Device.h>

#include <ds2p/kernels/cuda/jobs.h>

namespace ds2p::gpu {

/// Queues a job on the current device and stream.
using Launcher = void (*)(const cuda::AnyJob&);

/// Null if there is none.
[[nodiscard]] Launcher& launcher_for(c10::DeviceType type);

/// Define one at namespace scope.
struct Registration {
  Registration(c10::DeviceType type, Launcher launcher) { launcher_for(type) = launcher; }
};

void launch(const cuda::AnyJob& job, c10::Device device);

}  // namespace ds2p::gpu
