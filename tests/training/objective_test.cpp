// The autoencoder's learner with no policy, against the loop that a user would write.
#include <ds2p/training/autoencoder/autoencoder_learner.h>
#include <ds2p/training/autoencoder/policy.h>

#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;

TEST(Objective, WithNoPolicyTheLearnerIsPlainAdamOnTheTargetsKnownEntries) {
  const at::Tensor clean = gaussian({20, 8}, 0);
  const at::Tensor noise = 0.3 * gaussian({20, 8}, 1);
  const at::Tensor missing = gaussian({20, 8}, 2) > 0.5;
  const at::Tensor start = test::unit_atoms(12, 8, 3);
  const Objective denoising = [&](const at::Tensor& rows) {
    return Batch{rows + noise, rows.masked_fill(missing, NAN), missing};
  };
  const auto learner = autoencoder_learner({{12}, {2}}, {start}, {}, 20, denoising, std::make_unique<TrainingPolicy>());

  SparseAutoencoder module(SparseAutoencoderOptions{.decoder = {.features = 8, .atoms = {12}}});
  module->decoder->assign({start});
  torch::optim::Adam adam(module->parameters());
  for (int step = 0; step < 5; ++step) {
    learner->step(clean);
    adam.zero_grad();
    ((module(clean + noise) - clean) * ~missing).square().sum(1).mean().div(2).backward();
    module->decoder->project_gradients();
    adam.step();
    module->decoder->project();
  }
  EXPECT_THAT(learner->model().dictionaries[0] - start, test::TensorNear(module->decoder->copies()[0] - start, 1e-8));
}

}  // namespace
}  // namespace ds2p::internal
