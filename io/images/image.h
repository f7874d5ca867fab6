/// Images as [height, width, channels].
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

inline constexpr std::array kPixelTypes{at::kByte, at::kUInt16, at::kUInt32, at::kUInt64, at::kChar,  at::kShort,
                                        at::kInt,  at::kLong,   at::kHalf,   at::kFloat,  at::kDouble};

struct Resolution {
  double across;  ///< Pixels in a unit.
  double down;
  uint16_t unit;  ///< As in TIFF: 1 for none, 2 for an inch and 3 for a centimetre.
};

struct TiffTag {
  uint32_t number;
  int type;
  uint32_t count;
  std::string bytes;
};

/// What a file says about an image, beside its pixels.
struct ImageTags {
  std::string profile = {};  ///< Its ICC colour profile.
  std::optional<Resolution> resolution = std::nullopt;
  std::vector<TiffTag> tiff = {};  ///< Such as its description and its place on the map.
  bool planar = false;             ///< Whether a TIFF holds its channels one after another.
  bool premultiplied = false;      ///< Whether its colours have been multiplied by its alpha.
  std::string png_chunks = {};     ///< Those that give its gamma and its primaries.
  int delay = 0;                   ///< Of a frame, in milliseconds.
  int loops = 0;
};

/// Some channels of an image that belong together: one, or red, green and blue.
struct Plane {
  int64_t first;
  int64_t count;

  [[nodiscard]] at::Tensor of(const at::Tensor& channels) const { return channels.narrow(2, first, count); }
};

/// One page of a file, upright, in the file's own type and units.
struct Image {
  at::Tensor pixels;
  at::Tensor alpha = {};  ///< [height, width, 1] of the same type, if there is any.
  bool bands = false;     ///< Whether even the first three channels are separate measurements, and not colours.
  std::optional<double> no_data = std::nullopt;  ///< The value that stands for none. It may be NaN.
  ImageTags tags = {};

  /// Float32, with black at 0 and white at 1.
  [[nodiscard]] at::Tensor shades() const;
  /// For a model that wants `colour`, three bands are taken for colours.
  [[nodiscard]] std::vector<Plane> planes(bool colour = false) const;
  /// Shaped like the pixels, and true where they hold no data: `no_data` in all of a plane's channels, or NaN in any.
  [[nodiscard]] at::Tensor missing() const;
  /// Takes new `values`, rounded to its type, and puts `no_data` just where they are still `missing`.
  void set_values(const at::Tensor& values, const at::Tensor& missing);
};

/// The value of white: 255 or 65,535 for 8 or 16 unsigned bits, and otherwise 1.
[[nodiscard]] double white_of(at::ScalarType depth);

/// `values` in the type `depth`, rounded and clipped if that holds whole numbers.
[[nodiscard]] at::Tensor to_depth(const at::Tensor& values, at::ScalarType depth);

/// Of one colour or three, and then any alpha.
[[nodiscard]] Image split_alpha(const at::Tensor& channels);
[[nodiscard]] at::Tensor join_alpha(const Image& image);

/// [pages, height, width, channels] with alpha last, but without an axis of one page or of one channel.
[[nodiscard]] at::Tensor as_array(std::span<const Image> pages);

}  // namespace ds2p::internal
