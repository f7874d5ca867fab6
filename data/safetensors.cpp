#include <ds2p/data/safetensors.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <string_view>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/options_json.h>

namespace ds2p {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 10> kTypes{{{"F64", at::kDouble},
                                           {"F32", at::kFloat},
                                           {"F16", at::kHalf},
                                           {"BF16", at::kBFloat16},
                                           {"I64", at::kLong},
                                           {"I32", at::kInt},
                                           {"I16", at::kShort},
                                           {"I8", at::kChar},
                                           {"U8", at::kByte},
                                           {"BOOL", at::kBool}}};

// `body` is the part of the file after the header.
at::Tensor read_tensor(std::istream& stream, int64_t body_start, int64_t body_size, const Json& entry,
                       const std::string& place) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(kTypes, type_name, &TypeName::first);
  require(type != kTypes.end(), "{} has the type {}, which ds2p does not read", place, type_name);
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<int64_t, 2>>();
  require(0 <= begin && begin <= end && end <= body_size, "{} lies past the end of the file, which is cut short",
          place);
  auto bytes = static_cast<double>(c10::elementSize(type->second));
  for (const int64_t length : shape)
    bytes *= length >= 0 && length <= body_size + kLengthBytes ? static_cast<double>(length) : NAN;
  require(bytes == static_cast<double>(end - begin), "{} has a shape that does not match its {} bytes", place,
          end - begin);
  const at::Tensor tensor = at::empty(shape, type->second);
  stream.seekg(body_start + begin).read(static_cast<char*>(tensor.data_ptr()), end - begin);
  require(stream.good(), "cannot read {}", place);
  return tensor;
}

}  // namespace

Safetensors read_safetensors(const std::filesystem::path& path) {
  const int64_t size = size_of_file(path);
  std::ifstream stream(path, std::ios::binary);
  std::array<char, kLengthBytes> prefix{};
  stream.read(prefix.data(), kLengthBytes);
  const auto length = std::bit_cast<uint64_t>(prefix);
  require(stream.good() && length <= kMaxHeaderBytes && std::cmp_less_equal(length, size - kLengthBytes),
          "{} is not a safetensors file, or is cut short", path.string());
  std::string text(length, '\0');
  stream.read(text.data(), std::ssize(text));
  const Json header = parse_json(text, path.string());
  const int64_t body_start = kLengthBytes + std::ssize(text);

  Safetensors contents;
  int64_t total = 0;
  try {
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(contents.metadata);
        continue;
      }
      const std::string place = fmt::format("{}: the tensor {}", path.string(), name);
      total += static_cast<int64_t>(
          (contents.tensors[name] = read_tensor(stream, body_start, size - body_start, entry, place)).nbytes());
      require(total <= size, "{} overlaps another", place);
    }
  } catch (const Json::exception& error) {
    refuse("{} has a malformed safetensors header: {}", path.string(), error.what());
  }
  return contents;
}

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  // Wider types go first, which keeps every tensor aligned.
  std::vector<std::pair<std::string, at::Tensor>> tensors(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(tensors, std::greater{}, [](const auto& entry) { return entry.second.element_size(); });
  Json header{{"__metadata__", contents.metadata}};
  size_t offset = 0;
  for (auto& [name, tensor] : tensors) {
    tensor = tensor.detach().cpu().contiguous();
    const auto* type = std::ranges::find(kTypes, tensor.scalar_type(), &TypeName::second);
    require(type != kTypes.end(), "the tensor {} has a type that safetensors cannot hold", name);
    header[name] = {
        {"dtype", type->first}, {"shape", tensor.sizes().vec()}, {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  write_file(path, [&](std::ostream& stream) {
    stream.write(std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{text.size()}).data(), kLengthBytes) << text;
    for (const auto& [name, tensor] : tensors) {
      stream.write(static_cast<const char*>(tensor.const_data_ptr()), static_cast<std::streamsize>(tensor.nbytes()));
    }
  });
}

}  // namespace ds2p
