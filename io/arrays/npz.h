/// NumPy's .npz format: a zip archive of .npy files. Members are named without ".npy".
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/io/arrays/stored_array.h>

struct zip;

namespace ds2p::internal {

class NpzReader {
 public:
  explicit NpzReader(const std::filesystem::path& path);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(const std::string& name) const { return members_.contains(name); }

  [[nodiscard]] std::vector<int64_t> shape(const std::string& name) const;
  /// Whether it is as scipy.sparse.save_npz writes it.
  [[nodiscard]] bool holds_sparse_matrix() const { return contains("format") && contains("shape"); }
  /// Such a file's matrix, in CSR, CSC or COO form.
  [[nodiscard]] SparseCodes sparse_matrix() const;

  /// A member's .npy file, unpacked into a spool: [size] uint8.
  [[nodiscard]] at::Tensor bytes(const std::string& name) const;
  [[nodiscard]] StoredArray array(const std::string& name) const;

 private:
  std::string path_;
  std::shared_ptr<zip> archive_;
  std::map<std::string, int64_t> members_;
};

/// Writes atomically, straight from the arrays' memory. Each of `texts` becomes a NumPy byte string.
void write_npz(const std::filesystem::path& path, const std::map<std::string, at::Tensor>& arrays,
               const std::map<std::string, std::string>& texts = {});

}  // namespace ds2p::internal
