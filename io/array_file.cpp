#include <ds2p/io/array_file.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/core/files.h>
#include <ds2p/data/mapped_file.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/io/npy.h>
#include <ds2p/io/npz.h>
#include <ds2p/io/table.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShownNames = 20;

bool holds_named_arrays(const fs::path& file) {
  return extension_of(file) == ".npz" || extension_of(file) == ".safetensors";
}

// The array that `path` names, or else the only one.
std::string choose_array(const fs::path& path, const std::vector<std::string>& names) {
  const std::string file = file_of(path).string();
  require(!names.empty(), "{} holds no arrays", file);
  const auto shown = fmt::to_string(fmt::join(names | std::views::take(kShownNames), ", "));
  if (file == path.string()) {
    require(names.size() == 1, "{0} holds {1} arrays ({2}): name one, as in {0}:{3}", file, names.size(), shown,
            names.front());
    return names.front();
  }
  std::string name = path.string().substr(file.size() + 1);
  require(std::ranges::count(names, name) > 0, "{} has no array {:?}: it holds {}", file, name, shown);
  return name;
}

}  // namespace

fs::path file_of(const fs::path& path) {
  const std::string text = path.string();
  std::error_code ignored;
  if (fs::exists(path, ignored)) return path;
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    if (holds_named_arrays(text.substr(0, colon))) return text.substr(0, colon);
  }
  return path;
}

bool is_array_path(const fs::path& path) {
  constexpr std::array<std::string_view, 4> kOthers{".npy", ".csv", ".tsv", ".txt"};
  return holds_named_arrays(file_of(path)) || std::ranges::count(kOthers, extension_of(path)) > 0;
}

StoredArray open_array(const fs::path& path, const Note& note) {
  const fs::path file = file_of(path);
  const std::string extension = extension_of(file);
  if (extension == ".npy") return locate_npy(map_file(file), file.string());
  if (extension == ".npz") {
    const NpzReader archive(file);
    return archive.array(choose_array(path, archive.names()));
  }
  if (extension == ".safetensors") {
    const Safetensors contents = map_safetensors(file);
    const auto names = std::views::keys(contents.tensors);
    return {contents.tensors.at(choose_array(path, {names.begin(), names.end()}))};
  }
  const ParsedTable table = read_table(file);
  if (note && !table.left_out.empty()) note(fmt::format("left out {} in {}", table.left_out, file.filename().string()));
  return {table.values};
}

}  // namespace ds2p
