#include <ds2p/io/images/tiff.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <regex>
#include <set>

#include <ATen/ATen.h>
#include <tiffio.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/memory.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/io/images/pictures.h>
#include <ds2p/io/images/tiff_tags.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

uint16_t sample_format(at::ScalarType depth) {
  if (c10::isFloatingType(depth)) return SAMPLEFORMAT_IEEEFP;
  return c10::isSignedType(depth) ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
}

// An open file, which keeps libtiff's first complaint in place of printing it.
class TiffFile {
 public:
  TiffFile(const fs::path& path, const char* mode) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), hear, &errors_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), hear, &warnings_);
    file_.reset(TIFFOpenExt(path.c_str(), mode, options.get()));
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  [[nodiscard]] TIFF* get() const { return file_.get(); }
  [[nodiscard]] std::string complaint() const { return errors_.substr(0, errors_.find('\n')); }
  [[nodiscard]] bool warned_of(std::string_view text) const { return warnings_.contains(text); }

  template <typename T>
  [[nodiscard]] T field(uint32_t tag, T otherwise = 0) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

 private:
  static int hear(TIFF* /*file*/, void* log, const char* /*module*/, const char* format, va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    (*static_cast<std::string*>(log) += text.data()) += '\n';
    return 1;
  }

  std::string errors_;
  std::string warnings_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> file_{nullptr, TIFFClose};
};

class TiffReader {
 public:
  // Strips are left as the file gives them, and not mapped, since it may shrink.
  explicit TiffReader(const fs::path& path) : path_(path), size_(size_of_file(path)), file_(path, "rcm") {
    check(file_.get() != nullptr);
  }

  ImageFile read() {
    ImageFile result;
    for (int page = 0;; ++page) {
      const auto kind = file_.field<uint32_t>(TIFFTAG_SUBFILETYPE);
      if ((kind & FILETYPE_MASK) != 0) {
        not_kept_.emplace("mask page");
      } else if ((kind & FILETYPE_REDUCEDIMAGE) != 0 && page > 0) {
        not_kept_.emplace("smaller copies");
      } else {
        result.pages.push_back(read_page(page));
      }
      if (TIFFLastDirectory(file_.get()) != 0) break;
      check(TIFFReadDirectory(file_.get()) == 1);
    }
    check(!result.pages.empty() && !file_.warned_of("IO error during reading") &&
          !file_.warned_of("Failed to read the next"));
    check_page_count(result.pages);
    result.not_kept = {not_kept_.begin(), not_kept_.end()};
    result.lossy = lossy_;
    return result;
  }

 private:
  void check(bool done) const {
    require(done, "it is damaged or cut short{}{}", file_.complaint().empty() ? "" : ": ", file_.complaint());
  }

  // Past 4 GB, ImageJ lists only the first page.
  static void check_page_count(const std::vector<Image>& pages) {
    static const std::regex stated(R"(^ImageJ=[^\n]{0,20}\nimages=(\d{1,9}))");
    for (const TiffTag& tag : pages.front().tags.tiff) {
      std::smatch match;
      if (tag.number != TIFFTAG_IMAGEDESCRIPTION || !std::regex_search(tag.bytes, match, stated)) continue;
      require(std::stoul(match[1]) <= pages.size() * pages.front().pixels.size(2),
              "it lists {} of its {} pages: save it again as a BigTIFF, as tifffile can", pages.size(), match.str(1));
    }
  }

  Image read_page(int page) {
    TIFF* file = file_.get();
    const int64_t width = file_.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
    const int64_t height = file_.field<uint32_t>(TIFFTAG_IMAGELENGTH);
    const int64_t channels = file_.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
    const auto bits = file_.field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
    const auto photometric = file_.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    require(width > 0 && height > 0 && height <= kMaxPixels / width, "a page must have 1 to {} pixels", kMaxPixels);
    require(file_.field<uint32_t>(TIFFTAG_IMAGEDEPTH, 1) == 1,
            "its tiles are volumes: save it with a page for each slice");
    check_pieces(static_cast<double>(width * height * channels) * bits / 8);
    lossy_ = lossy_ || file_.field<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;

    const auto* depth = std::ranges::find_if(kPixelTypes, [&](at::ScalarType type) {
      return 8 * c10::elementSize(type) == bits &&
             sample_format(type) == file_.field<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    });
    const auto orientation = file_.field<uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    const bool plain = photometric == PHOTOMETRIC_MINISBLACK || (photometric == PHOTOMETRIC_RGB && channels >= 3);
    Image image = plain && depth != kPixelTypes.end()
                      ? page_of(upright(read_values({height, width, channels}, *depth), orientation), photometric)
                      : render_tiff_page(path_, page);
    if (photometric == PHOTOMETRIC_PALETTE) not_kept_.emplace("palette, which became RGB");
    if (photometric == PHOTOMETRIC_MINISWHITE) not_kept_.emplace("white at 0, which became black at 0");
    if (photometric == PHOTOMETRIC_SEPARATED || photometric == PHOTOMETRIC_CIELAB)
      not_kept_.emplace("CMYK or Lab colours, which became RGB");
    if (depth == kPixelTypes.end() && photometric != PHOTOMETRIC_PALETTE)
      not_kept_.insert(fmt::format("depth of {} bits", bits));
    uint16_t inner_count = 0;
    const void* inner = nullptr;
    if (TIFFGetField(file, TIFFTAG_SUBIFD, &inner_count, &inner) == 1) not_kept_.emplace("smaller copies");
    for (std::string& name : read_tags(file, image)) not_kept_.insert(std::move(name));
    if (auto& resolution = image.tags.resolution; resolution && orientation >= ORIENTATION_LEFTTOP)
      std::swap(resolution->across, resolution->down);
    if (image.no_data && !empty_pieces_.empty()) fill_empty_pieces(image);
    empty_pieces_.clear();
    return image;
  }

  // Every strip or tile must lie within the file, and all the pages so far fit in memory.
  void check_pieces(double page_bytes) {
    constexpr double kLarge = 1 << 26;
    TIFF* file = file_.get();
    const uint32_t count = TIFFIsTiled(file) != 0 ? TIFFNumberOfTiles(file) : TIFFNumberOfStrips(file);
    for (uint32_t piece = 0; piece < count; ++piece) {
      const uint64_t offset = TIFFGetStrileOffset(file, piece);
      check(offset <= size_ && TIFFGetStrileByteCount(file, piece) <= size_ - offset);
    }
    unchecked_bytes_ += page_bytes + static_cast<double>(TIFFIsTiled(file) != 0 ? TIFFTileSize64(file) : 0);
    if (unchecked_bytes_ > kLarge)
      require_memory({{2 * std::exchange(unchecked_bytes_, 0), "its pixels", "split the file"}});
  }

  // [height, width, channels]
  at::Tensor read_values(at::IntArrayRef shape, at::ScalarType depth) {
    TIFF* file = file_.get();
    const bool tiled = TIFFIsTiled(file) != 0;
    const int64_t rows = tiled ? file_.field<uint32_t>(TIFFTAG_TILELENGTH)
                               : std::min<int64_t>(file_.field<uint32_t>(TIFFTAG_ROWSPERSTRIP, shape[0]), shape[0]);
    const int64_t columns = tiled ? file_.field<uint32_t>(TIFFTAG_TILEWIDTH) : shape[1];
    const int64_t together = is_planar() ? 1 : shape[2];
    check(rows > 0 && columns > 0);
    at::Tensor values = at::empty(shape, depth);
    const at::Tensor buffer = at::empty({rows, columns, together}, depth);
    uint32_t piece = 0;
    for (const at::Tensor& channels : values.split(together, 2)) {
      for (const at::Tensor& strip : channels.split(rows, 0)) {
        for (const at::Tensor& part : strip.split(columns, 1))
          read_piece(piece++, buffer.slice(0, 0, tiled ? rows : part.size(0)), part);
      }
    }
    return values;
  }

  void read_piece(uint32_t piece, const at::Tensor& buffer, const at::Tensor& part) {
    TIFF* file = file_.get();
    // GDAL leaves out those that hold no data.
    if (TIFFGetStrileByteCount(file, piece) == 0 && TIFFGetStrileOffset(file, piece) == 0) {
      check(!file_.warned_of("ncorrect count") && file_.complaint().empty());
      empty_pieces_.push_back(part.zero_());
      return;
    }
    const auto bytes = static_cast<tmsize_t>(buffer.nbytes());
    check((TIFFIsTiled(file) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(file, piece, buffer.data_ptr(),
                                                                                bytes) == bytes);
    part.copy_(buffer.slice(0, 0, part.size(0)).slice(1, 0, part.size(1)));
  }

  void fill_empty_pieces(const Image& image) const {
    for (const at::Tensor& part : empty_pieces_) part.fill_(image.no_data.value_or(0));
  }

  [[nodiscard]] bool is_planar() const { return file_.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE; }

  static at::Tensor upright(at::Tensor values, uint16_t orientation) {
    if (orientation <= ORIENTATION_TOPLEFT) return values;
    if (orientation >= ORIENTATION_LEFTTOP) values = values.transpose(0, 1);
    // Of each four, the second and third are mirrored, and the third and fourth upside down.
    const int turn = (orientation - 1) % 4;
    if (turn == 1 || turn == 2) values = values.index_select(1, at::arange(values.size(1)).flip(0));
    return (turn >= 2 ? values.index_select(0, at::arange(values.size(0)).flip(0)) : values).contiguous();
  }

  [[nodiscard]] Image page_of(const at::Tensor& values, uint16_t photometric) const {
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const uint16_t last = extras > 0 && values.size(2) > 1 ? kinds[extras - 1] : EXTRASAMPLE_UNSPECIFIED;
    Image image{values, {}, photometric != PHOTOMETRIC_RGB};
    if (last != EXTRASAMPLE_UNSPECIFIED) image = {values.slice(2, 0, -1), values.slice(2, -1), image.bands};
    image.tags = {.planar = is_planar() && values.size(2) > 1, .premultiplied = last == EXTRASAMPLE_ASSOCALPHA};
    uint32_t size = 0;
    const char* profile = nullptr;
    if (TIFFGetField(file_.get(), TIFFTAG_ICCPROFILE, &size, &profile) == 1) image.tags.profile.assign(profile, size);
    return image;
  }

  fs::path path_;
  uint64_t size_;
  TiffFile file_;
  std::set<std::string> not_kept_;
  std::vector<at::Tensor> empty_pieces_;
  double unchecked_bytes_ = 0;
  bool lossy_ = false;
};

bool write_page(TIFF* file, const Image& image) {
  constexpr int64_t kStripBytes = 1 << 18;
  const at::Tensor values = join_alpha(image);
  const bool colour = image.planes().front().count == 3;
  std::vector<uint16_t> extras(values.size(2) - (colour ? 3 : 1), EXTRASAMPLE_UNSPECIFIED);
  if (image.alpha.defined()) extras.back() = image.tags.premultiplied ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
  const int64_t rows = std::max<int64_t>(kStripBytes / static_cast<int64_t>(values[0].nbytes()), 1);
  // ImageJ takes a stack that is not compressed to have nothing between its pages.
  const std::array<std::pair<uint32_t, int64_t>, 10> fields{{
      {TIFFTAG_IMAGEWIDTH, values.size(1)},
      {TIFFTAG_IMAGELENGTH, values.size(0)},
      {TIFFTAG_SAMPLESPERPIXEL, values.size(2)},
      {TIFFTAG_BITSPERSAMPLE, 8 * values.element_size()},
      {TIFFTAG_SAMPLEFORMAT, sample_format(values.scalar_type())},
      {TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
      {TIFFTAG_PLANARCONFIG, image.tags.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
      {TIFFTAG_ROWSPERSTRIP, rows},
      {TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE},
      {TIFFTAG_ZIPQUALITY, 1},
  }};
  for (const auto& [tag, value] : fields) TIFFSetField(file, tag, static_cast<uint32_t>(value));
  if (!extras.empty()) TIFFSetField(file, TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  write_tags(file, image);
  uint32_t piece = 0;
  for (const at::Tensor& channels : values.split(image.tags.planar ? 1 : values.size(2), 2)) {
    for (const at::Tensor& part : channels.split(rows, 0)) {
      const at::Tensor strip = part.contiguous();
      if (TIFFWriteEncodedStrip(file, piece++, strip.data_ptr(), static_cast<tmsize_t>(strip.nbytes())) < 0)
        return false;
    }
  }
  return TIFFWriteDirectory(file) == 1;
}

}  // namespace

ImageFile read_tiff(const fs::path& path) { return TiffReader(path).read(); }

void write_tiff(const fs::path& path, std::span<const Image> pages) {
  constexpr size_t kMostClassicBytes = size_t{3} << 30U;
  size_t bytes = 0;
  for (const Image& page : pages) bytes += page.pixels.nbytes() + (page.alpha.defined() ? page.alpha.nbytes() : 0);
  replace_file(path, [&](const fs::path& temporary) {
    const TiffFile file(temporary, bytes > kMostClassicBytes ? "w8" : "w");
    if (file.get() == nullptr ||
        !std::ranges::all_of(pages, [&](const Image& page) { return write_page(file.get(), page); }))
      throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(), file.complaint()));
  });
}

}  // namespace ds2p::internal
