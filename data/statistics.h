/// The tensors of a Preprocessing, listed once for the model file and the module that store them.
#pragma once

#include <array>
#include <cstddef>

#include <ds2p/data/preprocessing.h>

namespace ds2p {

struct Statistic {
  const char* name;
  at::Tensor Preprocessing::* tensor;
  bool PreprocessingOptions::* used;
  size_t axes;  ///< Each as long as a signal.
};

inline constexpr std::array<Statistic, 4> kStatistics{{
    {"mean", &Preprocessing::mean, &PreprocessingOptions::centre, 1},
    {"whitening", &Preprocessing::whitening, &PreprocessingOptions::whiten, 2},
    {"unwhitening", &Preprocessing::unwhitening, &PreprocessingOptions::whiten, 2},
    {"least_norm", &Preprocessing::least_norm, &PreprocessingOptions::normalise, 0},
}};

}  // namespace ds2p
