/// Threads that leave no trace in the results. Work is cut into blocks whose bounds do not depend on the thread
/// count, each block runs on one thread, and sums over blocks are added in block order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace ds2p::internal {

/// The half-open range of items in one block.
struct Block {
  int64_t index;
  int64_t begin;
  int64_t end;

  [[nodiscard]] int64_t size() const { return end - begin; }
};

[[nodiscard]] constexpr int64_t ceil_div(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }

/// While one lives, LibTorch and BLAS calls on this thread run on this thread alone, so that they round the same way
/// at any thread count. `for_each_block` still uses all the threads.
class SerialScope {
 public:
  SerialScope();
  ~SerialScope();
  SerialScope(const SerialScope&) = delete;
  SerialScope& operator=(const SerialScope&) = delete;

 private:
  int host_threads_;
  int outer_workers_;
  int host_mkl_threads_;
};

/// How many threads `for_each_block` may use here: LibTorch's thread count, or 1 inside a block.
[[nodiscard]] int worker_count();

/// Calls `body(block, worker)` on `count` items cut into blocks of `block_size`. `worker` is below `worker_count()`
/// and indexes per-thread scratch space. Denormals are flushed to zero in `body`. The first exception is rethrown.
void for_each_block(int64_t count, int64_t block_size, const std::function<void(const Block&, int worker)>& body);

/// Calls `make(block, worker)` like `for_each_block`, and passes the results to `add` one at a time, in block order.
template <typename Make, typename Add>
void reduce_blocks(int64_t count, int64_t block_size, const Make& make, const Add& add) {
  std::vector<std::optional<std::invoke_result_t<Make, const Block&, int>>> waiting(ceil_div(count, block_size));
  size_t next = 0;
  std::mutex mutex;
  for_each_block(count, block_size, [&](const Block& block, int worker) {
    auto result = make(block, worker);
    const std::scoped_lock lock(mutex);
    waiting[block.index] = std::move(result);
    for (; next < waiting.size(); ++next) {
      auto ready = std::exchange(waiting[next], std::nullopt);
      if (!ready) break;
      add(*ready);
    }
  });
}

}  // namespace ds2p::internal
