#include <ds2p/io/arrays/archive.h>

#include <algorithm>

#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/io/arrays/hdf5.h>
#include <ds2p/io/arrays/matlab.h>
#include <ds2p/io/arrays/npz.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/text.h>
#include <ds2p/io/torch/torch_file.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

Archive of_tensors(const std::map<std::string, at::Tensor>& tensors) {
  Archive archive;
  for (const auto& [name, tensor] : tensors)
    archive.entries[name] = {tensor.sizes().vec(), [stored = tensor] { return FileArray{{stored}}; }};
  return archive;
}

Archive open_npz(const fs::path& file) {
  const auto reader = std::make_shared<NpzReader>(file);
  Archive archive;
  for (const std::string& name : reader->names())
    archive.entries[name] = {reader->shape(name), [reader, name] { return FileArray{reader->array(name)}; }};
  if (reader->holds_sparse_matrix())
    archive.entries[archive.main = "matrix"] = {{}, [reader] { return FileArray{.sparse = reader->sparse_matrix()}; }};
  return archive;
}

}  // namespace

Archive open_archive(const fs::path& file) {
  switch (kind_of_file(file)) {
    case FileKind::kNpz:
      return open_npz(file);
    case FileKind::kSafetensors:
      return of_tensors(map_safetensors(file).tensors);
    case FileKind::kTorch:
      return of_tensors(map_torch_file(file));
    case FileKind::kMatlab:
      return open_matlab(file);
    default:
      return open_hdf5(file);
  }
}

FileArray read_archived(const fs::path& path) {
  const std::string file = file_of(path);
  const Archive archive = open_archive(file);
  require(!archive.entries.empty(), "{} holds no arrays of real numbers", file);
  Names all;
  Names matrices;
  for (const auto& [name, entry] : archive.entries) {
    all.push_back(name);
    if (std::ranges::count_if(entry.shape, [](int64_t side) { return side > 1; }) > 1) matrices.push_back(name);
  }
  if (file != path) {
    std::string name = path.string().substr(file.size() + 1);
    if (!archive.entries.contains(name) && name.starts_with('/')) name.erase(0, 1);
    require(archive.entries.contains(name), "{} has no array {:?}: it holds {}", file, name, some_of(all));
    return archive.entries.at(name).read();
  }
  if (!archive.main.empty()) return archive.entries.at(archive.main).read();
  const Names& likely = matrices.empty() ? all : matrices;
  require(likely.size() == 1, "{0} holds {1} arrays ({2}): name one, as in {0}:{3}", file, likely.size(),
          some_of(likely), likely.front());
  FileArray array = archive.entries.at(likely.front()).read();
  std::erase(all, std::string(likely.front()));
  if (!all.empty()) array.left_out.push_back(listed("the array", all));
  return array;
}

}  // namespace ds2p::internal
