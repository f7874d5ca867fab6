#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <ds2p/core/source.h>

namespace ds2p::internal {

/// A hash that tells whether arrays have changed by accident. It is stored in files, so it must stay as it is.
class Fingerprint {
 public:
  void add(const at::Tensor& tensor);
  void add(std::string_view text) { mix(text.data(), text.size()); }
  /// One pass over the rows, with the same result however a team divides it. Sparse rows count by their entries.
  void add_rows(const Source& rows);

  [[nodiscard]] std::string text() const;

 private:
  void mix(uint64_t word);
  void mix(const char* bytes, size_t size);

  uint64_t state_ = 0;
};

}  // namespace ds2p::internal
