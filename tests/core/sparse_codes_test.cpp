#include <ds2p/core/sparse_codes.h>

#include <array>

#include <ds2p/core/linalg/draws.h>

#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::tensor_eq;

TEST(SparseCodes, EveryOperationAgreesWithItsDenseForm) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const at::Tensor dense = at::hardshrink(test::gaussian({9, 5}, seed), 1.2);
    const SparseCodes codes = SparseCodes::from_dense(dense);
    const at::Tensor picked = at::tensor({8L, 0L, 3L, 3L});
    const std::array halves{codes.slice(0, 4), codes.slice(4, 4), codes.slice(4, 9)};

    EXPECT_THAT(codes.to_dense(), tensor_eq(dense));
    EXPECT_THAT(halves[2].to_dense(), tensor_eq(dense.slice(0, 4)));
    EXPECT_THAT(SparseCodes::concatenate(halves).to_dense(), tensor_eq(dense));
    EXPECT_THAT(codes.select(picked).to_dense(), tensor_eq(dense.index_select(0, picked)));
    EXPECT_THAT(codes.filter(codes.values > 0).to_dense(), tensor_eq(dense.relu()));
    EXPECT_THAT(codes.keep_largest(1).to_dense(), tensor_eq(dense * (dense.abs() == dense.abs().amax(1, true))));
    EXPECT_THAT(codes.replace(at::arange(5, 9), halves[0]).to_dense(),
                tensor_eq(at::cat({dense.slice(0, 0, 5), dense.slice(0, 0, 4)})));
    EXPECT_THAT(codes.transposed().to_dense(), tensor_eq(dense.t()));
  }
}

TEST(SparseCodes, ManyRowsAreSelectedFilteredAndCutLikeFew) {
  const at::Tensor dense = at::hardshrink(test::gaussian({20000, 4}, 0), 1);
  const SparseCodes codes = SparseCodes::from_dense(dense);
  const at::Tensor picked = permutation(20000, Random(0, "test"));
  EXPECT_THAT(codes.select(picked).to_dense(), tensor_eq(dense.index_select(0, picked)));
  EXPECT_THAT(codes.filter(codes.values > 0).to_dense(), tensor_eq(dense.relu()));
  EXPECT_THAT(codes.replace(picked, codes).select(picked).to_dense(), tensor_eq(dense));
  EXPECT_EQ((dense.abs() > codes.cutoff_for(0.5)).sum().item<int64_t>(), 10000);
}

TEST(SparseCodes, TransposingListsEachAtomsUsersInOrderAtAnyThreadCount) {
  const at::Tensor dense = at::hardshrink(test::gaussian({30000, 4}, 0), 1);
  const SparseCodes expected = SparseCodes::from_dense(dense.t());
  for (const int threads : {1, 3}) {
    const SparseCodes users = test::with_threads(threads, [&] { return SparseCodes::from_dense(dense).transposed(); });
    EXPECT_THAT(users.offsets, tensor_eq(expected.offsets));
    EXPECT_THAT(users.indices, tensor_eq(expected.indices));
    EXPECT_THAT(users.values, tensor_eq(expected.values));
  }
}

}  // namespace
}  // namespace ds2p::internal
