// Files of other programs, written here by those programs' own libraries.
#include <ATen/ATen.h>
#include <arrow/api.h>
#include <arrow/io/file.h>
#include <caffe2/serialize/inline_container.h>
#include <highfive/highfive.hpp>
#include <matio.h>
#include <parquet/arrow/writer.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <ds2p/data/safetensors.h>
#include <ds2p/io/arrays/npz.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/results/codes_file.h>

#include "support/damage.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using namespace std::string_literals;
using test::refuses;
using test::tensor_eq;
using testing::ElementsAre;
using testing::HasSubstr;

class Formats : public testing::Test {
 protected:
  [[nodiscard]] at::Tensor rows_of(const std::string& name, const ReadOptions& options = {}) const {
    return open_samples(scratch / name, options).rows.all();
  }

  void write_hdf5() const {
    HighFive::File file(scratch / "a.h5", HighFive::File::Truncate);
    file.createDataSet<double>("plain", HighFive::DataSpace{4, 6}).write_raw(counted.const_data_ptr<double>());
    HighFive::DataSetCreateProps packed;
    packed.add(HighFive::Chunking{3, 2, 2});
    packed.add(HighFive::Deflate(6));
    file.createDataSet<int16_t>("deep/cube", HighFive::DataSpace{4, 2, 3}, packed)
        .write_raw(counted.const_data_ptr<double>());
  }

  // The matrix [[0, 5, 0], [7, 0, 8]], by rows.
  static HighFive::Group add_sparse(HighFive::File& file, const std::string& name) {
    HighFive::Group group = file.createGroup(name);
    group.createDataSet("data", std::vector{5, 7, 8});
    group.createDataSet("indices", std::vector{1, 0, 2});
    group.createDataSet("indptr", std::vector{0, 1, 3});
    return group;
  }

  void write_anndata() const {
    HighFive::File file(scratch / "a.h5ad", HighFive::File::Truncate);
    HighFive::Group matrix = add_sparse(file, "X");
    matrix.createAttribute("shape", std::vector{2, 3});
    matrix.createAttribute("encoding-type", "csr_matrix"s);
    file.createDataSet<double>("obsm/X_pca", HighFive::DataSpace{2, 12}).write_raw(counted.const_data_ptr<double>());
    for (const auto& [frame, names] : {std::pair("obs", Names{"c1", "c2"}), {"var", {"g1", "g2", "g3"}}}) {
      HighFive::Group group = file.createGroup(frame);
      group.createAttribute("_index", "names"s);
      group.createDataSet("names", names);
    }
  }

  void write_matlab(mat_ft version, matio_compression compression) const {
    mat_t* file = Mat_CreateVer((scratch / "a.mat").c_str(), nullptr, version);
    const auto add = [&](const char* name, matio_classes kind, std::vector<size_t> sides, const void* data) {
      matvar_t* variable = Mat_VarCreate(name, kind, MAT_T_DOUBLE, 2, sides.data(), data, MAT_F_DONT_COPY_DATA);
      Mat_VarWrite(file, variable, compression);
      Mat_VarFree(variable);
    };
    std::array<mat_uint32_t, 3> rows{1, 0, 1};
    std::array<mat_uint32_t, 4> offsets{0, 1, 2, 3};
    std::array<double, 3> values{7, 5, 8};
    const mat_sparse_t matrix{3, rows.data(), 3, offsets.data(), 4, 3, values.data()};
    add("n", MAT_C_DOUBLE, {1, 1}, values.data());
    add("S", MAT_C_SPARSE, {2, 3}, &matrix);
    add("X", MAT_C_DOUBLE, {6, 4}, counted.const_data_ptr());
    Mat_Close(file);
  }

  // As Python pickles {"run": os.system("touch ran"), "model": OrderedDict(W_dec=counted.t())}, with an attribute.
  void write_state_dict() const {
    const auto text = [](const std::string& letters) {
      return "X"s + static_cast<char>(letters.size()) + "\0\0\0"s + letters;
    };
    const std::string pickle = "\x80\x02}(" + text("run") + "cposix\nsystem\n" + text("touch " + scratch / "ran") +
                               "\x85R" + text("model") + "ccollections\nOrderedDict\nq\x01)R" + text("W_dec") +
                               "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nDoubleStorage\n" +
                               text("0") + text("cpu") + "K\x18tQK\0K\x06K\x04\x86K\x01K\x06\x86\x89h\x01)RtRs}"s +
                               text("_metadata") + "Nsbu.";
    caffe2::serialize::PyTorchStreamWriter writer(scratch / "a.pt");
    writer.writeRecord("data.pkl", pickle.data(), pickle.size());
    writer.writeRecord("data/0", counted.const_data_ptr(), counted.nbytes());
    writer.writeEndOfFile();
  }

  template <typename Builder, typename Value>
  static std::shared_ptr<arrow::Array> column(const std::vector<Value>& values) {
    Builder builder;
    EXPECT_TRUE(builder.AppendValues(values).ok());
    return builder.Finish().ValueOrDie();
  }

  void write_parquet(const Names& names, const arrow::ArrayVector& columns) const {
    const auto batch = arrow::StructArray::Make(columns, names).ValueOrDie();
    const auto table = arrow::Table::Make(arrow::schema(batch->type()->fields()), columns);
    const auto file = arrow::io::FileOutputStream::Open(scratch / "a.parquet").ValueOrDie();
    EXPECT_TRUE(parquet::arrow::WriteTable(*table, arrow::system_memory_pool(), file, /*chunk_size=*/1).ok() &&
                file->Close().ok());
  }

  void write_parquet() const {
    write_parquet(
        {"a", "tree", "b", "label", "c"},
        {column<arrow::Int64Builder, int64_t>({0, 7}), column<arrow::StringBuilder, std::string>({"oak", "ash"}),
         column<arrow::FloatBuilder, float>({5, 0}), column<arrow::Int64Builder, int64_t>({3, 4}),
         column<arrow::DoubleBuilder, double>({0, 8})});
  }

  void survives_damage(const std::string& name, const std::string& array = "") const {
    test::expect_damage_is_refused_or_harmless(scratch / name,
                                               [&] { return read_array(scratch / name + array).read(); });
  }

  test::Scratch scratch;
  at::Tensor counted = at::arange(24, at::kDouble).view({4, 6});
  at::Tensor sparse = at::tensor({0, 5, 0, 7, 0, 8}).view({2, 3});
};

TEST_F(Formats, Hdf5DatasetsAreFoundByTheirPaths) {
  write_hdf5();
  EXPECT_THAT(rows_of("a.h5:plain"), tensor_eq(counted));
  EXPECT_THAT(rows_of("a.h5:/deep/cube"), tensor_eq(counted));
  EXPECT_THAT([&] { return rows_of("a.h5"); }, refuses("deep/cube and plain", "a.h5:deep/cube"));
}

TEST_F(Formats, Hdf5LeadsIntoNoOtherFile) {
  write_hdf5();
  {
    HighFive::File file(scratch / "b.h5", HighFive::File::Truncate);
    file.createExternalLink("linked", scratch / "a.h5", "plain");
    HighFive::RawPropertyList<HighFive::PropertyType::DATASET_CREATE> outside;
    outside.add(H5Pset_external, (scratch / "a.h5").c_str(), 0, 64);
    file.createDataSet<char>("raw", HighFive::DataSpace{8, 8}, outside);
  }
  EXPECT_THAT([&] { return rows_of("b.h5:linked"); }, refuses("no array"));
  EXPECT_THAT([&] { return rows_of("b.h5"); }, refuses("kept in other files"));
}

TEST_F(Formats, SingleCellMatricesHaveARowForEachCell) {
  write_anndata();
  {
    HighFive::File file(scratch / "10x.h5", HighFive::File::Truncate);
    HighFive::Group matrix = add_sparse(file, "matrix");
    matrix.createDataSet("shape", std::vector{3, 2});
    matrix.createDataSet("barcodes", Names{"c1", "c2"});
    matrix.createDataSet("features/name", Names{"g1", "g2", "g3"});
  }
  for (const char* name : {"a.h5ad", "10x.h5"}) {
    const Samples cells = open_samples(scratch / name);
    EXPECT_THAT(cells.rows.all(), tensor_eq(sparse));
    EXPECT_THAT(cells.names, ElementsAre("g1", "g2", "g3"));
    EXPECT_EQ(cells.labels.caption(1), "c2");
    EXPECT_THAT(rows_of(name, {.drop_columns = {"g1"}, .transpose = true}), tensor_eq(sparse.t().slice(0, 1)));
  }
}

TEST_F(Formats, MatFilesOfEveryVersionKeepTheirAxes) {
  for (const mat_ft version : {MAT_FT_MAT4, MAT_FT_MAT5, MAT_FT_MAT73}) {
    write_matlab(version, MAT_COMPRESSION_ZLIB);
    EXPECT_THAT(rows_of("a.mat:X"), tensor_eq(counted.t()));
    EXPECT_THAT(rows_of("a.mat:X", {.transpose = true}), tensor_eq(counted));
    EXPECT_THAT(rows_of("a.mat:S"), tensor_eq(sparse));
    EXPECT_THAT([&] { return rows_of("a.mat"); }, refuses("2 arrays (S and X)"));
  }
}

TEST_F(Formats, TorchFilesAreReadWithoutRunningThem) {
  const std::vector<char> saved = torch::jit::pickle_save(counted.slice(0, 1).to(at::kBFloat16));
  scratch.put("b.pt", {saved.begin(), saved.end()});
  EXPECT_THAT(rows_of("b.pt"), tensor_eq(counted.slice(0, 1)));
  write_state_dict();
  EXPECT_THAT(rows_of("a.pt:model/W_dec"), tensor_eq(counted.t()));
  EXPECT_THAT(open_model(scratch / "a.pt").model.dictionaries.front(), tensor_eq(counted.t()));
  EXPECT_FALSE(std::filesystem::exists(scratch / "ran"));
}

TEST_F(Formats, ParquetGivesItsNumbersOrItsLists) {
  write_parquet();
  const Samples table = open_samples(scratch / "a.parquet");
  EXPECT_THAT(table.rows.all(), tensor_eq(sparse));
  EXPECT_EQ(table.labels.caption(1), "ash, 4");
  EXPECT_THAT(table.in_words(), HasSubstr(R"(left out columns "tree" and "label")"));

  const auto lists = [](const std::vector<int32_t>& offsets) {
    return arrow::ListArray::FromArrays(*column<arrow::Int32Builder>(offsets),
                                        *column<arrow::FloatBuilder, float>({0, 5, 0, 7, 0, 8}))
        .ValueOrDie();
  };
  write_parquet({"tokens", "embedding"}, {column<arrow::Int64Builder, int64_t>({3, 4}), lists({0, 3, 6})});
  EXPECT_THAT(rows_of("a.parquet"), tensor_eq(sparse));
  write_parquet({"embedding"}, {lists({0, 2, 6})});
  EXPECT_THAT([&] { return rows_of("a.parquet"); }, refuses("differ in length"));
}

TEST_F(Formats, AModelMayBeAPublishedDecoderOneTensorOrASparseMatrix) {
  write_safetensors(
      scratch / "sae.safetensors",
      {{{"W_dec", counted}, {"W_enc", counted.t()}, {"b_dec", counted[1]}, {"scales", counted.to(at::kFloat8_e4m3fn)}},
       {}});
  const SavedModel saved = open_model(scratch / "sae.safetensors");
  EXPECT_THAT(saved.model.dictionaries.front(), tensor_eq(counted));
  EXPECT_THAT(preprocessing_of(saved.model).apply(counted).signals, tensor_eq(counted - counted[1]));
  write_safetensors(scratch / "one.safetensors", {{{"atoms", counted}}, {}});
  EXPECT_THAT(open_model(scratch / "one.safetensors").model.dictionaries.front(), tensor_eq(counted));
  write_codes(scratch / "sparse.npz", {SparseCodes::from_dense(sparse.to(at::kFloat))});
  EXPECT_THAT(open_model(scratch / "sparse.npz").model.dictionaries.front(), tensor_eq(sparse));
}

TEST_F(Formats, TheOnlyMatrixIsTakenAndTheRestAreNamed) {
  write_npz(scratch / "a.npz", {{"X", counted}, {"y", counted.select(1, 0)}});
  EXPECT_THAT(open_samples(scratch / "a.npz").in_words(), HasSubstr("4 signals of 6 features; left out the array y"));
}

TEST_F(Formats, DamagedCopiesAreRefusedOrHarmless) {
  write_npz(scratch / "a.npz", {{"up", counted}});
  survives_damage("a.npz");
  write_safetensors(scratch / "a.safetensors", {{{"up", counted}}, {}});
  survives_damage("a.safetensors");
  write_state_dict();
  survives_damage("a.pt");
  write_parquet();
  survives_damage("a.parquet");
}

TEST_F(Formats, DamagedHdf5IsRefusedOrHarmless) {
  write_hdf5();
  survives_damage("a.h5", ":deep/cube");
  write_anndata();
  survives_damage("a.h5ad");
}

TEST_F(Formats, DamagedMatFilesAreRefusedOrHarmless) {
  for (const matio_compression compression : {MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB}) {
    for (const char* array : {":X", ":S"}) {
      write_matlab(MAT_FT_MAT5, compression);
      survives_damage("a.mat", array);
    }
  }
}

}  // namespace
}  // namespace ds2p::internal
