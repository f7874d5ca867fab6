#include <ds2p/io/arrays/hdf5.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>

#include <ATen/ATen.h>
#include <highfive/highfive.hpp>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ds2p/core/error.h>
#include <ds2p/data/storage/mapped_file.h>
#include <ds2p/io/arrays/sparse_matrix.h>
#include <ds2p/io/rows/spool.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
namespace h5 = HighFive;

template <typename Action>
auto reading(const fs::path& path, const Action& action) {
  const h5::SilenceHDF5 quiet;
  return in_context(path.string(), [&] {
    try {
      return action();
    } catch (const h5::Exception& error) {
      refuse("it is not HDF5, or is damaged or cut short: {}", error.what());
    }
  });
}

struct NumberType {
  at::ScalarType dtype;
  hid_t in_memory;
};

// NumPy's truth values are an enumeration.
std::optional<NumberType> number_type(const h5::DataSet& dataset) {
  const h5::DataType type = dataset.getDataType();
  const size_t size = type.getSize();
  if (type.getClass() == h5::DataTypeClass::Float)
    return size <= 4 ? NumberType{at::kFloat, H5T_NATIVE_FLOAT} : NumberType{at::kDouble, H5T_NATIVE_DOUBLE};
  if (type.getClass() == h5::DataTypeClass::Enum && size == 1) return {{at::kChar, H5T_NATIVE_INT8}};
  if (type.getClass() != h5::DataTypeClass::Integer || size > 8 || !std::has_single_bit(size)) return std::nullopt;
  const std::array<NumberType, 8> types{{{at::kByte, H5T_NATIVE_UINT8},
                                         {at::kUInt16, H5T_NATIVE_UINT16},
                                         {at::kUInt32, H5T_NATIVE_UINT32},
                                         {at::kUInt64, H5T_NATIVE_UINT64},
                                         {at::kChar, H5T_NATIVE_INT8},
                                         {at::kShort, H5T_NATIVE_INT16},
                                         {at::kInt, H5T_NATIVE_INT32},
                                         {at::kLong, H5T_NATIVE_INT64}}};
  return types.at(std::countr_zero(size) + (H5Tget_sign(type.getId()) == H5T_SGN_NONE ? 0 : 4));
}

std::vector<int64_t> shape_of(const h5::DataSet& dataset) {
  const std::vector<size_t> sides = dataset.getDimensions();
  return {sides.begin(), sides.end()};
}

bool has(const h5::Group& group, const std::string& name, h5::ObjectType type = h5::ObjectType::Dataset) {
  return group.exist(name) && group.getLinkType(name) == h5::LinkType::Hard && group.getObjectType(name) == type;
}

// HDF5 keeps strings of varying length in a heap, and loops for ever on a damaged one. So a child process, with a limit
// on its time, reads them first.
template <typename Result, typename Object>
Result read_strings(const Object& object) {
  if (!object.getDataType().isVariableStr()) return object.template read<Result>();
  constexpr rlim_t kStringsInSecond = 100'000;
  const rlim_t seconds = 1 + object.getSpace().getElementCount() / kStringsInSecond;
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit limit{seconds, seconds};
    ::setrlimit(RLIMIT_CPU, &limit);
    try {
      std::ignore = object.template read<Result>();
    } catch (...) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  while (child > 0 && ::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  require(status == 0, "its names are damaged");
  return object.template read<Result>();
}

std::string text_attribute(const h5::Group& group, const std::string& name) {
  return group.hasAttribute(name) ? read_strings<std::string>(group.getAttribute(name)) : "";
}

class Hdf5File {
 public:
  explicit Hdf5File(const fs::path& path) : bytes_(map_file(path)), file_(path, h5::File::ReadOnly) {}

  [[nodiscard]] h5::Group root() const { return file_.getGroup("/"); }

  // Mapped if it lies in one piece as it would in memory. Otherwise it goes through a spool, whole chunks at a time.
  [[nodiscard]] at::Tensor numbers(const h5::DataSet& dataset) const {
    constexpr size_t kSlabBytes = 1 << 24;
    const std::optional<NumberType> type = number_type(dataset);
    if (!type) refuse("{} does not hold real numbers", dataset.getPath());
    const std::vector<int64_t> shape = shape_of(dataset);
    const size_t bytes = checked_bytes(dataset, c10::elementSize(type->dtype));
    if (bytes == 0 || shape.empty()) {
      const at::Tensor small = at::zeros(shape, type->dtype);
      if (bytes > 0)
        check(H5Dread(dataset.getId(), type->in_memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, small.data_ptr()), dataset);
      return small;
    }
    const haddr_t offset = H5Dget_offset(dataset.getId());
    if (offset < bytes_.nbytes() && dataset.getStorageSize() == bytes &&
        H5Tequal(dataset.getDataType().getId(), type->in_memory) > 0) {
      require(bytes <= bytes_.nbytes() - offset, "it is cut short within {}", dataset.getPath());
      return view_bytes(bytes_.slice(0, static_cast<int64_t>(offset)), shape, type->dtype);
    }
    std::vector<hsize_t> chunk(shape.size(), 1);
    const h5::DataSetCreateProps properties = dataset.getCreatePropertyList();
    H5Pget_chunk(properties.getId(), static_cast<int>(chunk.size()), chunk.data());
    const size_t row_bytes = bytes / shape[0];
    const size_t step = std::max<size_t>(kSlabBytes / row_bytes / chunk[0], 1) * chunk[0];
    std::vector<size_t> start(shape.size());
    std::vector<size_t> count = dataset.getDimensions();
    Spool spool;
    for (const size_t rows = count[0]; start[0] < rows; start[0] += step) {
      count[0] = std::min(step, rows - start[0]);
      const h5::Selection slab = dataset.select(start, count);
      std::string values(count[0] * row_bytes, '\0');
      check(H5Dread(dataset.getId(), type->in_memory, slab.getMemSpace().getId(), slab.getSpace().getId(), H5P_DEFAULT,
                    values.data()),
            dataset);
      spool.append(values);
    }
    return spool.values(type->dtype).view(shape);
  }

  // The strings of a dataset in a group, if there are so many.
  [[nodiscard]] Names texts(const h5::Group& group, const std::string& name, int64_t count) const {
    if (name.empty() || !has(group, name)) return {};
    const h5::DataSet dataset = group.getDataSet(name);
    if (dataset.getDataType().getClass() != h5::DataTypeClass::String || shape_of(dataset) != std::vector{count})
      return {};
    std::ignore = checked_bytes(dataset, dataset.getDataType().getSize());
    auto all = read_strings<Names>(dataset);
    for (std::string& text : all) text.resize(std::min(text.find('\0'), text.size()));
    return all;
  }

  // AnnData names the rows and columns of X and its layers in the index of `obs` and of `var`.
  [[nodiscard]] FileArray annotated(FileArray array, const std::string& name) const {
    const std::vector<int64_t> shape = array.shape();
    const auto index = [&](const char* frame, int64_t count) {
      if (!has(root(), frame, h5::ObjectType::Group)) return Names();
      const h5::Group group = root().getGroup(frame);
      const std::string column = text_attribute(group, "_index");
      if (column.contains('/')) return Names();
      const bool nullable = !column.empty() && has(group, column, h5::ObjectType::Group);
      return nullable ? texts(group.getGroup(column), "values", count) : texts(group, column, count);
    };
    const bool genes = name == "X" || name.starts_with("layers/");
    if (shape.size() == 2 && (genes || name.starts_with("obsm/")))
      array.labels = RowLabels("cell", index("obs", shape[0]));
    if (shape.size() == 2 && genes) array.names = index("var", shape[1]);
    return array;
  }

  [[nodiscard]] FileArray sparse(const h5::Group& group) const {
    const auto part = [&](const char* name) { return numbers(group.getDataSet(name)); };
    if (!has(group, "shape")) {
      const bool current = group.hasAttribute("shape");
      const auto shape = group.getAttribute(current ? "shape" : "h5sparse_shape").read<std::vector<int64_t>>();
      const bool by_column = text_attribute(group, current ? "encoding-type" : "h5sparse_format").starts_with("csc");
      return {.sparse = from_compressed(at::tensor(shape), part("indptr"), part("indices"), part("data"), by_column)};
    }
    // 10x stores genes by cells, a column at a time.
    const SparseCodes cells = from_compressed(part("shape").to(at::kLong).flatten().flip(0), part("indptr"),
                                              part("indices"), part("data"), false);
    const bool current = has(group, "features", h5::ObjectType::Group);
    return {.sparse = cells,
            .names = texts(current ? group.getGroup("features") : group, current ? "name" : "gene_names", cells.atoms),
            .labels = RowLabels("barcode", texts(group, "barcodes", cells.rows()))};
  }

 private:
  // Refuses a dataset whose values cannot all be in this file.
  [[nodiscard]] size_t checked_bytes(const h5::DataSet& dataset, size_t element_size) const {
    const h5::DataSetCreateProps properties = dataset.getCreatePropertyList();
    require(H5Pget_external_count(properties.getId()) == 0 && H5Pget_layout(properties.getId()) != H5D_VIRTUAL,
            "{} is kept in other files: name those, or copy it into this one", dataset.getPath());
    auto bytes = static_cast<double>(element_size);
    for (const size_t side : dataset.getDimensions()) bytes *= std::max<size_t>(side, 1);
    require(bytes <= static_cast<double>(kMaxCompression * bytes_.numel()), "{} claims more than the file can hold",
            dataset.getPath());
    return dataset.getElementCount() * element_size;
  }

  static void check(herr_t status, const h5::DataSet& dataset) {
    require(status >= 0,
            "{} is damaged, or compressed by something other than gzip or szip: save it again with h5py, and "
            "compression='gzip'",
            dataset.getPath());
  }

  at::Tensor bytes_;
  h5::File file_;
};

bool is_sparse(const h5::Group& group) {
  return has(group, "data") && has(group, "indices") && has(group, "indptr") &&
         (has(group, "shape") || group.hasAttribute("shape") || group.hasAttribute("h5sparse_shape"));
}

}  // namespace

Archive open_hdf5(const fs::path& path) {
  constexpr size_t kMostGroups = 100'000;
  const auto file = reading(path, [&] { return std::make_shared<Hdf5File>(path); });
  Archive archive;
  const auto add = [&](const std::string& name, std::vector<int64_t> shape, const std::function<FileArray()>& read) {
    archive.entries[name] = {std::move(shape),
                             [=] { return reading(path, [&] { return file->annotated(read(), name); }); }};
  };
  reading(path, [&] {
    std::set<haddr_t> seen;
    for (Names waiting{""}; !waiting.empty();) {
      const std::string prefix = std::move(waiting.back());
      waiting.pop_back();
      const h5::Group group = file->root().getGroup("/" + prefix);
      if (!seen.insert(group.getAddress()).second) continue;
      require(seen.size() <= kMostGroups, "it has more than {} groups", kMostGroups);
      for (const std::string& member : group.listObjectNames()) {
        const std::string name = prefix + member;
        if (has(group, member) && number_type(group.getDataSet(member))) {
          add(name, shape_of(group.getDataSet(member)),
              [file, name] { return FileArray{{file->numbers(file->root().getDataSet(name))}}; });
        } else if (has(group, member, h5::ObjectType::Group) && is_sparse(group.getGroup(member))) {
          add(name, {2, 2}, [file, name] { return file->sparse(file->root().getGroup(name)); });
        } else if (has(group, member, h5::ObjectType::Group)) {
          waiting.push_back(name + '/');
        }
      }
    }
    if (archive.entries.contains("X") && has(file->root(), "obs", h5::ObjectType::Group)) archive.main = "X";
  });
  return archive;
}

}  // namespace ds2p::internal
