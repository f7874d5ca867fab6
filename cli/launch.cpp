#include <ds2p/cli/launch.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <fmt/format.h>

namespace ds2p {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started yet.
std::shared_ptr<const LaunchedTeam> join_launched_team() {
  if (std::getenv("PMIX_RANK") == nullptr) return nullptr;
  void* module = ::dlopen("libds2p_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw std::runtime_error(fmt::format(
        "an MPI launcher started this process, but ds2p's MPI module did not load ({}): install Open MPI, or run ds2p "
        "by itself",
        ::dlerror()));
  }
  const LaunchedTeam* team = reinterpret_cast<decltype(&ds2p_start_mpi)>(::dlsym(module, "ds2p_start_mpi"))();
  if (team->size() == 1) {
    team->leave(0);
    return nullptr;
  }
  // Processes that are not bound to cores would each take them all.
  at::set_num_threads(
      std::clamp<int>(std::thread::hardware_concurrency() / team->neighbours(), 1, at::get_num_threads()));
  return {std::shared_ptr<void>(), team};
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace ds2p
