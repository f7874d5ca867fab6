#include <ds2p/io/arrays/npz.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <list>
#include <stdexcept>
#include <utility>

#include <ATen/ATen.h>
#include <zip.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/data/storage/mapped_file.h>
#include <ds2p/io/arrays/archive.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/arrays/sparse_matrix.h>
#include <ds2p/io/rows/spool.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".npy";

zip_buffer_fragment_t fragment(std::string_view bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
}

// Makes libzip write a new archive straight into `file`. Given a path, it would make a temporary of its own beside
// that.
zip_int64_t write_to_file(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto* file = static_cast<std::FILE*>(state);
  switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
      static_cast<zip_stat_t*>(data)->size = 0;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
      return std::fwrite(data, 1, length, file) == length ? static_cast<zip_int64_t>(length) : -1;
    case ZIP_SOURCE_SEEK_WRITE:
      return ::fseeko(file, static_cast<zip_source_args_seek_t*>(data)->offset,
                      static_cast<zip_source_args_seek_t*>(data)->whence);
    case ZIP_SOURCE_TELL_WRITE:
      return ::ftello(file);
    case ZIP_SOURCE_COMMIT_WRITE:
      return std::fflush(file);
    case ZIP_SOURCE_ERROR:
      std::ranges::copy(std::array{ZIP_ER_WRITE, errno}, static_cast<int*>(data));
      return 2 * sizeof(int);
    default:
      return 0;
  }
}

}  // namespace

NpzReader::NpzReader(const fs::path& path) : path_(path.string()) {
  auto allowance = static_cast<uint64_t>(size_of_file(path)) * kMaxCompression;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  require(archive_ != nullptr, "{} is not a .npz file, or is cut short", path_);
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    zip_stat_t stat;
    require(zip_stat_index(archive_.get(), index, 0, &stat) == 0 && stat.size <= allowance,
            "{}: a member claims more than the file can hold", path_);
    allowance -= stat.size;
    std::string_view name = stat.name;
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    members_.emplace(name, index);
  }
}

std::vector<std::string> NpzReader::names() const {
  std::vector<std::string> all;
  all.reserve(members_.size());
  for (const auto& [name, index] : members_) all.push_back(name);
  return all;
}

at::Tensor NpzReader::bytes(const std::string& name) const {
  require(contains(name), "{} has no array {}", path_, name);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), members_.at(name), 0),
                                                                zip_fclose);
  zip_stat_t stat;
  require(file && zip_stat_index(archive_.get(), members_.at(name), 0, &stat) == 0, "{}: cannot open its array {}: {}",
          path_, name, zip_strerror(archive_.get()));
  Spool spool;
  std::string chunk(size_t{1} << 16U, '\0');
  // The read that finds the end also compares the checksum.
  for (zip_uint64_t left = stat.size;;) {
    const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size());
    require(count >= 0 && std::cmp_less_equal(count, left), "{}: its array {} is damaged", path_, name);
    if (count == 0) return spool.values(at::kByte);
    spool.append(std::string_view(chunk).substr(0, count));
    left -= count;
  }
}

std::vector<int64_t> NpzReader::shape(const std::string& name) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), members_.at(name), 0),
                                                                zip_fclose);
  std::string start(512, '\0');
  require(file && zip_fread(file.get(), start.data(), start.size()) >= 0, "{}: its array {} is damaged", path_, name);
  return npy_shape(start);
}

SparseCodes NpzReader::sparse_matrix() const {
  const at::Tensor format = bytes("format");
  const std::string_view text = bytes_of(format);
  const auto member = [&](const std::string& name) { return array(name).view(); };
  return in_context(path_, [&] {
    if (text.ends_with("coo")) return from_coordinates(member("shape"), member("row"), member("col"), member("data"));
    require(text.ends_with("csr") || text.ends_with("csc"),
            "its sparse format is not CSR, CSC or COO: convert it with tocsr()");
    return from_compressed(member("shape"), member("indptr"), member("indices"), member("data"), text.ends_with("csc"));
  });
}

StoredArray NpzReader::array(const std::string& name) const {
  return locate_npy(bytes(name), fmt::format("{}:{}", path_, name));
}

void write_npz(const fs::path& path, const std::map<std::string, at::Tensor>& arrays,
               const std::map<std::string, std::string>& texts) {
  replace_file(path, [&](const fs::path& temporary) {
    // libzip reads these only as it closes the archive.
    std::list<std::string> headers;
    std::list<at::Tensor> bodies;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(temporary.c_str(), "wb"), std::fclose);
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
        file ? zip_open_from_source(zip_source_function_create(write_to_file, file.get(), nullptr), ZIP_TRUNCATE,
                                    nullptr)
             : nullptr,
        zip_discard);
    const auto check = [&](bool done) {
      if (!done)
        throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(),
                                             archive ? zip_strerror(archive.get()) : "cannot create it"));
    };
    check(archive != nullptr);
    const auto add = [&](const std::string& name, std::string header, std::string_view body) {
      const std::array parts{fragment(headers.emplace_back(std::move(header))), fragment(body)};
      zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), body.empty() ? 1 : 2, 0);
      const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
      check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
      // 1 January 1980, as NumPy writes, so that equal arrays give equal files.
      check(zip_file_set_dostime(archive.get(), index, 0, 0x21, 0) == 0);
    };
    for (const auto& [name, array] : arrays)
      add(name, npy_header(array.scalar_type(), array.sizes()), bytes_of(bodies.emplace_back(array.contiguous())));
    for (const auto& [name, text] : texts) add(name, npy_header(fmt::format("|S{}", text.size()), {}), text);
    check(zip_close(archive.get()) == 0);
    std::ignore = archive.release();
  });
}

}  // namespace ds2p::internal
