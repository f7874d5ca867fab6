#include <ds2p/core/files.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <unistd.h>

#include <ds2p/core/error.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw std::system_error(errno, std::generic_category(), fmt::format("cannot write {}", path.string()));
}

}  // namespace

int64_t size_of_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  require(!error, "cannot read {}: {}", path.string(), error.message());
  require(::access(path.c_str(), R_OK) == 0, "cannot read {}: permission denied", path.string());
  return static_cast<int64_t>(size);
}

std::string read_file(const fs::path& path, int64_t max_bytes) {
  const int64_t size = size_of_file(path);
  require(size <= max_bytes, "{} has {} bytes, and the limit for such a file is {}", path.string(), size, max_bytes);
  std::string contents(size, '\0');
  require(std::ifstream(path, std::ios::binary).read(contents.data(), size).good(), "cannot read {}", path.string());
  return contents;
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

void replace_file(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const fs::path folder = fs::absolute(path).parent_path();
  fs::create_directories(folder);
  // It keeps the extension, from which image writers take the format.
  const fs::path temporary = folder / fmt::format(".{}.{}", ::getpid(), path.filename().string());
  const auto tidy = c10::make_scope_exit([&] { ::unlink(temporary.c_str()); });
  write(temporary);
  const int descriptor = ::open(temporary.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(path);
  const auto close = c10::make_scope_exit([&] { ::close(descriptor); });
  if (::fsync(descriptor) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0) fail_to_write(path);
}

void remove_leftovers(const fs::path& path) {
  for (const fs::path& file : fs::directory_iterator(fs::absolute(path).parent_path())) {
    const std::string name = file.filename().string();
    const size_t after_id = name.find_first_not_of("0123456789", 1);
    if (name.starts_with('.') && after_id > 1 && after_id != std::string::npos &&
        name.substr(after_id) == "." + path.filename().string())
      fs::remove(file);
  }
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  replace_file(path, [&](const fs::path& temporary) {
    std::ofstream stream(temporary, std::ios::binary);
    if (stream) write(stream);
    stream.close();
    if (!stream) fail_to_write(path);
  });
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& stream) { stream << contents; });
}

}  // namespace ds2p
