#include <ds2p/io/rows/spool.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <unistd.h>

#include <ds2p/data/storage/mapped_file.h>

namespace ds2p::internal {
namespace {

constexpr size_t kMemoryBytes = 1 << 20;

void check_written(bool done) {
  if (done) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(),
                          fmt::format("cannot write a temporary file in {} (TMPDIR names another folder)",
                                      std::filesystem::temp_directory_path().string()));
}

}  // namespace

void Spool::append(std::string_view bytes) {
  size_ += std::ssize(bytes);
  for (size_t begin = 0; begin < bytes.size(); begin += kMemoryBytes) {
    pending_ += bytes.substr(begin, kMemoryBytes);
    if (pending_.size() >= kMemoryBytes) flush();
  }
}

void Spool::append(const at::Tensor& values) { append(bytes_of(values.contiguous())); }

void Spool::flush() {
  if (!file_) {
    std::string name = std::filesystem::temp_directory_path() / "ds2p-XXXXXX";
    const int descriptor = ::mkstemp(name.data());
    check_written(descriptor >= 0 && ::unlink(name.c_str()) == 0);
    file_.reset(::fdopen(descriptor, "wb"));
  }
  check_written(file_ && std::fwrite(pending_.data(), 1, pending_.size(), file_.get()) == pending_.size() &&
                std::fflush(file_.get()) == 0);
  pending_.clear();
}

at::Tensor Spool::values(at::ScalarType dtype) {
  const int64_t count = size_ / static_cast<int64_t>(c10::elementSize(dtype));
  if (!file_) return at::from_blob(pending_.data(), {count}, dtype).clone();
  flush();
  return view_bytes(map_descriptor(::fileno(file_.get()), size_), {count}, dtype);
}

}  // namespace ds2p::internal
