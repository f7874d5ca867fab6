#include <ds2p/experiments/files/codec.h>

#include <set>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/storage/files.h>
#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/patches.h>
#include <ds2p/experiments/files/coder_choice.h>
#include <ds2p/experiments/files/image_codes.h>
#include <ds2p/experiments/same_job.h>
#include <ds2p/io/arrays/npy.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/folders.h>
#include <ds2p/io/images/image_file.h>
#include <ds2p/io/inputs.h>
#include <ds2p/training/encoder.h>
#include <ds2p/training/scoring/model_codes.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRowsBetweenMeetings = 1 << 16;  // For each process of a team.

constexpr const char* kMeans = "means";
constexpr const char* kNorms = "norms";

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
    if (rows.is_sparse() && !mask && preprocessing_of(saved_.model).keeps_zeros()) {
      add_sparse_rows(rows);
      return;
    }
    const Encoder& encoder = encoder_for(rows.size(), mask.has_value());
    // A team meets after each stretch of rows. One that is too short to divide is done by all.
    const int64_t stretch = team_ ? kRowsBetweenMeetings * team_->size() : rows.size();
    for (int64_t begin = 0; begin < rows.size(); begin += stretch) {
      const int64_t count = std::min(stretch, rows.size() - begin);
      if (!team_ || count < team_->size()) {
        encode_range(encoder, rows, mask, name, begin, begin + count, [&](const SparseCodes& part) { keep(part); });
        continue;
      }
      const Division division(team_, count);
      const int64_t first = begin + division.position(0);
      std::vector<SparseCodes> parts;
      encode_range(encoder, rows, mask, name, first, first + division.positions().numel(),
                   [&](const SparseCodes& part) { parts.push_back(part); });
      keep(whole(parts, division));
    }
  }

  // `name` is the file's path within a folder, or empty.
  void add_image_file(const fs::path& path, const fs::path& name, const std::optional<Masks>& masks, const Note& note) {
    const bool colour = preprocessing_of(saved_.model).options.colour;
    const int64_t size = patch_size(saved_.model);
    ImageFile file = open_image_file(path);
    if (name.empty()) note(fmt::format("Data: {}; {}", short_name(path), file.in_words()));
    const std::vector<at::Tensor> marks = masks ? masks->of(path, file.pages) : std::vector<at::Tensor>();
    for (size_t index = 0; index < file.pages.size(); ++index) {
      Image& page = file.pages[index];
      if (!colour && page.planes().front().count == 3) not_kept_.emplace("colour, since the model is grey");
      if (!colour) page = without_colour(page);
      const at::Tensor shades = page.shades();
      const at::Tensor missing = masks ? page.missing() | marks[index] : page.missing();
      const bool masked = missing.any().item<bool>();

      for (const Plane& plane : page.planes(colour)) {
        const auto tiles = [&](const at::Tensor& all) {
          return Source(tile_image(plane.of(all).expand({-1, -1, colour ? 3 : 1}), size));
        };
        add_rows(tiles(shades), masked ? std::optional(tiles(missing)) : std::nullopt, path.string());
      }
    }
    record_image_file(spool_, file.pages, name);
    for (std::string& tag : tags_lost_in({}, file)) {
      if (tag != "no-data tag") not_kept_.insert(std::move(tag));
    }
  }

  [[nodiscard]] Names not_kept() const { return {not_kept_.begin(), not_kept_.end()}; }
  [[nodiscard]] CodesFile finish() { return leads(team_) ? spool_.finish() : CodesFile{}; }

 private:
  // The unrolled coder takes no mask, so it gives way to OMP for an image that has pixels with no data.
  const Encoder& encoder_for(int64_t rows, bool masked) {
    if (encoder_ && std::pair(rows, masked) == encoder_use_) return *encoder_;
    encoder_use_ = {rows, masked};
    Model model = saved_.model;
    CoderChoice choice;
    choice.masked = true;
    if (masked) model.encoder = choose_encoder(model, choice);
    return encoder_.emplace(model, rows);
  }

  void add_sparse_rows(const Source& rows) {
    const Preprocessing& steps = preprocessing_of(saved_.model);
    for (int64_t begin = 0; begin < rows.size(); begin += kRowsBetweenMeetings) {
      const int64_t end = std::min(begin + kRowsBetweenMeetings, rows.size());
      const Source some = rows.subset(at::arange(begin, end)).divided({team_, end - begin});
      SparseCodes codes = encode_all(saved_.model, some).codes;
      if (steps.least_norm.defined()) codes.norms_taken = rows.norms(begin, end).clamp_min(steps.least_norm.item());
      keep(codes);
    }
  }

  static void encode_range(const Encoder& encoder, const Source& rows, const std::optional<Source>& mask,
                           const std::string& name, int64_t begin, int64_t end,
                           const std::function<void(const SparseCodes&)>& take) {
    const auto encode_block = [&](const Block& block, int /*worker*/) {
      const at::Tensor missing = mask ? mask->slice(begin + block.begin, begin + block.end) != 0 : at::Tensor();
      at::Tensor signals = rows.slice(begin + block.begin, begin + block.end);
      if (mask) signals = signals.masked_fill(missing, 0);
      check_finite(signals, name, begin + block.begin);
      return encoder.encode(signals, missing);
    };
    reduce_blocks(end - begin, Source::kBlockRows, encode_block, take);
  }

  [[nodiscard]] static SparseCodes whole(const std::vector<SparseCodes>& parts, const Division& division) {
    const SparseCodes own = SparseCodes::concatenate(parts);
    SparseCodes all = division.whole(own);
    if (own.means.defined()) all.means = division.whole(own.means);
    if (own.norms_taken.defined()) all.norms_taken = division.whole(own.norms_taken);
    return all;
  }

  void keep(const SparseCodes& part) {
    if (!leads(team_)) return;
    spool_.append(part);
    spool_.append(kMeans, part.means);
    spool_.append(kNorms, part.norms_taken);
  }

  const SavedModel& saved_;
  TeamPointer team_;
  std::string identity_;
  // Images of one size share it.
  std::optional<Encoder> encoder_;
  std::pair<int64_t, bool> encoder_use_;
  CodesSpool spool_;
  std::set<std::string> not_kept_;
};

Source open_row_mask(const fs::path& path, const Samples& data, const ReadOptions& used) {
  const Source& rows = data.rows;
  const bool one_row =
      !fs::is_directory(path) && kind_of_file(path) != FileKind::kText && read_array(path).shape().size() == 1;
  // It is laid out as the data is, but has only the features' columns.
  const ReadOptions layout{.transpose = used.transpose, .feature_axes = used.feature_axes};
  const Samples marks = open_samples(path, one_row ? ReadOptions{.feature_axes = 1} : layout, data.names);
  require(!data.rearranged || !marks.names.empty(),
          "the data's columns were matched to the model's by name, so the mask {} must name its columns too",
          path.string());
  Source mask = marks.rows;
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
  const Preprocessing& steps = preprocessing_of(saved.model);
  SparseCodes all = file.codes;
  all.means = per_sample(file, kMeans, steps.options.remove_mean.value_or(false));
  all.norms_taken = per_sample(file, kNorms, steps.options.normalise);
  return {all.rows(), atoms.size(1), [=](const at::Tensor& rows) {
            SparseCodes codes = all.select(rows);
            codes.values = codes.values.to(atoms.dtype());
            return decoded(codes, atoms, steps);
          }};
}

void write_next_image(ImageDecoder& images, const fs::path& out, const Note& note) {
  const std::vector<Image> pages = images.next_file(/*rounded=*/is_image_path(out));
  const std::optional<std::string> lost = lost_in(out, pages);
  save_image_file(out, pages);
  if (lost) note(fmt::format("{} cannot hold the image's {}", out.string(), *lost));
}

CodesFile encode_images(FileEncoder& encoder, const Encoding& job, const Note& note) {
  require(!job.labels, "--labels has no effect on images: leave it out");
  const std::optional<Masks> masks(job.mask);
  for (const fs::path& file : data_files(job.data, [&](const std::string& text) { note("Data: " + text); }))
    encoder.add_image_file(file, fs::is_directory(job.data) ? file.lexically_relative(job.data) : fs::path(), masks,
                           note);
  if (const Names lost = encoder.not_kept(); !lost.empty()) note("The codes do not keep the " + some_of(lost));
  return encoder.finish();
}

}  // namespace

CodesFile encode_file(const SavedModel& saved, const Encoding& job, const Note& note, const TeamPointer& team) {
  // The encoder would refuse too, but only once the data has been read.
  require(!job.mask || !preprocessing_of(saved.model).options.whiten,
          "the model whitens, which mixes missing entries into known ones: --mask needs a model that does not");
  FileEncoder encoder(saved, team);
  ReadOptions options = job.reading;
  // Images that were arrays in training are so again.
  if (!saved.reading.options.feature_axes && holds_images(job.data, options)) return encode_images(encoder, job, note);
  Samples samples = open_samples_like(saved.reading, saved.model.features(), job.data, options);
  note(fmt::format("Data: {}; {}", short_name(job.data), samples.in_words()));
  if (job.labels) samples.labels = RowLabels::of_file(*job.labels, samples.rows.size());
  encoder.add_rows(samples.rows, job.mask ? std::optional(open_row_mask(*job.mask, samples, options)) : std::nullopt,
                   job.data.string());
  CodesFile file = encoder.finish();
  file.labels = std::move(samples.labels);
  return file;
}

void decode_file(const SavedModel& saved, const CodesFile& file, const fs::path& out, const Paths& inputs,
                 bool overwrite, const Note& note) {
  if (!is_of_images(file)) {
    require(extension_of(out) == ".npy", "{}: signals go to a .npy file, or to an image if the codes came from one",
            out.string());
    check_output_file(out, inputs);
    write_npy(out, decoded_rows(saved, file), saved.model.dictionaries.front().scalar_type());
    return;
  }
  ImageDecoder images(file, decoded_rows(saved, file), patch_size(saved.model));
  if (images.names().empty()) {
    check_output_file(out, inputs);
    write_next_image(images, out, note);
    return;
  }
  plan_for_images(out, images.names(), inputs, overwrite).carry_out([&] {
    for (const fs::path& name : images.names()) write_next_image(images, out / name, note);
  });
}

}  // namespace ds2p::internal
