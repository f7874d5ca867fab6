#include <cmath>

#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/random.h>
#include <ds2p/core/recovery.h>

#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::tensor_eq;
using test::TensorNear;
using test::unit_atoms;

TEST(Dictionaries, TheSpectralNormIsWithinTwoPercentOfTheSvds) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const auto rows = static_cast<int64_t>(1 + 37 * seed);
    const at::Tensor dense = gaussian({rows, 150 - 12 * static_cast<int64_t>(seed)}, seed, at::kFloat);
    for (const at::Tensor& matrix : {dense, keep_largest(dense, 3), at::eye(rows)}) {
      const auto exact = at::linalg_svdvals(matrix.to(at::kDouble)).max().square().item<double>();
      EXPECT_THAT(Layer{matrix}.squared_norm() / exact, testing::AllOf(testing::Gt(0.98), testing::Lt(1.0001))) << seed;
    }
  }
}

TEST(Dictionaries, KeepLargestAgreesWithTopkAndBreaksTiesByPosition) {
  const at::Tensor matrix = gaussian({20, 31}, 0);
  const at::Tensor places = std::get<1>(matrix.abs().topk(4));
  EXPECT_THAT(keep_largest(matrix, 4), tensor_eq(at::zeros_like(matrix).scatter(1, places, matrix.gather(1, places))));
  EXPECT_THAT(keep_largest(at::tensor({1.0, -1.0, 1.0}).unsqueeze(0), 2),
              tensor_eq(at::tensor({1.0, -1.0, 0.0}).unsqueeze(0)));
}

TEST(Dictionaries, NormalisingKeepsTheDirectionsOfTheProduct) {
  const Dictionaries stack{3 * gaussian({9, 7}, 0), gaussian({7, 5}, 1), gaussian({5, 4}, 2) / 5};
  const Dictionaries unit = normalised(stack);
  for (const at::Tensor& layer : unit) EXPECT_THAT(layer.norm(2, 1), TensorNear(at::ones({layer.size(0)}), 1e-14));
  EXPECT_THAT(unit_rows(product(unit)), TensorNear(unit_rows(product(stack)), 1e-14));
}

TEST(Recovery, IgnoresTheOrderAndSignsOfEveryLayer) {
  const Dictionaries truth{Layer{gaussian({40, 20}, 0), 3, false}.projected(), unit_atoms(20, 15, 1)};
  const at::Tensor deep_order = permutation(40, Random(0, "deep"));
  const at::Tensor outer_order = permutation(20, Random(0, "outer"));
  const at::Tensor signs = gaussian({20}, 2).sign();
  const Model shuffled{{-truth[0].index({deep_order}).index_select(1, outer_order) * signs,
                        truth[1].index({outer_order}) * signs.unsqueeze(1)}};
  const Recovery recovery = score_recovery(shuffled, truth);
  for (const AtomErrors& layer : recovery.layers) EXPECT_LT(layer.worst, 1e-14);

  const at::Tensor codes = keep_largest(gaussian({10, 40}, 3).sign() * (1 + gaussian({10, 40}, 4).abs()), 2);
  EXPECT_EQ(support_error(-codes.index_select(1, deep_order), codes, recovery), 0);
  EXPECT_EQ(support_error(codes.index_select(1, deep_order), codes, recovery), 2);
}

TEST(Recovery, MeasuresTinyAnglesAndMatchesOneToOne) {
  const at::Tensor truth = at::eye(3, at::kDouble);
  at::Tensor learnt = truth.clone();
  learnt[0][1] = 1e-12;
  EXPECT_NEAR(score_recovery({{learnt}}, {truth}).layers[0].worst, 1e-12, 1e-18);

  learnt[1] = learnt[0];  // Two atoms cover the first, so none is left for the second.
  const AtomErrors errors = score_recovery({{learnt}}, {truth}).layers[0];
  EXPECT_NEAR(errors.worst, 1, 1e-9);
  EXPECT_DOUBLE_EQ(errors.found, 2.0 / 3);
}

TEST(Recovery, ScoresProductsWhenThereAreSpareAtoms) {
  const Dictionaries truth{Layer{gaussian({12, 6}, 0), 2, false}.projected(), unit_atoms(6, 5, 1)};
  const Model wider{{at::constant_pad_nd(truth[0], {0, 2}), at::cat({truth[1], unit_atoms(2, 5, 2)})}};
  const Recovery recovery = score_recovery(wider, truth);
  EXPECT_EQ(recovery.layers[0].span, (Span{1, 2}));
  EXPECT_LT(std::max(recovery.layers[0].worst, recovery.layers[1].worst), 1e-14);
}

}  // namespace
}  // namespace ds2p::internal
