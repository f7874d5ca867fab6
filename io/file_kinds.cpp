#include <ds2p/io/file_kinds.h>

#include <algorithm>
#include <array>
#include <string_view>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

template <typename T>
struct ByExtension {
  std::string_view extensions;  // Each ends in a space.
  T value;
};

template <typename T, size_t Count>
T find_by_extension(const std::array<ByExtension<T>, Count>& table, const fs::path& path, T otherwise) {
  const std::string extension = extension_of(path) + ' ';
  const auto* found = std::ranges::find_if(
      table, [&](const ByExtension<T>& row) { return extension.size() > 1 && row.extensions.contains(extension); });
  return found == table.end() ? otherwise : found->value;
}

FileKind kind_by_extension(const fs::path& file) {
  using enum FileKind;
  constexpr std::array<ByExtension<FileKind>, 9> kKinds{{
      {".png .jpg .jpeg .tif .tiff .bmp .webp .pgm .ppm .pnm ", kImage},
      {".npy ", kNpy},
      {".csv .tsv .tab .txt .dat .data .vec ", kText},
      {".parquet .pq ", kParquet},
      {".npz ", kNpz},
      {".safetensors ", kSafetensors},
      {".mat ", kMatlab},
      {".h5 .hdf5 .h5ad .loom ", kHdf5},
      {".pt .pth ", kTorch},
  }};
  return find_by_extension(kKinds, file, kOther);
}

constexpr std::array<ByExtension<std::string_view>, 16> kConversions{{
    {".xlsx .xls .ods .numbers ", "save the sheet as CSV"},
    {".gz .bz2 .xz .zst .zip .tar .tgz .7z ", "unpack it first"},
    {".json .jsonl ", "in Python, pandas.read_json(FILE).to_parquet('data.parquet')"},
    {".feather .arrow ", "in Python, pandas.read_feather(FILE).to_parquet('data.parquet')"},
    {".pkl .pickle .joblib ", "load it in Python, and numpy.save('data.npy', array)"},
    {".bin .ckpt ", "if torch.save wrote it, rename it to end in .pt; if it is raw, use numpy.fromfile and numpy.save"},
    {".rds .rda .rdata ", "load it in R, and write.csv(x, 'data.csv')"},
    {".mtx ", "in Python, scipy.sparse.save_npz('data.npz', scipy.io.mmread(FILE).tocsr())"},
    {".wav .flac .mp3 .ogg ",
     "in Python, numpy.save('data.npy', soundfile.read(FILE)[0]), cut into a row for each frame"},
    {".nc .zarr .grib ", "in Python, numpy.save('data.npy', xarray.open_dataarray(FILE).values)"},
    {".fits .fit ", "in Python, numpy.save('data.npy', astropy.io.fits.getdata(FILE))"},
    {".nii ", "in Python, numpy.save('data.npy', nibabel.load(FILE).get_fdata())"},
    {".dcm ", "in Python, numpy.save('data.npy', pydicom.dcmread(FILE).pixel_array)"},
    {".hdr .img .bsq .bil .bip .jp2 ", "run gdal_translate FILE data.tif"},
    {".czi .nd2 .lif .oib .mrc ", "export it as TIFF, as Fiji can"},
    {".gif .heic .heif .avif .jxl .svg .pdf .eps .psd .exr ", "export it as PNG or TIFF"},
}};

}  // namespace

fs::path file_of(const fs::path& path) {
  const std::string text = path.string();
  std::error_code ignored;
  if (!text.contains(':') || fs::exists(path, ignored)) return path;
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    if (kind_by_extension(text.substr(0, colon)) >= FileKind::kNpz) return text.substr(0, colon);
  }
  return path;
}

std::string short_name(const fs::path& path) {
  const fs::path file = file_of(path);
  return (file.has_filename() ? file : file.parent_path()).filename().string() +
         path.string().substr(file.string().size());
}

FileKind kind_of_file(const fs::path& path) { return kind_by_extension(file_of(path)); }

void check_format(const fs::path& path) {
  constexpr std::string_view kAnyOther =
      "save it as .npy, .csv, .parquet, .mat, .h5, .pt, PNG or TIFF, or if it is one of those, name it so";
  require(kind_of_file(path) != FileKind::kOther, "{} is in a format that ds2p does not read: {}", path.string(),
          find_by_extension(kConversions, path, kAnyOther));
}

}  // namespace ds2p::internal
