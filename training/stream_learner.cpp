#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/core/storage/state.h>
#include <ds2p/data/rows/survey.h>
#include <ds2p/training/learn.h>
#include <ds2p/training/loop/resuming.h>
#include <ds2p/training/recipe/preflight.h>
#include <ds2p/training/recipe/recipe.h>
#include <ds2p/training/recipe/resolve.h>

namespace ds2p {

using namespace internal;

struct internal::Stream {
  Stream(LearnOptions asked, Dictionaries first_atoms)
      : given(asked), options(std::move(asked)), start(std::move(first_atoms)) {
    require(traits_of(options.method).batches, "method {} needs all the data at once: use learn()",
            name_of(options.method));
    require(!options.search.value_or(false), "the search needs all the data at once: use learn()");
    options.search = false;
    if (options.method == Method::kAuto) options.method = Method::kAutoencoder;
  }

  [[nodiscard]] Source scaled(const at::Tensor& rows) const {
    return rescaled(rows, scale, options.scalar_type()).cached();
  }
  [[nodiscard]] JobRecord job() const { return {given, fingerprint_of_inputs(start, std::nullopt)}; }

  void begin(at::Tensor rows, int64_t batch_size) {
    first = std::move(rows);
    scale = survey(first).scale;
    options.batch_size = batch_size;
    check_run(first, scale, options, start);
    learner = make_learner(options, scaled(first), scale, start);
  }

  // The learner is made again from the rows that it began with, and then given its state.
  void exchange(State& state) {
    state("held", held);
    state("first", first);
    if (state.restoring() && held.defined()) options = resolve(options, held.size(1), start);
    int64_t batch_size = options.batch_size.value_or(0);
    state("batch_size", batch_size);
    if (!first.defined()) return;
    if (state.restoring()) begin(first, batch_size);
    state("learner", *learner);
  }

  LearnOptions given;
  LearnOptions options;
  Dictionaries start;
  at::Tensor held;
  at::Tensor first;
  double scale = 1;
  std::unique_ptr<Learner> learner;
};

StreamLearner::StreamLearner(LearnOptions options, Dictionaries start)
    : stream_(std::make_unique<Stream>(std::move(options), std::move(start))) {}
StreamLearner::StreamLearner(StreamLearner&&) noexcept = default;
StreamLearner& StreamLearner::operator=(StreamLearner&&) noexcept = default;
StreamLearner::~StreamLearner() = default;

Step StreamLearner::update(const at::Tensor& signals) {
  const TrainingScope scope;
  Stream& stream = *stream_;
  const int64_t features = Source(signals).features();
  check_finite(signals, "signals");
  at::Tensor rows = signals.detach().cpu();
  rows = rows.index({rows.ne(0).sum(1) > 0});
  if (stream.held.defined()) {
    require(features == stream.held.size(1), "signals have {} features, but earlier ones had {}", features,
            stream.held.size(1));
    rows = at::cat({stream.held, rows});
  } else {
    stream.options = resolve(stream.options, features, stream.start);
  }
  const bool enough =
      rows.size(0) >= (stream.learner || !stream.start.empty() ? 1 : std::ranges::max(stream.options.atoms));
  stream.held = enough ? rows.new_empty({0, features}) : rows;
  if (!enough) return {};
  if (!stream.learner) stream.begin(rows.clone(), signals.size(0));
  return stream.learner->step(stream.scaled(rows));
}

Checkpoint StreamLearner::checkpoint() {
  Checkpoint saved{State::save(*stream_)};
  stream_->job().add_to(saved);
  return saved;
}

void StreamLearner::resume(const Checkpoint& checkpoint) {
  const TrainingScope scope;
  require(checkpoint.size() == 1 && checkpoint.front().contains("batch_size"),
          "the checkpoint is not a StreamLearner's");
  stream_->job().check(checkpoint);
  auto fresh = std::make_unique<Stream>(stream_->given, stream_->start);
  State::restore(checkpoint.front(), *fresh);
  stream_ = std::move(fresh);
}

Model StreamLearner::model() const {
  require(stream_->learner != nullptr, "there is no model yet: feed at least as many non-zero rows as there are atoms");
  return in_units_of_data(stream_->learner->model(), stream_->scale);
}

}  // namespace ds2p
