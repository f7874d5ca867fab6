#include <ds2p/io/arrays/matlab.h>

#include <algorithm>
#include <array>
#include <memory>

#include <ATen/ATen.h>
#include <matio.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/io/arrays/hdf5.h>
#include <ds2p/io/arrays/sparse_matrix.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using File = std::shared_ptr<mat_t>;
using Variable = std::shared_ptr<matvar_t>;

// matio reports much damage only to its log, and goes on.
std::string& complaint() {
  thread_local std::string text;
  return text;
}

void check(bool done, const fs::path& path) {
  const std::string cause = std::exchange(complaint(), "");
  require(done && cause.empty(), "{} is not a MAT-file, or is damaged or cut short{}{}", path.string(),
          cause.empty() ? "" : ": ", cause);
}

std::optional<at::ScalarType> type_of(const matvar_t& variable) {
  using Type = std::pair<matio_types, at::ScalarType>;
  constexpr std::array<Type, 10> kTypes{{{MAT_T_DOUBLE, at::kDouble},
                                         {MAT_T_SINGLE, at::kFloat},
                                         {MAT_T_INT8, at::kChar},
                                         {MAT_T_UINT8, at::kByte},
                                         {MAT_T_INT16, at::kShort},
                                         {MAT_T_UINT16, at::kUInt16},
                                         {MAT_T_INT32, at::kInt},
                                         {MAT_T_UINT32, at::kUInt32},
                                         {MAT_T_INT64, at::kLong},
                                         {MAT_T_UINT64, at::kUInt64}}};
  const auto* found = std::ranges::find(kTypes, variable.data_type, &Type::first);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

std::vector<int64_t> shape_of(const matvar_t& variable) { return {variable.dims, variable.dims + variable.rank}; }

double extent_of(const matvar_t& variable) {
  double count = 1;
  for (const size_t side : std::span(variable.dims, variable.rank)) count *= std::max<size_t>(side, 1);
  return count;
}

// `owner` keeps the memory of `variable` alive.
FileArray array_of(const matvar_t& variable, const Variable& owner, const fs::path& path) {
  const std::optional<at::ScalarType> dtype = type_of(variable);
  std::vector<int64_t> shape = shape_of(variable);
  if (!dtype || variable.data == nullptr) refuse("{}: its matrix is empty or damaged", path.string());
  const auto view = [&](void* data, at::IntArrayRef sides, at::ScalarType type) {
    check(data != nullptr || c10::multiply_integers(sides) == 0, path);
    return at::from_blob(data, sides, [owner](void* /*data*/) {}, type);
  };
  if (variable.class_type != MAT_C_SPARSE) {
    check(variable.nbytes >= extent_of(variable) * c10::elementSize(*dtype), path);
    std::ranges::reverse(shape);
    return {column_major({view(variable.data, shape, *dtype)})};
  }
  const auto& sparse = *static_cast<const mat_sparse_t*>(variable.data);
  check(sparse.njc > 0 && sparse.jc != nullptr && sparse.jc[sparse.njc - 1] <= std::min(sparse.nir, sparse.ndata),
        path);
  const int64_t entries = sparse.jc[sparse.njc - 1];
  return {.sparse = in_context(path.string(), [&] {
            return from_compressed(at::tensor(shape), view(sparse.jc, sparse.njc, at::kUInt32),
                                   view(sparse.ir, entries, at::kUInt32), view(sparse.data, entries, *dtype), true);
          })};
}

class Lister {
 public:
  explicit Lister(const fs::path& path) : path_(path), size_(size_of_file(path)) {
    Mat_LogInitFunc("ds2p", [](int level, const char* message) {
      if (level <= (MATIO_LOG_LEVEL_WARNING) && complaint().empty()) complaint() = message;
    });
    complaint().clear();
    mat_t* opened = Mat_Open(path.c_str(), MAT_ACC_RDONLY);
    if (opened != nullptr) file_.reset(opened, Mat_Close);
    check(file_ != nullptr, path);
    if (Mat_GetVersion(opened) == MAT_FT_MAT73) datasets_ = open_hdf5(path);
  }

  Archive list() {
    for (Variable top; (top = Variable(Mat_VarReadNextInfo(file_.get()), Mat_VarFree));) {
      if (top->name != nullptr) add(*top, top->name, top, {});
    }
    check(true, path_);
    return archive_;
  }

 private:
  // `fields` lead from `top` to `variable`.
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the limit.
  void add(const matvar_t& variable, const std::string& name, const Variable& top, const std::vector<size_t>& fields) {
    constexpr size_t kMaxDepth = 8;
    if (variable.dims == nullptr || variable.isComplex != 0) return;
    if (variable.class_type == MAT_C_STRUCT && extent_of(variable) == 1 && fields.size() < kMaxDepth) {
      char* const* names = Mat_VarGetStructFieldnames(&variable);
      for (size_t field = 0; names != nullptr && field < Mat_VarGetNumberOfFields(&variable); ++field) {
        std::vector<size_t> route = fields;
        route.push_back(field);
        if (const matvar_t* inner = Mat_VarGetStructFieldByIndex(&variable, field, 0))
          add(*inner, fmt::format("{}/{}", name, names[field]), top, route);
      }
    }
    if (variable.class_type < MAT_C_SPARSE || variable.class_type > MAT_C_UINT64) return;
    const bool dense = variable.class_type != MAT_C_SPARSE;
    require(!dense || extent_of(variable) <= static_cast<double>(kMaxCompression * size_),
            "{}: {} claims more than the file can hold", path_.string(), name);
    Archive::Entry& entry = archive_.entries[name] = {shape_of(variable), reader(top, fields)};
    // Version 7.3, which large matrices need, is HDF5. That need not be read into memory.
    if (dense && datasets_.entries.contains(name))
      entry.read = [read = datasets_.entries.at(name).read] { return FileArray{column_major(read().dense)}; };
  }

  [[nodiscard]] std::function<FileArray()> reader(const Variable& top, const std::vector<size_t>& fields) const {
    return [name = std::string(top->name), fields, file = file_, path = path_] {
      const Variable whole(Mat_VarRead(file.get(), name.c_str()), Mat_VarFree);
      const matvar_t* variable = whole.get();
      for (const size_t field : fields)
        variable = variable == nullptr ? nullptr : Mat_VarGetStructFieldByIndex(variable, field, 0);
      check(variable != nullptr, path);
      return array_of(*variable, whole, path);
    };
  }

  fs::path path_;
  int64_t size_;
  File file_;
  Archive datasets_;
  Archive archive_;
};

}  // namespace

Archive open_matlab(const fs::path& path) { return Lister(path).list(); }

}  // namespace ds2p::internal
