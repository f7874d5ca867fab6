#pragma once

#include <ds2p/kernels/cpu/views.h>

namespace ds2p::internal::cpu {

/// For each row b of `sides`, with the support S, solves (D_S·D_Sᵀ + ridge·I)·x = b. `solutions` is laid out like the
/// values of `sides`. The Gram matrix squares a support's condition number, which float32 could not afford.
void solve_on_supports(MatrixView<const double> dictionary, double ridge, SparseView<double> sides, double* solutions);

}  // namespace ds2p::internal::cpu
