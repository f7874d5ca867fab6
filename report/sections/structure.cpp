#include <ds2p/report/sections/structure.h>

#include <algorithm>
#include <cmath>
#include <map>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/report/page/pictures.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kMaxPicturedAtoms = 1024;
constexpr int64_t kDissectedAtoms = 3;
constexpr int64_t kMaxParts = 8;
constexpr int64_t kMaxDrawnFeatures = 256;
constexpr int64_t kMaxBins = 24;

std::optional<int64_t> patch_of(const Run& run) { return preprocessing_of(run.saved.model).options.patch; }

// The atoms of layer `l` as signals.
at::Tensor signals_of(const Model& model, int64_t l) { return product(at::TensorList(model.dictionaries).slice(l)); }

std::vector<double> drawn_values(const at::Tensor& signal) {
  const at::Tensor values = signal.slice(0, 0, kMaxDrawnFeatures).to(at::kDouble).contiguous();
  return {values.const_data_ptr<double>(), values.const_data_ptr<double>() + values.numel()};
}

// A patch, or else a small line drawing. The largest magnitude of `scale` fills the range.
Picture glyph(const at::Tensor& signal, const at::Tensor& scale, std::optional<int64_t> patch, std::string caption,
              std::string before) {
  const at::Tensor shades = (signal / scale.abs().max()).nan_to_num() / 2 + 0.5;
  if (patch) return {std::move(caption), image_url(shades.view({*patch, *patch, -1})), 60, std::move(before)};
  const std::vector<double> values = drawn_values(shades);
  std::string points;
  for (size_t j = 0; j < values.size(); ++j)
    points += fmt::format("{:.1f},{:.1f} ", 130 * (j + 0.5) / values.size(), 42 - 40 * values[j]);
  return {std::move(caption),
          fmt::format("data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 130 44'><polyline "
                      "fill='none' stroke='black' stroke-width='0.7' points='{}'/></svg>",
                      points),
          130, std::move(before)};
}

// The deepest atoms are used by samples, and the others by the atoms below. Undefined if that was not saved.
at::Tensor uses_of(const Model& model, const Examples& examples, int64_t l) {
  return l == 0 ? examples.uses : model.dictionaries[l - 1].ne(0).sum(0).to(at::kFloat);
}

void add_sheets(Page& page, const std::vector<Run>& runs) {
  if (std::ranges::none_of(runs, [](const Run& run) { return patch_of(run).has_value(); })) return;
  page.heading("Atoms");
  page.note("Each atom as the preprocessed patch that it adds: for a deep layer, its mixture of the atoms above.");
  for (const Run& run : runs) {
    const Model& model = run.saved.model;
    const auto patch = patch_of(run);
    for (int64_t l = 0; patch && l < model.depth(); ++l) {
      const at::Tensor atoms = signals_of(model, l);
      const at::Tensor sheet = atom_sheet(atoms.slice(0, 0, kMaxPicturedAtoms), *patch);
      const std::string shown =
          atoms.size(0) > kMaxPicturedAtoms ? fmt::format("the first {} of ", kMaxPicturedAtoms) : "";
      page.add(Picture{fmt::format("{}: {}, {}{} atoms", run.summary.name, model.span(l).label(), shown, atoms.size(0)),
                       image_url(sheet), std::max<int64_t>(2 * sheet.size(1), 240)});
    }
  }
}

std::vector<Picture> dissection(int64_t atom, const at::Tensor& weights, const at::Tensor& parts,
                                std::optional<int64_t> patch) {
  const at::Tensor whole = weights.matmul(parts);
  const auto count = weights.count_nonzero().item<int64_t>();
  const std::string rest = count > kMaxParts ? fmt::format(", {} parts", count) : "";
  std::vector<Picture> strip{glyph(whole, whole, patch, fmt::format("atom {}{}", atom, rest), "")};
  const at::Tensor order = weights.abs().argsort(/*stable=*/true, 0, /*descending=*/true);
  for (int64_t k = 0; k < std::min(count, kMaxParts); ++k) {
    const auto part = order[k].item<int64_t>();
    const auto weight = weights[part].item<double>();
    std::string sign = weight < 0 ? "−" : "+";
    if (k == 0) sign = fmt::format("{}{}", count > kMaxParts ? "≈" : "=", weight < 0 ? " −" : "");
    strip.push_back(glyph(parts[part], parts[part], patch, fmt::format("atom {}", part),
                          fmt::format("{} {:.2f} ×", sign, std::abs(weight))));
  }
  return strip;
}

void add_mixtures(Page& page, const std::vector<Run>& runs) {
  if (std::ranges::all_of(runs, [](const Run& run) { return run.saved.model.depth() == 1; })) return;
  page.heading("What deep atoms are made of");
  page.note(
      "Some atoms of each inner layer, the more used first, as sums of atoms of the next. Atoms are counted from 0.");
  for (const Run& run : runs) {
    const Model& model = run.saved.model;
    for (int64_t l = 0; l + 1 < model.depth(); ++l) {
      page.subheading(
          fmt::format("{}: {} from {}", run.summary.name, model.span(l).label(), model.span(l + 1).label()));
      const at::Tensor uses = uses_of(model, run.examples, l);
      const at::Tensor order = uses.defined() ? uses.argsort(/*stable=*/true, 0, /*descending=*/true)
                                              : at::arange(model.dictionaries[l].size(0));
      const at::Tensor parts = signals_of(model, l + 1);
      const int64_t count = std::min(kDissectedAtoms, order.size(0));
      for (int64_t k = 1; k <= count; ++k) {
        const auto atom = order[k * order.size(0) / (count + 1)].item<int64_t>();
        page.strip(dissection(atom, model.dictionaries[l][atom], parts, patch_of(run)));
      }
    }
  }
}

void add_usage(Page& page, const std::vector<Run>& runs) {
  std::map<int64_t, std::map<int64_t, at::Tensor>> by_layer_and_run;
  for (int64_t i = 0; i < std::ssize(runs); ++i) {
    for (int64_t l = 0; l < runs[i].saved.model.depth(); ++l) {
      if (const at::Tensor uses = uses_of(runs[i].saved.model, runs[i].examples, l); uses.defined())
        by_layer_and_run[l][i] = uses;
    }
  }
  if (by_layer_and_run.empty()) return;
  page.heading("How often atoms are used");
  page.note("The deepest atoms by up to 4,096 training samples, with the common coder. The others by deeper atoms.");
  for (const auto& [l, by_run] : by_layer_and_run) {
    double most = 0;
    for (const auto& [i, uses] : by_run) most = std::max(most, uses.max().item<double>());
    const double width = std::ceil((most + 1) / kMaxBins);
    Chart chart{l == 0 ? "Uses of the deepest atoms" : fmt::format("Uses of the atoms of dictionary {}", l + 1),
                {fmt::format("{} that use an atom{}", l == 0 ? "samples" : "deeper atoms",
                             width > 1 ? fmt::format(", in bins of {}", width) : "")},
                {"atoms"}};
    for (const auto& [i, uses] : by_run) {
      Series& bars = chart.series.emplace_back(runs[i].summary.name, i, 0, Mark::kBars);
      for (const double count : drawn_values((uses / width).floor().to(at::kLong).bincount()))
        bars.add(width * static_cast<double>(bars.x.size()), count);
    }
    page.add(chart);
  }
}

std::string error_of(const Examples& examples, int64_t row) {
  const at::Tensor signal = examples.signals[row].to(at::kDouble);
  return brief(((signal - examples.reconstructions[row]).square().sum() / signal.square().sum()).item<double>());
}

Chart reconstruction_chart(const std::string& title, const Examples& examples, int64_t row) {
  const std::string label = row < std::ssize(examples.labels) ? fmt::format(" ({})", examples.labels[row]) : "";
  Chart chart{fmt::format("{}{}, error {}", title, label, error_of(examples, row)),
              {"feature"},
              {"value"},
              {{"sample", 0, 0, Mark::kGuide}, {"reconstruction", 1, 2}}};
  for (size_t k = 0; k < chart.series.size(); ++k) {
    for (const double value : drawn_values((k == 0 ? examples.signals : examples.reconstructions)[row]))
      chart.series[k].add(static_cast<double>(chart.series[k].x.size()), value);
  }
  return chart;
}

void add_reconstructions(Page& page, const std::vector<Run>& runs) {
  if (std::ranges::none_of(runs, [](const Run& run) { return run.examples.signals.defined(); })) return;
  page.heading("Reconstructions");
  page.note(
      "Held-out samples, if there are any, after preprocessing and with the common coder. The error is the squared "
      "residual over the squared signal. Charts show up to 256 features.");
  for (const Run& run : runs) {
    const Examples& own = run.examples;
    if (!own.signals.defined()) continue;
    const std::string& name = run.summary.name;
    const int64_t count = own.signals.size(0);
    if (!patch_of(run)) {
      page.add(reconstruction_chart(name + ": the median sample", own, count / 2));
      page.add(reconstruction_chart(name + ": the worst sample", own, count - 1));
      continue;
    }
    page.subheading(name + ": from the best fit to the worst");
    std::vector<Picture> samples;
    std::vector<Picture> rebuilt;
    for (int64_t row = 0; row < count; ++row) {
      const at::Tensor scale = at::stack({own.signals[row], own.reconstructions[row]});
      samples.push_back(glyph(own.signals[row], scale, patch_of(run), "sample", ""));
      rebuilt.push_back(glyph(own.reconstructions[row], scale, patch_of(run), error_of(own, row), ""));
    }
    page.strip(samples);
    page.strip(rebuilt);
  }
}

}  // namespace

void add_structure(Page& page, const std::vector<Run>& runs) {
  const SerialScope serial;
  add_sheets(page, runs);
  add_mixtures(page, runs);
  add_usage(page, runs);
  add_reconstructions(page, runs);
}

}  // namespace ds2p::internal
