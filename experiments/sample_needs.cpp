#include <ds2p/experiments/sample_needs.h>

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/analysis/theory/theory.h>
#include <ds2p/core/text/options_json.h>

namespace ds2p::internal {
namespace {

// A slope that the measurements say little about stays near zero.
constexpr double kRidge = 0.1;

at::Tensor terms_of(const Shape& shape) {
  return at::tensor(std::vector{1.0, std::log(shape.atoms.front() / 256.0), std::log(shape.sparsity.front() / 3.0),
                                shape.depth() > 1 ? 0.0 : 1.0});
}

double floor_of(const Shape& shape) { return coupon_floor(shape.atoms.front(), shape.sparsity.front()); }

}  // namespace

std::vector<SampleNeed> shipped_needs() {
  std::vector<SampleNeed> needs;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): the file gives the size.
  static constexpr unsigned char kMeasured[] = {
#embed "../assets/sample_complexity.json"
  };
  read_json(Json::parse(std::begin(kMeasured), std::end(kMeasured)), needs);
  return needs;
}

std::vector<std::string> learners_of(const std::vector<SampleNeed>& needs) {
  std::vector<std::string> learners;
  for (const SampleNeed& need : needs) {
    if (std::ranges::count(learners, need.learner) == 0) learners.push_back(need.learner);
  }
  return learners;
}

SampleFit::SampleFit(const std::vector<SampleNeed>& needs, const std::string& learner) {
  std::vector<at::Tensor> rows;
  std::vector<double> logs;
  for (const SampleNeed& need : needs) {
    for (size_t i = 0; need.learner == learner && i < need.least.size(); ++i) {
      rows.push_back(terms_of(need));
      logs.push_back(std::log(need.least[i] / floor_of(need)));
    }
  }
  require(!rows.empty(), "no seed of {} has recovered, so there is nothing to fit", learner);
  const at::Tensor terms = at::stack(rows);
  const at::Tensor targets = at::tensor(logs);
  const at::Tensor ridge = at::tensor(std::vector{0.0, kRidge, kRidge, kRidge}).diag();
  weights_ = at::linalg_solve(terms.t().mm(terms) + ridge, terms.t().mv(targets));
  scatter_ = (terms.mv(weights_) - targets).square().mean().sqrt().item<double>();
}

double SampleFit::median(const Shape& shape) const {
  return floor_of(shape) * terms_of(shape).dot(weights_).exp().item<double>();
}

}  // namespace ds2p::internal
