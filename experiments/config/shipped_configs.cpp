#include <ds2p/experiments/config/shipped_configs.h>

#include <set>
#include <string>
#include <system_error>

#include <fmt/ranges.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {

namespace fs = std::filesystem;

fs::path find_config(const fs::path& given) {
  std::error_code error;
  const bool bare = !given.has_parent_path() && !given.has_extension();
  const bool as_in_checkout = given.parent_path() == "configs" && given.extension() == ".json";
  // A folder does not count: `compare demo --out demo` makes one.
  if (fs::is_regular_file(given, error) || !(bare || as_in_checkout)) return given;

  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path() / "../share/ds2p/configs";
  std::set<std::string> shipped;
  for (const fs::path& file : fs::directory_iterator(folder, error)) {
    if (file.stem() == given.stem()) return fs::canonical(file);
    shipped.insert(file.stem().string());
  }
  if (shipped.empty()) return given;
  refuse("{} is neither a file nor one of the shipped configs: {}", given.string(), fmt::join(shipped, ", "));
}

}  // namespace ds2p::internal
