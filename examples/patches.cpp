// Learns two layers of colour patches from images [height, width, 3], and saves a model that `ds2p encode` takes.
#include <ds2p/data/patches.h>

#include <exception>
#include <iostream>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/data/model_file.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/training/learn.h>

int main(int count, char** arguments) try {
  ds2p::require(count == 3, "usage: patches IMAGES.safetensors MODEL.safetensors");
  constexpr int64_t kSide = 12;
  constexpr int64_t kPatches = 100'000;

  // Your app would decode its images itself. These are float32, with white at 1.
  const auto images = ds2p::read_safetensors(arguments[1]).tensors;
  std::vector<at::Tensor> parts;
  parts.reserve(images.size());
  for (const auto& [name, image] : images)
    parts.push_back(ds2p::sample_patches(image, kSide, kPatches / std::ssize(images), {/*seed=*/0, name}).all());
  const at::Tensor patches = at::cat(parts);

  const auto steps = ds2p::Preprocessing::fit({.patch = kSide, .colour = true, .remove_mean = true}, patches);
  const ds2p::Learnt learnt = ds2p::learn(steps.apply(patches).signals, {.atoms = {1024, 256}, .sparsity = {8, 16}});
  ds2p::save_model(arguments[2], {learnt.model, steps});
  fmt::print("{}\n", learnt.summary.stages.back().reason);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
