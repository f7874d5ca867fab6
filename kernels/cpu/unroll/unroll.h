/// The whole ML-FISTA unroll on the CPU, forward and backward. kernels/unroll.h states the recurrence.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ds2p/kernels/cpu/unroll/recurrence.h>
#include <ds2p/kernels/cpu/views.h>

namespace ds2p::internal::cpu {

/// The tensors of a `ds2p::Unroll`, or their gradients. Each has a row an iteration.
template <typename T>
struct UnrollNumbers {
  MatrixView<T> steps;
  MatrixView<T> thresholds;
  MatrixView<T> momenta;
};

template <typename T>
struct UnrollProblem {
  MatrixView<const T> signals;                    ///< [n, features]
  std::vector<MatrixView<const T>> dictionaries;  ///< [atoms, features] each, the deepest first
  UnrollNumbers<const T> numbers;
  Recurrence recurrence;
  /// If set, the last dictionary D is given as D Dᵀ, and the signals y as y Dᵀ.
  bool gram_form = false;
};

/// Where the gradients go; all start as zeros. Those of a dictionary, the steps or the momenta are skipped if their
/// view is null.
template <typename T>
struct UnrollGradients {
  MatrixView<T> signals;
  std::vector<MatrixView<T>> dictionaries;
  UnrollNumbers<T> numbers;
};

/// One run of the recurrence. It copies the dictionaries; the signals and the numbers must outlive it.
template <typename T>
class Unroll {
 public:
  virtual ~Unroll() = default;

  /// Writes each layer's codes [n, atoms]. With `record`, keeps the tape that `backward` needs.
  virtual void forward(const std::vector<MatrixView<T>>& codes, bool record) = 0;
  /// `code_gradients` has one view a layer, null where the codes were not used.
  virtual void backward(const std::vector<MatrixView<const T>>& code_gradients,
                        const UnrollGradients<T>& gradients) const = 0;
};

[[nodiscard]] std::unique_ptr<Unroll<float>> make_unroll(const UnrollProblem<float>& problem);
[[nodiscard]] std::unique_ptr<Unroll<double>> make_unroll(const UnrollProblem<double>& problem);

}  // namespace ds2p::internal::cpu
