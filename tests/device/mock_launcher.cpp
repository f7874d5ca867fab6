// Runs the CUDA kernels on the mock device, as blocks of one thread.
#include <bit>
#include <vector>

#include <ds2p/kernels/gpu/launch.h>

#include "device/mock_memory.h"

namespace ds2p::test {
namespace {

template <typename Job>
void run(Job job) {
  std::array<uintptr_t, sizeof(Job) / sizeof(uintptr_t)> words{};
  std::memcpy(words.data(), &job, sizeof(Job));
  for (uintptr_t& word : words) {
    if (is_mock_address(word)) word ^= kMockBit;
  }
  job = std::bit_cast<Job>(words);

  // A kernel must not count on what its memory holds at first.
  std::vector<std::byte> memory(cuda::arena_bytes(job), std::byte{0xff});
  cuda::Arena arena(memory.data());
  typename Job::Kernel kernel(job, arena);
  for (int64_t item = 0; item < job.items(); ++item) kernel(item);
}

const gpu::Registration registration(c10::kPrivateUse1, [](const cuda::AnyJob& job) {
  std::visit([](const auto& chosen) { run(chosen); }, job);
});

}  // namespace
}  // namespace ds2p::test
