#pragma once

#include <cstdint>
#include <string>

#include <ds2p/core/source.h>

namespace ds2p {

/// A hash that tells whether arrays have changed by accident. It is stored in files, so it must stay as it is.
class Fingerprint {
 public:
  void add(const at::Tensor& tensor);
  /// One pass over the rows, with the same result however a team divides it.
  void add_rows(const Source& rows);

  [[nodiscard]] std::string text() const;

 private:
  void mix(uint64_t word);
  void mix(const char* bytes, size_t size);

  uint64_t state_ = 0;
};

}  // namespace ds2p
