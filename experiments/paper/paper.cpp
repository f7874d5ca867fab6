#include <ds2p/experiments/paper/paper.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/storage/files.h>
#include <ds2p/experiments/paper/paper_parts.h>

namespace ds2p::internal {

Request PaperJob::instance(const char* config, std::vector<Json> patches) const {
  patches.push_back(patch_at("seed", options.seed));
  if (options.quick) {
    patches.push_back(
        patch_at("data.generator", {{"features", 48}, {"atoms", Json::array({160, 40})}, {"samples", 1500}}));
  }
  return {config, patches};
}

LineFit fit_line(const std::vector<double>& x, const std::vector<double>& y) {
  const at::Tensor points = at::stack({at::tensor(x), at::tensor(y)});
  const at::Tensor finite = points.index({at::indexing::Slice(), points.isfinite().sum(0) == 2});
  if (finite.size(1) < 2) return {};
  const at::Tensor moments = finite.cov();
  const at::Tensor slope = moments[0][1] / moments[0][0];
  return {slope.item<double>(), (slope * moments[0][1] / moments[1][1]).item<double>()};
}

std::vector<double> logs_of(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

namespace {

constexpr const char* kNeedsFile = "sample_complexity.json";

void write_paper(const PaperJob& job) {
  const PaperOptions& options = job.options;
  const Destination& out = job.out;
  const std::vector<SampleNeed> needs = measure_sample_needs(job);
  std::string lines;
  for (const SampleNeed& need : needs) lines += (lines.empty() ? "[\n" : ",\n") + as_json(need).dump();
  write_file(out.folder / kNeedsFile, lines + "\n]\n");

  Page page("The DS²P paper, measured again");
  page.paragraph(
      "Each claim of Demba Ba's \"Deeply-Sparse Signal rePresentations\" stands beside what ds2p measures. Whether the "
      "two agree is worked out from the figures on this page. An error is the sine of the angle between the worst true "
      "atom and its match, and layer 1 is the deepest.");
  const GeneratorOptions instance = job.instance("paper").base().data.generator.value_or(GeneratorOptions{});
  page.fact("Instance", {fmt::format("{} samples of {} features, with {} atoms and sparsity {}", instance.samples,
                                     instance.features, plain_text(instance.atoms), plain_text(instance.sparsity))});
  page.fact("First seed", {std::to_string(options.seed)});
  if (options.quick) {
    page.caution(
        "This is the quick form: a smaller instance than the paper's, with few seeds and steps. It shows that every "
        "part runs, and says little about the paper.");
  }
  add_convergence(page, job);
  add_sensitivity(page, job);
  add_autoencoders(page, job);
  add_random_matrices(page, job);
  add_sample_needs(page, needs);
  write_file(out.folder / kReportFile, page.html());
}

}  // namespace

bool reproduce_paper(const PaperOptions& options, const Destination& out, const Note& note,
                     const WatchMaker& watch) try {
  const FolderPlan plan{out.folder, {kReportFile, kNeedsFile}, {}, out.existing(), /*resumable=*/true};
  // The leader does this alone.
  plan.carry_out([&] { write_paper({options, {out.folder, out.overwrite, out.resume}, note, watch}); });
  return true;
} catch (const Interruption&) {
  return false;
}

}  // namespace ds2p::internal
