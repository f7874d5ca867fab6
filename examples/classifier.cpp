// The autoencoder as the first layer of a classifier. Its atoms start at random and learn from the labels alone.
#include <exception>
#include <iostream>

#include <torch/torch.h>

#include <ds2p/ds2p.h>

int main() try {
  constexpr int64_t kFeatures = 32;
  constexpr int64_t kClasses = 4;
  constexpr int64_t kAtomsInClass = 3;
  torch::manual_seed(0);

  // A signal is a noisy mixture of its class's atoms. Every class has mean zero, so no linear classifier can tell them.
  const torch::Tensor class_atoms = torch::randn({kClasses, kAtomsInClass, kFeatures}) / std::sqrt(kFeatures);
  const auto signals_of = [&](const torch::Tensor& labels) {
    const torch::Tensor clean = torch::randn({labels.size(0), 1, kAtomsInClass}).bmm(class_atoms.index({labels}));
    return (clean + 0.03 * torch::randn_like(clean)).squeeze(1);
  };

  ds2p::SparseAutoencoder sparse(ds2p::SparseAutoencoderOptions{
      .decoder = {.features = kFeatures, .atoms = {48}},
      .encoder = {.iterations = 20, .lambda = {0.1}, .nonnegative = ds2p::Nonnegative::kCodes},
      .learn_lambda = true,
      .output = ds2p::Output::kCodes});
  torch::nn::Sequential network(sparse, torch::nn::Linear(48, kClasses));
  torch::optim::Adam adam(network->parameters(), 0.02);

  for (int step = 0; step < 300; ++step) {
    const torch::Tensor labels = torch::randint(kClasses, {64}, torch::kLong);
    adam.zero_grad();
    torch::nn::functional::cross_entropy(network->forward(signals_of(labels)), labels).backward();
    adam.step();
    sparse->decoder->project();  // Unit atoms again.
  }

  const torch::InferenceMode inference;
  const torch::Tensor labels = torch::randint(kClasses, {2000}, torch::kLong);
  const torch::Tensor right = network->forward(signals_of(labels)).argmax(1) == labels;
  fmt::print("held-out accuracy: {:.0f}%\n", 100 * right.to(torch::kDouble).mean().item<double>());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
