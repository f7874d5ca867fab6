#include <ds2p/data/generator.h>

#include <cmath>

#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::tensor_eq;
using test::TensorNear;

TEST(Generator, FollowsTheDeepModel) {
  const Generator generator({.features = 11, .atoms = {60, 30, 15}, .sparsity = {4, 3, 2}, .samples = 300}, 1);
  const at::Tensor codes = generator.codes(at::arange(300)).to_dense();
  const Dictionaries& truth = generator.truth();
  EXPECT_THAT(generator.source().all(), TensorNear(codes.mm(truth[0]).mm(truth[1]).mm(truth[2]), 1e-14));
  EXPECT_THAT(codes.ne(0).sum(1), tensor_eq(at::full({300}, 4)));
  EXPECT_THAT(truth[0].ne(0).sum(1), tensor_eq(at::full({60}, 3)));
  EXPECT_THAT(truth[1].ne(0).sum(1), tensor_eq(at::full({30}, 2)));
  for (const at::Tensor& layer : truth) EXPECT_THAT(layer.norm(2, 1), TensorNear(at::ones({layer.size(0)}), 1e-14));
  const at::Tensor sizes = codes.masked_select(codes != 0).abs();
  EXPECT_TRUE(((sizes >= 1) & (sizes <= 2)).all().item<bool>());
}

TEST(Generator, ASampleDependsOnlyOnTheSeedAndItsIndex) {
  const GeneratorOptions options{.features = 9, .atoms = {20}, .sparsity = {2}, .samples = 50, .snr = 10};
  const at::Tensor all = Generator(options, 3).source().all();
  EXPECT_THAT(Generator(options, 3).source(40, 45).all(), tensor_eq(all.slice(0, 40, 45)));
  EXPECT_THAT(Generator(options, 4).source().all(), testing::Not(TensorNear(all, 0.1)));
}

TEST(Generator, InnerLayersCanBeIdentified) {
  for (int64_t seed = 0; seed < 20; ++seed) {
    const at::Tensor inner = Generator({.features = 8, .atoms = {40, 20}, .sparsity = {2, 2}}, seed).truth().front();
    EXPECT_GE(inner.ne(0).sum(0).min().item<int64_t>(), 3) << seed;
    EXPECT_LT(inner.mm(inner.t()).abs().triu(1).max().item<double>(), 0.99) << seed;
  }
}

TEST(Generator, NoiseAndStartsHaveTheRatiosAskedFor) {
  GeneratorOptions options{.features = 50, .atoms = {200, 80}, .samples = 2000, .nonnegative = Nonnegative::kAll};
  const Generator clean(options, 0);
  options.snr = 20;
  const at::Tensor signals = clean.source().all();
  EXPECT_NEAR(((Generator(options, 0).source().all() - signals).norm() / signals.norm()).item<double>(), 0.1, 0.003);
  EXPECT_GT(clean.codes(at::arange(100)).values.min().item<double>(), 0);
  EXPECT_GE(clean.truth().front().min().item<double>(), 0);

  const Dictionaries start = warm_start(clean.truth(), 20 * std::log10(2), 0);
  for (size_t l = 0; l < start.size(); ++l) {
    EXPECT_NEAR((start[l] * clean.truth()[l]).sum(1).mean().item<double>(), 1 / std::sqrt(1.25), 0.01);
  }
}

TEST(Generator, UntidyCodesFollowTheirLaws) {
  const auto codes_of = [](GeneratorOptions options) {
    options.atoms = {90};
    options.sparsity = {3};
    return Generator(options, 0).codes(at::arange(20000));
  };
  const at::Tensor lengths = codes_of({.varying_length = true}).offsets.diff().to(at::kDouble);
  EXPECT_NEAR(lengths.mean().item<double>(), 3, 0.05);
  EXPECT_NEAR(lengths.var().item<double>(), 3, 0.15);
  const at::Tensor uses = codes_of({.zipf = 1}).indices.bincount().to(at::kDouble);
  EXPECT_NEAR((uses[0] / uses.slice(0, 80).mean()).item<double>(), 9.45, 1);
  const at::Tensor sizes = codes_of({.coefficients = Law::kSign, .norm_decades = 2}).values.abs();
  EXPECT_NEAR((sizes.max() / sizes.min()).item<double>(), 100, 1);
}

TEST(Generator, AddsTheOffsetAndReplacesTheJunk) {
  const Generator generator({.samples = 2000, .least_inner_sparsity = 1, .offset = 5, .junk = 0.1}, 0);
  const at::Tensor clean = generator.codes(at::arange(2000)).to_dense().mm(product(generator.truth()));
  const at::Tensor signals = generator.source().all();
  const at::Tensor junk = (signals - clean - generator.offset()).norm(2, 1) > 1e-12;
  EXPECT_NEAR(generator.offset().norm().item<double>(), 5, 1e-12);
  EXPECT_NEAR(junk.sum().item<double>(), 200, 45);
  EXPECT_NEAR((signals.index({junk}).std() / clean.std()).item<double>(), 3, 0.1);
  EXPECT_THAT(generator.truth()[0].ne(0).sum(1).bincount().gt(0), tensor_eq(at::tensor({0, 1, 1, 1}).gt(0)));
}

TEST(Generator, RefusesAnImpossibleShape) {
  EXPECT_THAT([] { return Generator({.atoms = {8, 4}, .sparsity = {2, 5}}, 0); },
              test::refuses("generator.sparsity[1]", "4 atoms"));
}

}  // namespace
}  // namespace ds2p::internal
