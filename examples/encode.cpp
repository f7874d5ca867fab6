// Encoding with a saved model, whichever learner made it.
#include <exception>
#include <iostream>

#include <torch/utils.h>

#include <ds2p/ds2p.h>

int main(int count, char** arguments) try {
  ds2p::require(count == 2, "usage: encode MODEL.safetensors");
  const torch::NoGradGuard no_grad;
  ds2p::SparseModel model = ds2p::load_module(arguments[1]);
  std::cout << model << '\n';

  // Yours go here, with any leading axes. These are 10 × 20 sums of two of the model's atoms.
  torch::manual_seed(0);
  const at::Tensor atoms = ds2p::product(model->decoder->dictionaries);
  const at::Tensor signals = atoms.index({at::randint(atoms.size(0), {10, 20, 2}, at::kLong)}).sum(2);

  const at::Tensor codes = model->encode(signals);  // [10, 20, atoms]
  const at::Tensor errors = (model(signals) - signals).norm(2, -1) / signals.norm(2, -1);
  fmt::print("{:.2f} non-zeros a code; median error: {:.1e}\n", codes.count_nonzero().item<double>() / 200,
             errors.median().item<double>());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
