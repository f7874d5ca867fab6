/// What a run settles before its first step, and a resumed run takes from its checkpoint.
#pragma once

#include <optional>

#include <ds2p/core/source.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

struct Plan {
  at::Tensor centre = {};  ///< [features] float64: the mean sample, if the data's offset is to be learnt from there.
  std::optional<bool> warmed_up = std::nullopt;  ///< In a resumed run, whether the first stage is a warm-up.

  /// `options` are resolved, and `warm` says whether the run was given a start.
  [[nodiscard]] static Plan of(const LearnOptions& options, const Source& data, bool warm, const Checkpoint& resume);
  void add_to(Checkpoint& checkpoint) const;

  void exchange(auto& state) { state("plan.centre", centre); }
};

/// Whether a run that was not told about an offset may learn one. A start's atoms, and non-negative ones, are of the
/// data as it is; sparse data has none; and the methods of one layer run as they were published.
[[nodiscard]] bool may_find_offset(const LearnOptions& options, const Source& data, bool warm);

}  // namespace ds2p::internal
