#include <ds2p/io/images/image_file.h>

#include <algorithm>
#include <array>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/storage/mapped_file.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/images/pictures.h>
#include <ds2p/io/images/tiff.h>
#include <ds2p/io/images/tiff_tags.h>
#include <ds2p/io/samples.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

bool is_tiff(const fs::path& path) { return extension_of(path) == ".tif" || extension_of(path) == ".tiff"; }
bool is_npy(const fs::path& path) { return extension_of(path) == ".npy"; }

Image from_array(const fs::path& path) {
  const FileArray array = read_array(path);
  const std::vector<int64_t> shape = array.shape();
  require((shape.size() == 2 || (shape.size() == 3 && shape[2] <= 4)) && c10::multiply_integers(shape) > 0 &&
              shape[0] * shape[1] <= kMaxPixels,
          "{} is not an image: that is [height, width] or [height, width, 1 to 4 channels], with 1 to {} pixels. Save "
          "more pages or bands as a TIFF",
          path.string(), kMaxPixels);
  const at::Tensor values = array.read().view({shape[0], shape[1], -1});
  // NumPy has no such floats, and a mean of truth values is none.
  const bool odd = values.scalar_type() == at::kBFloat16 || c10::isFloat8Type(values.scalar_type()) ||
                   values.scalar_type() == at::kBool;
  return split_alpha(odd ? values.to(at::kFloat) : values);
}

const PictureFormat& format_for(const fs::path& path) {
  const PictureFormat* format = picture_format(extension_of(path));
  require(format != nullptr, "{}: an image goes to a .png, .tif, .jpg, .bmp, .webp, .pgm, .ppm or .npy file",
          path.string());
  return *format;
}

std::optional<std::string> layers_lost_in(const fs::path& path, std::span<const Image> pages) {
  if (is_tiff(path)) return std::nullopt;
  const auto is_odd = [&](const Image& page) {
    return page.pixels.sizes() != pages.front().pixels.sizes() || page.pixels.dtype() != pages.front().pixels.dtype() ||
           page.alpha.defined() != pages.front().alpha.defined();
  };
  if (std::ranges::any_of(pages, is_odd)) return "pages of different sizes";
  if (is_npy(path)) return std::nullopt;
  const PictureFormat& format = format_for(path);
  const int64_t channels = pages.front().pixels.size(2);
  if (pages.size() > 1 && !format.frames) return counted(std::ssize(pages), "page");
  if (channels > 1 && format.extension == ".pgm") return "colours";
  return channels == 1 || channels == 3 ? std::nullopt : std::optional(counted(channels, "band"));
}

}  // namespace

std::string ImageFile::in_words() const {
  const Image& first = pages.front();
  return fmt::format("{}{} × {} pixels{}", pages.size() > 1 ? fmt::format("{} pages of ", pages.size()) : "",
                     first.pixels.size(1), first.pixels.size(0),
                     first.planes().size() > 1 ? fmt::format(" in {} bands", first.pixels.size(2)) : "");
}

ImageFile open_image_file(const fs::path& path) {
  if (is_array_path(path)) return {{from_array(path)}};
  check_format(path);
  const at::Tensor file = map_file(path);
  const std::string_view bytes = bytes_of(file);
  return in_context(fmt::format("{} is not a readable image", path.string()), [&] {
    return bytes.starts_with("II") || bytes.starts_with("MM") ? read_tiff(path) : read_picture(bytes);
  });
}

std::optional<std::string> lost_in(const fs::path& path, std::span<const Image> pages) {
  if (auto layers = layers_lost_in(path, pages); layers || is_tiff(path) || is_npy(path)) return layers;
  const Image& image = pages.front();
  if (!format_for(path).holds(image.pixels.scalar_type())) {
    return fmt::format("{}-bit {}", 8 * image.pixels.element_size(),
                       image.pixels.is_floating_point() ? "floating-point values" : "integers");
  }
  return image.alpha.defined() && !format_for(path).alpha ? std::optional<std::string>("alpha") : std::nullopt;
}

std::vector<std::string> tags_lost_in(const fs::path& path, const ImageFile& file) {
  const Image& image = file.pages.front();
  const PictureFormat* found = picture_format(extension_of(path));
  const bool tiff = is_tiff(path);
  const PictureFormat format = found != nullptr ? *found : PictureFormat{"", "", "", tiff, tiff, tiff, tiff};
  std::vector<std::string> lost = file.not_kept;
  if (!image.tags.profile.empty() && !format.profile) lost.emplace_back("colour profile");
  if (const auto& resolution = image.tags.resolution;
      resolution && !tiff && (!format.resolution || resolution->unit == 1))
    lost.emplace_back("resolution");
  if (!image.tags.png_chunks.empty() && format.extension != ".png") lost.emplace_back("gamma");
  if (image.tags.delay > 0 && !format.frames) lost.emplace_back("frame rate");
  if (!tiff) std::ranges::move(names_of_tags(image.tags.tiff), std::back_inserter(lost));
  return lost;
}

void save_image_file(const fs::path& path, std::span<const Image> pages) {
  if (const auto lost = layers_lost_in(path, pages))
    refuse("{} cannot hold {}: write .tif instead", path.string(), *lost);
  if (is_npy(path)) {
    write_npy(path, as_array(pages));
  } else if (is_tiff(path)) {
    write_tiff(path, pages);
  } else {
    write_picture(path, format_for(path), pages);
  }
}

}  // namespace ds2p::internal
