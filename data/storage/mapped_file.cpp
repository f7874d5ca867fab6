#include <ds2p/data/storage/mapped_file.h>

#include <cerrno>
#include <system_error>

#include <ATen/ATen.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>

namespace ds2p::internal {

at::Tensor map_file(const std::filesystem::path& path) {
  const int64_t size = size_of_file(path);
  require(size > 0, "{} is an empty file", path.string());
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  require(file.number() >= 0, "cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return map_descriptor(file.number(), size);
}

// at::from_file maps for writing, which counts as memory, and so fails on a file larger than that.
at::Tensor map_descriptor(int descriptor, int64_t size) {
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map a file");
  return at::from_blob(start, {size}, [size](void* mapped) { ::munmap(mapped, size); }, at::kByte);
}

at::Tensor view_bytes(const at::Tensor& bytes, at::IntArrayRef shape, at::ScalarType dtype) {
  return at::from_blob(bytes.data_ptr(), shape, [bytes](void* /*start*/) {}, dtype);
}

}  // namespace ds2p::internal
