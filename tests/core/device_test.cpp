#include <ds2p/core/runtime/device.h>

#include <ATen/ATen.h>

#include "support/errors.h"

namespace ds2p::internal {
namespace {

using test::refuses;

TEST(Device, IsFoundOrRefusedWithTheCause) {
  EXPECT_TRUE(find_device("cpu").is_cpu());
  EXPECT_THAT([] { return find_device("gpu"); }, refuses(R"("gpu")", R"("cuda")"));
  EXPECT_THAT([] { return find_device("meta"); }, refuses("cannot compute"));
  const char* without_gpu = at::Context::hasCUDART() ? "no NVIDIA GPU" : "without CUDA";
  EXPECT_THAT([] { return find_device("cuda:99"); }, refuses("cuda:99", at::hasCUDA() ? "the last GPU" : without_gpu));
}

}  // namespace
}  // namespace ds2p::internal
