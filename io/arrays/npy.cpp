#include <ds2p/io/arrays/npy.h>

#include <algorithm>
#include <array>
#include <regex>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/data/storage/mapped_file.h>

namespace ds2p::internal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 10000;  // NumPy's own limit.

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 12> kTypes{{{"f2", at::kHalf},
                                           {"f4", at::kFloat},
                                           {"f8", at::kDouble},
                                           {"i1", at::kChar},
                                           {"i2", at::kShort},
                                           {"i4", at::kInt},
                                           {"i8", at::kLong},
                                           {"u1", at::kByte},
                                           {"u2", at::kUInt16},
                                           {"u4", at::kUInt32},
                                           {"u8", at::kUInt64},
                                           {"b1", at::kBool}}};

std::string header_field(const std::string& header, const std::regex& pattern, std::string_view name) {
  std::smatch match;
  require(std::regex_search(header, match, pattern), "{} is not a plain array of numbers: its header is {:?}", name,
          header.substr(0, header.find('}') + 1));
  return match[1];
}

const std::regex& shape_pattern() {
  static const std::regex sizes(R"('shape':\s{0,9}\(((?:\s{0,9}\d{1,18}L?\s{0,9}(?:,|(?=\)))){0,32})\s{0,9}\))");
  return sizes;
}

std::vector<int64_t> parse_shape(const std::string& text) {
  static const std::regex number(R"(\d+)");
  std::vector<int64_t> shape;
  for (std::sregex_iterator found(text.begin(), text.end(), number), end; found != end; ++found)
    shape.push_back(std::stoll(found->str()));
  return shape;
}

}  // namespace

std::vector<int64_t> npy_shape(const std::string& start) {
  std::smatch match;
  return std::regex_search(start, match, shape_pattern()) ? parse_shape(match[1]) : std::vector<int64_t>{};
}

StoredArray locate_npy(const at::Tensor& file, std::string_view name) {
  const std::string_view text = bytes_of(file);
  require(text.size() > 12 && text.starts_with(kMagic), "{} is not a .npy file: save it with numpy.save", name);
  const size_t header_start = text[kMagic.size()] == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t i = header_start; i > 8; --i) length = length << 8U | static_cast<unsigned char>(text[i - 1]);
  require(length <= kMaxHeaderBytes && header_start + length <= text.size(),
          "{} has a header that is cut short or too long", name);
  const std::string header(text.substr(header_start, length));

  static const std::regex plain_type(R"('descr':\s{0,9}'([<>|=]\w{1,9})')");
  const std::string descr = header_field(header, plain_type, name);
  const auto* type = std::ranges::find(kTypes, descr.substr(1), &TypeName::first);
  require(type != kTypes.end(),
          "{} holds values of type {}, which are not real numbers of up to 64 bits: convert them with astype(float)",
          name, descr);
  static const std::regex order(R"('fortran_order':\s{0,9}(True|False))");
  const bool fortran = header_field(header, order, name) == "True";
  std::vector<int64_t> shape = parse_shape(header_field(header, shape_pattern(), name));
  const auto width = static_cast<int64_t>(c10::elementSize(type->second));
  const at::Tensor body = file.slice(0, static_cast<int64_t>(header_start + length));
  double needed = width;
  double extent = width;
  for (const int64_t size : shape) {
    needed *= size;
    extent *= std::max<int64_t>(size, 1);
  }
  require(needed <= body.numel() && extent < 0x1p62,
          "{} is cut short: its shape ({}) needs {:.0f} bytes, and it has {}", name, fmt::join(shape, ", "), extent,
          body.numel());

  if (!fortran) return {view_bytes(body, shape, type->second), descr.front() == '>'};
  std::ranges::reverse(shape);
  return column_major({view_bytes(body, shape, type->second), descr.front() == '>'});
}

std::string npy_header(std::string_view descr, at::IntArrayRef shape) {
  constexpr size_t kPrefixBytes = 10;
  constexpr size_t kAlignment = 64;
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr,
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                       static_cast<char>(header.size() / 256)};
  return std::string(kMagic) + version_and_length + header;
}

std::string npy_header(at::ScalarType dtype, at::IntArrayRef shape) {
  return npy_header(fmt::format("<{}", std::ranges::find(kTypes, dtype, &TypeName::second)->first), shape);
}

void write_npy(const std::filesystem::path& path, const at::Tensor& array) {
  write_file(path, [&](std::ostream& stream) {
    stream << npy_header(array.scalar_type(), array.sizes()) << bytes_of(array.contiguous());
  });
}

void write_npy(const std::filesystem::path& path, const Source& rows, at::ScalarType dtype) {
  write_file(path, [&](std::ostream& stream) {
    stream << npy_header(dtype, {rows.size(), rows.features()});
    reduce_blocks(
        rows.size(), Source::kBlockRows,
        [&](const Block& block, int /*worker*/) { return rows.slice(block.begin, block.end).to(dtype); },
        [&](const at::Tensor& values) { stream << bytes_of(values); });
  });
}

}  // namespace ds2p::internal
