/// The commands that study learners and models. Each returns the exit status.
#pragma once

#include <ds2p/cli/commands.h>

namespace ds2p {

int sweep_command(const Arguments& arguments, Streams streams);
/// `compare`, repeated over seeds.
int compare_seeds_command(const Arguments& arguments, const std::vector<Method>& methods, Streams streams);
int inspect_command(const Arguments& arguments, Streams streams);
int plan_command(const Arguments& arguments, Streams streams);
int paper_command(const Arguments& arguments, Streams streams);

}  // namespace ds2p
