#include <ds2p/io/codes_file.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>
#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/mapped_file.h>
#include <ds2p/io/npy.h>
#include <ds2p/io/npz.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;
using Members = std::map<std::string, at::Tensor>;

at::Tensor take(Members& members, const std::string& name) {
  const auto member = members.extract(name);
  require(!member.empty(), "it has no array {}, so it is not a sparse matrix as scipy.sparse.save_npz writes one",
          name);
  return member.mapped().flatten();
}

bool all_below(const at::Tensor& indices, int64_t bound) {
  return ((indices >= 0) & (indices < bound)).all().item<bool>();
}

// [2, entries]: the row and column of each.
at::Tensor take_places(Members& members, std::string_view format, int64_t entries) {
  std::vector<at::Tensor> places;
  if (format.ends_with("coo")) {
    places = {take(members, "row").to(at::kLong), take(members, "col").to(at::kLong)};
  } else {
    require(format.ends_with("csr") || format.ends_with("csc"),
            "its sparse format is not CSR, CSC or COO: convert it with tocsr()");
    const at::Tensor counts = take(members, "indptr").to(at::kLong).diff();
    require(all_below(counts, entries + 1) && counts.sum().item<int64_t>() == entries,
            "its indptr does not match its data");
    places = {at::repeat_interleave(counts), take(members, "indices").to(at::kLong)};
    if (format.ends_with("csc")) std::swap(places[0], places[1]);
  }
  require(places[0].numel() == entries && places[1].numel() == entries, "its indices do not match its data");
  return at::stack(places);
}

// Whether CSR arrays are already as SparseCodes promises, so that they can stay on disk.
bool is_canonical(const SparseCodes& codes, int64_t rows) {
  if (codes.indices.scalar_type() != at::kInt || codes.rows() != rows || codes.indices.numel() != codes.entries())
    return false;
  const std::span offsets(codes.offsets.const_data_ptr<int64_t>(), rows + 1);
  if (offsets.front() != 0 || offsets.back() != codes.entries() || !std::ranges::is_sorted(offsets)) return false;
  const auto* indices = codes.indices.const_data_ptr<int32_t>();
  for (int64_t row = 0; row < rows; ++row) {
    const std::span support(indices + offsets[row], indices + offsets[row + 1]);
    if (support.empty()) continue;
    if (support.front() < 0 || support.back() >= codes.atoms ||
        std::ranges::adjacent_find(support, std::greater_equal{}) != support.end())
      return false;
  }
  return codes.values.count_nonzero().item<int64_t>() == codes.entries();
}

// Takes the matrix's arrays out of `members`.
SparseCodes take_matrix(Members& members, std::string_view format) {
  constexpr int64_t kMaxRows = int64_t{1} << 31;
  const at::Tensor shape = take(members, "shape").to(at::kLong);
  require(shape.numel() == 2 && all_below(shape, kMaxRows), "its shape is not that of a matrix of under 2^31 rows");
  const auto rows = shape[0].item<int64_t>();
  const auto atoms = shape[1].item<int64_t>();
  at::Tensor values = take(members, "data");
  if (values.scalar_type() != at::kFloat) values = values.to(at::kDouble);
  require(
      values.numel() == 0 || (std::isfinite(values.min().item<double>()) && std::isfinite(values.max().item<double>())),
      "its codes hold NaN or an infinity");
  if (format.ends_with("csr")) {
    Members others = members;
    const SparseCodes stored{take(others, "indptr").to(at::kLong), take(others, "indices"), values, atoms};
    if (is_canonical(stored, rows)) {
      members = others;
      return stored;
    }
  }
  const at::Tensor places = take_places(members, format, values.numel());
  require(all_below(places[0], rows) && all_below(places[1], atoms), "it has an index outside its shape");

  // SciPy allows entries in any order, and adds up repeated ones.
  const at::Tensor matrix =
      at::sparse_coo_tensor(places, values, {rows, atoms}, values.options().layout(at::kSparse)).coalesce();
  const SparseCodes codes{at::_convert_indices_from_coo_to_csr(matrix.indices()[0], rows),
                          matrix.indices()[1].to(at::kInt), matrix.values(), atoms};
  return codes.filter(codes.values != 0);
}

CodesFile read_sparse(const fs::path& path) {
  const NpzReader archive(path);
  Members members;
  for (const std::string& name : archive.names()) {
    if (name != "format") members[name] = archive.array(name).view();
  }
  const at::Tensor format = archive.bytes("format");
  const SparseCodes codes = in_context(path.string(), [&] { return take_matrix(members, bytes_of(format)); });
  return {codes, members};
}

CodesFile read_dense(const Source& rows, const std::string& name) {
  CodesSpool spool;
  spool.append(SparseCodes::from_dense(rows.slice(0, 0)));
  reduce_blocks(
      rows.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) {
        const at::Tensor dense = rows.slice(block.begin, block.end);
        check_finite(dense, name, block.begin);
        return SparseCodes::from_dense(dense);
      },
      [&](const SparseCodes& part) { spool.append(part); });
  return spool.finish();
}

}  // namespace

void CodesSpool::append(const SparseCodes& codes) {
  offsets_.append(codes.offsets.slice(0, 0, -1) + entries_);
  indices_.append(codes.indices);
  values_.spool.append(codes.values);
  values_.dtype = codes.values.scalar_type();
  entries_ += codes.entries();
  atoms_ = codes.atoms;
}

void CodesSpool::append(const std::string& name, const at::Tensor& extra) {
  if (!extra.defined()) return;
  Typed& target = extras_[name];
  target.spool.append(extra);
  target.dtype = extra.scalar_type();
}

CodesFile CodesSpool::finish() {
  offsets_.append(at::tensor({entries_}));
  CodesFile file{{offsets_.values(at::kLong), indices_.values(at::kInt), values_.spool.values(values_.dtype), atoms_}};
  for (auto& [name, extra] : extras_) file.extras[name] = extra.spool.values(extra.dtype);
  return file;
}

bool holds_sparse_matrix(const fs::path& path) {
  if (path != file_of(path) || extension_of(path) != ".npz") return false;
  const NpzReader archive(path);
  return archive.contains("format") && archive.contains("shape");
}

void check_codes_path(const fs::path& path) {
  require(extension_of(path) == ".npz" || extension_of(path) == ".npy", "{}: codes are .npz (sparse) or .npy (dense)",
          path.string());
}

void write_codes(const fs::path& path, const CodesFile& file) {
  check_codes_path(path);
  const SparseCodes& codes = file.codes;
  if (extension_of(path) == ".npy") {
    write_npy(path, codes.as_source(), codes.values.scalar_type());
    return;
  }
  Members arrays{{"shape", at::tensor({codes.rows(), codes.atoms})},
                 {"indptr", codes.offsets},
                 {"indices", codes.indices},
                 {"data", codes.values}};
  arrays.insert(file.extras.begin(), file.extras.end());
  write_npz(path, arrays, {{"format", "csr"}});
}

CodesFile read_codes(const fs::path& path, const Note& note) {
  if (!is_array_path(path)) check_codes_path(path);
  if (holds_sparse_matrix(path)) return read_sparse(path);
  return read_dense(open_array(path, note).as_signals(path.string()), path.string());
}

}  // namespace ds2p
