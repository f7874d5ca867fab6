#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/experiments/runs/problem.h>
#include <ds2p/io/results/examples_file.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p {

/// Measures one run against the held-out samples and the truth, as it goes and at its end.
class Scorer {
 public:
  /// `trace` is that of the run so far, if it is being resumed. Scoring is cut short by an `interrupt`, and by the
  /// run's time limit.
  Scorer(const Problem& problem, const LearnOptions& options, std::vector<TracePoint> trace,
         const std::atomic<bool>* interrupt = nullptr)
      : problem_(problem), options_(options), trace_(std::move(trace)), interrupt_(interrupt) {}

  /// Adds a point to the trace at a stage's two ends, and ever more rarely between them.
  void observe(const Progress& progress);
  [[nodiscard]] const std::vector<TracePoint>& trace() const { return trace_; }

  /// Fills in the scores of `summary`, and returns what the report shows of the model at work.
  /// `training` is a sample of the data that no team divides.
  [[nodiscard]] Examples score(const Model& model, const Source& training, const std::optional<Standout>& standout,
                               RunSummary& summary) const;
  /// Only the held-out error with the common coder, and the errors against the truth.
  void score_briefly(const Model& model, RunSummary& summary) const;

 private:
  [[nodiscard]] Coding common_coding(const Model& model, const Source& signals) const;
  void score_own_encoder(const Model& model, const std::optional<Recovery>& found, RunSummary& summary) const;
  struct Brief {
    Coding coding;  // Of the held-out samples, by the common coder.
    std::optional<Recovery> recovery;
  };

  Brief fill_in(const Model& model, RunSummary& summary) const;
  [[nodiscard]] Examples examples(const Model& model, const Source& training, const Coding& held_out) const;
  [[nodiscard]] Recovery recovery(Model model) const;
  [[nodiscard]] bool is_due(const Progress& progress) const;

  const Problem& problem_;
  const LearnOptions& options_;
  std::vector<TracePoint> trace_;
  const std::atomic<bool>* interrupt_;
  std::optional<Model> before_step_;
  bool trained_ = false;
};

}  // namespace ds2p
