#include <ds2p/io/image.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <ATen/ATen.h>
#include <vips/vips8>

#include <ds2p/core/error.h>
#include <ds2p/core/files.h>
#include <ds2p/data/patches.h>
#include <ds2p/io/array_file.h>
#include <ds2p/io/npy.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;
using vips::VImage;
using GlibMemory = std::unique_ptr<void, decltype(&g_free)>;

constexpr int64_t kMaxPixels = int64_t{1} << 28;

using Depth = std::pair<VipsBandFormat, at::ScalarType>;
constexpr std::array<Depth, 8> kDepths{{{VIPS_FORMAT_UCHAR, at::kByte},
                                        {VIPS_FORMAT_USHORT, at::kUInt16},
                                        {VIPS_FORMAT_CHAR, at::kChar},
                                        {VIPS_FORMAT_SHORT, at::kShort},
                                        {VIPS_FORMAT_UINT, at::kUInt32},
                                        {VIPS_FORMAT_INT, at::kInt},
                                        {VIPS_FORMAT_FLOAT, at::kFloat},
                                        {VIPS_FORMAT_DOUBLE, at::kDouble}}};

struct Format {
  std::string_view extension;
  const char* saver;
  size_t depths;  // How many of kDepths it holds, from the first.
  bool alpha;
  const char* options;
};

constexpr std::array<Format, 7> kFormats{{{".png", "pngsave", 2, true, ""},
                                          {".jpg", "jpegsave", 1, false, "Q=95"},
                                          {".jpeg", "jpegsave", 1, false, "Q=95"},
                                          {".tif", "tiffsave", kDepths.size(), true, ""},
                                          {".tiff", "tiffsave", kDepths.size(), true, ""},
                                          {".bmp", "magicksave", 1, true, "format=bmp"},
                                          {".webp", "webpsave", 1, true, "lossless,exact"}}};

const Format* find_format(const fs::path& path) {
  const auto* format = std::ranges::find(kFormats, extension_of(path), &Format::extension);
  return format == kFormats.end() ? nullptr : format;
}

const Depth* find_depth(at::ScalarType dtype) { return std::ranges::find(kDepths, dtype, &Depth::second); }

bool holds_depth(const Format& format, const Image& image) {
  return find_depth(image.pixels.scalar_type()) < kDepths.begin() + format.depths;
}

void start_vips() {
  [[maybe_unused]] static const bool started = [] {
    if (VIPS_INIT("ds2p") != 0) throw std::runtime_error("libvips did not start");
    vips_cache_set_max(0);  // It would hold on to every image that was read.
    // Its warnings only repeat the errors, which are reported.
    g_log_set_handler(
        "VIPS", G_LOG_LEVEL_WARNING, [](const gchar*, GLogLevelFlags, const gchar*, gpointer) {}, nullptr);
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
  if (colour && c10::isFloatingType(depth)) return VIPS_INTERPRETATION_scRGB;
  return colour ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_B_W;
}

// `bands` holds one colour or three, and then any alpha.
Image split_alpha(const at::Tensor& bands) {
  const int64_t colours = bands.size(2) >= 3 ? 3 : 1;
  return {bands.slice(2, 0, colours), bands.size(2) > colours ? bands.slice(2, colours, colours + 1) : at::Tensor()};
}

at::Tensor join_alpha(const Image& image) {
  return image.alpha.defined() ? at::cat({image.pixels, image.alpha}, 2) : image.pixels.contiguous();
}

// Shares the memory of `bands`, which must be contiguous.
VImage wrap(const at::Tensor& bands) {
  start_vips();
  const auto size = [&](int axis) { return static_cast<int>(bands.size(axis)); };
  return VImage::new_from_memory(bands.data_ptr(), bands.nbytes(), size(1), size(0), size(2),
                                 find_depth(bands.scalar_type())->first);
}

Image decode(const fs::path& path, std::optional<bool> colour) {
  VImage image = VImage::new_from_source(vips::VSource::new_from_file(path.c_str()), "",
                                         VImage::option()->set("fail_on", VIPS_FAIL_ON_TRUNCATED));
  require(int64_t{image.width()} * image.height() <= kMaxPixels, "{} has more than {} pixels", path.string(),
          kMaxPixels);
  const std::string_view loader = image.get_string(VIPS_META_LOADER);
  // libjpeg paints missing blocks grey, with only a warning. Each block of 64 pixels takes at least a bit.
  require(!loader.starts_with("jpeg") || int64_t{image.width()} * image.height() <= size_of_file(path) * 8 * 64,
          "{} is cut short: it claims {} × {} pixels", path.string(), image.width(), image.height());
  const bool bitmap = loader.starts_with("magick");
  // This decodes the file, so that one that is cut short fails before there is a tensor for it.
  std::ignore = image.getpoint(0, 0);
  const VipsInterpretation given = image.interpretation();
  const bool foreign = given == VIPS_INTERPRETATION_CMYK || given == VIPS_INTERPRETATION_LABQ ||
                       given == VIPS_INTERPRETATION_LABS || given == VIPS_INTERPRETATION_LAB;
  image = (foreign ? image.colourspace(VIPS_INTERPRETATION_sRGB) : image).autorot();
  const auto* depth = std::ranges::find(kDepths, image.format(), &Depth::first);
  require(depth != kDepths.end(), "{} holds complex numbers", path.string());
  const bool converted = colour && *colour != (image.bands() >= 3);
  if (converted && white_of(depth->second) > 1) image = image.colourspace(space_of(depth->second, *colour));

  const at::Tensor bands = at::empty({image.height(), image.width(), image.bands()}, depth->second);
  image.cast(depth->first).write(wrap(bands));
  Image result = split_alpha(bands);
  // A grey BMP is stored as a palette of colours.
  if (bitmap && !colour && is_grey(result.pixels)) result.pixels = result.pixels.slice(2, 0, 1);
  if (converted && white_of(depth->second) == 1)
    result.pixels = to_depth(result.shades().mean(2, true).expand({-1, -1, *colour ? 3 : 1}), depth->second);
  if (!foreign && !converted && image.get_typeof(VIPS_META_ICC_NAME) != 0) {
    size_t size = 0;
    const void* profile = image.get_blob(VIPS_META_ICC_NAME, &size);
    result.profile.assign(static_cast<const char*>(profile), size);
  }
  return result;
}

Image from_array(const fs::path& path) {
  const StoredArray array = open_array(path);
  const at::Tensor& stored = array.stored;
  require((stored.dim() == 2 || (stored.dim() == 3 && stored.size(2) <= 4)) && stored.numel() > 0 &&
              stored.size(0) * stored.size(1) <= kMaxPixels,
          "{} is not an image: that is [height, width] or [height, width, 1 to 4 channels], with 1 to {} pixels",
          path.string(), kMaxPixels);
  const at::Tensor values = array.read().view({stored.size(0), stored.size(1), -1});
  // NumPy has no bfloat16, and a mean of truth values is none.
  const bool odd = values.scalar_type() == at::kBFloat16 || values.scalar_type() == at::kBool;
  return split_alpha(odd ? values.to(at::kFloat) : values);
}

at::Tensor eight_bits(const at::Tensor& values) {
  return to_depth(Image{values}.shades() * white_of(at::kByte), at::kByte);
}

}  // namespace

at::Tensor Image::shades() const {
  return pixels.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true, at::MemoryFormat::Contiguous)
      .div_(white_of(pixels.scalar_type()));
}

double white_of(at::ScalarType depth) {
  if (depth == at::kByte) return 255;
  return depth == at::kUInt16 ? 65535 : 1;
}

at::Tensor to_depth(const at::Tensor& values, at::ScalarType depth) {
  if (c10::isFloatingType(depth) || values.scalar_type() == depth) return values.to(depth);
  const int bits = 8 * static_cast<int>(c10::elementSize(depth));
  const double span = std::ldexp(1, c10::isSignedType(depth) ? bits - 1 : bits);
  return (bits > 16 ? values.to(at::kDouble) : values)
      .round()
      .clamp_(c10::isSignedType(depth) ? -span : 0, std::floor(std::nextafter(span, 0)))
      .to(depth);
}

bool is_image_path(const fs::path& path) { return find_format(path) != nullptr; }

Image open_image(const fs::path& path, std::optional<bool> colour) {
  if (is_array_path(path)) return from_array(path);
  require(size_of_file(path) > 0, "{} is an empty file", path.string());
  start_vips();
  try {
    return decode(path, colour);
  } catch (const vips::VError& error) {
    refuse("{} is not a readable image: {}", path.string(), cause_of(error));
  }
}

std::optional<std::string> lost_in(const fs::path& path, const Image& image) {
  if (extension_of(path) == ".npy") return std::nullopt;
  const Format* format = find_format(path);
  require(format != nullptr, "{}: an image goes to a .png, .tif, .jpg, .bmp, .webp or .npy file", path.string());
  if (!holds_depth(*format, image)) {
    return fmt::format("{}-bit {}", 8 * image.pixels.element_size(),
                       image.pixels.is_floating_point() ? "floating-point values" : "integers");
  }
  return image.alpha.defined() && !format->alpha ? std::optional<std::string>("alpha") : std::nullopt;
}

void save_image(const fs::path& path, const Image& image) {
  std::ignore = lost_in(path, image);
  const Format* format = find_format(path);
  if (format == nullptr) {
    write_npy(path, join_alpha(image).squeeze(2));
    return;
  }
  at::Tensor bands = format->alpha ? join_alpha(image) : image.pixels.contiguous();
  if (!holds_depth(*format, image)) bands = eight_bits(bands);
  const VImage result =
      wrap(bands).copy(VImage::option()->set("interpretation", space_of(bands.scalar_type(), bands.size(2) >= 3)));
  if (!image.profile.empty())
    vips_image_set_blob_copy(result.get_image(), VIPS_META_ICC_NAME, image.profile.data(), image.profile.size());
  replace_file(path, [&](const fs::path& temporary) {
    try {
      VImage::call_option_string(format->saver, format->options,
                                 VImage::option()->set("in", result)->set("filename", temporary.c_str()));
    } catch (const vips::VError& error) {
      throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(), cause_of(error)));
    }
  });
}

std::string image_url(const at::Tensor& shades) {
  void* buffer = nullptr;
  size_t size = 0;
  const at::Tensor bands = eight_bits(shades);
  wrap(bands).write_to_buffer(".png", &buffer, &size);
  const GlibMemory png(buffer, g_free);
  const GlibMemory text(g_base64_encode(static_cast<const guchar*>(png.get()), size), g_free);
  return fmt::format("data:image/png;base64,{}", static_cast<const char*>(text.get()));
}

}  // namespace ds2p
