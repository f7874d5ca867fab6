// Learns atoms of the token activations that activations.py saved, and scores them on the held-out tokens.
#include <exception>
#include <iostream>
#include <string>

#include <ATen/ATen.h>

#include <ds2p/data/preprocessing.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/learn.h>

int main(int count, char** arguments) try {
  ds2p::require(count >= 5 && count % 2 == 1,
                "usage: activations FILE.safetensors SECONDS ATOMS SPARSITY [ATOMS SPARSITY]...");
  ds2p::LearnOptions options{.limits = {.seconds = std::stod(arguments[2])}};
  for (int i = 3; i < count; i += 2) {
    options.atoms.push_back(std::stol(arguments[i]));
    options.sparsity.push_back(std::stol(arguments[i + 1]));
  }

  // The file is mapped, and rows are centred as they are read, so it need not fit in memory.
  const auto tensors = ds2p::map_safetensors(arguments[1]).tensors;
  const ds2p::Preprocessing centring = ds2p::Preprocessing::fit({.centre = true}, tensors.at("train"));
  const ds2p::Learnt learnt = ds2p::learn(centring.apply_to(tensors.at("train")), options);

  const ds2p::Encoder encoder(learnt.model);
  const at::Tensor signals = centring.apply(tensors.at("held_out")).signals;
  const at::Tensor residuals = signals - encoder.decode(encoder.encode(signals));
  const at::Tensor left = residuals.square().sum() / (signals - signals.mean(0)).square().sum();
  fmt::print("held-out explained variance: {:.1f}%\n", 100 * (1 - left.item<double>()));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
