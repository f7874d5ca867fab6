#include <stdexcept>
#include <string>

#include <ds2p/kernels/cuda/jobs.h>

namespace ds2p::cuda {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Each block has `bytes` of shared memory, or else of `spill`. Knowing which gives the compiler quicker loads.
template <typename Job, bool kSpills>
__global__ void __launch_bounds__(Job::Kernel::kThreadLimit)
    run(const __grid_constant__ Job job, int64_t items, std::byte* spill, size_t bytes) {
  extern __shared__ __align__(kPackBytes) std::byte shared[];
  Arena arena(kSpills ? spill + blockIdx.x * bytes : shared);
  typename Job::Kernel kernel(job, arena);
  for (int64_t item = blockIdx.x; item < items; item += gridDim.x) {
    kernel(item);
    barrier();
  }
}

int device_attribute(cudaDeviceAttr name) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, name, device));
  return value;
}

template <typename Job>
void launch(const Job& job, cudaStream_t stream) {
  constexpr int kReducingBytes = 1024;  // What `over_block` declares for itself.
  constexpr int64_t kMostBlocks = 1 << 30;
  const int64_t items = job.items();
  if (items == 0) return;
  const size_t bytes = arena_bytes(job);
  const int room = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kReducingBytes;
  if (bytes <= static_cast<size_t>(room)) {
    check(cudaFuncSetAttribute(run<Job, false>, cudaFuncAttributeMaxDynamicSharedMemorySize, room));
    run<Job, false><<<std::min(items, kMostBlocks), job.block_threads(), bytes, stream>>>(job, items, nullptr, bytes);
    check(cudaGetLastError());
    return;
  }
  const int64_t blocks = std::min<int64_t>(items, 2 * device_attribute(cudaDevAttrMultiProcessorCount));
  std::byte* spill = nullptr;
  check(cudaMallocAsync(&spill, blocks * bytes, stream));
  run<Job, true><<<blocks, job.block_threads(), 0, stream>>>(job, items, spill, bytes);
  const cudaError_t status = cudaGetLastError();
  check(cudaFreeAsync(spill, stream));
  check(status);
}

}  // namespace

void enqueue(const AnyJob& job, void* stream) {
  std::visit([&](const auto& chosen) { launch(chosen, static_cast<cudaStream_t>(stream)); }, job);
}

}  // namespace ds2p::cuda
