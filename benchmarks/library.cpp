// Times the library's entry points on 100, 10,000 and 100,000 signals with two threads, and on the last with one.
// Prints a line of JSON for each.
#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <ATen/Parallel.h>

#include <ds2p/ds2p.h>

namespace {

using Job = std::function<void(const at::Tensor& signals)>;

constexpr int64_t kBatch = 1000;

double seconds_of(const Job& job, const at::Tensor& signals, int threads) {
  constexpr double kEnoughSeconds = 0.3;
  at::set_num_threads(threads);
  double best = std::numeric_limits<double>::infinity();
  for (double spent = 0; spent < kEnoughSeconds;) {
    const auto began = std::chrono::steady_clock::now();
    job(signals);
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

Job in_batches(const Job& job) {
  return [job](const at::Tensor& signals) { std::ranges::for_each(signals.split(kBatch), job); };
}

std::vector<std::pair<std::string, Job>> jobs_for(const ds2p::Model& model) {
  const at::Tensor atoms = ds2p::product(model.dictionaries);
  const auto module = [=] { return ds2p::SparseModel(ds2p::SavedModel{model}); };
  const ds2p::SparseAutoencoder autoencoder(ds2p::SparseAutoencoderOptions{
      .decoder = {.features = 64, .atoms = {256, 96}, .inner_sparsity = {3}}, .encoder = {.iterations = 20}});
  autoencoder.ptr()->decoder->assign(model.dictionaries);
  const ds2p::LearnOptions online{.method = ds2p::Method::kOnline, .sparsity = {4}, .limits = {.epochs = 1}};
  return {
      {"`learn`: `online`, 1 epoch", [=](const at::Tensor& rows) { std::ignore = ds2p::learn(rows, online, {atoms}); }},
      {"`StreamLearner`, in batches",
       [=](const at::Tensor& rows) {
         ds2p::StreamLearner learner(online, {atoms});
         for (const at::Tensor& batch : rows.split(kBatch)) learner.update(batch);
       }},
      {"`diagnose`", [=](const at::Tensor& rows) { std::ignore = ds2p::diagnose(model, rows); }},
      {"`threshold`", [=](const at::Tensor& rows) { std::ignore = ds2p::threshold(atoms, rows, {.sparsity = 4}); }},
      {"`omp`, then `refit`",
       [=](const at::Tensor& rows) {
         std::ignore = ds2p::refit(atoms, rows, ds2p::omp(atoms, rows, {.sparsity = 4}));
       }},
      {"`Encoder`, there and back",
       [encoder = ds2p::Encoder(model)](const at::Tensor& rows) {
         std::ignore = encoder.decode(encoder.encode(rows));
       }},
      {"`SparseModel`, in batches", in_batches([host = module().ptr()](const at::Tensor& rows) {
         const at::NoGradGuard no_grad;
         host->forward(rows);
       })},
      {"`SparseModel`, with gradients",
       in_batches([host = module().ptr()](const at::Tensor& rows) { host->forward(rows).square().sum().backward(); })},
      {"`SparseAutoencoder`, 20 iterations, with gradients",
       in_batches(
           [host = autoencoder.ptr()](const at::Tensor& rows) { host->forward(rows).square().sum().backward(); })}};
}

}  // namespace

int main() try {
  const ds2p::Generator generator(
      {.features = 64, .atoms = {256, 96}, .sparsity = {4, 3}, .samples = 100'000, .snr = 25}, 0);
  const at::Tensor signals = generator.source().all().to(at::kFloat);
  const ds2p::Model model{generator.truth(), ds2p::EncoderOptions{.omp = {.sparsity = 4}}};
  for (const auto& [name, job] : jobs_for(model.to(at::kFloat))) {
    std::vector<double> seconds;
    for (const int64_t count : {100, 10'000, 100'000})
      seconds.push_back(seconds_of(job, signals.slice(0, 0, count), 2));
    std::cout << nlohmann::json{name, seconds, seconds_of(job, signals, 1)} << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
