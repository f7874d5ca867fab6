/// The parts of the paper's report. Each measures, and adds its charts and claims to the page.
#pragma once

#include <cmath>
#include <stdexcept>
#include <vector>

#include <ds2p/experiments/paper/paper.h>
#include <ds2p/experiments/sample_needs.h>
#include <ds2p/report/page/page.h>

namespace ds2p::internal {

/// Thrown by a part that was asked to stop.
class Interruption : public std::exception {};

struct PaperJob {
  PaperOptions options;
  Destination out;
  Note note;
  WatchMaker watch;

  [[nodiscard]] const std::atomic<bool>* interrupt() const { return watch("").interrupt; }
  /// A shipped config with this job's seed, and in the quick form with a smaller instance.
  [[nodiscard]] Request instance(const char* config, std::vector<Json> patches = {}) const;
};

/// The least-squares line through some points, and the share of their variance that it explains.
struct LineFit {
  double slope = kMissing;
  double explained = kMissing;
};
[[nodiscard]] LineFit fit_line(const std::vector<double>& x, const std::vector<double>& y);
[[nodiscard]] std::vector<double> logs_of(std::vector<double> values);

void add_convergence(Page& page, const PaperJob& job);   ///< Fig. 3
void add_sensitivity(Page& page, const PaperJob& job);   ///< Fig. 4
void add_autoencoders(Page& page, const PaperJob& job);  ///< Fig. 6
void add_random_matrices(Page& page, const PaperJob& job);

[[nodiscard]] std::vector<SampleNeed> measure_sample_needs(const PaperJob& job);
/// The first of `needs` has the shape from which the others differ in width, sparsity or depth.
void add_sample_needs(Page& page, const std::vector<SampleNeed>& needs);

}  // namespace ds2p::internal
