/// The tensors of a Preprocessing, listed once for the model file and the module that store them.
#pragma once

#include <array>
#include <cstddef>

#include <ds2p/data/preprocessing.h>

namespace ds2p::internal {

struct Statistic {
  const char* name;
  at::Tensor Preprocessing::* tensor;
};

inline constexpr std::array<Statistic, 7> kStatistics{{
    {"mean", &Preprocessing::mean},
    {"whitening", &Preprocessing::whitening},
    {"unwhitening", &Preprocessing::unwhitening},
    {"least_norm", &Preprocessing::least_norm},
    {"axes", &Preprocessing::axes},
    {"spreads", &Preprocessing::spreads},
    {"offset", &Preprocessing::offset},
}};

}  // namespace ds2p::internal
