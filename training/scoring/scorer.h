#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include <ds2p/algorithms/coding/coding.h>
#include <ds2p/training/run.h>
#include <ds2p/training/scoring/problem.h>

namespace ds2p::internal {

/// Measures one run against the held-out samples and the truth, as it goes and at its end.
class Scorer {
 public:
  /// `trace` is that of the run so far, if it is being resumed. Scoring is cut short by an `interrupt`, and by the
  /// run's time limit.
  Scorer(const Problem& problem, const LearnOptions& options, std::vector<TracePoint> trace,
         const std::atomic<bool>* interrupt = nullptr)
      : problem_(problem), options_(options), trace_(std::move(trace)), interrupt_(interrupt) {}

  /// Runs the learner under `watch`, and returns the run with its model and its trace, but no scores and no config.
  /// In a team, only the leader keeps a trace.
  [[nodiscard]] Run learn(Watch watch);
  [[nodiscard]] const std::vector<TracePoint>& trace() const { return trace_; }

  /// Fills in the scores, the verdict and the examples. A team reads the samples for that together, and its leader
  /// scores.
  void score(Run& run, std::optional<Standout> standout) const;
  /// Only the held-out error with the common coder, and the errors against the truth.
  void score_briefly(const Model& model, RunSummary& summary) const;

 private:
  // Adds a point to the trace at a stage's two ends, and ever more rarely between them.
  void observe(const Progress& progress);

  // Here and below, a model is the learner's: its only preprocessing is the offset that it found.
  [[nodiscard]] Coding common_coding(const Model& model, const Source& signals) const;
  void score_own_encoder(const Model& model, const std::optional<Recovery>& found, RunSummary& summary) const;
  struct Brief {
    Coding coding;  // Of the held-out samples, by the common coder.
    std::optional<Recovery> recovery;
  };

  Brief fill_in(const Model& model, RunSummary& summary) const;
  [[nodiscard]] Examples examples(const Model& model, const Source& training, const Coding& held_out) const;
  [[nodiscard]] std::vector<std::string> choices(const RunSummary& summary) const;
  [[nodiscard]] Recovery recovery(Model model) const;
  [[nodiscard]] bool is_due(const Progress& progress) const;

  const Problem& problem_;
  const LearnOptions& options_;
  std::vector<TracePoint> trace_;
  const std::atomic<bool>* interrupt_;
  std::optional<Model> before_step_;
  Model learnt_;
  bool trained_ = false;
};

}  // namespace ds2p::internal
