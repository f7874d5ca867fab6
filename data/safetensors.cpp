#include <ds2p/data/safetensors.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/storage/files.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/core/text/options_json.h>
#include <ds2p/data/storage/mapped_file.h>

namespace ds2p {

using namespace internal;

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 1 << 24;

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 15> kTypes{{{"F64", at::kDouble},
                                           {"F32", at::kFloat},
                                           {"F16", at::kHalf},
                                           {"BF16", at::kBFloat16},
                                           {"F8_E4M3", at::kFloat8_e4m3fn},
                                           {"F8_E5M2", at::kFloat8_e5m2},
                                           {"I64", at::kLong},
                                           {"I32", at::kInt},
                                           {"I16", at::kShort},
                                           {"I8", at::kChar},
                                           {"U64", at::kUInt64},
                                           {"U32", at::kUInt32},
                                           {"U16", at::kUInt16},
                                           {"U8", at::kByte},
                                           {"BOOL", at::kBool}}};

constexpr const char* kHashKey = "ds2p.hash";

std::string hash_of(const Safetensors& contents) {
  Fingerprint hash;
  for (const auto& [key, text] : contents.metadata) {
    hash.add(key);
    hash.add(text);
  }
  for (const auto& [name, tensor] : contents.tensors) {
    const auto* type = std::ranges::find(kTypes, tensor.scalar_type(), &TypeName::second);
    require(type != kTypes.end(), "the tensor {} has a type that safetensors cannot hold", name);
    hash.add(fmt::format("{} {} {}", name, type->first, fmt::join(tensor.sizes(), ",")));
    hash.add(tensor);
  }
  return hash.text();
}

// `body` is the part of the file after the header. Undefined for a type that is not one of real numbers.
at::Tensor locate_tensor(const at::Tensor& body, const Json& entry, const std::string& place) {
  const int64_t body_size = body.numel();
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(kTypes, type_name, &TypeName::first);
  if (type == kTypes.end()) return {};
  const auto shape = entry.at("shape").get<std::vector<int64_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::array<int64_t, 2>>();
  require(0 <= begin && begin <= end && end <= body_size, "{} lies past the end of the file, which is cut short",
          place);
  auto bytes = static_cast<double>(c10::elementSize(type->second));
  double extent = 1;  // An empty tensor's other axes must not overflow its strides.
  for (const int64_t length : shape) {
    bytes *= length >= 0 ? static_cast<double>(length) : NAN;
    extent *= static_cast<double>(std::max<int64_t>(length, 1));
  }
  require(bytes == static_cast<double>(end - begin) && extent < 0x1p59,
          "{} has a shape that does not match its {} bytes", place, end - begin);
  return view_bytes(body.slice(0, begin, end), shape, type->second);
}

}  // namespace

Safetensors map_safetensors(const std::filesystem::path& path) {
  const at::Tensor file = map_file(path);
  uint64_t length = 0;
  std::memcpy(&length, file.const_data_ptr(), std::min(kLengthBytes, file.numel()));
  require(std::cmp_less_equal(length, file.numel() - kLengthBytes), "{} is not a safetensors file, or is cut short",
          path.string());
  require(length <= kMaxHeaderBytes, "{} has a header above the limit of {} bytes", path.string(), kMaxHeaderBytes);
  const Json header = parse_json(bytes_of(file).substr(kLengthBytes, length), path.string());
  const at::Tensor body = file.slice(0, kLengthBytes + static_cast<int64_t>(length));

  Safetensors contents;
  int64_t total = 0;
  try {
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(contents.metadata);
        continue;
      }
      const std::string place = fmt::format("{}: the tensor {}", path.string(), name);
      const at::Tensor tensor = locate_tensor(body, entry, place);
      if (tensor.defined()) total += static_cast<int64_t>((contents.tensors[name] = tensor).nbytes());
      require(total <= file.numel(), "{} overlaps another", place);
    }
  } catch (const Json::exception& error) {
    refuse("{} has a malformed safetensors header: {}", path.string(), error.what());
  }
  const auto hash = contents.metadata.extract(kHashKey);
  require(
      hash.empty() || hash.mapped() == hash_of(contents),
      "{} is damaged: its contents are not those that were saved. Use another copy, or if you changed it on purpose, "
      "delete {} from its metadata",
      path.string(), kHashKey);
  return contents;
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  Safetensors contents = map_safetensors(path);
  for (auto& [name, tensor] : contents.tensors) {
    const at::Tensor mapped = std::exchange(tensor, at::empty_like(tensor));
    std::ranges::copy(bytes_of(mapped), static_cast<char*>(tensor.data_ptr()));
  }
  return contents;
}

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  // Wider types go first, which keeps every tensor aligned.
  std::vector<std::pair<std::string, at::Tensor>> tensors(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(tensors, std::greater{}, [](const auto& entry) { return entry.second.element_size(); });
  Json header{{"__metadata__", contents.metadata}};
  header["__metadata__"][kHashKey] = hash_of(contents);
  size_t offset = 0;
  for (auto& [name, tensor] : tensors) {
    tensor = tensor.detach().cpu().contiguous();
    const auto* type = std::ranges::find(kTypes, tensor.scalar_type(), &TypeName::second);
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
