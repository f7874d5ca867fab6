#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <ds2p/experiments/problem.h>
#include <ds2p/io/examples_file.h>
#include <ds2p/io/run_folder.h>

namespace ds2p {

/// Measures one run against the held-out samples and the truth, as it goes and at its end.
class Scorer {
 public:
  /// `trace` is that of the run so far, if it is being resumed.
  Scorer(const Problem& problem, const LearnOptions& options, std::vector<TracePoint> trace)
      : problem_(problem), options_(options), trace_(std::move(trace)) {}

  /// Adds a point to the trace at a stage's two ends, and ever more rarely between them.
  void observe(const Progress& progress);
  [[nodiscard]] const std::vector<TracePoint>& trace() const { return trace_; }

  /// Fills in the scores of `summary`, and returns what the report shows of the model at work.
  [[nodiscard]] Examples score(const Model& model, RunSummary& summary) const;
  /// Only the held-out error with the common coder, and the errors against the truth.
  void score_briefly(const Model& model, RunSummary& summary) const;

 private:
  [[nodiscard]] SparseCodes common_codes(const Model& model, const at::Tensor& signals) const;
  struct Brief {
    SparseCodes codes;  // Of the held-out samples, by the common coder.
    std::optional<Recovery> recovery;
  };

  Brief fill_in(const Model& model, RunSummary& summary) const;
  [[nodiscard]] Examples examples(const Model& model, const SparseCodes& held_out_codes) const;
  [[nodiscard]] Recovery recovery(Model model) const;
  [[nodiscard]] bool is_due(const Progress& progress) const;

  const Problem& problem_;
  const LearnOptions& options_;
  std::vector<TracePoint> trace_;
  std::optional<Model> before_step_;
};

}  // namespace ds2p
