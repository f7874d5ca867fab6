#include <ds2p/io/results/examples_file.h>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {
namespace {

constexpr int64_t kMaxExamples = 64;

std::string label_key(size_t row) { return fmt::format("label.{}", row); }

}  // namespace

void save_examples(const std::filesystem::path& folder, const Examples& examples) {
  if (!examples.uses.defined()) {
    std::filesystem::remove(followed(folder / kExamplesFile));
    return;
  }
  Safetensors file{
      {{"uses", examples.uses}, {"signals", examples.signals}, {"reconstructions", examples.reconstructions}}, {}};
  for (size_t row = 0; row < examples.labels.size(); ++row) file.metadata[label_key(row)] = examples.labels[row];
  write_safetensors(folder / kExamplesFile, file);
}

Examples load_examples(const std::filesystem::path& folder, int64_t atoms, int64_t features) {
  const std::filesystem::path path = folder / kExamplesFile;
  if (!std::filesystem::exists(path)) return {};
  auto [tensors, metadata] = read_safetensors(path);
  auto [uses, signals, rebuilt, labels] = Examples{tensors["uses"], tensors["signals"], tensors["reconstructions"]};
  while (metadata.contains(label_key(labels.size()))) labels.push_back(metadata.at(label_key(labels.size())));
  require(uses.defined() && signals.defined() && rebuilt.defined() && uses.sizes() == at::IntArrayRef{atoms} &&
              signals.dim() == 2 && signals.size(0) > 0 && signals.size(0) <= kMaxExamples &&
              signals.size(1) == features && rebuilt.sizes() == signals.sizes() &&
              (uses.isfinite() & (uses >= 0)).all().item<bool>(),
          "{} is not of the model beside it: remove it", path.string());
  return {uses.to(at::kDouble), signals.to(at::kDouble), rebuilt.to(at::kDouble), labels};
}

}  // namespace ds2p::internal
