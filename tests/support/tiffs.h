#pragma once

#include <functional>
#include <string>
#include <vector>

#include <ATen/ATen.h>
#include <tiffio.h>

namespace ds2p::internal::test {

inline constexpr int kSide = 16;  // Of a tile, and the rows of a strip.

inline void write_pieces(TIFF* file, const at::Tensor& page, bool tiled) {
  uint32_t piece = 0;
  for (const at::Tensor& strip : page.split(kSide)) {
    for (const at::Tensor& part : strip.split(tiled ? kSide : page.size(1), 1)) {
      const at::Tensor buffer =
          tiled ? at::zeros({kSide, kSide, page.size(2)}, page.dtype()) : at::empty(part.sizes(), page.dtype());
      buffer.slice(0, 0, part.size(0)).slice(1, 0, part.size(1)).copy_(part);
      (tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(file, piece++, buffer.data_ptr(),
                                                             static_cast<tmsize_t>(buffer.nbytes()));
    }
  }
}

/// Writes `pages` [n, height, width, channels] with libtiff alone, in tiles or strips. `describe` sets more tags.
inline void write_plain_tiff(const std::string& path, const at::Tensor& pages, bool tiled = false,
                             const std::function<void(TIFF*)>& describe = nullptr) {
  TIFF* file = TIFFOpen(path.c_str(), "w");
  for (const at::Tensor& page : pages.unbind()) {
    const auto set = [&](uint32_t tag, int64_t value) { TIFFSetField(file, tag, static_cast<uint32_t>(value)); };
    set(TIFFTAG_IMAGELENGTH, page.size(0));
    set(TIFFTAG_IMAGEWIDTH, page.size(1));
    set(TIFFTAG_SAMPLESPERPIXEL, page.size(2));
    set(TIFFTAG_BITSPERSAMPLE, 8 * page.element_size());
    set(TIFFTAG_SAMPLEFORMAT,
        page.is_floating_point() ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT + int{page.is_signed()});
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, kSide);
    if (tiled) set(TIFFTAG_TILEWIDTH, kSide);
    if (describe) describe(file);
    write_pieces(file, page, tiled);
    TIFFWriteDirectory(file);
  }
  TIFFClose(file);
}

}  // namespace ds2p::internal::test
