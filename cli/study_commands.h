/// The commands that study learners and models. Each returns the exit status.
#pragma once

#include <ds2p/cli/commands.h>

namespace ds2p::internal {

struct SweepArguments : RunArguments {
  std::optional<int64_t> seeds;
};

struct InspectArguments {
  std::filesystem::path model;
  std::optional<std::filesystem::path> truth;
  std::optional<int64_t> sparsity;
  bool json = false;
};

struct PlanArguments {
  std::vector<Json> patches;  ///< The flags, as changes to `PlanOptions`.
  bool json = false;
};

struct PaperArguments : FolderArguments {
  bool quick = false;
  std::optional<int64_t> recipe_epochs;
  int64_t seed = 0;
};

int sweep_command(const SweepArguments& arguments, const Context& context);
/// `compare`, repeated over seeds.
int compare_seeds_command(const CompareArguments& arguments, const std::vector<Method>& methods,
                          const Context& context);
int inspect_command(const InspectArguments& arguments, const Context& context);
int plan_command(const PlanArguments& arguments, const Context& context);
int paper_command(const PaperArguments& arguments, const Context& context);

}  // namespace ds2p::internal
