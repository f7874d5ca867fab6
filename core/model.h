#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/dictionaries.h>
#include <ds2p/core/unroll_options.h>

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
    field("omp", &EncoderOptions::omp, Any{}, "Orthogonal matching pursuit.");
    field("lasso", &EncoderOptions::lasso, Any{}, "The lasso, by homotopy.");
    field("threshold", &EncoderOptions::threshold, Any{}, "Thresholding.");
    field("unrolled", &EncoderOptions::unrolled, Any{}, "The autoencoder's encoder.");
    field("cutoff", &EncoderOptions::cutoff, AtLeast{0},
          "Refit by least squares, and drop coefficients up to this size.");
    field("at_least_omp", &EncoderOptions::at_least_omp, Any{},
          "Give a signal OMP's code where that is clearly better.");
  }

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

struct Preprocessing;

struct Model {
  Dictionaries dictionaries;
  /// Not set for bare dictionaries that ds2p did not train.
  std::optional<EncoderOptions> encoder = std::nullopt;
  /// Empty if each dictionary is one layer. A pipeline that stopped part-way holds a product, or only outer layers.
  std::vector<Span> spans = {};
  /// What is done to signals before they meet the atoms, if anything. Whatever takes a model and signals applies it.
  std::shared_ptr<const Preprocessing> preprocessing = nullptr;

  [[nodiscard]] int64_t depth() const { return std::ssize(dictionaries); }
  [[nodiscard]] int64_t features() const { return dictionaries.back().size(1); }
  /// The span of the dictionary at `index`, counted from 0.
  [[nodiscard]] Span span(int64_t index) const { return spans.empty() ? Span{index + 1, index + 1} : spans.at(index); }
  /// The budget that it was trained to, then the lengths of its inner atoms. Empty for bare dictionaries.
  [[nodiscard]] std::vector<int64_t> sparsity() const;
  [[nodiscard]] Model to(at::ScalarType dtype) const;
};

}  // namespace ds2p
