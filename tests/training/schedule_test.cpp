// The autoencoder's schedule, fed with made-up batches.
#include <ds2p/training/autoencoder/schedule.h>

#include <ATen/ATen.h>
#include <gmock/gmock.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kAtoms = 100;
constexpr double kSamples = 128;

Usage batch(double residual, double nonzeros) {
  return {kSamples, kSamples * residual * residual, kSamples * nonzeros, at::zeros({kAtoms}), at::ones({kAtoms})};
}

// For a budget of 3, after so many `steps` or at its end.
TrainingSchedule after(int steps, const Usage& usage, std::optional<double> lambda = std::nullopt) {
  TrainingSchedule schedule({}, {.atoms = {kAtoms}, .sparsity = {3}}, 64, at::kFloat, lambda);
  for (int step = 0; step < steps && !schedule.converged(); ++step) schedule.observe(usage);
  return schedule;
}

TEST(Schedule, LambdaFollowsTheNoiseAndRisesForCodesOverTheBudget) {
  const double quiet = after(60, batch(0.01, 3)).lambda();
  EXPECT_NEAR(after(60, batch(0.1, 3)).lambda() / quiet, 10, 0.5);
  EXPECT_GT(after(60, batch(0.01, 12)).lambda(), 10 * quiet);
  EXPECT_EQ(after(60, batch(0.01, 12), 0.2).lambda(), 0.2);
}

TEST(Schedule, LambdaWaitsForAnAtomWhoseUsersAllHaveDenseCodes) {
  Usage lagging = batch(1e-4, 3);
  lagging.dense_uses[5] = 4;
  lagging.sparse_uses[5] = 0;
  EXPECT_GT(after(40, lagging).lambda(), 20 * after(40, batch(1e-4, 3)).lambda());
  EXPECT_FALSE(after(40, lagging).ready_to_debias());
  EXPECT_TRUE(after(40, batch(1e-4, 3)).ready_to_debias());
}

TEST(Schedule, ItCoolsAndThenSaysWhyItEnded) {
  EXPECT_THAT(after(5000, batch(0, 3)).converged(),
              testing::Optional(testing::HasSubstr("as far as the precision allows")));
  const TrainingSchedule noisy = after(5000, batch(0.1, 3));
  EXPECT_THAT(noisy.converged(), testing::Optional(testing::HasSubstr("levelled off at the noise")));
  EXPECT_LT(noisy.rate(), 0.05);
}

}  // namespace
}  // namespace ds2p::internal
