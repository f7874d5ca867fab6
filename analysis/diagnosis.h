/// A verdict on a model that needs no truth: whether it explains the data, and which of its atoms are doubtful.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ds2p/core/model.h>
#include <ds2p/core/source.h>

namespace ds2p {

/// What holds nearly all of the data's energy, the sum of its squares, so that least squares sees little else.
/// A few rows, a few columns, or with neither the mean row. Rows and columns together are the cells where they cross.
struct Standout {
  double share = 0;
  std::vector<int64_t> rows = {};
  std::vector<int64_t> columns = {};

  static void describe(auto& field) {
    field("share", &Standout::share, Any{}, "Of the data's energy.");
    field("rows", &Standout::rows, Any{}, "Counted from 0, the largest first.");
    field("columns", &Standout::columns, Any{}, "The same. With no rows and no columns, it is the mean row.");
  }

  [[nodiscard]] bool is_mean() const { return rows.empty() && columns.empty(); }
  /// What it is, and what to do about it.
  [[nodiscard]] std::string in_words() const;
};

enum class Finding : uint8_t {
  kExact,        ///< The samples are explained to rounding.
  kNoisy,        ///< They are explained up to an even noise.
  kIncomplete,   ///< The data is sparse, and atoms are missing, wrong, or not pinned down by it.
  kApproximate,  ///< The data is not a few of these atoms plus noise, as is usual for natural data.
  kUnjudged,     ///< A time limit or an interrupt left no time to tell.
};
constexpr std::array<std::string_view, 5> names(Finding /*tag*/) {
  return {"exact", "noisy", "incomplete", "approximate", "unjudged"};
}

/// Atoms of one dictionary, counted from 0.
struct DoubtfulAtoms {
  Span span;
  std::vector<int64_t> rare = {};
  std::vector<int64_t> duplicate = {};
  std::vector<int64_t> poor = {};
  std::vector<int64_t> ambiguous = {};

  static void describe(auto& field) {
    using Self = DoubtfulAtoms;
    field("span", &Self::span, Any{}, "The layers that the dictionary stands for.");
    field("rare", &Self::rare, Any{}, "Used by fewer than 3 samples, or by fewer than 3 atoms that are not rare.");
    field("duplicate", &Self::duplicate, Any{}, "With |cos| > 0.99 to an atom that is used more.");
    field("poor", &Self::poor, Any{}, "Their users are badly fitted far more often than chance allows.");
    field("ambiguous", &Self::ambiguous, Any{}, "Other atoms in their place would fit as well.");
  }
};

/// Each list of `DoubtfulAtoms`, with the words for it.
inline constexpr std::array kDoubts{
    std::pair{&DoubtfulAtoms::poor, "poorly fitting"}, std::pair{&DoubtfulAtoms::ambiguous, "ambiguous"},
    std::pair{&DoubtfulAtoms::rare, "rarely used"}, std::pair{&DoubtfulAtoms::duplicate, "near-duplicate"}};

struct Diagnosis {
  Finding finding = Finding::kApproximate;
  std::string message = {};
  int64_t sparsity = 0;
  double noise = 0;
  double explained = 0;
  std::optional<double> held_out_explained = std::nullopt;
  std::vector<DoubtfulAtoms> doubtful = {};
  std::optional<Standout> standout = std::nullopt;

  static void describe(auto& field) {
    using Self = Diagnosis;
    field("finding", &Self::finding, Any{}, "Whether the model explains the data.");
    field("message", &Self::message, Any{}, "The same in words.");
    field("sparsity", &Self::sparsity, Any{}, "The budget of a code, as given or estimated.");
    field("noise", &Self::noise, Any{}, "The median residual, over the rms signal norm.");
    field("explained", &Self::explained, Any{}, "The share of training samples that are explained.");
    field("held_out_explained", &Self::held_out_explained, Any{}, "The same for held-out samples.");
    field("doubtful", &Self::doubtful, Any{}, "For each dictionary, the deepest first.");
    field("standout", &Self::standout, Any{}, "What holds nearly all of the data's energy, if anything does.");
  }

  /// Whether the user has something to mend. An approximate fit is not that, and nor is the large mean of, say,
  /// spectra.
  [[nodiscard]] bool alarming() const { return finding == Finding::kIncomplete || (standout && !standout->is_mean()); }
};

/// Judges by bounded samples of `training` [n, features] and, if it is defined, of `held_out` [m, features], at the
/// model's `code_length`.
[[nodiscard]] Diagnosis diagnose(const Model& model, const Source& training, const at::Tensor& held_out = {});
/// The same, for a caller that has already looked for a `standout` in all the data.
[[nodiscard]] Diagnosis diagnose(const Model& model, const Source& training, const Source& held_out,
                                 const std::optional<Standout>& standout);

}  // namespace ds2p
