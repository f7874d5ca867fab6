/// From options to a learner: the start, the warm-up and the search if there are any, and then the method itself.
#pragma once

#include <memory>

#include <ds2p/training/learn_options.h>

namespace ds2p {

/// A given start as unit atoms of the type to compute in. It may have atoms of any norm, or zero ones, which would
/// never move.
[[nodiscard]] Dictionaries prepare_start(const Dictionaries& given, const LearnOptions& options);

/// `options` are resolved, and `data` has been divided by `scale`. `given` is the user's start, or empty.
/// Whatever their own coder, its models remember their budget in `encoder.omp`.
[[nodiscard]] std::unique_ptr<Learner> make_learner(const LearnOptions& options, const Source& data, double scale,
                                                    const Dictionaries& given);

}  // namespace ds2p
