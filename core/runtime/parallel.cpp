#include <ds2p/core/runtime/parallel.h>

#include <atomic>
#include <exception>

#include <ATen/Parallel.h>
#include <ATen/ThreadLocalState.h>
#include <omp.h>

#include <ds2p/core/runtime/cancellation.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

// MKL, where LibTorch was built on it, has a thread count of its own. This sets it and returns the one before.
extern "C" [[gnu::weak]] int MKL_Set_Num_Threads_Local(int threads);  // NOLINT(readability-identifier-naming)

namespace ds2p::internal {
namespace {

int exchange_mkl_threads(int threads) {
  return MKL_Set_Num_Threads_Local != nullptr ? MKL_Set_Num_Threads_Local(threads) : 0;
}

// The thread count that the outermost SerialScope on this thread set aside, or 0 outside any.
thread_local int reserved_workers = 0;

// Arithmetic on denormals is many times slower. The flag is per thread, and the host gets its own setting back.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace

SerialScope::SerialScope()
    : host_threads_(at::get_num_threads()),
      outer_workers_(reserved_workers),
      host_mkl_threads_(exchange_mkl_threads(1)) {
  reserved_workers = worker_count();
  omp_set_num_threads(1);
}

SerialScope::~SerialScope() {
  omp_set_num_threads(host_threads_);
  exchange_mkl_threads(host_mkl_threads_);
  reserved_workers = outer_workers_;
}

int worker_count() {
  if (omp_in_parallel() != 0) return 1;
  return reserved_workers > 0 ? reserved_workers : at::get_num_threads();
}

void for_each_block(int64_t count, int64_t block_size, const std::function<void(const Block&, int worker)>& body) {
  const int64_t blocks = ceil_div(count, block_size);
  const int workers = static_cast<int>(std::clamp<int64_t>(blocks, 1, worker_count()));
  std::atomic<int64_t> next = 0;
  std::exception_ptr failure;
  // LibTorch's modes, such as NoGradGuard and InferenceMode, are per thread.
  const at::ThreadLocalState modes;
  const Deadline* deadline = CancelScope::current();
#pragma omp parallel num_threads(workers)
  {
    const at::ThreadLocalStateGuard callers_modes(modes);
    const CancelScope callers_deadline(deadline);
    const SerialScope serial;
    [[maybe_unused]] const FlushDenormals flush;
    const int outer_workers = std::exchange(reserved_workers, 1);
    try {
      for (int64_t index = next++; index < blocks; index = next++) {
        check_deadline();
        body({index, index * block_size, std::min(count, (index + 1) * block_size)}, omp_get_thread_num());
      }
    } catch (...) {
      next = blocks;
#pragma omp critical(ds2p_failure)
      if (!failure) failure = std::current_exception();
    }
    reserved_workers = outer_workers;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ds2p::internal
