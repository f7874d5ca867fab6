#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/unroll_options.h>

namespace ds2p {

/// The sizes of a deep sparse model. Layers are counted from 0 here, the deepest first.
struct Shape {
  std::vector<int64_t> atoms = {};
  std::vector<int64_t> sparsity = {};
  Nonnegative nonnegative = Nonnegative::kNone;

  static void describe(auto& field) {
    field("atoms", &Shape::atoms, Between{1, kMaxWidth}, "Each layer's atom count, the deepest first.");
    field("sparsity", &Shape::sparsity, AtLeast{1},
          "Mean non-zeros of a code, then most non-zeros of an atom of layer 1, and so on.");
    field("nonnegative", &Shape::nonnegative, Any{}, "Keep the codes non-negative, or the inner atoms too.");
  }

  [[nodiscard]] int64_t depth() const { return std::ssize(atoms); }

  /// Most non-zeros in an atom of `layer`, or 0 for the outermost, which is dense.
  [[nodiscard]] int64_t atom_sparsity(int64_t layer) const { return layer + 1 < depth() ? sparsity[layer + 1] : 0; }
  [[nodiscard]] bool has_nonnegative_codes(int64_t layer) const {
    return layer < nonnegative_layers(nonnegative, depth());
  }

  /// The nearest atoms that `layer` may hold.
  [[nodiscard]] at::Tensor project(const at::Tensor& values, int64_t layer) const {
    return project_atoms(values, atom_sparsity(layer), has_nonnegative_codes(layer + 1));
  }

  /// Most non-zeros in a signal's code over the atoms of `layer`: s_0 ⋯ s_layer.
  [[nodiscard]] int64_t hidden_sparsity(int64_t layer) const {
    int64_t count = sparsity[0];
    for (int64_t l = 1; l <= layer; ++l) count = std::min(count * sparsity[l], atoms[l]);
    return count;
  }
};

}  // namespace ds2p
