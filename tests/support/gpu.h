#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include <ds2p/kernels/gpu/offload.h>

namespace ds2p::test {

/// A fixture for the CUDA kernels. They run on the mock device in the program that has one, or else on a GPU, and are
/// skipped without one.
template <typename Base = testing::Test>
class OnGpu : public Base {
 protected:
  void SetUp() override {
    if (gpu::has_kernels(c10::Device(c10::kPrivateUse1))) {
      device = {c10::kPrivateUse1, 0};
    } else if (!gpu::has_kernels(device) || !at::hasCUDA()) {
      GTEST_SKIP() << "it needs a GPU, and a build with CUDA";
    }
  }

  c10::Device device{c10::kCUDA, 0};
};

}  // namespace ds2p::test
