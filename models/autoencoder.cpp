#include <ds2p/models/autoencoder.h>

#include <utility>

#include <fmt/ranges.h>

#include <ds2p/core/linalg/batch_axes.h>
#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/random.h>
#include <ds2p/kernels/unroll.h>

namespace ds2p {

using namespace internal;

DecoderOptions DecoderOptions::of(const Shape& shape, int64_t features) {
  return {features,
          shape.atoms,
          {shape.sparsity.begin() + 1, shape.sparsity.end()},
          shape.nonnegative == Nonnegative::kAll,
          /*seed=*/0,
          shape.nonnegative_atoms};
}

LinearDecoderImpl::LinearDecoderImpl(DecoderOptions given) : options(std::move(given)) {
  validate(options, "decoder");
  const bool dense = options.inner_sparsity.empty();
  require(dense || options.inner_sparsity.size() + 1 == options.atoms.size(),
          "decoder.inner_sparsity takes one value for each layer but the outermost");
  std::vector<int64_t> sparsity(dense ? options.atoms.size() : 1, 1);
  sparsity.insert(sparsity.end(), options.inner_sparsity.begin(), options.inner_sparsity.end());
  Shape{options.atoms, sparsity}.check(options.features, "decoder.");
  LinearDecoderImpl::reset();
}

void LinearDecoderImpl::reset() {
  dictionaries.clear();
  for (size_t l = 0; l < options.atoms.size(); ++l) {
    const std::string key = fmt::format("dictionary_{}", l + 1);
    const int64_t columns = l + 1 < options.atoms.size() ? options.atoms[l + 1] : options.features;
    const at::Tensor atoms = normal_rows(at::arange(options.atoms[l]), columns, options.seed, key);
    dictionaries.push_back(register_parameter(key, atoms.to(at::get_default_dtype())));
  }
  project();
}

void LinearDecoderImpl::pretty_print(std::ostream& stream) const {
  stream << fmt::format("ds2p::LinearDecoder(features={}, atoms={}, inner_sparsity={})", options.features,
                        options.atoms, options.inner_sparsity);
}

std::vector<at::Tensor> LinearDecoderImpl::layers(const at::Tensor& codes) const {
  at::Tensor rows = as_rows(codes, "codes", options.atoms.front(), dictionaries.front());
  std::vector<at::Tensor> hidden{codes};
  for (size_t l = 0; l < dictionaries.size(); ++l) {
    rows = layer(l).apply(rows);
    hidden.push_back(with_axes_of(codes, rows));
  }
  return hidden;
}

Dictionaries LinearDecoderImpl::copies() const {
  Dictionaries all;
  for (const at::Tensor& atoms : dictionaries) {
    all.push_back(atoms.detach().to(at::kCPU, at::promote_types(atoms.scalar_type(), at::kFloat),
                                    /*non_blocking=*/false, /*copy=*/true));
  }
  return all;
}

void LinearDecoderImpl::assign(const Dictionaries& values) {
  check_stack(values);
  require(atom_counts(values) == options.atoms && values.back().size(1) == options.features,
          "the dictionaries must have {} atoms and {} features", options.atoms, options.features);
  to(values.front().scalar_type());
  const torch::NoGradGuard no_grad;
  for (size_t l = 0; l < values.size(); ++l) dictionaries[l].copy_(values[l]);
}

void LinearDecoderImpl::project_gradients() {
  const torch::NoGradGuard no_grad;
  for (const at::Tensor& atoms : dictionaries) {
    if (const at::Tensor& gradient = atoms.grad(); gradient.defined()) {
      gradient.addcmul_(atoms, (gradient * atoms).sum(1, /*keepdim=*/true), -1);
    }
  }
}

void LinearDecoderImpl::project() {
  const torch::NoGradGuard no_grad;
  for (size_t l = 0; l < dictionaries.size(); ++l) dictionaries[l].copy_(layer(l).projected());
}

Layer LinearDecoderImpl::layer(size_t index) const {
  return {.atoms = dictionaries.at(index),
          .sparsity = index < options.inner_sparsity.size() ? options.inner_sparsity[index] : 0,
          .nonnegative = index + 1 < dictionaries.size() ? options.nonnegative_inner : options.nonnegative_atoms,
          .equal_bits = true};
}

MlFistaEncoderImpl::MlFistaEncoderImpl(MlFistaOptions given) : options(std::move(given)) {
  validate(options.layers, "layers", AtLeast{1});
  validate(options.unroll, "encoder");
  in_context("encoder", [&] { return lambda_by_layer(options.unroll.lambda, options.layers); });
  MlFistaEncoderImpl::reset();
}

void MlFistaEncoderImpl::reset() {
  if (options.learn_lambda) log_gain = register_parameter("log_gain", at::zeros({options.layers}));
}

void MlFistaEncoderImpl::pretty_print(std::ostream& stream) const {
  stream << fmt::format("ds2p::MlFistaEncoder(iterations={}, lambda={}, learn_lambda={})", options.unroll.iterations,
                        options.unroll.lambda, options.learn_lambda);
}

at::Tensor MlFistaEncoderImpl::lambda() const {
  const at::Tensor given = at::tensor(lambda_by_layer(options.unroll.lambda, options.layers));
  return options.learn_lambda ? given.to(log_gain.device()) * log_gain.exp() : given;
}

std::vector<at::Tensor> MlFistaEncoderImpl::encode_layers(const at::Tensor& signals,
                                                          const Dictionaries& dictionaries) const {
  require(std::ssize(dictionaries) == options.layers, "dictionaries must hold the encoder's {} layers, not {}",
          options.layers, dictionaries.size());
  return unroll(signals, dictionaries, options.unroll, lambda());
}

SparseAutoencoderImpl::SparseAutoencoderImpl(SparseAutoencoderOptions given) : options_(std::move(given)) {
  SparseAutoencoderImpl::reset();
}

void SparseAutoencoderImpl::reset() {
  decoder = register_module("decoder", LinearDecoder(options_.decoder));
  encoder = register_module("encoder", MlFistaEncoder(MlFistaOptions{std::ssize(options_.decoder.atoms),
                                                                     options_.encoder, options_.learn_lambda}));
}

void SparseAutoencoderImpl::pretty_print(std::ostream& stream) const {
  stream << fmt::format("ds2p::SparseAutoencoder(output={})", name_of(options_.output));
}

at::Tensor SparseAutoencoderImpl::forward(const at::Tensor& signals) {
  return options_.output == Output::kCodes ? encode(signals) : decoder(encode(signals));
}

std::vector<at::Tensor> SparseAutoencoderImpl::encode_layers(const at::Tensor& signals) const {
  return encoder->encode_layers(signals, decoder->dictionaries);
}

SavedModel SparseAutoencoderImpl::saved() const {
  const at::Tensor lambda = encoder->lambda().detach().cpu();
  EncoderOptions coder{.coder = Coder::kUnrolled, .unrolled = encoder->options.unroll};
  coder.unrolled.lambda.assign(lambda.const_data_ptr<double>(), lambda.const_data_ptr<double>() + lambda.numel());
  return Model{decoder->copies(), coder};
}

}  // namespace ds2p
