#include <ds2p/core/recovery.h>

#include <cmath>

#include <ATen/ATen.h>

#include <ds2p/core/blocked_product.h>

namespace ds2p {
namespace {

constexpr double kFoundCosine = 0.99;

// Greedy matching by |cos|, in rounds: a pair that prefer each other to all that are left is what greed would pick.
at::Tensor match_rows(const at::Tensor& truth, const at::Tensor& learnt) {
  const at::Tensor order = at::full({truth.size(0)}, -1, at::kLong);
  at::Tensor similarity = blocked_product(truth.to(at::kFloat), learnt.to(at::kFloat).t()).abs_().nan_to_num_();
  at::Tensor rows = at::arange(truth.size(0));
  at::Tensor columns = at::arange(learnt.size(0));
  while (similarity.numel() > 0) {
    const at::Tensor best = similarity.argmax(1);
    const at::Tensor places = at::arange(best.size(0));
    const bool distinct = best.bincount().max().item<int64_t>() == 1;
    const at::Tensor agreed = (distinct ? places : similarity.argmax(0).index({best})) == places;
    order.index_put_({rows.index({agreed})}, columns.index({best.index({agreed})}));
    const at::Tensor free = at::ones_like(columns, at::kBool).index_put_({best.index({agreed})}, false);
    similarity = similarity.index({~agreed}).index({at::indexing::Slice(), free});
    rows = rows.index({~agreed});
    columns = columns.index({free});
  }
  return order;
}

struct Match {
  AtomErrors errors;
  at::Tensor order;
  at::Tensor signs;
};

Match match_atoms(const at::Tensor& true_atoms, const at::Tensor& learnt_atoms, Span span) {
  const at::Tensor truth = unit_rows(true_atoms);
  const at::Tensor learnt = unit_rows(learnt_atoms);
  const at::Tensor order = match_rows(truth, learnt);
  const at::Tensor partners = learnt.index({order}) * (order >= 0).unsqueeze(1);
  const at::Tensor cosines = (truth * partners).sum(1);
  // √(1 − cos²) would bottom out at 1e-8.
  const at::Tensor sines = (truth - cosines.unsqueeze(1) * partners).norm(2, 1);
  const auto found = (cosines.abs() > kFoundCosine).to(at::kDouble).mean().item<double>();
  const at::Tensor signs = at::ones_like(cosines).copysign(cosines) * (order >= 0);
  return {{span, sines.max().item<double>(), sines.median().item<double>(), found}, order, signs};
}

at::Tensor significant_signs(const at::Tensor& codes) {
  return codes.sign() * (codes.abs() > 0.01 * codes.abs().amax(1, true));
}

}  // namespace

Recovery score_recovery(const Model& learnt, const Dictionaries& truth) {
  Model model = learnt.to(at::kDouble);
  const Dictionaries exact = normalised(Model{truth}.to(at::kDouble).dictionaries);
  if (model.depth() == 1 && model.spans.empty()) model.spans = {{1, std::ssize(exact)}};
  model.dictionaries = normalised(model.dictionaries);
  const int64_t last = model.depth() - 1;
  require(model.span(last).last == std::ssize(exact), "the truth has {} layers, and the model {}", exact.size(),
          model.span(last).last);
  require(exact.back().size(1) == model.features(), "the truth has {} features, and the model {}", exact.back().size(1),
          model.features());

  Dictionaries grouped;
  for (int64_t l = 0; l <= last; ++l) {
    const Span span = model.span(l);
    grouped.push_back(product(at::TensorList(exact).slice(span.first - 1, span.last - span.first + 1)));
  }
  grouped = normalised(grouped);
  const auto match_product = [&](int64_t l) {
    return match_atoms(product(at::TensorList(grouped).slice(l)), product(at::TensorList(model.dictionaries).slice(l)),
                       {model.span(l).first, model.span(last).last});
  };

  Recovery recovery;
  Match match = match_product(last);
  recovery.layers.push_back(match.errors);
  for (int64_t l = last - 1; l >= 0; --l) {
    const at::Tensor& atoms = model.dictionaries[l];
    match = atoms.size(1) == grouped[l].size(1)
                ? match_atoms(grouped[l], atoms.index_select(1, match.order) * match.signs, model.span(l))
                : match_product(l);
    recovery.layers.insert(recovery.layers.begin(), match.errors);
  }
  // Codes refer to the product, which can be right while the layers are not.
  if (last > 0) {
    match = match_product(0);
    recovery.product = match.errors;
  }
  recovery.order = match.order;
  recovery.signs = match.signs;
  return recovery;
}

double step_correlation(const at::Tensor& before, const at::Tensor& after, const at::Tensor& truth) {
  const Match match = match_atoms(truth.to(at::kDouble), before.to(at::kDouble), {});
  const at::Tensor matched = match.order >= 0;
  const at::Tensor partners = match.order.index({matched});
  const at::Tensor from = before.to(at::kDouble).index({partners});
  const at::Tensor way = (unit_rows(truth.to(at::kDouble)) * match.signs.unsqueeze(1)).index({matched}) - from;
  const at::Tensor step = after.to(at::kDouble).index({partners}) - from;
  return ((way * step).sum() / (way.norm() * step.norm())).nan_to_num(0).item<double>();
}

double support_error(const at::Tensor& codes, const at::Tensor& true_codes, const Recovery& recovery) {
  const at::Tensor learnt = significant_signs(codes.to(at::kDouble));
  const at::Tensor truth = significant_signs(true_codes.to(at::kDouble));
  const at::Tensor aligned = learnt.index({at::indexing::Slice(), recovery.order}) * recovery.signs;
  const auto right = (aligned * truth > 0).sum().item<double>();
  const auto expected = truth.count_nonzero().item<double>();
  return (expected + learnt.count_nonzero().item<double>() - 2 * right) / expected;
}

}  // namespace ds2p
