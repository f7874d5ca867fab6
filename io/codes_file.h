/// Codes on disk: .npz as scipy.sparse.load_npz opens it, or a dense .npy.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <ds2p/core/sparse_codes.h>

namespace ds2p {

struct CodesFile {
  SparseCodes codes;
  /// What decoding needs beside the model, such as each patch's mean. Only .npz holds these.
  std::map<std::string, at::Tensor> extras = {};
};

/// Refuses a path that ends in neither .npz nor .npy.
void check_codes_path(const std::filesystem::path& path);

void write_codes(const std::filesystem::path& path, const CodesFile& file);

/// Also reads what scipy.sparse.save_npz writes of a CSR, CSC or COO matrix.
[[nodiscard]] CodesFile read_codes(const std::filesystem::path& path);

}  // namespace ds2p
