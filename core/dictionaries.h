/// Stacks of dictionaries. Rows are atoms and layer 1 is the deepest: signals = codes · D_1 ⋯ D_L.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p {

/// [atoms, features] each, where one layer's features are the next layer's atoms.
using Dictionaries = std::vector<at::Tensor>;

/// Most atoms in a layer, and most features.
inline constexpr double kMaxWidth = 1 << 20;

/// Refuses sizes that no model can have, or that are past the limits. `path` goes before "atoms" in a message.
void check_shape(const std::vector<int64_t>& atoms, const std::vector<int64_t>& sparsity, int64_t features,
                 std::string_view path = "");

/// Refuses a stack that is empty, not of matrices, mixed in type or device, or whose shapes do not chain.
void check_stack(at::TensorList dictionaries);

/// Refuses a matrix that holds NaN or an infinity, naming the place. `first_row` is the number of its first row.
void check_finite(const at::Tensor& matrix, std::string_view name, int64_t first_row = 0);

[[nodiscard]] std::vector<int64_t> atom_counts(at::TensorList dictionaries);

/// The entries of a stack with so many `atoms`, and of its product if it is deep.
[[nodiscard]] double weight_count(const std::vector<int64_t>& atoms, int64_t features);

/// The residual that rounding alone leaves of a sparse signal of unit norm, in float32 or float64.
[[nodiscard]] inline double rounding_level(at::ScalarType dtype) {
  return 2 * (dtype == at::kDouble ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon());
}

/// D_1 ⋯ D_L: [atoms of layer 1, features]. Its rows need not have unit norm.
[[nodiscard]] at::Tensor product(at::TensorList dictionaries);

/// The rows of `matrix` at unit norm. A zero row stays zero.
[[nodiscard]] at::Tensor unit_rows(const at::Tensor& matrix);

/// The stack with unit atoms and the same product up to the scale of its rows: from layer L inward, the norms that
/// one layer loses multiply the columns of the layer below.
[[nodiscard]] Dictionaries normalised(Dictionaries dictionaries);

/// `matrix` with all but the `count` largest magnitudes of each row set to zero. Of equals, the first stays.
[[nodiscard]] at::Tensor keep_largest(const at::Tensor& matrix, int64_t count);

/// The nearest unit atoms with at most `sparsity` entries each (0 for no limit), and with `nonnegative` none below
/// zero.
[[nodiscard]] at::Tensor project_atoms(const at::Tensor& atoms, int64_t sparsity, bool nonnegative);

/// ‖matrix‖₂² by Lanczos iteration from a fixed start. It can fall short, by about a percent at worst.
[[nodiscard]] double squared_spectral_norm(const at::Tensor& matrix);

}  // namespace ds2p
