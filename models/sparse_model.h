#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <vector>

#include <ds2p/data/model_file.h>
#include <ds2p/models/autoencoder.h>

namespace ds2p {

struct SparseModelOptions {
  Output output = Output::kReconstruction;
  /// Left out, the model's own. A file of bare dictionaries has none.
  std::optional<EncoderOptions> encoder = std::nullopt;
};

/// A trained model of any learner as a module: its preprocessing, its own coder and its dictionaries.
/// Gradients reach the signals and the dictionaries, through the unroll or for the support that the coder chose.
/// Coders other than the unrolled one run on the CPU, wherever the module is.
///
///     SparseModel model = load_module("model.safetensors");
///     const at::Tensor codes = model->encode(signals);
///     const at::Tensor approximation = model(signals);
class SparseModelImpl : public torch::nn::Cloneable<SparseModelImpl> {
 public:
  explicit SparseModelImpl(const SavedModel& saved, const SparseModelOptions& options = {});

  void reset() override;
  void pretty_print(std::ostream& stream) const override;

  /// signals […, features] -> their reconstruction with the preprocessing undone, or their codes, as `output` says.
  at::Tensor forward(const at::Tensor& signals);
  /// signals […, features], before any preprocessing -> layer 1's codes […, atoms].
  [[nodiscard]] at::Tensor encode(const at::Tensor& signals) const;

  /// A copy of the model as it is now, for `save_model` or `Encoder`: on the CPU, in float32 or float64.
  [[nodiscard]] SavedModel saved() const;

  Output output;
  EncoderOptions encoder;
  LinearDecoder decoder = nullptr;

 private:
  [[nodiscard]] Prepared prepare(const at::Tensor& signals) const;
  [[nodiscard]] at::Tensor codes_of(const at::Tensor& rows) const;

  DecoderOptions shape_;
  std::vector<Span> spans_;
  std::optional<int64_t> budget_;
  Preprocessing preprocessing_;  // Its tensors are the module's buffers.
  InputRecord reading_;
};
TORCH_MODULE(SparseModel);

/// The model in a file that `load_model` opens, as a module.
[[nodiscard]] SparseModel load_module(const std::filesystem::path& path, const SparseModelOptions& options = {});

}  // namespace ds2p
