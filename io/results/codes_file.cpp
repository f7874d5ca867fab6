#include <ds2p/io/results/codes_file.h>

#include <set>
#include <span>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/core/layers.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/arrays/npz.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/samples.h>
#include <ds2p/report/page/table.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

CodesFile read_sparse(const NpzReader& archive) {
  CodesFile file{archive.sparse_matrix()};
  const std::set<std::string> own{"format", "shape", "indptr", "indices", "data", "row", "col", "_is_array"};
  for (const std::string& name : archive.names()) {
    if (!own.contains(name)) file.extras[name] = archive.array(name).view();
  }
  return file;
}

Names atom_names(int64_t atoms) {
  Names names;
  for (int64_t atom = 0; atom < atoms; ++atom) names.push_back(fmt::format("atom_{}", atom));
  return names;
}

void write_csv(const fs::path& path, const CodesFile& file) {
  const RowLabels& labels = file.labels;
  const auto lines_of = [&](const Block& block, int /*worker*/) {
    const at::Tensor dense = file.codes.slice(block.begin, block.end).to_dense();
    std::string text;
    AT_DISPATCH_FLOATING_TYPES(dense.scalar_type(), "write_csv", [&] {
      for (int64_t row = 0; row < block.size(); ++row) {
        for (size_t cell = 0; cell < labels.headings().size(); ++cell)
          text += csv_cell(std::string(labels.at(block.begin + row, cell))) + ',';
        const std::span code(dense.const_data_ptr<scalar_t>() + row * dense.size(1), dense.size(1));
        fmt::format_to(std::back_inserter(text), "{}\n", fmt::join(code, ","));
      }
    });
    return text;
  };
  write_file(path, [&](std::ostream& stream) {
    for (const std::string& heading : labels.headings()) stream << csv_cell(heading) << ',';
    stream << fmt::format("{}\n", fmt::join(atom_names(file.codes.atoms), ","));
    reduce_blocks(file.codes.rows(), Source::kBlockRows, lines_of, [&](const std::string& text) { stream << text; });
  });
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

void check_codes_path(const fs::path& path) {
  const std::string extension = extension_of(path);
  require(extension == ".npz" || extension == ".npy" || extension == ".csv",
          "{}: codes are .npz (sparse), .npy (dense) or .csv (dense, with labels)", path.string());
}

void write_codes(const fs::path& path, const CodesFile& file) {
  check_codes_path(path);
  const SparseCodes& codes = file.codes;
  if (extension_of(path) == ".npy") {
    write_npy(path, codes.as_source(), codes.values.scalar_type());
    return;
  }
  if (extension_of(path) == ".csv") {
    write_csv(path, file);
    return;
  }
  std::map<std::string, at::Tensor> arrays{{"shape", at::tensor({codes.rows(), codes.atoms})},
                                           {"indptr", codes.offsets},
                                           {"indices", codes.indices},
                                           {"data", codes.values}};
  arrays.insert(file.extras.begin(), file.extras.end());
  write_npz(path, arrays, {{"format", "csr"}});
}

CodesFile read_codes(const fs::path& path, int64_t atoms, const Note& note) {
  if (!is_array_path(path)) check_codes_path(path);
  if (kind_of_file(path) == FileKind::kNpz && path == file_of(path)) {
    if (const NpzReader archive(path); archive.holds_sparse_matrix()) return read_sparse(archive);
  }
  const Samples dense = open_samples(path, {}, atom_names(atoms));
  if (note && !dense.remarks.empty()) note(fmt::format("Codes: {}; {}", short_name(path), dense.in_words()));
  return read_dense(dense.rows, path.string());
}

}  // namespace ds2p::internal
