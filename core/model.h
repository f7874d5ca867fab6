#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/layers.h>

namespace ds2p {

enum class Coder : uint8_t { kOmp, kLasso, kThreshold, kUnrolled };
constexpr std::array<std::string_view, 4> names(Coder /*tag*/) { return {"omp", "lasso", "threshold", "unrolled"}; }

/// How a model turns signals into codes. Only the options of the chosen coder are used.
struct EncoderOptions {
  Coder coder = Coder::kOmp;
  OmpOptions omp = {};
  LassoOptions lasso = {};
  ThresholdOptions threshold = {};
  UnrollOptions unrolled = {};
  std::optional<double> cutoff = std::nullopt;
  bool at_least_omp = false;

  static void describe(auto& field) {
    field("coder", &EncoderOptions::coder, Any{}, "Which coder.");
    field("omp", &EncoderOptions::omp, Any{}, "Orthogonal matching pursuit, as the coder or for at_least_omp.");
    field("lasso", &EncoderOptions::lasso, Any{}, "The lasso, by homotopy.");
    field("threshold", &EncoderOptions::threshold, Any{}, "Thresholding.");
    field("unrolled", &EncoderOptions::unrolled, Any{}, "The autoencoder's encoder.");
    field("cutoff", &EncoderOptions::cutoff, AtLeast{0},
          "Refit by least squares, and drop coefficients up to this size.");
    field("at_least_omp", &EncoderOptions::at_least_omp, Any{},
          "Give a signal OMP's code where that is clearly better.");
  }

  /// The options of the coder in use.
  [[nodiscard]] std::variant<OmpOptions, LassoOptions, ThresholdOptions, UnrollOptions> chosen() const;
  [[nodiscard]] bool nonnegative() const;
  /// The options that give `factor` times the codes for `factor` times the signals.
  [[nodiscard]] EncoderOptions scaled(double factor) const;
};

/// The layers, counted from 1, that one dictionary stands for.
struct Span {
  int64_t first = 1;
  int64_t last = 1;

  static void describe(auto& field) {
    field("first", &Span::first, AtLeast{1}, "The deepest layer.");
    field("last", &Span::last, AtLeast{1}, "The outermost layer.");
  }

  /// "layer 2" or "layers 1-2".
  [[nodiscard]] std::string label() const;
  bool operator==(const Span&) const = default;
};

/// The sizes of a deep sparse model. Layers are counted from 0 here, the deepest first.
struct Shape {
  std::vector<int64_t> atoms = {};
  std::vector<int64_t> sparsity = {};
  Nonnegative nonnegative = Nonnegative::kNone;
  bool nonnegative_atoms = false;

  static void describe(auto& field) {
    field("atoms", &Shape::atoms, Between{1, kMaxWidth}, "Each layer's atom count, the deepest first.");
    field("sparsity", &Shape::sparsity, AtLeast{1},
          "Mean non-zeros of a code, then most non-zeros of an atom of layer 1, and so on.");
    field("nonnegative", &Shape::nonnegative, Any{}, "Keep the codes non-negative, or the inner atoms too.");
    field("nonnegative_atoms", &Shape::nonnegative_atoms, Any{}, "Keep the outermost atoms non-negative.");
  }

  [[nodiscard]] int64_t depth() const { return std::ssize(atoms); }

  /// Refuses sizes that no model can have, or that are past the limits. `path` goes before "atoms" in a message.
  void check(int64_t features, std::string_view path = "") const;
  /// The entries of the dictionaries, and of their product if there are several.
  [[nodiscard]] double weights(int64_t features) const;
  /// Most non-zeros in an atom of `layer`, or 0 for the outermost, which is dense.
  [[nodiscard]] int64_t atom_sparsity(int64_t layer) const { return layer + 1 < depth() ? sparsity[layer + 1] : 0; }
  [[nodiscard]] bool has_nonnegative_codes(int64_t layer) const {
    return layer < nonnegative_layers(nonnegative, depth());
  }

  [[nodiscard]] bool has_nonnegative_atoms(int64_t layer) const {
    return layer + 1 < depth() ? has_nonnegative_codes(layer + 1) : nonnegative_atoms;
  }

  /// Of the layers from `layer` outward.
  [[nodiscard]] bool has_nonnegative_product(int64_t layer) const {
    return nonnegative_atoms && has_nonnegative_atoms(layer);
  }

  /// The nearest atoms that `layer` may hold.
  [[nodiscard]] at::Tensor project(const at::Tensor& values, int64_t layer) const {
    return Layer{values, atom_sparsity(layer), has_nonnegative_atoms(layer)}.projected();
  }

  /// Most non-zeros in a signal's code over the atoms of `layer`: s_0 ⋯ s_layer.
  [[nodiscard]] int64_t hidden_sparsity(int64_t layer) const {
    int64_t count = sparsity[0];
    for (int64_t l = 1; l <= layer; ++l) count = std::min(count * sparsity[l], atoms[l]);
    return count;
  }
};

struct Preprocessing;

struct Model {
  Dictionaries dictionaries;
  /// Not set for bare dictionaries that ds2p did not train.
  std::optional<EncoderOptions> encoder = std::nullopt;
  /// Empty if each dictionary is one layer. A pipeline that stopped part-way holds a product, or only outer layers.
  std::vector<Span> spans = {};
  /// What is done to signals before they meet the atoms, if anything. Whatever takes a model and signals applies it.
  std::shared_ptr<const Preprocessing> preprocessing = nullptr;
  /// The mean non-zeros of a code that it was trained to, and is scored and judged at.
  std::optional<int64_t> budget = std::nullopt;

  [[nodiscard]] int64_t depth() const { return std::ssize(dictionaries); }
  [[nodiscard]] int64_t features() const { return dictionaries.back().size(1); }
  /// The span of the dictionary at `index`, counted from 0.
  [[nodiscard]] Span span(int64_t index) const { return spans.empty() ? Span{index + 1, index + 1} : spans.at(index); }
  /// The budget, or without one the length of its codes if its coder is OMP.
  [[nodiscard]] std::optional<int64_t> code_length() const;
  /// The sizes and signs that it keeps to. Its first sparsity is the `code_length`, or 0.
  [[nodiscard]] Shape shape() const;
  /// That shape's sparsity, or nothing if there is no `code_length`.
  [[nodiscard]] std::vector<int64_t> sparsity() const {
    return code_length() ? shape().sparsity : std::vector<int64_t>{};
  }
  [[nodiscard]] Model to(at::ScalarType dtype) const;
};

}  // namespace ds2p
