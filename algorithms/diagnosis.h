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

enum class Finding : uint8_t {
  kExact,        ///< The samples are explained to rounding.
  kNoisy,        ///< They are explained up to an even noise.
  kIncomplete,   ///< Most are, and the rest show that atoms are missing or wrong.
  kApproximate,  ///< So much is left that the data is not this sparse, or that the learner failed.
};
constexpr std::array<std::string_view, 4> names(Finding /*tag*/) {
  return {"exact", "noisy", "incomplete", "approximate"};
}

/// Atoms of one dictionary, counted from 0.
struct DoubtfulAtoms {
  Span span;
  std::vector<int64_t> rare = {};
  std::vector<int64_t> duplicate = {};
  std::vector<int64_t> poor = {};

  static void describe(auto& field) {
    using Self = DoubtfulAtoms;
    field("span", &Self::span, Any{}, "The layers that the dictionary stands for.");
    field("rare", &Self::rare, Any{}, "Used by fewer than 3 samples, or by fewer than 3 atoms that are not rare.");
    field("duplicate", &Self::duplicate, Any{}, "With |cos| > 0.99 to another atom.");
    field("poor", &Self::poor, Any{}, "Their users are badly fitted far more often than chance allows.");
  }
};

/// Each list of `DoubtfulAtoms`, with the words for it.
inline constexpr std::array kDoubts{std::pair{&DoubtfulAtoms::poor, "poorly fitting"},
                                    std::pair{&DoubtfulAtoms::rare, "rarely used"},
                                    std::pair{&DoubtfulAtoms::duplicate, "near-duplicate"}};

struct Diagnosis {
  Finding finding = Finding::kApproximate;
  std::string message = {};
  int64_t sparsity = 0;
  double noise = 0;
  double explained = 0;
  std::optional<double> held_out_explained = std::nullopt;
  std::vector<DoubtfulAtoms> doubtful = {};

  static void describe(auto& field) {
    using Self = Diagnosis;
    field("finding", &Self::finding, Any{}, "Whether the model explains the data.");
    field("message", &Self::message, Any{}, "The same in words.");
    field("sparsity", &Self::sparsity, Any{}, "The budget of a code, as given or estimated.");
    field("noise", &Self::noise, Any{}, "The median residual, over the rms signal norm.");
    field("explained", &Self::explained, Any{}, "The share of training samples that are explained.");
    field("held_out_explained", &Self::held_out_explained, Any{}, "The same for held-out samples.");
    field("doubtful", &Self::doubtful, Any{}, "For each dictionary, the deepest first.");
  }

  [[nodiscard]] bool alarming() const { return finding == Finding::kIncomplete || finding == Finding::kApproximate; }
};

/// Codes a bounded sample of `training` [n, features], and all of `held_out` [m, features] if it is defined, to the
/// budget that `model.encoder` records.
[[nodiscard]] Diagnosis diagnose(const Model& model, const Source& training, const at::Tensor& held_out = {});

}  // namespace ds2p
