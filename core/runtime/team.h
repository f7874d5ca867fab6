#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Processes that run the same job in step. Each makes the same calls in the same order, from one thread, and all get
/// the same results. Tensors are contiguous and on the CPU.
class Team {
 public:
  virtual ~Team() = default;

  [[nodiscard]] virtual int64_t rank() const = 0;
  [[nodiscard]] virtual int64_t size() const = 0;

  /// Replaces `values`, of float32 or float64, by their sum over the processes.
  virtual void sum(const at::Tensor& values) const = 0;
  /// Every process's `rows` [m, …], end to end in the order of the ranks. m may differ among them.
  [[nodiscard]] virtual at::Tensor gather(const at::Tensor& rows) const = 0;
};

/// Null for a process that works alone.
using TeamPointer = std::shared_ptr<const Team>;

/// Whether this process is the one that writes files and shows progress.
[[nodiscard]] inline bool leads(const TeamPointer& team) { return !team || team->rank() == 0; }

/// Whether every process holds the same `text`.
[[nodiscard]] bool all_agree(const TeamPointer& team, std::string_view text);

}  // namespace ds2p::internal
