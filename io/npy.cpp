#include <ds2p/io/npy.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <regex>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>

namespace ds2p {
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

// An array as it lies in the file.
struct StoredArray {
  at::Tensor bytes;  // [shape…, bytes of one value] uint8
  at::ScalarType dtype;
  bool big_endian;

  // `part` is some rows of `bytes`.
  [[nodiscard]] at::Tensor values(const at::Tensor& part) const {
    const at::Tensor ordered = big_endian ? part.flip(-1) : part;
    const at::Tensor result = at::empty(part.sizes().slice(0, part.dim() - 1), dtype);
    if (part.numel() > 0) result.unsqueeze(-1).view(at::kByte).copy_(ordered);
    return result;
  }
};

std::string_view as_text(const at::Tensor& bytes) {
  return {static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()};
}

std::string header_field(const std::string& header, const char* pattern, std::string_view name) {
  std::smatch match;
  require(std::regex_search(header, match, std::regex(pattern)),
          "{} is not a plain array of numbers: its header is {:?}", name, header.substr(0, header.find('}') + 1));
  return match[1];
}

std::vector<int64_t> parse_shape(const std::string& header, std::string_view name) {
  const std::string text =
      header_field(header, R"('shape':\s{0,9}\(((?:\s{0,9}\d{1,18}L?\s{0,9}(?:,|(?=\)))){0,32})\s{0,9}\))", name);
  const std::regex number(R"(\d+)");
  std::vector<int64_t> shape;
  for (std::sregex_iterator found(text.begin(), text.end(), number), end; found != end; ++found)
    shape.push_back(std::stoll(found->str()));
  return shape;
}

StoredArray locate(const at::Tensor& file, std::string_view name) {
  const std::string_view text = as_text(file);
  require(text.size() > 12 && text.starts_with(kMagic), "{} is not a .npy file: save it with numpy.save", name);
  const size_t header_start = text[kMagic.size()] == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t i = header_start; i > 8; --i) length = length << 8U | static_cast<unsigned char>(text[i - 1]);
  require(length <= kMaxHeaderBytes && header_start + length <= text.size(),
          "{} has a header that is cut short or too long", name);
  const std::string header(text.substr(header_start, length));

  const std::string descr = header_field(header, R"('descr':\s{0,9}'([<>|=]\w{1,9})')", name);
  const auto* type = std::ranges::find(kTypes, descr.substr(1), &TypeName::first);
  require(type != kTypes.end(),
          "{} holds values of type {}, which are not real numbers of up to 64 bits: convert them with astype(float)",
          name, descr);
  const bool fortran = header_field(header, R"('fortran_order':\s{0,9}(True|False))", name) == "True";
  std::vector<int64_t> shape = parse_shape(header, name);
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

  std::vector<int64_t> axes(shape.size() + 1);
  std::iota(axes.begin(), axes.end(), 0);
  if (fortran) {
    std::ranges::reverse(shape);
    std::reverse(axes.begin(), axes.end() - 1);
  }
  shape.push_back(width);
  return {body.slice(0, 0, static_cast<int64_t>(needed)).view(shape).permute(axes), type->second, descr.front() == '>'};
}

at::Tensor map_file(const std::filesystem::path& path) {
  const int64_t size = size_of_file(path);
  require(size > 0, "{} is an empty file", path.string());
  return at::from_file(path.string(), /*shared=*/false, size, at::kByte);
}

std::string descr_of(at::ScalarType dtype) {
  return fmt::format("<{}", std::ranges::find(kTypes, dtype, &TypeName::second)->first);
}

}  // namespace

at::Tensor parse_npy(const at::Tensor& bytes, std::string_view name) {
  const StoredArray array = locate(bytes, name);
  return array.values(array.bytes);
}

at::Tensor read_npy(const std::filesystem::path& path) { return parse_npy(map_file(path), path.string()); }

Source open_npy(const std::filesystem::path& path) {
  const StoredArray array = locate(map_file(path), path.string());
  const int64_t axes = array.bytes.dim() - 1;
  require(axes >= 2, "{} has {} axes, but signals need two, [samples, features]: for a single one, use reshape(1, -1)",
          path.string(), axes);
  const int64_t features = c10::multiply_integers(array.bytes.sizes().slice(1, axes - 1));
  const bool narrow = array.dtype == at::kFloat || c10::elementSize(array.dtype) <= 2;
  return {array.bytes.size(0), features, [=](const at::Tensor& rows) {
            return array.values(array.bytes.index_select(0, rows)).flatten(1).to(narrow ? at::kFloat : at::kDouble);
          }};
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

std::string npy_bytes(const at::Tensor& array) {
  return npy_header(descr_of(array.scalar_type()), array.sizes()).append(as_text(array.contiguous()));
}

void write_npy(const std::filesystem::path& path, const Source& rows, at::ScalarType dtype) {
  write_file(path, [&](std::ostream& stream) {
    stream << npy_header(descr_of(dtype), {rows.size(), rows.features()});
    reduce_blocks(
        rows.size(), Source::kBlockRows,
        [&](const Block& block, int /*worker*/) { return rows.slice(block.begin, block.end).to(dtype); },
        [&](const at::Tensor& values) { stream << as_text(values); });
  });
}

}  // namespace ds2p
