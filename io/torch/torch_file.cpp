#include <ds2p/io/torch/torch_file.h>

#include <algorithm>
#include <array>
#include <set>

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>

#include <ds2p/core/error.h>
#include <ds2p/data/storage/mapped_file.h>
#include <ds2p/io/torch/pickle.h>

namespace ds2p::internal {
namespace {

using enum Pickled::Kind;

void check(bool sound) { require(sound, "a tensor in it is damaged"); }

const Pickled& item(const Pickled& object, size_t index, Pickled::Kind kind) {
  check(index < object.items.size() && object.items[index]->kind == kind);
  return *object.items[index];
}

std::vector<int64_t> integers(const Pickled& tuple) {
  std::vector<int64_t> values;
  for (size_t i = 0; i < tuple.items.size(); ++i) check(values.emplace_back(item(tuple, i, kInteger).integer) >= 0);
  return values;
}

std::optional<at::ScalarType> type_named(std::string_view name) {
  using Type = std::pair<std::string_view, at::ScalarType>;
  constexpr std::array<Type, 15> kTypes{{{"torch.DoubleStorage", at::kDouble},
                                         {"torch.FloatStorage", at::kFloat},
                                         {"torch.HalfStorage", at::kHalf},
                                         {"torch.BFloat16Storage", at::kBFloat16},
                                         {"torch.LongStorage", at::kLong},
                                         {"torch.IntStorage", at::kInt},
                                         {"torch.ShortStorage", at::kShort},
                                         {"torch.CharStorage", at::kChar},
                                         {"torch.ByteStorage", at::kByte},
                                         {"torch.BoolStorage", at::kBool},
                                         {"torch.uint16", at::kUInt16},
                                         {"torch.uint32", at::kUInt32},
                                         {"torch.uint64", at::kUInt64},
                                         {"torch.float8_e4m3fn", at::kFloat8_e4m3fn},
                                         {"torch.float8_e5m2", at::kFloat8_e5m2}}};
  const auto* found = std::ranges::find(kTypes, name, &Type::first);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

// LibTorch finds the records of the archive. Its own unpickler reads no state_dict, and checks no strides.
class TorchFile {
 public:
  explicit TorchFile(const std::filesystem::path& path) : bytes_(map_file(path)), reader_(path.string()) {}

  std::map<std::string, at::Tensor> tensors() {
    constexpr size_t kMaxPickleBytes = 1 << 26;
    require(!reader_.hasRecord("byteorder") || bytes_of(record("byteorder")) == "little",
            "it is big-endian: load and save it again on this machine");
    require(reader_.getRecordSize("data.pkl") <= kMaxPickleBytes,
            "it holds more than {} bytes beside its tensors: save those alone", kMaxPickleBytes);
    const auto [pickle, size] = reader_.getRecord("data.pkl");
    const std::deque<Pickled> objects = parse_pickle({static_cast<const char*>(pickle.get()), size});
    collect(objects.back(), "", 0);
    return found_;
  }

 private:
  at::Tensor record(const std::string& name) {
    constexpr size_t kMethodPlace = 8;  // In a zip member's header.
    const size_t offset = reader_.getRecordOffset(name);
    const size_t size = reader_.getRecordSize(name);
    require(bytes_of(bytes_).substr(reader_.getRecordHeaderOffset(name)).find_first_not_of('\0', kMethodPlace) >
                kMethodPlace + 1,
            "it was compressed after torch.save wrote it: load and save it again");
    check(offset <= bytes_.nbytes() && size <= bytes_.nbytes() - offset);
    return bytes_.narrow(0, static_cast<int64_t>(offset), static_cast<int64_t>(size));
  }

  // The arguments are (storage, offset, shape, strides, …), and in version 3 the seventh is the type.
  void add_tensor(const std::string& name, const Pickled& arguments, bool typed) {
    const Pickled& storage = item(item(arguments, 0, kOutside), 0, kSequence);
    const auto dtype = type_named((typed ? item(arguments, 6, kGlobal) : item(storage, 1, kGlobal)).text);
    if (!dtype) return;
    const at::Tensor bytes = record("data/" + item(storage, 2, kText).text);
    const int64_t held = bytes.numel() / static_cast<int64_t>(c10::elementSize(*dtype));
    const std::vector<int64_t> shape = integers(item(arguments, 2, kSequence));
    const std::vector<int64_t> strides = integers(item(arguments, 3, kSequence));
    double extent = 1;
    for (const int64_t side : shape) extent *= std::max<int64_t>(side, 1);
    check(extent < 0x1p40);
    // This refuses strides that reach past the storage.
    found_[name.empty() ? "tensor" : name] =
        view_bytes(bytes, {held}, *dtype).as_strided(shape, strides, item(arguments, 1, kInteger).integer);
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the limit.
  void collect(const Pickled& object, const std::string& name, int depth) {
    constexpr int kMaxDepth = 32;
    constexpr size_t kMaxNameBytes = 1024;
    if (depth > kMaxDepth || name.size() > kMaxNameBytes || object.items.empty() || !seen_.insert(&object).second)
      return;
    const auto inner = [&](const std::string& key) {
      return name.empty() || key.empty() ? name + key : name + '/' + key;
    };
    const std::string function = object.kind == kCall ? object.items[0]->text : "";
    if (function == "torch._utils._rebuild_tensor_v2" || function == "torch._utils._rebuild_tensor_v3") {
      add_tensor(name, item(object, 1, kSequence), function.ends_with('3'));
    } else if (function.starts_with("torch._utils._rebuild_parameter")) {
      collect(item(item(object, 1, kSequence), 0, kCall), name, depth + 1);
    } else if (object.kind == kSequence) {
      for (size_t i = 0; i < object.items.size(); ++i) collect(*object.items[i], inner(std::to_string(i)), depth + 1);
    } else {
      for (size_t i = object.kind == kCall ? 2 : 0; i + 1 < object.items.size(); i += 2) {
        const Pickled& key = *object.items[i];
        collect(*object.items[i + 1], inner(key.kind == kText ? key.text : std::to_string(key.integer)), depth + 1);
      }
    }
  }

  at::Tensor bytes_;
  caffe2::serialize::PyTorchStreamReader reader_;
  std::set<const Pickled*> seen_;
  std::map<std::string, at::Tensor> found_;
};

}  // namespace

std::map<std::string, at::Tensor> map_torch_file(const std::filesystem::path& path) {
  require(bytes_of(map_file(path)).starts_with("PK"),
          "{} is not as torch.save has written since PyTorch 1.6: load it in Python, and save it again", path.string());
  try {
    return in_context(path.string(), [&] { return TorchFile(path).tensors(); });
  } catch (const c10::Error& /*error*/) {
    refuse("{} is damaged or cut short, or torch.save did not write it", path.string());
  }
}

}  // namespace ds2p::internal
