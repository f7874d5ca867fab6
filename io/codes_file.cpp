#include <ds2p/io/codes_file.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include <ATen/ATen.h>
#include <zip.h>

#include <ds2p/core/dictionaries.h>
#include <ds2p/core/error.h>
#include <ds2p/core/files.h>
#include <ds2p/core/parallel.h>
#include <ds2p/io/npy.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Members = std::map<std::string, at::Tensor>;

// Deflate cannot shrink anything by more than this, so a member that claims more is lying.
constexpr uint64_t kMaxCompression = 1032;

void write_archive(const fs::path& path, const std::map<std::string, std::string>& members) {
  replace_file(path, [&](const fs::path& temporary) {
    Archive archive(zip_open(temporary.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
    const auto check = [&](bool done) {
      if (!done)
        throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(),
                                             archive ? zip_strerror(archive.get()) : "cannot create it"));
    };
    check(archive != nullptr);
    for (const auto& [name, bytes] : members) {
      const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(),
                                             zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0), 0);
      check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
      // 1 January 1980, as NumPy writes, so that equal codes give equal files.
      check(zip_file_set_dostime(archive.get(), index, 0, 0x21, 0) == 0);
    }
    check(zip_close(archive.get()) == 0);
    std::ignore = archive.release();
  });
}

// Each member's bytes, by its name without ".npy".
Members read_archive(const fs::path& path) {
  auto allowance = static_cast<uint64_t>(size_of_file(path)) * kMaxCompression;
  const Archive archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  require(archive != nullptr, "it is not a .npz file, or is cut short");
  Members members;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t stat;
    require(zip_stat_index(archive.get(), index, 0, &stat) == 0 && stat.size <= allowance,
            "a member claims more than the file can hold");
    allowance -= stat.size;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), index, 0), zip_fclose);
    const at::Tensor bytes = at::empty({static_cast<int64_t>(stat.size)}, at::kByte);
    char past_end = 0;  // Reading it makes libzip compare the checksum.
    require(file && zip_fread(file.get(), bytes.data_ptr(), stat.size) == bytes.numel() &&
                zip_fread(file.get(), &past_end, 1) == 0,
            "its member {} is damaged", stat.name);
    members[fs::path(stat.name).stem().string()] = bytes;
  }
  return members;
}

at::Tensor take(Members& members, const std::string& name) {
  const auto member = members.extract(name);
  require(!member.empty(), "it has no array {}, so it is not a sparse matrix as scipy.sparse.save_npz writes one",
          name);
  return name == "format" ? member.mapped() : parse_npy(member.mapped(), name).flatten();
}

bool all_below(const at::Tensor& indices, int64_t bound) {
  return ((indices >= 0) & (indices < bound)).all().item<bool>();
}

// [2, entries]: the row and column of each.
at::Tensor take_places(Members& members, int64_t entries) {
  const at::Tensor tag = take(members, "format");
  const std::string_view format(static_cast<const char*>(tag.const_data_ptr()), tag.nbytes());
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

CodesFile read_sparse(const fs::path& path) {
  constexpr int64_t kMaxRows = int64_t{1} << 31;
  Members members = read_archive(path);
  const at::Tensor shape = take(members, "shape").to(at::kLong);
  require(shape.numel() == 2 && all_below(shape, kMaxRows), "its shape is not that of a matrix of under 2^31 rows");
  const auto rows = shape[0].item<int64_t>();
  const auto atoms = shape[1].item<int64_t>();
  at::Tensor values = take(members, "data");
  if (values.scalar_type() != at::kFloat) values = values.to(at::kDouble);
  require(values.isfinite().all().item<bool>(), "its codes hold NaN or an infinity");
  const at::Tensor places = take_places(members, values.numel());
  require(all_below(places[0], rows) && all_below(places[1], atoms), "it has an index outside its shape");

  // SciPy allows entries in any order, and adds up repeated ones.
  const at::Tensor matrix =
      at::sparse_coo_tensor(places, values, {rows, atoms}, values.options().layout(at::kSparse)).coalesce();
  const SparseCodes codes{at::_convert_indices_from_coo_to_csr(matrix.indices()[0], rows),
                          matrix.indices()[1].to(at::kInt), matrix.values(), atoms};
  CodesFile file{codes.filter(codes.values != 0)};
  for (const auto& [name, bytes] : members) file.extras[name] = parse_npy(bytes, name);
  return file;
}

CodesFile read_dense(const fs::path& path) {
  const Source rows = open_npy(path);
  std::vector<SparseCodes> parts{SparseCodes::from_dense(rows.slice(0, 0))};
  reduce_blocks(
      rows.size(), Source::kBlockRows,
      [&](const Block& block, int /*worker*/) {
        const at::Tensor dense = rows.slice(block.begin, block.end);
        check_finite(dense, path.string(), block.begin);
        return SparseCodes::from_dense(dense);
      },
      [&](const SparseCodes& part) { parts.push_back(part); });
  return {SparseCodes::concatenate(parts)};
}

}  // namespace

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
  std::map<std::string, std::string> members{{"format", npy_header("|S3", {}) + "csr"},
                                             {"shape", npy_bytes(at::tensor({codes.rows(), codes.atoms}))}};
  members["indptr"] = npy_bytes(codes.offsets);
  members["indices"] = npy_bytes(codes.indices);
  members["data"] = npy_bytes(codes.values);
  for (const auto& [name, array] : file.extras) members[name] = npy_bytes(array);
  write_archive(path, members);
}

CodesFile read_codes(const fs::path& path) {
  check_codes_path(path);
  if (extension_of(path) == ".npy") return read_dense(path);
  return in_context(path.string(), [&] { return read_sparse(path); });
}

}  // namespace ds2p
