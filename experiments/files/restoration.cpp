#include <ds2p/experiments/files/restoration.h>

#include <ATen/ATen.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/rows/working_type.h>
#include <ds2p/experiments/files/image_files.h>
#include <ds2p/imaging/restore.h>
#include <ds2p/io/file_kinds.h>
#include <ds2p/io/folders.h>
#include <ds2p/io/images/image_file.h>
#include <ds2p/io/inputs.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

// One plane of a page. All are [height, width, …], and the flags have one channel.
struct Piece {
  at::Tensor pixels;
  at::Tensor no_data;
  at::Tensor marked;  // By the mask, or with none wherever there is no data.
};

struct Treatment {
  Paths inputs;  // Beside the images.
  std::optional<Masks> masks;
  bool colour = false;  // Whether three bands are to be taken for colours.
  bool fills = false;   // Whether the marked pixels then have data.
  std::function<void(const Piece&)> check;
  std::function<at::Tensor(const Piece&, const OnProgress&)> restore;
  std::function<std::string()> sum_up;  // The pieces since it was last called.
};

struct Page {
  std::vector<Piece> pieces;
  at::Tensor still_missing;
};

Page page_of(const Image& image, const at::Tensor& marks, const Treatment& treatment) {
  const at::Tensor missing = image.missing();
  const at::Tensor marked = marks.defined() ? marks.expand_as(missing) : missing;
  Page page{{}, treatment.fills ? missing & ~marked : missing};
  for (const Plane& plane : image.planes(treatment.colour))
    page.pieces.push_back({plane.of(image.pixels), plane.of(missing).any(2, true), plane.of(marked).any(2, true)});
  return page;
}

class Restorer {
 public:
  // Checks everything.
  Restorer(const fs::path& file, fs::path place, const Treatment& treatment)
      : from_picture_(is_image_path(file)),
        place_(std::move(place)),
        treatment_(treatment),
        file_(open_image_file(file)) {
    if (const auto lost = lost_in(place_, file_.pages))
      refuse("{} cannot hold the {} of {}: write .tif or .npy instead", place_.string(), *lost, file.string());
    marks_ = treatment.masks ? treatment.masks->of(file, file_.pages) : std::vector<at::Tensor>(file_.pages.size());
    for (size_t index = 0; index < file_.pages.size(); ++index) {
      for (const Piece& piece : page_of(file_.pages[index], marks_[index], treatment).pieces) {
        ++pieces_;
        if (!is_blank(piece)) in_context(file.string(), [&] { treatment.check(piece); });
      }
    }
  }

  void write(const Restoration& job) {
    const Names lost = tags_lost_in(place_, file_);
    int64_t done = 0;
    const OnProgress on_progress = [&](double share) {
      if (job.on_progress) job.on_progress((done + share) / pieces_);
    };
    for (size_t index = 0; index < file_.pages.size(); ++index) {
      Image& image = file_.pages[index];
      const Page page = page_of(image, marks_[index], treatment_);
      std::vector<at::Tensor> planes;
      for (const Piece& piece : page.pieces) {
        planes.push_back(is_blank(piece) ? piece.pixels.to(working_type(piece.pixels.scalar_type()))
                                         : treatment_.restore(piece, on_progress));
        ++done;
      }
      // From an image file to an array, there is no reason to round.
      if (from_picture_ && !is_image_path(place_)) image.pixels = image.pixels.to(planes.front().dtype());
      if (image.alpha.defined()) image.alpha = image.alpha.to(image.pixels.dtype());
      image.set_values(at::cat(planes, 2), page.still_missing);
    }
    save_image_file(place_, file_.pages);
    job.note(fmt::format("Wrote {} ({}{}; {})", place_.string(), file_.in_words(),
                         file_.pages.front().alpha.defined() ? ", with alpha as it was" : "", treatment_.sum_up()));
    if (!lost.empty()) job.note(fmt::format("{} does not keep the {}", place_.string(), some_of(lost)));
  }

 private:
  static bool is_blank(const Piece& piece) { return piece.no_data.all().item<bool>(); }

  bool from_picture_;
  fs::path place_;
  const Treatment& treatment_;
  ImageFile file_;
  std::vector<at::Tensor> marks_;
  int64_t pieces_ = 0;
};

void restore_files(const Restoration& job, const Treatment& treatment) {
  Paths inputs = data_files(job.input, [&](const std::string& text) { job.note("Data: " + text); }, job.out);
  Paths names;
  for (fs::path& file : inputs) names.push_back(std::exchange(file, file_of(file)).lexically_relative(job.input));
  inputs.insert(inputs.end(), treatment.inputs.begin(), treatment.inputs.end());
  if (!fs::is_directory(job.input)) {
    check_output_file(job.out, inputs);
    Restorer(job.input, job.out, treatment).write(job);
    return;
  }
  const FolderPlan plan = plan_for_images(job.out, names, inputs, job.overwrite);
  for (const fs::path& name : names) const Restorer checked(job.input / name, job.out / name, treatment);
  plan.carry_out([&] {
    for (const fs::path& name : names) Restorer(job.input / name, job.out / name, treatment).write(job);
  });
}

// Papers give σ out of 255 or out of 1, whatever the image's own units are.
std::string doubt_about(double sigma, const Piece& piece) {
  const double white = white_of(piece.pixels.scalar_type());
  const at::Tensor known = piece.pixels.to(at::kDouble).masked_select(~piece.no_data);
  const auto range = (known.max() - known.min()).item<double>();
  const bool faint = sigma > 0 && white > 1 && (sigma < 1 || sigma < range / 1000);
  const bool huge = white == 1 && sigma > range && sigma >= 1;
  if (!faint && !huge) return "";
  return fmt::format(", but in the image's own units, where white is {}: for {} out of {}, pass --sigma {:.4g}", white,
                     sigma, sigma < 1 ? 1 : 255, sigma * white / (sigma < 1 ? 1 : 255));
}

}  // namespace

void denoise_files(const Restoration& job, DenoiseOptions options, const std::optional<fs::path>& model) {
  if (model) options.model = open_model(*model).model;
  const auto options_for = [&](const Piece& piece) {
    DenoiseOptions own = options;
    if (const double white = white_of(piece.pixels.scalar_type()); white > 1) own.white = white;
    if (piece.no_data.any().item<bool>()) own.missing = piece.no_data;
    return own;
  };
  std::vector<double> sigmas;
  std::string doubt;
  const auto restore = [&](const Piece& piece, const OnProgress& on_progress) {
    if (options.sigma && sigmas.empty()) doubt = doubt_about(*options.sigma, piece);
    const Denoised denoised = denoise(piece.pixels, options_for(piece), on_progress);
    sigmas.push_back(denoised.sigma);
    return denoised.image;
  };
  const auto sum_up = [&]() -> std::string {
    if (sigmas.empty()) return "no pixel has data";
    const auto [least, most] = std::ranges::minmax(std::exchange(sigmas, {}));
    return fmt::format("σ = {:.4g}{}, {}{}", least, most > least ? fmt::format(" to {:.4g}", most) : "",
                       options.sigma ? "as given" : "estimated", doubt);
  };
  restore_files(job, {.inputs = model ? Paths{model_file_of(*model)} : Paths{},
                      .masks = std::nullopt,
                      .colour = options.model && preprocessing_of(*options.model).options.colour,
                      .check = [&](const Piece& piece) { check_denoising(piece.pixels, options_for(piece)); },
                      .restore = restore,
                      .sum_up = sum_up});
}

void inpaint_files(const Restoration& job, const std::optional<fs::path>& mask, int64_t seed) {
  int64_t filled = 0;
  int64_t all = 0;
  const auto check = [&](const Piece& piece) { check_inpainting(piece.pixels, piece.marked | piece.no_data); };
  const auto restore = [&](const Piece& piece, const OnProgress& on_progress) {
    filled += piece.marked.count_nonzero().item<int64_t>();
    all += piece.marked.numel();
    return inpaint(piece.pixels, piece.marked | piece.no_data, seed, on_progress);
  };
  const auto sum_up = [&] {
    const char* hint = mask ? ": a mask is white where a pixel is missing" : ": --mask says which are missing";
    const int64_t count = std::exchange(filled, 0);
    return fmt::format("{} of {} pixels filled{}", count, std::exchange(all, 0), count == 0 ? hint : "");
  };
  restore_files(job, {.inputs = mask ? files_read_from(*mask) : Paths{},
                      .masks = std::optional<Masks>(mask),
                      .fills = true,
                      .check = check,
                      .restore = restore,
                      .sum_up = sum_up});
}

}  // namespace ds2p::internal
