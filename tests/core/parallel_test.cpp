#include <ds2p/core/runtime/parallel.h>

#include <limits>
#include <stdexcept>
#include <vector>

#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::with_threads;

TEST(Parallel, BlocksAreReducedInOrderAtAnyThreadCount) {
  const auto bounds = [] {
    std::vector<int64_t> seen;
    reduce_blocks(
        10, 3, [](const Block& block, int /*worker*/) { return block; },
        [&](const Block& block) { seen.insert(seen.end(), {block.begin, block.end}); });
    return seen;
  };
  for (const int threads : {1, 2, 5}) {
    EXPECT_THAT(with_threads(threads, bounds), testing::ElementsAre(0, 3, 3, 6, 6, 9, 9, 10));
  }
}

TEST(Parallel, AnExceptionInABlockReachesTheCaller) {
  const auto fail_once = [](const Block& block, int /*worker*/) {
    if (block.index == 5) throw std::runtime_error("block 5");
  };
  EXPECT_THROW(for_each_block(8, 1, fail_once), std::runtime_error);
}

TEST(Parallel, ASerialScopeKeepsTheWorkersAndRestoresTheHost) {
  const auto counts = with_threads(3, [] {
    std::vector<int> seen;
    {
      const SerialScope serial;
      seen = {at::get_num_threads(), worker_count()};
      for_each_block(1, 1, [&](const Block& /*block*/, int /*worker*/) { seen.push_back(worker_count()); });
    }
    seen.push_back(at::get_num_threads());
    return seen;
  });
  EXPECT_THAT(counts, testing::ElementsAre(1, 3, 1, 3));
}

TEST(Parallel, TheHostKeepsItsDenormals) {
  for_each_block(4, 1, [](const Block& /*block*/, int /*worker*/) {});
  const volatile float smallest = std::numeric_limits<float>::min();
  EXPECT_GT(smallest / 2, 0);
}

}  // namespace
}  // namespace ds2p::internal
