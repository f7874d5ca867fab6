/// Completing and checking the options of a run.
#pragma once

#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

/// What a method takes.
struct MethodTraits {
  bool deep;
  bool lambda;
  bool batches;
  bool neural = false;  ///< It takes small steps by a local rule.
};
[[nodiscard]] MethodTraits traits_of(Method method);

/// `options` with the method chosen and the sizes that `start` implies, or an InputError if they cannot work for
/// signals of so many features. `start` may be empty.
[[nodiscard]] LearnOptions resolve(LearnOptions options, int64_t features, const Dictionaries& start);

}  // namespace ds2p::internal
