#include <ds2p/core/recovery.h>

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/blocked_product.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>

namespace ds2p {

using namespace internal;

namespace {

constexpr double kFoundCosine = 0.99;

// Greedy matching by |cos|: the closest pair that is left goes first. A true atom without a partner gets −1.
at::Tensor match_rows(const at::Tensor& truth, const at::Tensor& learnt) {
  constexpr int64_t kBlockRows = 64;
  const at::Tensor cosines = blocked_product(truth.to(at::kFloat), learnt.to(at::kFloat).t());
  const int64_t columns = learnt.size(0);
  std::vector<bool> taken(columns);
  using Pair = std::tuple<float, int64_t, int64_t>;  // |cos|, the row negated so that the first wins a tie, the column.
  const auto closest_to = [&, all = cosines.const_data_ptr<float>()](int64_t row) {
    Pair best{-1, -row, -1};
    for (int64_t column = 0; column < columns; ++column) {
      const float size = std::max(0.0F, std::abs(all[row * columns + column]));  // NaN counts as 0.
      if (size > std::get<0>(best) && !taken[column]) best = {size, -row, column};
    }
    return best;
  };
  std::vector<Pair> firsts(truth.size(0));
  for_each_block(truth.size(0), kBlockRows, [&](const Block& block, int /*worker*/) {
    for (int64_t row = block.begin; row < block.end; ++row) firsts[row] = closest_to(row);
  });

  std::vector<int64_t> order(truth.size(0), -1);
  std::priority_queue pairs(firsts.begin(), firsts.end());
  for (int64_t left = std::min(truth.size(0), columns); left > 0;) {
    const auto [size, negated_row, column] = pairs.top();
    pairs.pop();
    if (taken[column]) {
      pairs.push(closest_to(-negated_row));
      continue;
    }
    order[-negated_row] = column;
    taken[column] = true;
    --left;
  }
  return at::tensor(order);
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
  const at::Tensor partners = learnt.index_select(0, order.clamp_min(0)) * (order >= 0).unsqueeze(1);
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
  constexpr int64_t kBlockRows = 32;
  const at::Tensor counts = at::zeros({2}, at::kDouble);  // The wrong entries, and the true ones.
  const auto count = [&](const Block& block, int /*worker*/) {
    const at::Tensor learnt = significant_signs(codes.slice(0, block.begin, block.end).to(at::kDouble));
    const at::Tensor truth = significant_signs(true_codes.slice(0, block.begin, block.end).to(at::kDouble));
    const at::Tensor aligned = learnt.index({at::indexing::Slice(), recovery.order}) * recovery.signs;
    const at::Tensor expected = truth.abs().sum();
    return at::stack({expected + learnt.abs().sum() - 2 * (aligned * truth).relu_().sum(), expected});
  };
  reduce_blocks(codes.size(0), kBlockRows, count, [&](const at::Tensor& part) { counts.add_(part); });
  return (counts[0] / counts[1]).item<double>();
}

}  // namespace ds2p
