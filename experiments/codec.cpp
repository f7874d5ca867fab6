#include <ds2p/experiments/codec.h>

#include <ranges>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/files.h>
#include <ds2p/core/fingerprint.h>
#include <ds2p/core/parallel.h>
#include <ds2p/data/mapped_file.h>
#include <ds2p/data/patches.h>
#include <ds2p/experiments/same_job.h>
#include <ds2p/io/inputs.h>
#include <ds2p/io/npy.h>
#include <ds2p/training/encoder.h>

namespace ds2p {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRowsBetweenMeetings = 1 << 16;  // For each process of a team.

constexpr const char* kMeans = "means";
constexpr const char* kNorms = "norms";
constexpr const char* kImageSize = "image_size";      // Each image's height and width.
constexpr const char* kImageFormat = "image_format";  // Its bits a channel, and whether it has alpha.
constexpr const char* kImageNames = "image_names";    // A folder's file names, each followed by a slash.
constexpr const char* kAlpha = "alpha";               // The bytes of the alpha channels.

at::ScalarType depth_of(int64_t bits) {
  if (bits == 8) return at::kByte;
  return bits == 16 ? at::kUInt16 : at::kFloat;
}

class FileEncoder {
 public:
  FileEncoder(const SavedModel& saved, TeamPointer team) : saved_(saved), team_(std::move(team)) {
    Fingerprint atoms;
    for (const at::Tensor& layer : team_ ? saved.model.dictionaries : Dictionaries{}) atoms.add(layer);
    identity_ = atoms.text();
  }

  void add_rows(const Source& rows, const std::optional<Source>& mask, const std::string& name) {
    require(rows.features() == saved_.model.features(), "{} has {} features, but the model has {}", name,
            rows.features(), saved_.model.features());
    require(rows.size() > 0, "{} has no rows", name);
    check_same_job(team_, identity_, rows);
    if (rows.is_sparse() && !mask && saved_.preprocessing.keeps_zeros()) {
      add_sparse_rows(rows);
      return;
    }
    if (!encoder_ || rows.size() != encoder_rows_) encoder_.emplace(saved_.model, encoder_rows_ = rows.size());
    const Encoder& encoder = *encoder_;
    // A team meets after each stretch of rows. One that is too short to divide is done by all.
    const int64_t stretch = team_ ? kRowsBetweenMeetings * team_->size() : rows.size();
    for (int64_t begin = 0; begin < rows.size(); begin += stretch) {
      const int64_t count = std::min(stretch, rows.size() - begin);
      if (!team_ || count < team_->size()) {
        encode_range(encoder, rows, mask, name, begin, begin + count, [&](const Part& part) { keep(part); });
        continue;
      }
      const Division division(team_, count);
      const int64_t first = begin + division.position(0);
      std::vector<Part> parts;
      encode_range(encoder, rows, mask, name, first, first + division.positions().numel(),
                   [&](const Part& part) { parts.push_back(part); });
      keep(whole(parts, division));
    }
  }

  void add_image(const fs::path& path, const std::optional<Masks>& mask) {
    const Image image = open_image(path, saved_.preprocessing.options.colour);
    const int64_t size = patch_size(saved_);
    std::optional<Source> missing;
    if (mask) missing = tile_image(mask->of(path, image).expand_as(image.pixels), size);
    add_rows(tile_image(image.shades(), size), missing, path.string());
    const int64_t bits = white_of(image.pixels.scalar_type()) > 1 ? 8 * image.pixels.element_size() : 32;
    spool_.append(kImageSize, at::tensor({image.pixels.size(0), image.pixels.size(1)}));
    spool_.append(kImageFormat, at::tensor({bits, int64_t{image.alpha.defined()}}));
    if (image.alpha.defined())
      spool_.append(kAlpha, image.alpha.to(depth_of(bits)).contiguous().flatten().view(at::kByte));
  }

  void add_name(const fs::path& path) {
    std::string name = path.filename().string() + '/';
    spool_.append(kImageNames, at::from_blob(name.data(), {std::ssize(name)}, at::kByte));
  }

  [[nodiscard]] CodesFile finish() { return leads(team_) ? spool_.finish() : CodesFile{}; }

 private:
  struct Part {
    SparseCodes codes;
    at::Tensor means;
    at::Tensor norms;
  };

  void add_sparse_rows(const Source& rows) {
    const Preprocessing& steps = saved_.preprocessing;
    for (int64_t begin = 0; begin < rows.size(); begin += kRowsBetweenMeetings) {
      const int64_t end = std::min(begin + kRowsBetweenMeetings, rows.size());
      const Source some = rows.subset(at::arange(begin, end)).divided({team_, end - begin});
      const SparseCodes codes = encode_all(saved_.model, steps.apply_to(some)).codes;
      keep({codes,
            {},
            steps.least_norm.defined() ? rows.norms(begin, end).clamp_min(steps.least_norm.item()) : at::Tensor()});
    }
  }

  void encode_range(const Encoder& encoder, const Source& rows, const std::optional<Source>& mask,
                    const std::string& name, int64_t begin, int64_t end,
                    const std::function<void(const Part&)>& take) const {
    const at::ScalarType dtype = saved_.model.dictionaries.front().scalar_type();
    const auto encode_block = [&](const Block& block, int /*worker*/) {
      const at::Tensor missing = mask ? mask->slice(begin + block.begin, begin + block.end) != 0 : at::Tensor();
      at::Tensor signals = rows.slice(begin + block.begin, begin + block.end);
      if (mask) signals = signals.masked_fill(missing, 0);
      check_finite(signals, name, begin + block.begin);
      return encode(encoder, signals.to(at::promote_types(signals.scalar_type(), dtype)), missing);
    };
    reduce_blocks(end - begin, Source::kBlockRows, encode_block, take);
  }

  [[nodiscard]] static Part whole(const std::vector<Part>& parts, const Division& division) {
    const auto all = [&]<typename T>(T Part::* member) {
      const auto values = parts | std::views::transform(member);
      return std::vector<T>(values.begin(), values.end());
    };
    const auto joined = [&](at::Tensor Part::* extra) {
      return (parts.front().*extra).defined() ? division.whole(at::cat(all(extra))) : at::Tensor();
    };
    return {division.whole(SparseCodes::concatenate(all(&Part::codes))), joined(&Part::means), joined(&Part::norms)};
  }

  void keep(const Part& part) {
    if (!leads(team_)) return;
    spool_.append(part.codes);
    spool_.append(kMeans, part.means);
    spool_.append(kNorms, part.norms);
  }

  // A sample's own mean and norm count its missing entries too, so those are guessed, and the guess is then refined.
  [[nodiscard]] Part encode(const Encoder& encoder, at::Tensor signals, const at::Tensor& missing) const {
    constexpr int kRefinements = 2;
    const Preprocessing& steps = saved_.preprocessing;
    const bool guessing = missing.defined() && (steps.options.remove_mean.value_or(false) || steps.options.normalise);
    if (guessing)
      signals = at::where(missing, signals.sum(1, true) / missing.logical_not().sum(1, true).clamp_min(1), signals);
    for (int round = 0;; ++round) {
      Prepared prepared = steps.apply(signals);
      const SparseCodes codes = encoder.encode(prepared.signals, missing);
      if (!guessing || round == kRefinements) return {codes, prepared.means, prepared.norms};
      prepared.signals = encoder.decode(codes);
      signals = at::where(missing, steps.undo(prepared), signals);
    }
  }

  const SavedModel& saved_;
  TeamPointer team_;
  std::string identity_;
  // Images of one size share it.
  std::optional<Encoder> encoder_;
  int64_t encoder_rows_ = 0;
  CodesSpool spool_;
};

Source open_row_mask(const fs::path& path, const Source& rows) {
  Source mask = fs::is_directory(path) || holds_sparse_matrix(path) ? open_arrays(path) : [&] {
    StoredArray array = open_array(path);
    if (array.stored.dim() == 1) array.stored = array.stored.unsqueeze(0);
    return array.as_signals(path.string());
  }();
  require(mask.features() == rows.features() && (mask.size() == rows.size() || mask.size() == 1),
          "the mask {} is {} × {}, but the data is {} × {}: give one of that shape, or a single row", path.string(),
          mask.size(), mask.features(), rows.size(), rows.features());
  if (mask.size() == rows.size()) return mask;
  return mask.all().expand({rows.size(), -1});
}

at::Tensor per_sample(const CodesFile& file, const char* name, bool needed) {
  if (!needed) return {};
  const auto found = file.extras.find(name);
  require(found != file.extras.end() && found->second.dim() == 1 && found->second.size(0) == file.codes.rows(),
          "the model takes away each sample's {0}, and the codes do not hold them: encode to .npz, which keeps the {0}",
          name);
  return found->second;
}

Source decoded_rows(const SavedModel& saved, const CodesFile& file) {
  const SerialScope serial;
  const at::Tensor atoms = product(saved.model.dictionaries).contiguous();
  require(file.codes.atoms == atoms.size(0), "the codes are over {} atoms, but the model has {}", file.codes.atoms,
          atoms.size(0));
  const Preprocessing& steps = saved.preprocessing;
  const at::Tensor means = per_sample(file, kMeans, steps.options.remove_mean.value_or(false));
  const at::Tensor norms = per_sample(file, kNorms, steps.options.normalise);
  return {file.codes.rows(), atoms.size(1), [=, all_codes = file.codes](const at::Tensor& rows) {
            const auto pick = [&](const at::Tensor& all) { return all.defined() ? all.index_select(0, rows) : all; };
            SparseCodes codes = all_codes.select(rows);
            codes.values = codes.values.to(atoms.dtype());
            return steps.undo({reconstruct(codes, atoms), pick(means), pick(norms)});
          }};
}

// Puts the images of a codes file together again, one after another.
class ImageDecoder {
 public:
  ImageDecoder(const SavedModel& saved, const CodesFile& file)
      : rows_(decoded_rows(saved, file)), patch_(patch_size(saved)) {
    const auto extra = [&](const char* name, const at::Tensor& otherwise) {
      return (file.extras.contains(name) ? file.extras.at(name) : otherwise).flatten().to(otherwise.dtype());
    };
    sides_ = extra(kImageSize, at::empty({0}, at::kLong));
    formats_ = extra(kImageFormat, at::tensor({8L, 0L}));
    alpha_ = extra(kAlpha, at::empty({0}, at::kByte));
    const at::Tensor names = extra(kImageNames, at::empty({0}, at::kByte));
    for (const auto name : std::views::split(bytes_of(names), '/')) {
      if (!name.empty()) names_.emplace_back(name.begin(), name.end());
    }
    require(sides_.numel() == 2 * std::max<int64_t>(std::ssize(names_), 1) && formats_.numel() == sides_.numel() &&
                ((sides_ > 0) & (sides_ < (1 << 29))).all().item<bool>(),
            "the codes' {} is not a height and a width for each image", kImageSize);
  }

  // Empty for a single image.
  [[nodiscard]] const std::vector<fs::path>& names() const { return names_; }

  // An array gets the shades from 0 to 1, unrounded.
  void write_next(const fs::path& out, const Note& note) {
    const auto height = sides_[place_].item<int64_t>();
    const auto width = sides_[place_ + 1].item<int64_t>();
    const at::ScalarType depth = depth_of(formats_[place_].item<int64_t>());
    const bool has_alpha = formats_[place_ + 1].item<bool>();
    place_ += 2;
    const int64_t end = place_ == sides_.numel()
                            ? rows_.size()
                            : std::min(rows_.size(), row_ + ceil_div(height, patch_) * ceil_div(width, patch_));
    const at::Tensor patches = rows_.subset(at::arange(std::exchange(row_, end), end)).cached().all();
    const at::Tensor shades = untile_image(patches, patch_, height, width);
    if (!is_image_path(out)) {
      save_image(out, {shades});
      return;
    }
    Image image{to_depth(shades * white_of(depth), depth)};
    if (has_alpha) {
      const int64_t bytes = height * width * image.pixels.element_size();
      require(alpha_.numel() >= bytes, "the codes' {} is cut short", kAlpha);
      image.alpha = alpha_.slice(0, 0, bytes).clone().view(depth).view({height, width, 1});
      alpha_ = alpha_.slice(0, bytes);
    }
    if (const auto lost = lost_in(out, image)) note(fmt::format("{} cannot hold the image's {}", out.string(), *lost));
    save_image(out, image);
  }

 private:
  Source rows_;
  int64_t patch_;
  at::Tensor sides_;
  at::Tensor formats_;
  at::Tensor alpha_;
  std::vector<fs::path> names_;
  int64_t place_ = 0;
  int64_t row_ = 0;
};

}  // namespace

CodesFile encode_file(const SavedModel& saved, const fs::path& data, const std::optional<fs::path>& mask,
                      const Note& note, const TeamPointer& team) {
  require(!mask || !saved.preprocessing.options.whiten,
          "the model whitens, which mixes missing entries into known ones: --mask needs a model that does not");
  FileEncoder encoder(saved, team);
  if (!holds_images(data)) {
    const Source rows = open_arrays(data, note);
    encoder.add_rows(rows, mask ? std::optional(open_row_mask(*mask, rows)) : std::nullopt, data.string());
    return encoder.finish();
  }
  const std::optional<Masks> masks(mask);
  for (const fs::path& file : data_files(data, note)) {
    encoder.add_image(file, masks);
    if (fs::is_directory(data)) encoder.add_name(file);
  }
  return encoder.finish();
}

void decode_file(const SavedModel& saved, const CodesFile& file, const fs::path& out, const Paths& inputs,
                 bool overwrite, const Note& note) {
  if (!file.extras.contains(kImageSize)) {
    require(extension_of(out) == ".npy", "{}: signals go to a .npy file, or to an image if the codes came from one",
            out.string());
    check_output_file(out, inputs);
    write_npy(out, decoded_rows(saved, file), saved.model.dictionaries.front().scalar_type());
    return;
  }
  ImageDecoder images(saved, file);
  if (images.names().empty()) {
    check_output_file(out, inputs);
    images.write_next(out, note);
    return;
  }
  plan_for_images(out, images.names(), inputs, overwrite).carry_out([&] {
    for (const fs::path& name : images.names()) images.write_next(out / name.filename(), note);
  });
}

}  // namespace ds2p
