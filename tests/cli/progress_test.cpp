#include <ds2p/cli/progress.h>

#include <gmock/gmock.h>

namespace ds2p::internal {
namespace {

TEST(Countdown, FollowsTrueGuessesExactly) {
  Countdown countdown;
  for (int second = 1; second < 100; ++second)
    EXPECT_NEAR(countdown.update(second / 100.0, second), 100 - second, 1e-9);
}

TEST(Countdown, RunsDownEvenlyThroughGuessesThatSwing) {
  Countdown countdown;
  double before = 0;
  for (int tick = 1; tick < 1000; ++tick) {
    const double seconds = tick / 10.0;
    const double guess = (100 - seconds) * (tick % 2 == 0 ? 0.5 : 1.5);
    const double left = countdown.update(seconds / (seconds + guess), seconds);
    if (seconds > 20) {
      EXPECT_NEAR(left, 100 - seconds, 1.5);
      EXPECT_LT(left, before + 1);
    }
    before = left;
  }
}

}  // namespace
}  // namespace ds2p::internal
