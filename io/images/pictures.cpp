#include <ds2p/io/images/pictures.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <stdexcept>

#include <ATen/ATen.h>
#include <vips/vips8>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/data/patches.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;
using vips::VImage;
using GlibMemory = std::unique_ptr<void, decltype(&g_free)>;

// In pixels a millimetre. It is what libvips gives a file that states none.
constexpr double kUsualResolution = 72 / 25.4;
constexpr size_t kPngHeaderBytes = 33;

using Depth = std::pair<VipsBandFormat, at::ScalarType>;
constexpr std::array<Depth, 8> kDepths{{{VIPS_FORMAT_UCHAR, at::kByte},
                                        {VIPS_FORMAT_USHORT, at::kUInt16},
                                        {VIPS_FORMAT_CHAR, at::kChar},
                                        {VIPS_FORMAT_SHORT, at::kShort},
                                        {VIPS_FORMAT_UINT, at::kUInt32},
                                        {VIPS_FORMAT_INT, at::kInt},
                                        {VIPS_FORMAT_FLOAT, at::kFloat},
                                        {VIPS_FORMAT_DOUBLE, at::kDouble}}};

constexpr std::array<PictureFormat, 8> kFormats{{
    {".png", "pngsave_target", "", true, true, true, true},
    {".jpg", "jpegsave_target", "Q=95", false, false, true, true},
    {".jpeg", "jpegsave_target", "Q=95", false, false, true, true},
    {".bmp", "magicksave_buffer", "format=bmp", false, true},
    {".webp", "webpsave_target", "lossless,exact", false, true, true, false, true},
    {".pgm", "ppmsave_target", "format=pgm,keep=none", true},
    {".ppm", "ppmsave_target", "format=ppm,keep=none", true},
    {".pnm", "ppmsave_target", "format=pnm,keep=none", true},
}};

bool tells_of_running_out(std::string_view warning) { return warning.contains("premature end"); }

std::atomic<bool>& ran_out() {
  static std::atomic<bool> told;
  return told;
}

void start_vips() {
  [[maybe_unused]] static const bool started = [] {
    if (VIPS_INIT("ds2p") != 0) throw std::runtime_error("libvips did not start");
    vips_cache_set_max(0);  // It would hold on to every image that was read.
                            // Its complaints only repeat the errors, which are reported, but for this one.
    const auto hear = [](const gchar*, GLogLevelFlags, const gchar* warning, gpointer) {
      if (tells_of_running_out(warning)) ran_out() = true;
    };
    g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, hear, nullptr);
    g_log_set_handler("GLib-GObject", G_LOG_LEVEL_CRITICAL, hear, nullptr);
    return true;
  }();
}

std::string cause_of(const vips::VError& error) {
  const std::string message = error.what();
  vips_error_clear();
  return message.substr(0, message.find('\n'));
}

VipsInterpretation space_of(at::ScalarType depth, bool colour) {
  if (depth == at::kUInt16) return colour ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_GREY16;
  return colour ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_B_W;
}

// Shares the memory of `bands`, which must be contiguous.
VImage wrap(const at::Tensor& bands) {
  start_vips();
  const auto size = [&](int axis) { return static_cast<int>(bands.size(axis)); };
  return VImage::new_from_memory(bands.data_ptr(), bands.nbytes(), size(1), size(0), size(2),
                                 std::ranges::find(kDepths, bands.scalar_type(), &Depth::second)->first);
}

VImage wrap_colours(const at::Tensor& bands) {
  return wrap(bands).copy(VImage::option()->set("interpretation", space_of(bands.scalar_type(), bands.size(2) >= 3)));
}

at::Tensor pixels_of(const VImage& image) {
  const auto* depth = std::ranges::find(kDepths, image.format(), &Depth::first);
  require(depth != kDepths.end(), "it holds complex numbers");
  at::Tensor bands = at::empty({image.height(), image.width(), image.bands()}, depth->second);
  image.write(wrap(bands));
  return bands;
}

at::Tensor eight_bits(const at::Tensor& values) {
  return to_depth(Image{values}.shades() * white_of(at::kByte), at::kByte);
}

template <typename Action>
auto decoding(const Action& action) {
  start_vips();
  vips_error_clear();
  try {
    return action();
  } catch (const vips::VError& error) {
    refuse("{}", cause_of(error));
  }
}

// The loader is named here, since libvips would otherwise hand any file to whatever program claims it.
VImage load(std::string_view bytes) {
  const auto options = [] { return VImage::option()->set("fail_on", VIPS_FAIL_ON_TRUNCATED); };
  const auto source = [&] { return vips::VSource(vips_source_new_from_memory(&bytes.front(), bytes.size())); };
  if (bytes.starts_with("\x89PNG")) return VImage::pngload_source(source(), options());
  if (bytes.starts_with("\xFF\xD8")) return VImage::jpegload_source(source(), options());
  if (bytes.starts_with("RIFF")) return VImage::webpload_source(source(), options()->set("n", -1));
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6')
    return VImage::ppmload_source(source(), options());
  require(bytes.starts_with("BM"),
          "whatever its name says, it is not PNG, JPEG, TIFF, BMP, WebP, PGM or PPM: export it as one");
  const std::unique_ptr<VipsArea, decltype(&vips_area_unref)> blob(
      VIPS_AREA(vips_blob_copy(&bytes.front(), bytes.size())), vips_area_unref);
  return VImage::magickload_buffer(reinterpret_cast<VipsBlob*>(blob.get()), options());
}

// Calls `visit(type, whole chunk)` on those before the pixels.
void for_each_png_chunk(std::string_view png, const std::function<void(std::string_view, std::string_view)>& visit) {
  constexpr size_t kFrameBytes = 12;
  for (png.remove_prefix(std::min(kPngHeaderBytes, png.size()));
       png.size() >= kFrameBytes && png.substr(4, 4) != "IDAT";) {
    size_t length = 0;
    for (const unsigned char byte : png.substr(0, 4)) length = length << 8U | byte;
    const std::string_view chunk = png.substr(0, length + kFrameBytes);
    visit(png.substr(4, 4), chunk);
    png.remove_prefix(chunk.size());
  }
}

bool has_foreign_colours(const VImage& image) {
  const VipsInterpretation given = image.interpretation();
  return given == VIPS_INTERPRETATION_CMYK || given == VIPS_INTERPRETATION_LABQ || given == VIPS_INTERPRETATION_LABS ||
         given == VIPS_INTERPRETATION_LAB;
}

Image render(const VImage& image) {
  require(int64_t{image.width()} * image.height() <= kMaxPixels, "it has more than {} pixels", kMaxPixels);
  // This decodes the file, so that one that is cut short fails before there is a tensor for it.
  std::ignore = image.getpoint(0, 0);
  const bool foreign = has_foreign_colours(image);
  const at::ScalarType depth = image.format() == VIPS_FORMAT_UCHAR ? at::kByte : at::kUInt16;
  const at::Tensor bands = pixels_of((foreign ? image.colourspace(space_of(depth, true)) : image).autorot());
  require(bands.size(2) <= 4, "it has {} bands of a kind that only a picture has", bands.size(2));
  Image result = split_alpha(bands);
  if (!foreign && image.get_typeof(VIPS_META_ICC_NAME) != 0) {
    size_t size = 0;
    const void* profile = image.get_blob(VIPS_META_ICC_NAME, &size);
    result.tags.profile.assign(static_cast<const char*>(profile), size);
  }
  const bool turned = vips_image_get_orientation_swap(image.get_image()) != 0;
  if (image.xres() != 1 && std::abs(image.xres() - kUsualResolution) > 1e-3)
    result.tags.resolution = {10 * (turned ? image.yres() : image.xres()), 10 * (turned ? image.xres() : image.yres()),
                              3};
  return result;
}

std::vector<Image> frames_of(const VImage& image, const Image& whole) {
  const int height = vips_image_get_page_height(image.get_image());
  if (height == image.height()) return {whole};
  const std::vector<int> delays = image.get_array_int("delay");
  std::vector<Image> frames;
  for (int64_t top = 0; top < image.height(); top += height) {
    Image& frame = frames.emplace_back(whole);
    frame.pixels = whole.pixels.narrow(0, top, height);
    if (whole.alpha.defined()) frame.alpha = whole.alpha.narrow(0, top, height);
    frame.tags.delay = delays.at(frames.size() - 1);
    frame.tags.loops = image.get_int("loop");
  }
  return frames;
}

ImageFile decode(std::string_view bytes) {
  const VImage image = load(bytes);
  const bool jpeg = bytes.starts_with('\xFF');
  // Each block of 64 pixels takes at least a bit.
  require(!jpeg || int64_t{image.width()} * image.height() <= std::ssize(bytes) * 8 * 64,
          "it is cut short: it claims {} × {} pixels", image.width(), image.height());
  Image whole = render(image);
  // libjpeg paints missing blocks grey, with only a warning.
  require(!ran_out() && !tells_of_running_out(vips_error_buffer()), "it is cut short");
  // A grey BMP is stored as a palette of colours.
  if (bytes.starts_with("BM") && is_grey(whole.pixels)) whole.pixels = whole.pixels.slice(2, 0, 1);
  if (bytes.starts_with("\x89PNG")) {
    for_each_png_chunk(bytes, [&](std::string_view type, std::string_view chunk) {
      require(type != "acTL", "it is an animated PNG: save its frames as a TIFF, or a file each");
      if (type == "gAMA" || type == "cHRM" || type == "sRGB" || type == "cICP") whole.tags.png_chunks += chunk;
    });
  }
  ImageFile file{
      frames_of(image, whole), {}, jpeg || (bytes.starts_with("RIFF") && bytes.find("VP8 ") < bytes.find("VP8L"))};
  if (has_foreign_colours(image)) file.not_kept.emplace_back("CMYK colours, which became RGB");
  for (const auto& [field, name] : {std::pair(VIPS_META_EXIF_NAME, "EXIF data"),
                                    {VIPS_META_XMP_NAME, "XMP data"},
                                    {VIPS_META_IPTC_NAME, "IPTC data"}}) {
    if (image.get_typeof(field) != 0) file.not_kept.emplace_back(name);
  }
  return file;
}

std::string encoded(const VImage& image, const PictureFormat& format) {
  const bool to_buffer = std::string_view(format.saver).ends_with("_buffer");
  const vips::VTarget target = vips::VTarget::new_to_memory();
  VipsBlob* blob = nullptr;
  vips::VOption* options = VImage::option()->set("in", image);
  VImage::call_option_string(format.saver, format.options,
                             to_buffer ? options->set("buffer", &blob) : options->set("target", target));
  if (!to_buffer) g_object_get(target.get_target(), "blob", &blob, nullptr);
  const std::unique_ptr<VipsArea, decltype(&vips_area_unref)> area(VIPS_AREA(blob), vips_area_unref);
  return {static_cast<const char*>(area->data), area->length};
}

VImage tagged(const VImage& bare, std::span<const Image> pages) {
  const ImageTags& tags = pages.front().tags;
  Resolution resolution = tags.resolution.value_or(Resolution{0, 0, 1});
  if (resolution.unit == 1) resolution = {72, 72, 2};
  const double millimetres = resolution.unit == 2 ? 25.4 : 10;
  VImage image = bare.copy(
      VImage::option()->set("xres", resolution.across / millimetres)->set("yres", resolution.down / millimetres));
  if (!tags.profile.empty())
    vips_image_set_blob_copy(image.get_image(), VIPS_META_ICC_NAME, tags.profile.data(), tags.profile.size());
  if (pages.size() == 1) return image;
  constexpr int kUsualDelay = 100;
  std::vector<int> delays;
  for (const Image& page : pages) delays.push_back(page.tags.delay > 0 ? page.tags.delay : kUsualDelay);
  image.set("page-height", static_cast<int>(pages.front().pixels.size(0)));
  image.set("delay", delays);
  image.set("loop", tags.loops);
  return image;
}

}  // namespace

const PictureFormat* picture_format(std::string_view extension) {
  const auto* format = std::ranges::find(kFormats, extension, &PictureFormat::extension);
  return format == kFormats.end() ? nullptr : format;
}

ImageFile read_picture(std::string_view bytes) {
  ran_out() = false;
  return decoding([&] { return decode(bytes); });
}

Image render_tiff_page(const fs::path& path, int page) {
  return decoding([&] {
    return render(VImage::tiffload_source(vips::VSource::new_from_file(path.c_str()),
                                          VImage::option()->set("page", page)->set("fail_on", VIPS_FAIL_ON_ERROR)));
  });
}

void write_picture(const fs::path& path, const PictureFormat& format, std::span<const Image> pages) {
  std::vector<at::Tensor> frames;
  for (const Image& page : pages) frames.push_back(format.alpha ? join_alpha(page) : page.pixels);
  at::Tensor bands = at::cat(frames).contiguous();
  if (!format.holds(bands.scalar_type())) bands = eight_bits(bands);
  try {
    std::string bytes = encoded(tagged(wrap_colours(bands), pages), format);
    if (format.extension == ".png") bytes.insert(kPngHeaderBytes, pages.front().tags.png_chunks);
    write_file(path, bytes);
  } catch (const vips::VError& error) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(), cause_of(error)));
  }
}

at::Tensor brightness_of(const at::Tensor& colours) {
  const at::ScalarType depth = colours.scalar_type();
  if (white_of(depth) == 1) return to_depth(colours.to(at::kDouble).mean(2, /*keepdim=*/true), depth);
  const at::Tensor whole = colours.contiguous();
  return pixels_of(wrap_colours(whole).colourspace(space_of(depth, false)));
}

}  // namespace ds2p::internal
