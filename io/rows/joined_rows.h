/// The rows of several sources as one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ds2p/core/source.h>
#include <ds2p/io/rows/spool.h>

namespace ds2p::internal {

[[nodiscard]] Source end_to_end(const std::vector<Source>& parts);

/// `end_to_end` for the files of a folder. A process may map only some 65,000 files, and a read pays for each one that
/// it touches. So among many files the small ones are copied into one spool, as are any past a quarter of that number.
class JoinedRows {
 public:
  explicit JoinedRows(int64_t files) : files_(files) {}
  /// Refuses rows of another length than the earlier ones. `name` is for that message.
  void add(const Source& rows, const std::string& name);
  [[nodiscard]] Source finish();

 private:
  struct Part {
    std::optional<Source> kept;
    int64_t copied_rows = 0;
    at::ScalarType dtype = at::kFloat;
  };

  int64_t files_;
  int64_t features_ = 0;
  std::vector<Part> parts_;
  std::map<at::ScalarType, Spool> spools_;
};

}  // namespace ds2p::internal
