#pragma once

#include <utility>

#include <ATen/core/Tensor.h>

#include <ds2p/core/coder_options.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::gpu {

/// A dictionary on a GPU, prepared for OMP. Const calls are thread-safe.
class Omp {
 public:
  /// Its Gram matrix then takes 4 GB in float32.
  static constexpr int64_t kMostAtoms = 32768;

  /// Whether dictionary [atoms, features] is on a device with kernels, and within that limit.
  [[nodiscard]] static bool takes(const at::Tensor& dictionary);

  explicit Omp(const at::Tensor& dictionary);

  [[nodiscard]] c10::Device device() const { return gram_.device(); }
  /// signals [n, features] of the dictionary's type, on any device -> their codes, and the norms of what those leave,
  /// [n] float64. Both are on the CPU.
  [[nodiscard]] std::pair<SparseCodes, at::Tensor> encode(const at::Tensor& signals, const OmpOptions& options) const;

 private:
  [[nodiscard]] std::pair<SparseCodes, at::Tensor> encode_part(const at::Tensor& signals,
                                                               const OmpOptions& options) const;

  int64_t atoms_;
  at::Tensor unit_atoms_;
  at::Tensor norms_;
  at::Tensor gram_;
  at::Tensor squares_;
};

}  // namespace ds2p::gpu
