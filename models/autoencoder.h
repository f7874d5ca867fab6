/// The tied-weight sparse autoencoder (Ba, "Deeply-Sparse Signal rePresentations", Figs. 1, 2 and 5) as modules.
/// The decoder alone owns the dictionaries and lends them to the encoder, so cloning cannot untie them.
/// No `forward` changes its module. They are not const only because torch::nn::Sequential takes none that is.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>
#include <string_view>
#include <vector>

#include <torch/nn/cloneable.h>
#include <torch/nn/pimpl.h>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/layers.h>
#include <ds2p/data/model_file.h>

namespace ds2p {

struct DecoderOptions {
  int64_t features = 0;
  std::vector<int64_t> atoms = {};
  std::vector<int64_t> inner_sparsity = {};
  bool nonnegative_inner = false;
  int64_t seed = 0;
  bool nonnegative_atoms = false;

  static void describe(auto& field) {
    using Self = DecoderOptions;
    field("features", &Self::features, Between{1, kMaxWidth}, "Length of a signal.");
    field("atoms", &Self::atoms, Between{1, kMaxWidth}, "Each layer's atom count, the deepest first.");
    field("inner_sparsity", &Self::inner_sparsity, AtLeast{1},
          "Most non-zeros in an atom of each inner layer. Left out, they are dense.");
    field("nonnegative_inner", &Self::nonnegative_inner, Any{}, "Keep the inner atoms non-negative.");
    field("seed", &Self::seed, Any{}, "Seed of the random atoms that the module starts with.");
    field("nonnegative_atoms", &Self::nonnegative_atoms, Any{}, "Keep the outermost atoms non-negative.");
  }

  /// For a model of that shape, with a sparsity for each layer.
  [[nodiscard]] static DecoderOptions of(const Shape& shape, int64_t features);
};

/// codes […, atoms of layer 1] -> signals […, features], through `dictionary_1` … `dictionary_L`.
///
///     LinearDecoder decoder(DecoderOptions{.features = 100, .atoms = {800, 200}, .inner_sparsity = {3}});
///     const at::Tensor signals = decoder(codes);
class LinearDecoderImpl : public torch::nn::Cloneable<LinearDecoderImpl> {
 public:
  explicit LinearDecoderImpl(DecoderOptions given);

  void reset() override;
  void pretty_print(std::ostream& stream) const override;

  at::Tensor forward(const at::Tensor& codes) {  // NOLINT(readability-make-member-function-const)
    return layers(codes).back();
  }
  /// h_1 = codes, h_2 … h_L, and last the signals.
  [[nodiscard]] std::vector<at::Tensor> layers(const at::Tensor& codes) const;

  /// The dictionary at `index`, counted from 0, with what its atoms may hold.
  [[nodiscard]] Layer layer(size_t index) const;

  /// Copies of the dictionaries on the CPU, in float32 or float64.
  [[nodiscard]] Dictionaries copies() const;
  /// Copies in dictionaries of this module's shapes, as they are. The module takes their type.
  void assign(const Dictionaries& values);
  /// Call before an optimiser's step. Removes each atom's gradient along itself, which `project` would only undo.
  void project_gradients();
  /// Call after an optimiser's step. Restores unit atoms and sparse inner layers, on which the encoder is fastest.
  void project();

  DecoderOptions options;
  Dictionaries dictionaries;
};
TORCH_MODULE(LinearDecoder);

struct MlFistaOptions {
  int64_t layers = 1;
  UnrollOptions unroll = {};
  bool learn_lambda = false;  ///< Make each λ the given one times e^g, for a parameter `log_gain` [layers].
};

/// signals […, features] and dictionaries -> every layer's codes […, atoms], the deepest first. See `unroll`.
///
///     MlFistaEncoder encoder(MlFistaOptions{.layers = 2, .unroll = {.iterations = 200, .lambda = {0.05}}});
///     const at::Tensor codes = encoder(signals, decoder->dictionaries).front();
class MlFistaEncoderImpl : public torch::nn::Cloneable<MlFistaEncoderImpl> {
 public:
  explicit MlFistaEncoderImpl(MlFistaOptions given);

  void reset() override;
  void pretty_print(std::ostream& stream) const override;

  // NOLINTNEXTLINE(readability-make-member-function-const)
  std::vector<at::Tensor> forward(const at::Tensor& signals, const Dictionaries& dictionaries) {
    return encode_layers(signals, dictionaries);
  }
  [[nodiscard]] std::vector<at::Tensor> encode_layers(const at::Tensor& signals,
                                                      const Dictionaries& dictionaries) const;
  /// The λ in use: [layers] float64.
  [[nodiscard]] at::Tensor lambda() const;

  MlFistaOptions options;
  at::Tensor log_gain;
};
TORCH_MODULE(MlFistaEncoder);

/// What `forward` returns, and so what the next module of a Sequential gets.
enum class Output : uint8_t { kReconstruction, kCodes };
constexpr std::array<std::string_view, 2> names(Output /*tag*/) { return {"reconstruction", "codes"}; }

struct SparseAutoencoderOptions {
  DecoderOptions decoder = {};
  UnrollOptions encoder = {};
  bool learn_lambda = false;
  Output output = Output::kReconstruction;
};

/// signals […, features] -> their reconstruction from sparse codes, or those codes […, atoms].
///
///     SparseAutoencoder model(SparseAutoencoderOptions{
///         .decoder = {.features = 100, .atoms = {800, 200}, .inner_sparsity = {3}}, .encoder = {.lambda = {0.05}}});
///     torch::optim::Adam adam(model->parameters(), 1e-3);
///     torch::mse_loss(model(signals), signals).backward();
///     adam.step();
///     model->decoder->project();
class SparseAutoencoderImpl : public torch::nn::Cloneable<SparseAutoencoderImpl> {
 public:
  explicit SparseAutoencoderImpl(SparseAutoencoderOptions given);

  void reset() override;
  void pretty_print(std::ostream& stream) const override;

  at::Tensor forward(const at::Tensor& signals);
  /// Layer 1's codes […, atoms].
  [[nodiscard]] at::Tensor encode(const at::Tensor& signals) const { return encode_layers(signals).front(); }
  /// Every layer's codes, the deepest first.
  [[nodiscard]] std::vector<at::Tensor> encode_layers(const at::Tensor& signals) const;

  /// A copy of the model as it is now, with the λ that it has learnt, for `save_model` or `Encoder`.
  [[nodiscard]] SavedModel saved() const;

  LinearDecoder decoder = nullptr;
  MlFistaEncoder encoder = nullptr;

 private:
  SparseAutoencoderOptions options_;
};
TORCH_MODULE(SparseAutoencoder);

}  // namespace ds2p
