#include <ds2p/algorithms/alternation/alternation.h>
#include <ds2p/algorithms/alternation/altmin_coding.h>
#include <ds2p/algorithms/alternation/pipelines.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/training/loop/fit.h>

#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

TEST(LargeData, BothPipelinesRecoverTheLayersFromBatches) {
  constexpr int64_t kMostRows = 4500;
  GeneratorOptions shape = test::kTwoLayers;
  shape.samples = 2 * kMostRows + 100;
  const test::Instance instance(shape);
  const auto make = [](const Stage& stage) {
    AlternationOptions options = stage.atoms;
    options.most_rows = kMostRows;

    return std::make_unique<Alternation>(stage.start, altmin_coding(stage.budget, {}), robust_update(), options);
  };
  for (const auto pipeline : {forward_pipeline, backward_pipeline}) {
    const auto learner = pipeline({shape.atoms, shape.sparsity}, instance.start, {make, /*stages=*/2});
    const Summary summary = fit(*learner, instance.signals / survey(instance.signals).scale, {.steps = 20}, /*seed=*/0);
    EXPECT_NEAR(summary.stages.front().epochs, summary.stages.front().steps / 3.0, 0.01);
    EXPECT_LT(instance.error(learner->model()), 1e-3);
  }
}

}  // namespace
}  // namespace ds2p::internal
