/// The last touches to a learnt model, made on a sample of the training data.
#pragma once

#include <vector>

#include <ds2p/core/source.h>
#include <ds2p/training/learn_options.h>

namespace ds2p::internal {

/// `model`, with whichever of the `earlier` atoms of its shape fit `data` clearly better than its own. Returns whether
/// any did. `options` are resolved.
bool keep_best_atoms(Model& model, const std::vector<Dictionaries>& earlier, const Source& data,
                     const LearnOptions& options);

/// Sees to it that the model's encoder and its budget agree, and that it explains what `options` ask for.
[[nodiscard]] Model settled(Model model, const Source& data, const LearnOptions& options);

}  // namespace ds2p::internal
