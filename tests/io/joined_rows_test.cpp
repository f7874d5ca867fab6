#include <ds2p/io/rows/joined_rows.h>

#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/sparse_codes.h>

#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

TEST(JoinedRows, HoldsOnToNoneOfVeryManySmallFiles) {
  constexpr int64_t kFiles = 1000;
  const at::Tensor all = test::gaussian({2 * kFiles, 3}, 0, at::kFloat);
  const auto mapping = std::make_shared<int>();
  JoinedRows joined(kFiles);
  for (int64_t file = 0; file < kFiles; ++file) {
    const at::Tensor rows = all.slice(0, 2 * file, 2 * file + 2).to(file % 300 == 7 ? at::kDouble : at::kFloat);
    joined.add({2, 3, [rows, mapping](const at::Tensor& picked) { return rows.index_select(0, picked); }}, "a file");
  }
  EXPECT_THAT([&] { joined.add(at::ones({1, 4}), "odd.npy"); }, test::refuses("odd.npy has 4 features"));
  const Source source = joined.finish();
  EXPECT_EQ(mapping.use_count(), 1);
  const at::Tensor order = permutation(2 * kFiles, Random(0, "order"));
  EXPECT_THAT(source.rows(order), test::tensor_eq(all.index_select(0, order)));
}

TEST(JoinedRows, KeepsSparseFilesSparse) {
  const at::Tensor all = at::hardshrink(test::gaussian({30, 8}, 0), 1);
  std::vector<Source> parts;
  for (const at::Tensor& rows : all.split(10))
    parts.push_back(Source::sparse(
        10, 8, [codes = SparseCodes::from_dense(rows)](const at::Tensor& picked) { return codes.select(picked); }));
  const at::Tensor order = permutation(30, Random(0, "order"));
  EXPECT_THAT(end_to_end(parts).sparse_rows(order).to_dense(), test::tensor_eq(all.index_select(0, order)));
}

}  // namespace
}  // namespace ds2p::internal
