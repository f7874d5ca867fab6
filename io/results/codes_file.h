/// Codes on disk: .npz as scipy.sparse.load_npz opens it, or dense as .npy or .csv.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <ds2p/core/sparse_codes.h>
#include <ds2p/io/rows/row_labels.h>
#include <ds2p/io/rows/spool.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {

/// Its tensors may be read-only.
struct CodesFile {
  SparseCodes codes;
  /// What decoding needs beside the model, such as each patch's mean. Only .npz holds these.
  std::map<std::string, at::Tensor> extras = {};
  RowLabels labels = RowLabels();  ///< Only .csv holds these.
};

/// Joins codes end to end, and their extras, which must be vectors, without holding either in memory.
class CodesSpool {
 public:
  void append(const SparseCodes& codes);
  /// Ignores an undefined tensor.
  void append(const std::string& name, const at::Tensor& extra);
  /// Needs at least one call of `append(codes)`.
  [[nodiscard]] CodesFile finish();

 private:
  struct Typed {
    Spool spool;
    at::ScalarType dtype = at::kFloat;
  };

  Spool offsets_;
  Spool indices_;
  Typed values_;
  std::map<std::string, Typed> extras_;
  int64_t entries_ = 0;
  int64_t atoms_ = 0;
};

/// Refuses a path that ends in none of those.
void check_codes_path(const std::filesystem::path& path);

void write_codes(const std::filesystem::path& path, const CodesFile& file);

/// Also reads what scipy.sparse.save_npz writes of a CSR, CSC or COO matrix, and dense codes in any array format.
/// A table's columns are matched by name to so many `atoms`.
[[nodiscard]] CodesFile read_codes(const std::filesystem::path& path, int64_t atoms = 0, const Note& note = {});

}  // namespace ds2p::internal
