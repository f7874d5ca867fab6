/// The parts of a report that show what a model is made of, and how it is used.
#pragma once

#include <vector>

#include <ds2p/io/results/examples_file.h>
#include <ds2p/io/results/run_folder.h>
#include <ds2p/report/page.h>

namespace ds2p {

/// Pictures of atoms, deep atoms as sums of their parts, usage histograms and reconstructions. `examples` has one
/// entry a run.
void add_structure(Page& page, const std::vector<Run>& runs, const std::vector<Examples>& examples);

}  // namespace ds2p
