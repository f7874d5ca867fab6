#include <ds2p/core/runtime/memory.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include <sys/resource.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();
constexpr double kKilobyte = 1024;

// The rest of the first line of `file` that begins with `label`.
std::string after(const fs::path& file, std::string_view label) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

double number_after(const fs::path& file, std::string_view label, double otherwise) {
  const std::string text = after(file, label);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end == text.c_str() ? otherwise : number;
}

// Containers and batch systems set it, on this process's group or on one above.
double group_limit() {
  double least = number_after("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", kUnlimited);
  fs::path group = "/sys/fs/cgroup";
  for (const fs::path& part : fs::path("." + after("/proc/self/cgroup", "0::"))) {
    group /= part;
    least = std::min(least, number_after(group / "memory.max", "", kUnlimited));
  }
  return least;
}

double own_limit(int resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? kUnlimited
                                                                               : static_cast<double>(limit.rlim_cur);
}

double left_under(int resource, std::string_view used) {
  return own_limit(resource) - kKilobyte * number_after("/proc/self/status", used, 0);
}

}  // namespace

double available_memory() {
  const double machine =
      number_after("/proc/meminfo", "MemAvailable:", kUnlimited) + number_after("/proc/meminfo", "SwapFree:", 0);
  return std::min(
      {kKilobyte * machine, group_limit(), left_under(RLIMIT_AS, "VmSize:"), left_under(RLIMIT_DATA, "VmData:")});
}

double total_memory() {
  static const double total = std::min({kKilobyte * number_after("/proc/meminfo", "MemTotal:", kUnlimited),
                                        group_limit(), own_limit(RLIMIT_AS), own_limit(RLIMIT_DATA)});
  return total;
}

void require_memory(const std::vector<MemoryNeed>& needs) {
  constexpr double kGigabyte = 1e9;
  constexpr double kNotWorthAsking = 1e8;
  double total = 0;
  for (const MemoryNeed& need : needs) total += need.bytes;
  if (total < kNotWorthAsking) return;
  const double available = available_memory();
  const MemoryNeed& largest = *std::ranges::max_element(needs, {}, &MemoryNeed::bytes);
  require(total <= available, "this needs about {:.1f} GB of memory, most of it for {}, and {:.1f} GB are free: {}",
          total / kGigabyte, largest.use, available / kGigabyte, largest.remedy);
}

}  // namespace ds2p::internal
