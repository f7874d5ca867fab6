#include <ds2p/experiments/inspect.h>

#include <algorithm>

#include <ATen/ATen.h>

#include <ds2p/core/recovery.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/experiments/assumptions.h>

namespace ds2p::internal {
namespace {

// Multiply-adds in one Gram matrix: a few minutes' work in all.
constexpr double kMaxWork = 0x1p39;

Shape shape_of(const Model& model, int64_t code_sparsity) {
  Shape shape = model.shape();
  shape.sparsity.front() = code_sparsity;
  require(code_sparsity <= shape.atoms.front(), "the sparsity is {}, but there are only {} atoms to mix", code_sparsity,
          shape.atoms.front());
  for (const at::Tensor& layer : model.dictionaries) {
    const int64_t columns = std::max(layer.size(1), model.features());
    require(1.0 * layer.size(0) * layer.size(0) * columns <= kMaxWork,
            "{} atoms of length {} are too many to inspect: atoms² × length may be at most 2^39", layer.size(0),
            columns);
  }
  return shape;
}

Factor measured(Span span, const at::Tensor& atoms, int64_t sparsity) {
  return {span, atoms, sparsity, singular_range(atoms), rip_bounds(atoms, 2 * sparsity), std::nullopt};
}

Json record_of(const Factor& factor) {
  const double largest_cosine = coherence(factor.atoms);
  const at::Tensor nonzeros = factor.atoms.ne(0).sum(1);
  // No code can be told from the same one with a zero atom added.
  const int64_t most_unique = nonzeros.min().item<int64_t>() > 0 ? factor.atoms.size(0) : 0;
  return {{"dictionary", factor.span.label()},
          {"atoms", factor.atoms.size(0)},
          {"length", factor.atoms.size(1)},
          {"most_nonzeros_in_an_atom", nonzeros.max().item<int64_t>()},
          {"nonzeros_in_its_codes", factor.sparsity},
          {"coherence", largest_cosine},
          {"guaranteed_sparsity", guaranteed_sparsity(largest_cosine, most_unique)},
          {"least_singular_value", factor.singular.low},
          {"greatest_singular_value", factor.singular.high},
          {"rip_order", std::min(2 * factor.sparsity, factor.atoms.size(0))},
          {"rip_lower_bound", factor.rip.low},
          {"rip_upper_bound", factor.rip.high}};
}

// Theorem 1: a product stretches squared norms by between ∏(1 − δ) and ∏(1 + δ) of its layers.
Json product_record(const Factor& product, std::span<const Factor> layers) {
  Interval stretch{1, 1};
  for (const Factor& layer : layers)
    stretch = {stretch.low * std::max(1 - layer.rip.high, 0.0), stretch.high * (1 + layer.rip.high)};
  Json record = record_of(product);
  record["product_bound_least_stretch"] = stretch.low;
  record["product_bound_greatest_stretch"] = stretch.high;
  record["product_bound_rip_upper_bound"] = std::max(1 - stretch.low, stretch.high - 1);
  return record;
}

Json record_of(const AtomErrors& errors) {
  return {
      {"dictionary", errors.span.label()}, {"worst", errors.worst}, {"median", errors.median}, {"found", errors.found}};
}

// Also gives each factor its error.
Json score(Model model, const Dictionaries& truth, std::vector<Factor>& layers, std::vector<Factor>& products) {
  // A shallow model of deep data stands for the whole product.
  if (model.depth() == 1 && model.span(0) == Span{}) model.spans.clear();
  const Recovery recovery = score_recovery(model, truth);
  Json records = Json::array();
  for (size_t l = 0; l < layers.size(); ++l) {
    layers[l].error = products[l].error = recovery.layers[l].worst;
    records.push_back(record_of(recovery.layers[l]));
  }
  for (size_t l = 0; l + 1 < layers.size(); ++l) {
    const Dictionaries above(truth.begin() + products[l].span.first - 1, truth.end());
    AtomErrors errors = score_recovery({{products[l].atoms}}, above).layers.front();
    errors.span = products[l].span;
    products[l].error = errors.worst;
    records.push_back(record_of(errors));
  }
  return records;
}

}  // namespace

Json inspect(const Model& model, std::optional<int64_t> sparsity, const Dictionaries& truth) {
  const SerialScope serial;
  Json notes{"Each dictionary is taken with unit atoms, and each product as those make it.",
             "The RIP constant's lower bound is from a search over supports, and its upper bounds are proved.",
             "A scaling law's unknown constant is taken as 1, so it gives growth, not a count."};
  if (!sparsity) sparsity = model.code_length();
  if (!sparsity) notes.push_back("The model records no sparsity, so 1 is assumed: give --sparsity.");
  const Shape shape = shape_of(model, sparsity.value_or(1));
  const Dictionaries stack = normalised(model.to(at::kDouble).dictionaries);

  const int64_t last = shape.depth() - 1;
  std::vector<Factor> layers;
  std::vector<Factor> products;
  for (int64_t l = 0; l <= last; ++l) {
    layers.push_back(measured(model.span(l), stack[l], shape.hidden_sparsity(l)));
    products.push_back(measured({model.span(l).first, model.span(last).last}, product(at::TensorList(stack).slice(l)),
                                shape.sparsity[l]));
  }
  Json result{{"layers", Json::array()}, {"products", Json::array()}};
  for (int64_t l = 0; l <= last; ++l) {
    result["layers"].push_back(record_of(layers[l]));
    if (l < last) result["products"].push_back(product_record(products[l], std::span(layers).subspan(l)));
  }
  if (!truth.empty()) result["errors"] = score(model, truth, layers, products);
  result["assumptions"] = check_assumptions(shape, layers, products);
  result["notes"] = notes;
  return result;
}

}  // namespace ds2p::internal
