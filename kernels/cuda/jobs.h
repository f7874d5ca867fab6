/// Everything that can be launched. A job holds device pointers and sizes. Its `Kernel` is made from it and an `Arena`
/// in each thread of a block, and is then called with some of the job's `items()`.
#pragma once

#include <variant>

#include <ds2p/kernels/cuda/descent.h>
#include <ds2p/kernels/cuda/omp.h>
#include <ds2p/kernels/cuda/unroll.h>

namespace ds2p::cuda {

template <template <typename> typename... Kernels>
using JobOf = std::variant<typename Kernels<float>::Job..., typename Kernels<double>::Job...>;
using AnyJob = JobOf<UnrollForward, UnrollReverse, GreedyCoder, AtomDescent>;

/// The working memory of one block.
template <typename Job>
[[nodiscard]] size_t arena_bytes(const Job& job) {
  Arena counter;
  const typename Job::Kernel kernel(job, counter);
  return counter.bytes();
}

/// Queues `job` on the current device. `stream` is a cudaStream_t. Only a build with CUDA has it.
void enqueue(const AnyJob& job, void* stream);

}  // namespace ds2p::cuda
