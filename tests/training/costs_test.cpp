// Limits that act within a step, and work that follows what the data holds.
#include <atomic>

#include <ds2p/analysis/diagnosis.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/data/model_file.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/loop/fit.h>
#include <ds2p/training/scoring/model_codes.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::TensorNear;

// Its third step would take days.
class Stuck final : public Learner {
 public:
  explicit Stuck(std::atomic<bool>* interrupt) : interrupt_(interrupt) {}
  Step step(const Source& /*batch*/) override {
    if (++steps_ < 3) return {};
    if (interrupt_ != nullptr) *interrupt_ = true;
    for_each_block(int64_t{1} << 50, 1, [](const Block& /*block*/, int /*worker*/) {});
    return {};
  }
  [[nodiscard]] Model model() const override { return {}; }
  void exchange(State& state) override { state("steps", steps_); }

 private:
  std::atomic<bool>* interrupt_;
  int64_t steps_ = 0;
};

TEST(Limits, TheTimeLimitEndsAStepThatIsUnderWay) {
  Stuck learner(nullptr);
  const Summary summary = fit(learner, at::ones({1, 1}), {.seconds = 0.3}, 0);
  EXPECT_EQ(summary.stop(), Stop::kTimeLimit);
}

TEST(Limits, AnInterruptEndsAStepThatIsUnderWayAndKeepsNoHalfOfIt) {
  std::atomic<bool> interrupt = false;
  Stuck learner(&interrupt);
  Checkpoint last;
  const Watch watch{
      .interrupt = &interrupt, .save = [&](const Checkpoint& saved) { last = saved; }, .seconds_between_saves = 0};
  EXPECT_EQ(fit(learner, at::ones({1, 1}), {}, 0, watch).stop(), Stop::kInterrupted);
  EXPECT_EQ(last.at(0).at("learner.steps").item<int64_t>(), 2);
}

TEST(Limits, EitherBackEndLeavesAnUnrollAtItsDeadline) {
  for (const Backend backend : {Backend::kFused, Backend::kReference}) {
    const Encoder encoder({{test::unit_atoms(2000, 400, 0)},
                           EncoderOptions{.coder = Coder::kUnrolled,
                                          .unrolled = {.iterations = 1000000, .lambda = {1e-9}, .backend = backend}}});
    const Deadline deadline(0.2, nullptr);
    EXPECT_FALSE(finish_by(&deadline, [&] { std::ignore = encoder.encode(gaussian({1, 400}, 1)); }));
  }
}

TEST(Limits, ARunThatCannotFitInMemoryIsRefusedWithTheFlagToLower) {
  const LearnOptions options{
      .atoms = {20000},
      .sparsity = {2},
      .batch_size = 20000,
      .autoencoder = {.unroll = 1000000, .gradient = Gradient::kExact, .backend = Backend::kReference}};
  EXPECT_THAT([&] { return learn(gaussian({20000, 4}, 0), options); }, test::refuses("GB of memory", "lower --unroll"));
}

// Mixtures of atoms that are mostly zeros.
class SparseData : public testing::Test {
 protected:
  at::Tensor atoms = unit_rows(at::hardshrink(gaussian({12, 600}, 0), 2));
  at::Tensor dense =
      Generator({.features = 2, .atoms = {12}, .sparsity = {2}}, 0).codes(at::arange(1500)).to_dense().mm(atoms);
  Source sparse = Source::sparse(
      1500, 600, [all = SparseCodes::from_dense(dense)](const at::Tensor& rows) { return all.select(rows); });
};

TEST_F(SparseData, TeachesAndEncodesAsTheSameDenseDataDoes) {
  const Dictionaries start = warm_start({atoms}, 6, 0);
  for (const Method method : {Method::kMod, Method::kOnline, Method::kAltMinForward}) {
    const LearnOptions options{.method = method, .sparsity = {2}, .limits = {.steps = 2}, .dtype = Precision::kFloat64};
    const Model model = learn(dense, options, start).model;
    EXPECT_THAT(learn(sparse, options, start).model.dictionaries[0], TensorNear(model.dictionaries[0], 1e-6))
        << name_of(method);
    const Coding coding = encode_all(model, sparse);
    EXPECT_THAT(coding.codes.to_dense(), TensorNear(Encoder(model).encode(dense).to_dense(), 1e-6));
    EXPECT_THAT(coding.residuals,
                TensorNear((dense - coding.codes.to_dense().mm(model.dictionaries[0])).norm(2, 1), 1e-5));
  }
}

TEST_F(SparseData, GivesItsAtomsBackFromCold) {
  const Model model = learn(sparse, {.atoms = {12}, .sparsity = {2}}).model;
  EXPECT_LT(score_recovery(model, {atoms}).layers[0].worst, 1e-4);
  EXPECT_EQ(diagnose(model, sparse).finding, Finding::kExact);
}

TEST_F(SparseData, StaysSparseWhenNormalised) {
  const Preprocessing steps = Preprocessing::fit({.normalise = true}, sparse);
  EXPECT_TRUE(steps.apply_to(sparse).is_sparse());
  EXPECT_THAT(steps.apply_to(sparse).all(), TensorNear(unit_rows(dense), 1e-12));
}

TEST(WideData, IsWhitenedAsByTheWholeMatrixWithNoneStored) {
  const at::Tensor rows = gaussian({10, 50}, 0) + 1;
  const at::Tensor centred = rows - rows.mean(0);
  const auto [values, vectors] = at::linalg_eigh(centred.t().mm(centred) / 10);
  const at::Tensor whitening = (vectors / (values + 0.1 * values.mean()).sqrt()).mm(vectors.t());
  const test::Scratch scratch;
  save_model(scratch / "model", {{{at::eye(50)}}, Preprocessing::fit({.centre = true, .whiten = true}, rows)});
  const Preprocessing steps = preprocessing_of(load_model(scratch / "model").model);
  EXPECT_FALSE(steps.whitening.defined());
  const at::Tensor fresh = gaussian({7, 50}, 1);
  EXPECT_THAT(steps.apply(fresh).signals, TensorNear((fresh - rows.mean(0)).mm(whitening), 1e-9));
  EXPECT_THAT(steps.undo(steps.apply(fresh)), TensorNear(fresh, 1e-9));
}

}  // namespace
}  // namespace ds2p::internal
