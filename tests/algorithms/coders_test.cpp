#include <ds2p/algorithms/coders.h>

#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include <ATen/core/dispatch/Dispatcher.h>

#include <ds2p/core/error.h>

#include "support/simd_targets.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::gaussian;
using test::tensor_eq;
using test::TensorNear;
using test::unit_atoms;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int64_t kAtoms = 53;
constexpr int64_t kFeatures = 19;
constexpr int64_t kSignals = 29;
constexpr int64_t kMany = 1'000'000;

double largest(const at::Tensor& values) { return values.max().item<double>(); }
double smallest(const at::Tensor& values) { return values.min().item<double>(); }
at::Tensor row_norms(const at::Tensor& rows) { return rows.norm(2, 1); }

/// Codes with `sparsity` entries a row, of magnitude 1 to 2.
at::Tensor planted_codes(int64_t rows, int64_t atoms, int64_t sparsity, uint64_t seed) {
  const at::Tensor places = std::get<1>(gaussian({rows, atoms}, seed).topk(sparsity));
  const at::Tensor draws = gaussian({rows, sparsity}, seed + 1);
  return at::zeros({rows, atoms}, at::kDouble).scatter(1, places, draws.sign() + draws.erf());
}

/// Inputs in float64, whose values float32 holds exactly.
struct Problem {
  std::string name;
  at::Tensor dictionary;
  at::Tensor signals;
  at::Tensor missing;

  [[nodiscard]] at::Tensor known() const {
    return missing.defined() ? missing.logical_not().to(at::kDouble) : at::ones_like(signals);
  }
  [[nodiscard]] at::Tensor residuals(const at::Tensor& codes) const {
    return (signals - codes.mm(dictionary)) * known();
  }
  [[nodiscard]] at::Tensor correlations(const at::Tensor& codes) const { return residuals(codes).mm(dictionary.t()); }
  /// ‖signal‖·‖atom‖, the scale of each correlation.
  [[nodiscard]] at::Tensor scales() const { return at::outer(row_norms(signals), row_norms(dictionary)) + 1e-30; }
};

Problem make_problem(std::string name, const at::Tensor& dictionary, const at::Tensor& signals,
                     const at::Tensor& missing = {}) {
  return {std::move(name), dictionary.to(at::kFloat).to(at::kDouble), signals.to(at::kFloat).to(at::kDouble), missing};
}

/// Problems in general position, where codes are unique.
std::vector<Problem> generic_problems() {
  const at::Tensor atoms = unit_atoms(kAtoms, kFeatures, 1);
  const at::Tensor signals = unit_atoms(kSignals, kFeatures, 2);
  const at::Tensor norms = gaussian({kAtoms, 1}, 3).exp().index_fill(0, at::tensor({0L, 17L}), 0);
  return {make_problem("random", atoms, signals), make_problem("uneven and zero norms", atoms * norms, signals),
          make_problem("masked", atoms, signals, gaussian({kSignals, kFeatures}, 4) > 0.7),
          make_problem("undercomplete", atoms.slice(0, 0, 11), signals)};
}

std::vector<Problem> all_problems() {
  const at::Tensor atoms = unit_atoms(kAtoms, kFeatures, 5);
  const at::Tensor signals = unit_atoms(kSignals, kFeatures, 6);
  const at::Tensor some = atoms.slice(0, 0, 17);
  std::vector<Problem> problems = generic_problems();
  problems.push_back(make_problem("duplicates", at::cat({some, -some, atoms}), signals));
  problems.push_back(make_problem("averages", at::cat({some, (some + some.roll(1, 0)) / 2}), signals));
  problems.push_back(make_problem("ties", gaussian({kAtoms, 7}, 7).sign() / 2, gaussian({kSignals, 7}, 8).round() / 2));
  problems.push_back(make_problem("coherent", (atoms + 2 * atoms[0]) / 2, signals));
  problems.push_back(make_problem("low rank", atoms.slice(1, 0, 5).repeat({1, 3}), signals.slice(1, 0, 15)));
  return problems;
}

std::vector<Problem> nearly_singular_problems() {
  const at::Tensor atoms = unit_atoms(kAtoms, kFeatures, 5);
  const at::Tensor signals = unit_atoms(kSignals, kFeatures, 6);
  std::vector<Problem> problems;
  for (const double gap : {1e-2, 1e-3, 1e-4, 1e-7}) {
    const at::Tensor twins = atoms + gap * unit_atoms(kAtoms, kFeatures, 9);
    const at::Tensor flat = atoms * at::where(at::arange(kFeatures) < 9, 1.0, gap);
    problems.push_back(make_problem(fmt::format("twins {} apart", gap), at::cat({atoms, twins}), signals));
    problems.push_back(make_problem(fmt::format("flat to {}", gap), flat, signals));
  }
  return problems;
}

/// Parameters: the dtype, and the expected number of signals, which picks the direct or the Gram form.
class Coders : public ::testing::TestWithParam<std::tuple<at::ScalarType, int64_t>> {
 protected:
  static at::ScalarType dtype() { return std::get<0>(GetParam()); }
  static double precision(double single, double twice) { return dtype() == at::kFloat ? single : twice; }
  static SparseCoder coder(const at::Tensor& dictionary) { return {dictionary.to(dtype()), std::get<1>(GetParam())}; }

  /// Dense float64 codes. Missing entries are passed as NaN.
  static at::Tensor encode(const Problem& problem, const CoderOptions& options) {
    const at::Tensor signals = problem.signals.masked_fill(problem.known() == 0, std::nan("")).to(dtype());
    const SparseCodes codes = coder(problem.dictionary).encode(signals, options, problem.missing);
    const SparseCodes canonical = SparseCodes::from_dense(codes.to_dense());
    EXPECT_TRUE(codes.indices.equal(canonical.indices) && codes.offsets.equal(canonical.offsets));
    EXPECT_TRUE(codes.values.isfinite().all().item<bool>());
    return codes.to_dense().to(at::kDouble);
  }

  /// Calls `check(problem, nonnegative)` for every problem, mode and instruction set.
  template <typename Check>
  static void for_each_case(const std::vector<Problem>& problems, const Check& check) {
    test::for_each_simd_target([&] {
      for (const Problem& problem : problems) {
        for (const bool nonnegative : {false, true}) {
          SCOPED_TRACE(problem.name + (nonnegative ? ", non-negative" : ""));
          check(problem, nonnegative);
        }
      }
    });
  }
};

INSTANTIATE_TEST_SUITE_P(DtypesAndForms, Coders,
                         ::testing::Combine(::testing::Values(at::kFloat, at::kDouble), ::testing::Values(0, kMany)));

/// How far codes are from the optimality conditions of the elastic net, relative to the scale of the correlations.
/// Without a `lambda` in the options, each row may have its own.
double kkt_violation(const Problem& problem, const at::Tensor& codes, const LassoOptions& options) {
  const at::Tensor pull = problem.correlations(codes) - options.ridge * codes;
  const at::Tensor strength = options.nonnegative ? pull : pull.abs();
  const at::Tensor lambda =
      options.lambda > 0 ? at::full({1, 1}, options.lambda, at::kDouble) : strength.amax(1, true).relu();
  const at::Tensor gap = at::where(codes != 0, (pull - lambda * codes.sign()).abs(), strength - lambda);
  return largest(gap / problem.scales().amax(1, true));
}

TEST_P(Coders, LassoMeetsTheOptimalityConditions) {
  for_each_case(all_problems(), [](const Problem& problem, bool nonnegative) {
    for (const auto& [lambda, ridge] : {std::pair{0.2, 0.0}, {0.01, 0.0}, {0.02, 0.3}}) {
      const LassoOptions options{.lambda = lambda, .ridge = ridge, .nonnegative = nonnegative};
      const at::Tensor codes = encode(problem, options);
      EXPECT_LT(kkt_violation(problem, codes, options), precision(1e-4, 1e-7)) << lambda << ", " << ridge;
      EXPECT_TRUE(!nonnegative || smallest(codes) >= 0);
    }
  });
}

TEST_P(Coders, LassoStopsOnThePathAtTheTolerance) {
  for_each_case(all_problems(), [](const Problem& problem, bool nonnegative) {
    for (const double ridge : {0.0, 0.05}) {
      const LassoOptions options{.tolerance = 0.4, .ridge = ridge, .nonnegative = nonnegative};
      const at::Tensor codes = encode(problem, options);
      const at::Tensor expected =
          row_norms(problem.residuals(
                        encode(problem, LassoOptions{.lambda = 1e-9, .ridge = ridge, .nonnegative = nonnegative})))
              .clamp_min(options.tolerance)
              .minimum(row_norms(problem.signals * problem.known()));
      EXPECT_LT(kkt_violation(problem, codes, options), precision(1e-4, 1e-7)) << ridge;
      EXPECT_THAT(row_norms(problem.residuals(codes)), TensorNear(expected, precision(1e-3, 1e-6))) << ridge;
    }
  });
}

TEST_P(Coders, NearlySingularDictionariesCostAtMostHalfTheDigits) {
  for_each_case(nearly_singular_problems(), [](const Problem& problem, bool nonnegative) {
    for (LassoOptions options : {LassoOptions{.lambda = 0.2}, {.lambda = 0.01}, {.lambda = 1e-4}, {.tolerance = 0.4}}) {
      options.nonnegative = nonnegative;
      EXPECT_LT(kkt_violation(problem, encode(problem, options), options), precision(2e-3, 1e-7)) << options.lambda;
    }
    const at::Tensor codes = encode(problem, OmpOptions{.sparsity = kAtoms, .nonnegative = nonnegative});
    EXPECT_LT(largest((problem.correlations(codes) / problem.scales()).abs() * (codes != 0)), precision(2e-3, 1e-7));
  });
}

TEST_P(Coders, LassoStopsWhereOneAtomTooManyWouldEnter) {
  for_each_case(generic_problems(), [](const Problem& problem, bool nonnegative) {
    const LassoOptions options{.max_atoms = 3, .nonnegative = nonnegative};
    const at::Tensor codes = encode(problem, options);
    const at::Tensor pull = problem.correlations(codes);
    const at::Tensor strongest = std::get<0>((nonnegative ? pull.relu() : pull.abs()).topk(4));
    EXPECT_EQ(largest((codes != 0).sum(1)), 3);
    EXPECT_LT(kkt_violation(problem, codes, options), precision(1e-5, 1e-12));
    EXPECT_THAT(strongest.select(1, 3), TensorNear(strongest.select(1, 0), precision(1e-4, 1e-11)));
  });
}

/// The least squared residual of each signal on the support of its code and any one more atom.
at::Tensor best_extension(const Problem& problem, const at::Tensor& codes) {
  const at::Tensor atoms = problem.dictionary * problem.known().unsqueeze(1);
  const at::Tensor active = atoms * (codes != 0).unsqueeze(2);
  const at::Tensor outside = atoms - atoms.matmul(at::linalg_pinv(active, 1e-10).matmul(active));
  const at::Tensor residuals = problem.residuals(codes);
  const at::Tensor gains = outside.matmul(residuals.unsqueeze(2)).squeeze(2).square() / outside.square().sum(2);
  return residuals.square().sum(1) - at::where(outside.norm(2, 2) > 1e-8, gains, 0).amax(1);
}

TEST_P(Coders, OmpAddsTheAtomThatLowersTheResidualMost) {
  for (const Problem& problem : generic_problems()) {
    SCOPED_TRACE(problem.name);
    at::Tensor codes = at::zeros({kSignals, problem.dictionary.size(0)}, at::kDouble);
    for (int64_t sparsity = 1; sparsity <= 6; ++sparsity) {
      const at::Tensor expected = best_extension(problem, codes);
      test::for_each_simd_target([&] {
        codes = encode(problem, OmpOptions{.sparsity = sparsity});
        EXPECT_THAT(problem.residuals(codes).square().sum(1), TensorNear(expected, precision(1e-4, 1e-11)));
      });
    }
  }
}

TEST_P(Coders, OmpFitsItsSupportByLeastSquares) {
  for_each_case(all_problems(), [](const Problem& problem, bool nonnegative) {
    for (const int64_t sparsity : {4L, problem.dictionary.size(0)}) {
      const at::Tensor codes = encode(problem, OmpOptions{.sparsity = sparsity, .nonnegative = nonnegative});
      const at::Tensor pull = problem.correlations(codes) / problem.scales();
      const at::Tensor counts = (codes != 0).sum(1, true);
      EXPECT_LE(largest(counts), sparsity);
      EXPECT_LT(largest(pull.abs() * (codes != 0)), precision(1e-3, 1e-7)) << sparsity;
      // A code stops short only if no atom would help.
      EXPECT_LT(largest((nonnegative ? pull : pull.abs()) * (counts < sparsity)), precision(3e-3, 1e-7)) << sparsity;
      EXPECT_TRUE(!nonnegative || smallest(codes) >= 0);
    }
  });
}

TEST_P(Coders, OmpStopsAtTheFirstCodeWithinTheTolerance) {
  const Problem problem = generic_problems().front();
  const at::Tensor codes = encode(problem, OmpOptions{.sparsity = kAtoms, .tolerance = 0.3});
  at::Tensor expected = at::zeros_like(codes);
  for (int64_t sparsity = kFeatures; sparsity >= 1; --sparsity) {
    const at::Tensor fixed = encode(problem, OmpOptions{.sparsity = sparsity});
    expected = at::where(row_norms(problem.residuals(fixed)).unsqueeze(1) <= 0.3, fixed, expected);
  }
  EXPECT_THAT(codes, tensor_eq(expected));
}

TEST_P(Coders, OmpStopsBeforeTheFirstAtomThatGainsTooLittle) {
  for (const Problem& problem : generic_problems()) {
    const at::Tensor codes = encode(problem, OmpOptions{.sparsity = 11, .min_gain = 0.25});
    at::Tensor expected = at::zeros_like(codes);
    for (int64_t sparsity = 1; sparsity <= 11; ++sparsity) {
      const at::Tensor gains = problem.residuals(expected).square().sum(1) - best_extension(problem, expected);
      expected = at::where(gains.unsqueeze(1) > 0.25 * 0.25, encode(problem, OmpOptions{sparsity}), expected);
    }
    EXPECT_THAT(codes, tensor_eq(expected)) << problem.name;
  }
}

TEST_P(Coders, ThresholdKeepsTheStrongestCorrelations) {
  for_each_case(generic_problems(), [](const Problem& problem, bool nonnegative) {
    const at::Tensor energies = problem.known().mm(problem.dictionary.square().t()) + 1e-300;
    const at::Tensor products = (problem.signals * problem.known()).mm(problem.dictionary.t());
    const at::Tensor scores = (nonnegative ? products : products.abs()) / energies.sqrt();
    const at::Tensor above = products / energies * (scores > 0.2);
    const at::Tensor strongest = above * (scores >= std::get<0>(scores.topk(3)).slice(1, 2));
    const double tolerance = precision(1e-5, 1e-13);
    EXPECT_THAT(encode(problem, ThresholdOptions{0.2, {}, nonnegative}), TensorNear(above, tolerance));
    EXPECT_THAT(encode(problem, ThresholdOptions{0.2, 3, nonnegative}), TensorNear(strongest, tolerance));
  });
}

/// Unit atoms in pairs of coherence about 0.8.
at::Tensor paired_atoms() {
  const at::Tensor first = unit_atoms(60, 101, 10);
  const at::Tensor second = 0.8 * first + 0.6 * unit_atoms(60, 101, 11);
  return at::cat({first, second / second.norm(2, 1, true)});
}

TEST_P(Coders, ExactlySparseSignalsEndOnTheirTrueSupport) {
  const at::Tensor truth = planted_codes(200, 120, 4, 12);
  const Problem problem{"exact", paired_atoms(), truth.mm(paired_atoms()), {}};
  test::for_each_simd_target([&] {
    for (const double tolerance : {0.0, 1e-20}) {
      for (const CoderOptions& options :
           std::array<CoderOptions, 2>{OmpOptions{120, tolerance}, LassoOptions{.tolerance = tolerance}}) {
        const at::Tensor codes = encode(problem, options);
        EXPECT_THAT(codes != 0, tensor_eq(truth != 0)) << options.index();
        EXPECT_THAT(codes, TensorNear(truth, precision(1e-6, 1e-14))) << options.index();
      }
    }
  });
}

TEST_P(Coders, ErrorBoundsHoldCloseToRounding) {
  const at::Tensor dictionary = paired_atoms().to(dtype()).to(at::kDouble);
  const at::Tensor clean = planted_codes(100, 120, 4, 13).mm(dictionary);
  for (const double tolerance : {1e-2, 1e-4, precision(1e-5, 1e-8), precision(1e-6, 1e-12)}) {
    for (const double noise : {0.0, 0.5, 1.5}) {
      SCOPED_TRACE(fmt::format("tolerance {}, noise {} times that", tolerance, noise));
      const at::Tensor signals = clean / clean.norm(2, 1, true) + noise * tolerance * unit_atoms(100, 101, 14);
      const Problem problem{"", dictionary, signals.to(dtype()).to(at::kDouble), {}};
      const double slack = precision(2e-7, 1e-15) + 1e-3 * tolerance;
      const at::Tensor on_path = row_norms(problem.residuals(encode(problem, LassoOptions{.tolerance = tolerance})));
      EXPECT_LT(largest((on_path - tolerance).abs()), slack);
      EXPECT_LT(largest(row_norms(problem.residuals(encode(problem, OmpOptions{120, tolerance})))), tolerance + slack);
    }
  }
}

/// One of each coder, for signals and atoms multiplied by these scales.
std::array<CoderOptions, 3> each_coder(double signals = 1, double atoms = 1) {
  return {OmpOptions{.sparsity = 8, .tolerance = 0.3 * signals},
          LassoOptions{.lambda = 0.1 * signals * atoms, .tolerance = 0.3 * signals, .ridge = 0.01 * atoms * atoms},
          ThresholdOptions{.threshold = 0.3 * signals}};
}

TEST_P(Coders, CodesFollowTheScaleOfTheData) {
  const Problem problem = generic_problems().front();
  for (const auto& [signals, atoms] : {std::pair{1e-6, 1.0}, {1e6, 1.0}, {1e6, 1e-6}, {1e-25, 1e-25}, {1e25, 1e25}}) {
    const Problem scaled{"", problem.dictionary * atoms, problem.signals * signals, {}};
    for (size_t i = 0; i < each_coder().size(); ++i) {
      EXPECT_THAT(encode(scaled, each_coder(signals, atoms)[i]) * (atoms / signals),
                  TensorNear(encode(problem, each_coder()[i]), precision(1e-4, 1e-12)));
    }
  }
}

TEST_P(Coders, OmpIgnoresTheNormsOfAtoms) {
  const Problem problem = generic_problems().front();
  const at::Tensor norms = at::logspace(-6, 6, kAtoms, 10, at::kDouble);
  const Problem uneven{"", problem.dictionary * norms.unsqueeze(1), problem.signals, {}};
  EXPECT_THAT(encode(uneven, OmpOptions{}) * norms, TensorNear(encode(problem, OmpOptions{}), precision(1e-4, 1e-12)));
}

TEST_P(Coders, NothingToCodeGivesEmptyCodes) {
  const Problem problem = generic_problems().front();
  const at::Tensor everything = at::ones_like(problem.signals, at::kBool);
  for (const CoderOptions& options : std::array<CoderOptions, 3>{OmpOptions{}, LassoOptions{}, ThresholdOptions{}}) {
    for (const Problem& empty : {Problem{"zero signals", problem.dictionary, problem.signals * 0, {}},
                                 Problem{"zero atoms", problem.dictionary * 0, problem.signals, {}},
                                 Problem{"all missing", problem.dictionary, problem.signals, everything},
                                 Problem{"no rows", problem.dictionary, problem.signals.slice(0, 0, 0), {}}}) {
      EXPECT_THAT(encode(empty, options), tensor_eq(at::zeros({empty.signals.size(0), kAtoms}))) << empty.name;
    }
  }
}

TEST_P(Coders, BitsDoNotDependOnThreadsBatchesOrLayout) {
  const at::Tensor dictionary = unit_atoms(131, kFeatures, 15);
  const at::Tensor signals = unit_atoms(200, kFeatures, 16, dtype());
  std::vector<CoderOptions> all{OmpOptions{.sparsity = 131, .nonnegative = true}, LassoOptions{}};
  for (const CoderOptions& options : each_coder()) all.push_back(options);
  for (const CoderOptions& options : all) {
    const auto whole = [&] { return coder(dictionary).encode(signals, options).to_dense(); };
    const at::Tensor expected = test::with_threads(1, whole);
    EXPECT_THAT(test::with_threads(3, whole), tensor_eq(expected));

    const SparseCoder transposed = coder(dictionary.t().contiguous().t());
    std::vector<SparseCodes> parts;
    for (const at::Tensor& part : signals.t().contiguous().t().split(7))
      parts.push_back(transposed.encode(part, options));
    EXPECT_THAT(SparseCodes::concatenate(parts).to_dense(), tensor_eq(expected));
  }
}

TEST_P(Coders, LongCodesAreOptimalToo) {
  const Problem problem = make_problem("", unit_atoms(301, 110, 17), unit_atoms(5, 110, 18));
  for (const LassoOptions& options : {LassoOptions{.lambda = 1e-3}, LassoOptions{.lambda = 1e-3, .ridge = 0.1}}) {
    EXPECT_LT(kkt_violation(problem, encode(problem, options), options), precision(2e-5, 1e-12));
  }
  for (const CoderOptions& options : std::array<CoderOptions, 2>{OmpOptions{301}, LassoOptions{}}) {
    EXPECT_LT(largest(row_norms(problem.residuals(encode(problem, options)))), precision(1e-5, 1e-13));
  }
}

TEST(SparseCoder, FormsAgreeOnAGramMatrixOfSeveralChunks) {
  const at::Tensor dictionary = unit_atoms(1'201, 33, 30);
  const at::Tensor signals = unit_atoms(kSignals, 33, 31);
  test::for_each_simd_target([&] {
    for (const CoderOptions& options : each_coder()) {
      EXPECT_THAT(SparseCoder(dictionary, kMany).encode(signals, options).to_dense(),
                  TensorNear(SparseCoder(dictionary, 0).encode(signals, options).to_dense(), 1e-12));
    }
  });
}

TEST(SparseCoder, ThresholdKeepsManyOfTheStrongest) {
  const at::Tensor dictionary = unit_atoms(301, kFeatures, 32);
  const at::Tensor signals = unit_atoms(kSignals, kFeatures, 33);
  const at::Tensor products = signals.mm(dictionary.t());
  const at::Tensor expected = products * (products.abs() >= std::get<0>(products.abs().topk(200)).slice(1, 199));
  EXPECT_THAT(threshold(dictionary, signals, {.sparsity = 200}).to_dense(), TensorNear(expected, 1e-13));
}

TEST(SparseCoder, CodesWithTooManyAtomsForAGramMatrix) {
  const at::Tensor dictionary = unit_atoms(16'000, 64, 19, at::kFloat);
  const at::Tensor truth = planted_codes(8, 16'000, 2, 20).to(at::kFloat);
  const SparseCodes codes = SparseCoder(dictionary, kMany).encode(truth.mm(dictionary), LassoOptions{});
  EXPECT_THAT(codes.to_dense(), TensorNear(truth, 1e-5));
}

TEST(Refit, RecoversPlantedCodesToRounding) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    const double tolerance = dtype == at::kFloat ? 1e-6 : 2e-15;
    for (const int64_t sparsity : {1, 3, 30}) {
      const at::Tensor truth = planted_codes(50, 120, sparsity, 21);
      const at::Tensor signals = truth.mm(paired_atoms()).to(dtype);
      test::for_each_simd_target([&] {
        const SparseCodes codes = refit(paired_atoms().to(dtype), signals, SparseCodes::from_dense(truth.abs()));
        EXPECT_THAT(codes.to_dense(), TensorNear(truth, tolerance));
      });
    }
  }
}

TEST(Refit, IgnoresMissingEntries) {
  const at::Tensor atoms = unit_atoms(kAtoms, kFeatures, 24);
  const at::Tensor truth = planted_codes(kSignals, kAtoms, 3, 25);
  const at::Tensor missing = gaussian({kSignals, kFeatures}, 27) > 0.5;
  const at::Tensor signals = truth.mm(atoms).masked_fill(missing, std::nan(""));
  EXPECT_THAT(refit(atoms, signals, SparseCodes::from_dense(truth.abs()), false, missing).to_dense(),
              TensorNear(truth, 1e-13));
}

TEST(Refit, DropsDependentAndNegativeAtoms) {
  const at::Tensor some = unit_atoms(6, kFeatures, 22);
  const Problem problem{
      "", at::cat({some * 0, some, -2 * some, some + some.roll(1, 0)}), unit_atoms(kSignals, kFeatures, 23), {}};
  const SparseCodes everything = SparseCodes::from_dense(at::ones({kSignals, 24}));
  const at::Tensor free = refit(problem.dictionary, problem.signals, everything).to_dense();
  EXPECT_THAT(free.slice(1, 6, 12), TensorNear(problem.signals.mm(at::linalg_pinv(some)), 1e-13));
  EXPECT_EQ(largest((free != 0).sum(1)), 6);

  const at::Tensor positive = refit(problem.dictionary, problem.signals, everything, true).to_dense();
  EXPECT_EQ(smallest(positive), 0);
  EXPECT_GT(largest(positive), 0);
  EXPECT_LT(largest(problem.correlations(positive).abs() * (positive != 0)), 1e-14);
}

TEST(Reconstruct, IsTheProductWithTheDictionary) {
  for (const at::ScalarType dtype : {at::kFloat, at::kDouble}) {
    for (const int64_t features : {1, 19, 64, 101}) {
      const at::Tensor dictionary = gaussian({features, kAtoms}, 24, dtype).t();
      const at::Tensor codes = at::hardshrink(gaussian({300, kAtoms}, 25, dtype), 2);
      test::for_each_simd_target([&] {
        EXPECT_THAT(reconstruct(SparseCodes::from_dense(codes), dictionary), TensorNear(codes.mm(dictionary), 1e-6));
      });
    }
  }
}

auto refused(const std::string& words) { return ThrowsMessage<InputError>(HasSubstr(words)); }

TEST(CoderInput, TheFirstEntryThatIsNotFiniteIsNamed) {
  const at::Tensor dictionary = unit_atoms(kAtoms, kFeatures, 26);
  const at::Tensor signals = unit_atoms(100, kFeatures, 27);
  const SparseCodes supports = SparseCodes::from_dense(at::ones({100, kAtoms}));
  for (const double fault : {std::nan(""), -std::numeric_limits<double>::infinity()}) {
    const auto spoil = [&](const at::Tensor& matrix, int64_t column) {
      at::Tensor spoilt = matrix.clone();
      spoilt.slice(0, 41).select(1, column).fill_(fault);
      return spoilt;
    };
    test::for_each_simd_target([&] {
      EXPECT_THAT([&] { return omp(dictionary, spoil(signals, 18), {}); },
                  refused("signals must be finite, but row 41, column 18"));
      EXPECT_THAT([&] { return lasso(dictionary, spoil(signals, 0), {}, signals > 9); }, refused("row 41, column 0"));
      EXPECT_THAT([&] { return threshold(spoil(dictionary, 3), signals, {}); },
                  refused("dictionary must be finite, but row 41, column 3"));
      EXPECT_THAT([&] { return refit(dictionary, spoil(signals, 5), supports); }, refused("row 41, column 5"));
      EXPECT_THAT([&] { return refit(spoil(dictionary, 6), signals, supports); }, refused("row 41, column 6"));
    });
  }
}

TEST(CoderInput, WrongArgumentsAreRefusedByName) {
  const at::Tensor atoms = unit_atoms(12, 5, 28);
  const at::Tensor rows = unit_atoms(3, 5, 29);
  EXPECT_THAT([&] { return omp(atoms, rows, {.sparsity = 13}); }, refused("sparsity must be at most"));
  EXPECT_THAT([&] { return lasso(atoms, rows, {.lambda = -1}); }, refused("lambda must be at least 0"));
  EXPECT_THAT([&] { return omp({}, rows, {}); }, refused("dictionary must be a tensor"));
  EXPECT_THAT([&] { return omp(atoms.slice(0, 0, 0), rows, {}); }, refused("dictionary must have atoms"));
  EXPECT_THAT([&] { return omp(atoms.to(at::kHalf), rows, {}); }, refused("dictionary must have dtype"));
  EXPECT_THAT([&] { return omp(atoms, rows[0], {}); }, refused("signals must have 2 dimensions"));
  EXPECT_THAT([&] { return omp(atoms, rows.t(), {}); }, refused("signals must have the dictionary's 5 features"));
  EXPECT_THAT([&] { return omp(atoms, rows.to(at::kFloat), {}); }, refused("signals must have dtype Double"));
  EXPECT_THAT([&] { return omp(atoms, rows.to(at::kMeta), {}); }, refused("signals must be on the CPU"));
  EXPECT_THAT([&] { return omp(atoms, rows, {}, rows); }, refused("missing must have dtype Bool"));
  EXPECT_THAT([&] { return omp(atoms, rows, {}, atoms > 0); }, refused("missing must have the signals' shape"));

  const SparseCodes codes = omp(atoms, rows, {});
  EXPECT_THAT([&] { return refit(atoms, atoms, codes); }, refused("codes must have the signals' 12 rows"));
  EXPECT_THAT([&] { return reconstruct(codes, rows); }, refused("codes must have the dictionary's 3 atoms"));
  EXPECT_THAT([&] { return reconstruct(codes, atoms.to(at::kFloat)); }, refused("codes.values must have dtype"));
  EXPECT_THAT([&] { return reconstruct({codes.offsets, codes.indices - 12, codes.values, 12}, atoms); },
              refused("codes.indices must be from 0 to 11"));
  EXPECT_THAT([&] { return reconstruct({codes.offsets * 2, codes.indices, codes.values, 12}, atoms); },
              refused("codes.offsets must ascend"));
}

TEST(CoderOps, PassEveryArgumentOn) {
  const Problem problem = generic_problems()[2];
  const auto expect_op = [&](const char* name, torch::jit::Stack stack, const CoderOptions& options) {
    stack.insert(stack.begin(), {problem.dictionary, problem.signals});
    stack.emplace_back(problem.missing);
    if (const auto* greedy = std::get_if<OmpOptions>(&options)) stack.emplace_back(greedy->min_gain);
    c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(stack);
    EXPECT_EQ(stack[0].toTensor().dtype(), stack[1].toTensor().dtype());
    const SparseCodes codes{stack[0].toTensor(), stack[1].toTensor().to(at::kInt), stack[2].toTensor(), kAtoms};
    const SparseCodes expected = SparseCoder(problem.dictionary, 0).encode(problem.signals, options, problem.missing);
    EXPECT_THAT(codes.to_dense(), tensor_eq(expected.to_dense())) << name;
  };
  expect_op("ds2p::omp", {4, 0.3, true}, OmpOptions{4, 0.3, true, 0.25});
  expect_op("ds2p::lasso", {0.1, 0.4, 0.2, 7, true}, LassoOptions{0.1, 0.4, 0.2, 7, true});
  expect_op("ds2p::threshold", {0.3, 4, true}, ThresholdOptions{0.3, 4, true});
}

}  // namespace
}  // namespace ds2p::internal
