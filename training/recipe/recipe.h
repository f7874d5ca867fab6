/// From options to a learner: the start, the warm-up and the search if there are any, and then the method itself.
#pragma once

#include <memory>

#include <ds2p/core/learning/learner.h>
#include <ds2p/training/learn_options.h>
#include <ds2p/training/recipe/plan.h>

namespace ds2p::internal {

/// A given start as unit atoms of the type to compute in. It may have atoms of any norm, or zero ones, which would
/// never move.
[[nodiscard]] Dictionaries prepare_start(const Dictionaries& given, const LearnOptions& options);

/// `options` are resolved. `data` is without the `plan`'s centre, and has been divided by `scale`. `given` is the
/// user's start, or empty. The learner's model has its offset, if any, as its preprocessing, in the data's own units.
[[nodiscard]] std::unique_ptr<Learner> make_learner(const LearnOptions& options, const Source& data, double scale,
                                                    const Dictionaries& given, const Plan& plan = {});

/// The model of such a learner, for the data before it was divided by `scale`.
[[nodiscard]] Model in_units_of_data(Model model, double scale);

}  // namespace ds2p::internal
