// AltMinDict on a tensor: learns two layers from signals with a known truth, and saves the model.
#include <algorithm>
#include <exception>
#include <iostream>

#include <ds2p/core/recovery.h>
#include <ds2p/data/generator.h>
#include <ds2p/data/model_file.h>
#include <ds2p/training/learn.h>

int main(int count, char** arguments) try {
  ds2p::require(count == 2, "usage: altmin MODEL.safetensors");
  const ds2p::Generator generator({.features = 64, .atoms = {300, 100}, .sparsity = {2, 3}, .samples = 3000}, 0);
  const at::Tensor signals = generator.source().all();  // [3000, 64]. Any matrix of rows will do.

  // Exact recovery needs a start near the truth. Without the last argument, the learner starts from the data.
  const ds2p::Learnt learnt =
      ds2p::learn(signals, {.method = ds2p::Method::kAltMinForward, .atoms = {300, 100}, .sparsity = {2, 3}},
                  ds2p::warm_start(generator.truth(), /*snr=*/10, /*seed=*/0));
  ds2p::save_model(arguments[1], {learnt.model});

  const ds2p::Recovery recovery = ds2p::score_recovery(learnt.model, generator.truth());
  fmt::print("{} steps; the worst atom's error: {:.1e}\n", learnt.summary.steps,
             std::max(recovery.layers[0].worst, recovery.layers[1].worst));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
