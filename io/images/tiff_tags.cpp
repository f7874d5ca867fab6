#include <ds2p/io/images/tiff_tags.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <tiffio.h>

#include <ds2p/io/tables/cells.h>

namespace ds2p::internal {
namespace {

constexpr uint32_t kNoDataTag = 42113;
constexpr std::array<uint32_t, 8> kMapTags{33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844};
// XMP, and ImageJ's overlays and lookup tables. Other lists may point into the file, and so cannot be copied.
constexpr std::array<uint32_t, 3> kOtherLists{700, 50838, 50839};
// These are set otherwise, or say how the file was made.
constexpr std::array<uint32_t, 3> kIgnoredTags{TIFFTAG_ICCPROFILE, TIFFTAG_SOFTWARE, TIFFTAG_REFERENCEBLACKWHITE};

template <size_t Count>
bool is_among(const std::array<uint32_t, Count>& tags, uint32_t tag) {
  return std::ranges::count(tags, tag) > 0;
}

std::optional<TiffTag> read_tag(TIFF* file, uint32_t number) {
  const TIFFField* field = TIFFFindField(file, number, TIFF_ANY);
  if (field == nullptr) return std::nullopt;
  const TIFFDataType type = TIFFFieldDataType(field);
  const char* data = nullptr;
  uint32_t count = 0;
  uint16_t short_count = 0;
  if (TIFFFieldPassCount(field) == 0) {
    if (type == TIFF_ASCII && TIFFGetField(file, number, &data) == 1) count = std::strlen(data) + 1;
  } else if (TIFFFieldSetGetCountSize(field) == sizeof(uint16_t)) {
    if (TIFFGetField(file, number, &short_count, &data) == 1) count = short_count;
  } else {
    TIFFGetField(file, number, &count, &data);
  }
  if (data == nullptr || count == 0 || TIFFFieldSetGetSize(field) != TIFFDataWidth(type)) return std::nullopt;
  return TiffTag{number, type, count, std::string(data, size_t{count} * TIFFDataWidth(type))};
}

void write_tag(TIFF* file, const TiffTag& tag) {
  const auto type = static_cast<TIFFDataType>(tag.type);
  if (TIFFFindField(file, tag.number, TIFF_ANY) == nullptr) {
    const TIFFFieldInfo info{
        tag.number, TIFF_VARIABLE2, TIFF_VARIABLE2, type, FIELD_CUSTOM, 1, 1, const_cast<char*>("copied")};
    TIFFMergeFieldInfo(file, &info, 1);
  }
  const TIFFField* field = TIFFFindField(file, tag.number, type);
  if (field == nullptr) return;
  if (TIFFFieldPassCount(field) == 0) {
    TIFFSetField(file, tag.number, tag.bytes.c_str());
  } else {
    TIFFSetField(file, tag.number, tag.count, tag.bytes.data());
  }
}

// As the pixels' type rounds it.
std::optional<double> no_data_of(const TiffTag& tag, at::ScalarType depth) {
  const std::optional<double> value = parse_number(trimmed(tag.bytes.substr(0, tag.bytes.find('\0'))));
  if (!value) return std::nullopt;
  const auto stored = to_depth(at::tensor({*value}, at::kDouble), depth).to(at::kDouble).item<double>();
  return c10::isFloatingType(depth) || stored == *value ? std::optional(stored) : std::nullopt;
}

}  // namespace

std::vector<std::string> read_tags(TIFF* file, Image& image) {
  std::vector<std::string> lost;
  for (int index = 0; index < TIFFGetTagListCount(file); ++index) {
    const uint32_t number = TIFFGetTagListEntry(file, index);
    if (is_among(kIgnoredTags, number)) continue;
    const std::optional<TiffTag> tag = read_tag(file, number);
    if (tag && number == kNoDataTag) {
      image.no_data = no_data_of(*tag, image.pixels.scalar_type());
      image.tags.tiff.push_back(*tag);
    } else if (tag && (tag->type == TIFF_ASCII || is_among(kMapTags, number) || is_among(kOtherLists, number))) {
      image.tags.tiff.push_back(*tag);
    } else {
      lost.push_back(fmt::format("TIFF tag {}", number));
    }
  }
  if (!image.no_data && image.pixels.is_floating_point() && image.pixels.isnan().any().item<bool>())
    image.no_data = NAN;
  float across = 0;
  float down = 0;
  uint16_t unit = RESUNIT_INCH;
  TIFFGetField(file, TIFFTAG_RESOLUTIONUNIT, &unit);
  const bool stated =
      TIFFGetField(file, TIFFTAG_XRESOLUTION, &across) == 1 && TIFFGetField(file, TIFFTAG_YRESOLUTION, &down) == 1;
  image.tags.resolution.reset();
  if (stated && (across != 1 || down != 1 || unit != RESUNIT_NONE)) image.tags.resolution = {across, down, unit};
  return lost;
}

void write_tags(TIFF* file, const Image& image) {
  const ImageTags& tags = image.tags;
  const Resolution resolution = tags.resolution.value_or(Resolution{1, 1, RESUNIT_NONE});
  TIFFSetField(file, TIFFTAG_XRESOLUTION, resolution.across);
  TIFFSetField(file, TIFFTAG_YRESOLUTION, resolution.down);
  TIFFSetField(file, TIFFTAG_RESOLUTIONUNIT, resolution.unit);
  if (!tags.profile.empty())
    TIFFSetField(file, TIFFTAG_ICCPROFILE, static_cast<uint32_t>(tags.profile.size()), tags.profile.data());
  for (const TiffTag& tag : tags.tiff) write_tag(file, tag);
  if (image.no_data && std::ranges::count(tags.tiff, kNoDataTag, &TiffTag::number) == 0) {
    const std::string text = fmt::to_string(*image.no_data) + '\0';
    write_tag(file, {kNoDataTag, TIFF_ASCII, static_cast<uint32_t>(text.size()), text});
  }
}

std::vector<std::string> names_of_tags(const std::vector<TiffTag>& tags) {
  std::set<std::string> names;
  for (const TiffTag& tag : tags) {
    const char* other = tag.number == kNoDataTag ? "no-data tag" : "description";
    names.insert(is_among(kMapTags, tag.number) ? "map tags" : other);
  }
  return {names.begin(), names.end()};
}

}  // namespace ds2p::internal
