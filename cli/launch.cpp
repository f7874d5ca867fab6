#include <ds2p/cli/launch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <thread>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <ds2p/core/linalg/draws.h>
#include <ds2p/core/random.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/kernels/cpu/simd/target.h>

namespace ds2p::internal {

namespace {

// All that decides the job, which the thread count does not.
std::string job_of(const std::vector<std::string>& arguments) {
  std::string job = std::filesystem::current_path();
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const bool threads = word->starts_with("--threads") || (word != arguments.begin() && word[-1] == "--threads");
    if (!threads) job += '\0' + *word;
  }
  return job;
}

// Each process repeats the update, so they would drift apart if they rounded differently.
std::string way_of_rounding() {
  constexpr int64_t kSide = 96;
  const SerialScope serial;
  const at::Tensor matrix = normal_rows(at::arange(kSide), 2 * kSide, 0, "rounding").to(at::kFloat);
  Fingerprint bits;
  bits.add(at::linalg_cholesky(matrix.mm(matrix.t())).sum(0));
  return fmt::format("{} {} {}", DS2P_VERSION, cpu::simd_target(), bits.text());
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started yet.
std::shared_ptr<const LaunchedTeam> join_launched_team(const std::vector<std::string>& arguments) {
  if (std::getenv("PMIX_RANK") == nullptr) return nullptr;
  void* module = ::dlopen("libds2p_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    throw std::runtime_error(fmt::format(
        "an MPI launcher started this process, but ds2p's MPI module did not load ({}): install Open MPI, or run ds2p "
        "by itself",
        ::dlerror()));
  }
  const LaunchedTeam* team = reinterpret_cast<decltype(&ds2p_start_mpi)>(::dlsym(module, "ds2p_start_mpi"))();

  // Processes that are not bound to cores would each take them all.
  at::set_num_threads(
      std::clamp<int>(std::thread::hardware_concurrency() / team->neighbours(), 1, at::get_num_threads()));
  const std::shared_ptr<const LaunchedTeam> shared(std::shared_ptr<void>(), team);
  const bool alone = team->size() == 1 || !all_agree(shared, job_of(arguments));
  const bool alike = alone || all_agree(shared, way_of_rounding());
  if (alone || !alike) team->leave(0);
  if (!alike)
    throw std::runtime_error(
        "the ranks round differently: give all the same build of ds2p and the same kind of processor");
  return alone ? nullptr : shared;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace ds2p::internal
