// The one file that needs both LibTorch's CUDA headers and the kernels.
#include <c10/cuda/CUDAStream.h>

#include <ds2p/kernels/gpu/launch.h>

namespace ds2p::gpu {
namespace {

const Registration registration(c10::kCUDA, [](const cuda::AnyJob& job) {
  cuda::enqueue(job, c10::cuda::getCurrentCUDAStream().stream());
});

}  // namespace
}  // namespace ds2p::gpu
