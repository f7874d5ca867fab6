#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// Collects an array that may not fit in memory. Past a megabyte it moves to a nameless file in $TMPDIR.
class Spool {
 public:
  void append(std::string_view bytes);
  void append(const at::Tensor& values);

  /// All that was appended, as [count] values of `dtype`. Read-only, and valid after the spool has gone.
  [[nodiscard]] at::Tensor values(at::ScalarType dtype);

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void flush();

  std::string pending_;
  int64_t size_ = 0;
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace ds2p::internal
