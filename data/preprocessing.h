#pragma once

#include <cstdint>
#include <optional>

#include <ATen/core/Tensor.h>

#include <ds2p/core/model.h>
#include <ds2p/core/options.h>
#include <ds2p/core/source.h>

namespace ds2p {

/// The steps run in the order of these fields.
struct PreprocessingOptions {
  std::optional<int64_t> patch = std::nullopt;
  bool colour = false;
  std::optional<bool> remove_mean = std::nullopt;
  bool centre = false;
  bool whiten = false;
  bool normalise = false;

  static void describe(auto& field) {
    using Self = PreprocessingOptions;
    field("patch", &Self::patch, Between{2, 256}, "Side of an image patch, in pixels; 8 for images if left out.");
    field("colour", &Self::colour, Any{}, "Cut patches of three channels instead of grey ones.");
    field("remove_mean", &Self::remove_mean, Any{},
          "Subtract each sample's own mean. Left out, only image patches lose it.");
    field("centre", &Self::centre, Any{}, "Subtract the mean sample.");
    field("whiten", &Self::whiten, Any{}, "ZCA whitening, with a tenth of the mean eigenvalue added to each.");
    field("normalise", &Self::normalise, Any{},
          "Scale samples to unit norm, except those below a tenth of the rms norm.");
  }

  [[nodiscard]] int64_t channels() const { return colour ? 3 : 1; }
  /// Whether signals of so many features have the patch's size, if there is one.
  [[nodiscard]] bool suits(int64_t features) const { return !patch || *patch * *patch * channels() == features; }
  bool operator==(const PreprocessingOptions&) const = default;
};

/// Signals with what was taken from each one, which `Preprocessing::undo` puts back.
struct Prepared {
  at::Tensor signals;  ///< [n, features]
  at::Tensor means;    ///< [n], if each sample lost its own mean.
  at::Tensor norms;    ///< [n], if samples were normalised.
};

/// What is common to all samples, and so is stored with a model. Tensors are float64, and undefined if not in use.
struct Preprocessing {
  PreprocessingOptions options;
  at::Tensor mean;         ///< [features]
  at::Tensor whitening;    ///< [features, features]
  at::Tensor unwhitening;  ///< Its inverse.
  at::Tensor least_norm;   ///< []: fainter samples are divided by this, not by their norm.

  /// In place of `whitening` and its inverse, where there were far fewer samples than features:
  at::Tensor axes = {};     ///< [rank, features]: the orthonormal directions that the samples span.
  at::Tensor spreads = {};  ///< [rank + 1]: what whitening divides by along each, and then along any other.

  /// [features]: a learnt offset of normalised samples, which is subtracted last. Any other is part of `mean`.
  at::Tensor offset = {};

  /// Takes the statistics that `options` needs from `data`.
  [[nodiscard]] static Preprocessing fit(const PreprocessingOptions& options, const Source& data);

  /// These steps, and then the subtraction of `learnt` [features] from the prepared signals.
  [[nodiscard]] Preprocessing with_offset(const at::Tensor& learnt) const;

  /// signals [n, features]; the result has their type.
  [[nodiscard]] Prepared apply(const at::Tensor& signals) const;
  /// atoms [m, features] -> the atoms of the prepared signals, if these were the atoms of the raw ones.
  [[nodiscard]] at::Tensor apply_to_atoms(const at::Tensor& atoms) const;
  /// The inverse of whitening, on rows [n, features].
  [[nodiscard]] at::Tensor unwhiten(const at::Tensor& rows) const;
  /// Whether a zero entry stays one, so that sparse data stays sparse.
  [[nodiscard]] bool keeps_zeros() const {
    return !options.remove_mean.value_or(false) && !options.centre && !options.whiten && !offset.defined();
  }
  [[nodiscard]] Source apply_to(const Source& data) const;
  [[nodiscard]] at::Tensor undo(const Prepared& prepared) const;
};

/// One of no steps if the model has none.
[[nodiscard]] const Preprocessing& preprocessing_of(const Model& model);
/// The side of the square patches that a model is of. Refuses one whose features are no such patch.
[[nodiscard]] int64_t patch_size(const Model& model);

/// The model of signals that have already been through its preprocessing.
[[nodiscard]] Model without_preprocessing(Model model);

}  // namespace ds2p
