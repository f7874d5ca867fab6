/// The parts of a report that show what a model is made of, and how it is used.
#pragma once

#include <vector>

#include <ds2p/report/page/page.h>
#include <ds2p/training/run.h>

namespace ds2p::internal {

/// Pictures of atoms, deep atoms as sums of their parts, usage histograms and reconstructions.
void add_structure(Page& page, const std::vector<Run>& runs);

}  // namespace ds2p::internal
