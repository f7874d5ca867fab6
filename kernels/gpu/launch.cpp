#include <ds2p/kernels/gpu/launch.h>

#include <array>

#include <c10/core/DeviceGuard.h>

namespace ds2p::gpu {

Launcher& launcher_for(c10::DeviceType type) {
  static std::array<Launcher, c10::COMPILE_TIME_MAX_DEVICE_TYPES> launchers{};
  return launchers.at(static_cast<size_t>(type));
}

void launch(const cuda::AnyJob& job, c10::Device device) {
  const c10::DeviceGuard guard(device);
  launcher_for(device.type())(job);
}

}  // namespace ds2p::gpu
