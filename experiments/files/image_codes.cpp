#include <ds2p/experiments/files/image_codes.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/data/patches.h>
#include <ds2p/data/storage/mapped_file.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

// Each holds something for each page in turn. docs/formats.md says what.
constexpr const char* kSize = "image_size";
constexpr const char* kFormat = "image_format";
constexpr const char* kLayout = "image_layout";
constexpr const char* kAlpha = "alpha";
constexpr const char* kNoData = "no_data";
constexpr const char* kGaps = "gaps";
constexpr const char* kNames = "image_names";

constexpr int64_t kLayoutFields = 5;

// NumPy's letter.
int64_t kind_of_depth(at::ScalarType depth) {
  if (c10::isFloatingType(depth)) return 'f';
  return c10::isSignedType(depth) ? 'i' : 'u';
}

// The first `count` values, which are taken off.
at::Tensor take(std::map<std::string, at::Tensor>& extras, const char* name, int64_t count, at::ScalarType dtype) {
  at::Tensor& rest = extras[name];
  require(rest.defined() && rest.numel() >= count, "the codes' {} is cut short", name);
  return std::exchange(rest, rest.flatten().slice(0, count)).flatten().slice(0, 0, count).to(dtype).clone();
}

}  // namespace

void record_image_file(CodesSpool& spool, std::span<const Image> pages, const fs::path& name) {
  for (const Image& page : pages) {
    const at::Tensor& pixels = page.pixels;
    spool.append(kSize, at::tensor({pixels.size(0), pixels.size(1)}));
    spool.append(kFormat, at::tensor({8 * pixels.element_size(), int64_t{page.alpha.defined()}}));
    spool.append(kLayout, at::tensor({kind_of_depth(pixels.scalar_type()), pixels.size(2), int64_t{page.bands},
                                      int64_t{page.no_data.has_value()}, int64_t{&page == &pages.back()}}));
    if (page.alpha.defined()) spool.append(kAlpha, page.alpha.contiguous().flatten().view(at::kByte));
    if (!page.no_data) continue;
    spool.append(kNoData, at::tensor({*page.no_data}, at::kDouble));
    spool.append(kGaps, page.missing().flatten());
  }
  std::string text = name.string() + '\0';
  if (!name.empty()) spool.append(kNames, at::from_blob(text.data(), {std::ssize(text)}, at::kByte));
}

bool is_of_images(const CodesFile& file) { return file.extras.contains(kSize); }

ImageDecoder::ImageDecoder(const CodesFile& file, Source patches, int64_t side)
    : patches_(std::move(patches)), side_(side), channels_(patches_.features() / side / side), rest_(file.extras) {
  if (rest_.contains(kNames)) {
    const at::Tensor bytes = rest_.at(kNames).to(at::kByte).contiguous();
    // Where there is no layout, there are no subfolders either.
    for (const auto part : std::views::split(bytes_of(bytes), rest_.contains(kLayout) ? '\0' : '/')) {
      if (part.empty()) continue;
      const fs::path& name = names_.emplace_back(part.begin(), part.end());
      require(name.is_relative() && std::ranges::count(name, "..") == 0,
              "the codes name {}, which is outside their folder", name.string());
    }
  }
  const int64_t pages = rest_.at(kSize).numel() / 2;
  rest_.try_emplace(kFormat, at::tensor({8L, 0L}).repeat({pages}));
  // Codes without one are of single pages with the model's channels, and of floats if they have 32 bits.
  const at::Tensor formats = rest_.at(kFormat).flatten().to(at::kLong);
  require(pages > 0 && formats.numel() == 2 * pages, "the codes' {} is not a height and a width for each image", kSize);
  const at::Tensor layouts = at::tensor({int64_t{'u'}, channels_, 0L, 0L, 1L}).repeat({pages, 1});
  layouts.select(1, 0).masked_fill_(formats.view({-1, 2}).select(1, 0) == 32, int64_t{'f'});
  rest_.try_emplace(kLayout, layouts);
}

std::vector<Image> ImageDecoder::next_file(bool rounded) {
  std::vector<Image> pages;
  for (bool last = false; !last;) {
    require(rest_.at(kLayout).numel() >= kLayoutFields, "the codes' {} is cut short", kLayout);
    last = rest_.at(kLayout).flatten()[kLayoutFields - 1].item<bool>();
    pages.push_back(next_page(rounded));
  }
  require(rest_.at(kSize).numel() > 0 || row_ == patches_.size(), "the codes have {} rows, but their images take {}",
          patches_.size(), row_);
  return pages;
}

Image ImageDecoder::next_page(bool rounded) {
  const at::Tensor fields = at::cat({take(rest_, kSize, 2, at::kLong), take(rest_, kFormat, 2, at::kLong),
                                     take(rest_, kLayout, kLayoutFields, at::kLong)});
  std::array<int64_t, 4 + kLayoutFields> values{};
  std::copy_n(fields.const_data_ptr<int64_t>(), values.size(), values.begin());
  const auto [height, width, bits, has_alpha, kind, channels, bands, has_gaps, last] = values;
  const auto* depth = std::ranges::find(kPixelTypes, std::pair(bits, kind), [](at::ScalarType type) {
    return std::pair(static_cast<int64_t>(8 * c10::elementSize(type)), kind_of_depth(type));
  });
  require(depth != kPixelTypes.end() && std::min({height, width, channels}) > 0 && height <= kMaxPixels / width &&
              channels <= UINT16_MAX,
          "the codes' {} is not a height and a width for each image, or their {} is damaged", kSize, kLayout);
  Image image{at::empty({0, 0, channels}, rounded ? *depth : patches_.slice(0, 0).scalar_type()), {}, bands != 0};
  std::vector<at::Tensor> planes;
  for (const Plane& plane : image.planes(channels_ == 3)) {
    const at::Tensor shades = next_plane(height, width);
    planes.push_back(plane.count < channels_ ? shades.mean(2, /*keepdim=*/true) : shades.expand({-1, -1, plane.count}));
  }
  const at::Tensor shades = at::cat(planes, 2);
  at::Tensor gaps;
  if (has_gaps != 0) {
    const auto value = take(rest_, kNoData, 1, at::kDouble).item<double>();
    image.no_data = rounded ? value : NAN;
    gaps = take(rest_, kGaps, shades.numel(), at::kBool).view(shades.sizes());
  }
  image.set_values(rounded ? shades * white_of(*depth) : shades, gaps);
  if (has_alpha == 0) return image;
  const at::Tensor alpha = take(rest_, kAlpha, height * width * bits / 8, at::kByte);
  if (rounded) image.alpha = alpha.view(*depth).view({height, width, 1});
  return image;
}

at::Tensor ImageDecoder::next_plane(int64_t height, int64_t width) {
  const int64_t end = std::min(patches_.size(), row_ + ceil_div(height, side_) * ceil_div(width, side_));
  return untile_image(patches_.subset(at::arange(std::exchange(row_, end), end)).cached().all(), side_, height, width);
}

}  // namespace ds2p::internal
