#include <ds2p/io/image.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <string_view>

#include <ATen/ATen.h>
#include <vips/vips8>

#include <ds2p/core/error.h>
#include <ds2p/core/files.h>

namespace ds2p {
namespace {

using vips::VImage;
using GlibMemory = std::unique_ptr<void, decltype(&g_free)>;

constexpr int64_t kMaxPixels = int64_t{1} << 28;

void start_vips() {
  [[maybe_unused]] static const bool started = [] {
    if (VIPS_INIT("ds2p") != 0) throw std::runtime_error("libvips did not start");
    vips_cache_set_max(0);  // It would hold on to every image that was read.
    return true;
  }();
}

VImage eight_bits(const at::Tensor& image) {
  start_vips();
  const at::Tensor bytes = (image * 255).round().clamp(0, 255).to(at::kByte).contiguous();
  const auto size = [&](int axis) { return static_cast<int>(bytes.size(axis)); };
  return VImage::new_from_memory_copy(bytes.data_ptr(), bytes.nbytes(), size(1), size(0), size(2), VIPS_FORMAT_UCHAR);
}

at::Tensor load(const std::filesystem::path& path, bool colour) {
  VImage image = VImage::new_from_source(vips::VSource::new_from_file(path.c_str()), "",
                                         VImage::option()->set("fail_on", VIPS_FAIL_ON_TRUNCATED));
  require(int64_t{image.width()} * image.height() <= kMaxPixels, "{} has more than {} pixels", path.string(),
          kMaxPixels);
  const bool deep = image.format() == VIPS_FORMAT_USHORT;
  constexpr std::array kSpaces{VIPS_INTERPRETATION_B_W, VIPS_INTERPRETATION_sRGB, VIPS_INTERPRETATION_GREY16,
                               VIPS_INTERPRETATION_RGB16};
  const int channels = colour ? 3 : 1;
  image = image.autorot()
              .colourspace(kSpaces.at((deep ? 2 : 0) + (colour ? 1 : 0)))
              .extract_band(0, VImage::option()->set("n", channels));
  const at::Tensor pixels = at::empty({image.height(), image.width(), channels}, at::kFloat);
  image.cast(VIPS_FORMAT_FLOAT)
      .write(VImage::new_from_memory(pixels.data_ptr(), pixels.nbytes(), image.width(), image.height(), channels,
                                     VIPS_FORMAT_FLOAT));
  return pixels.div_(deep ? 65535 : 255);
}

}  // namespace

bool is_image_path(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 7> kExtensions{".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

at::Tensor read_image(const std::filesystem::path& path, bool colour) {
  size_of_file(path);
  start_vips();
  try {
    return load(path, colour);
  } catch (const vips::VError& error) {
    const std::string_view message = error.what();
    refuse("{} is not a readable image: {}", path.string(), message.substr(0, message.find('\n')));
  }
}

void write_image(const std::filesystem::path& path, const at::Tensor& image) {
  replace_file(path,
               [&](const std::filesystem::path& temporary) { eight_bits(image).write_to_file(temporary.c_str()); });
}

std::string image_url(const at::Tensor& image) {
  void* buffer = nullptr;
  size_t size = 0;
  eight_bits(image).write_to_buffer(".png", &buffer, &size);
  const GlibMemory png(buffer, g_free);
  const GlibMemory text(g_base64_encode(static_cast<const guchar*>(png.get()), size), g_free);
  return fmt::format("data:image/png;base64,{}", static_cast<const char*>(text.get()));
}

}  // namespace ds2p
