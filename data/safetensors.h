/// The safetensors format: the length of a JSON header in 8 little-endian bytes, the header, then the tensors' bytes.
/// Writing adds a hash of the contents to the metadata. Reading takes it out again, and refuses a file that has
/// changed.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace ds2p {

struct Safetensors {
  std::map<std::string, at::Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// The tensors are read-only views of the file, and may be misaligned. Those of exotic types are left out.
[[nodiscard]] Safetensors map_safetensors(const std::filesystem::path& path);
[[nodiscard]] Safetensors read_safetensors(const std::filesystem::path& path);
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace ds2p
