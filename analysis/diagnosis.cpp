#include <ds2p/analysis/diagnosis.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/analysis/verdict/ambiguity.h>
#include <ds2p/analysis/verdict/missing_atoms.h>
#include <ds2p/analysis/verdict/standout.h>
#include <ds2p/core/linalg/overlaps.h>
#include <ds2p/core/linalg/rows.h>
#include <ds2p/core/runtime/cancellation.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/text/wording.h>
#include <ds2p/data/preprocessing.h>
#include <ds2p/data/rows/bounded_sample.h>
#include <ds2p/data/rows/survey.h>

namespace ds2p {

using namespace internal;

namespace {

// No noise excuses a residual of more than this share of the rms signal norm.
constexpr double kLargestTolerance = 0.6;
constexpr double kMostUnexplained = 0.3;
constexpr double kMostSystematic = 0.15;

// An atom that the noise leaves this uncertain may be further from the truth than a duplicate is.
constexpr double kLargestError = 0.1;
// How many standard deviations above chance a count of misses must be.
constexpr double kDeviations = 5;
// The lengths of made-up codes are guessed, so their misses may fall short by this factor.
constexpr double kGuessedLengths = 1.25;
// Of the usual atom's uses: a new atom that helps fewer samples may only suit the coder.
constexpr double kLeastShareOfUses = 0.1;

double mean_of(const at::Tensor& flags) { return flags.to(at::kDouble).mean().item<double>(); }

std::vector<int64_t> places_of(const at::Tensor& flags) {
  const at::Tensor places = flags.nonzero().squeeze(1).contiguous();
  return {places.const_data_ptr<int64_t>(), places.const_data_ptr<int64_t>() + places.numel()};
}

// The rms norm of the rows, but for the few that are far longer than most.
double usual_scale(const Source& rows) {
  constexpr double kFar = 4;
  const at::Tensor norms = rows.norms(0, rows.size());
  const at::Tensor middle = norms.median();
  return ((norms / middle).clamp_max(kFar).square().mean().sqrt() * middle).item<double>();
}

// What the samples say of each of the deepest atoms.
struct Evidence {
  at::Tensor uses;       // [atoms] int64
  at::Tensor poor;       // [atoms] bool
  at::Tensor ambiguous;  // [atoms] bool
  // With sparse data, how far an atom may be off. Then the upper layers are judged too.
  std::optional<double> error = std::nullopt;
};

struct Doubts {
  std::vector<DoubtfulAtoms> layers;
  bool loose = false;  // Some upper atom is not even the one incoherent choice.
};

Doubts list_doubts(const Model& model, bool nonnegative, Evidence evidence) {
  auto& [uses, poor, ambiguous, error] = evidence;
  Doubts doubts;
  for (int64_t l = 0; l < model.depth(); ++l) {
    const at::Tensor atoms = unit_rows(product(at::TensorList(model.dictionaries).slice(l)));

    const at::Tensor rare = uses < kVouchingUses;
    doubts.layers.push_back({model.span(l), places_of(rare), places_of(duplicates_among(atoms, uses, nonnegative)),
                             places_of(poor), places_of(ambiguous)});
    if (l + 1 == model.depth()) break;
    const at::Tensor trusted = (l == 0 ? ~rare : uses > 0).nonzero().squeeze(1);
    const double least_weight = std::max(kDeviations * error.value_or(0), kRoundingResidual);
    SparseCodes users =
        SparseCodes::from_dense(at::hardshrink(unit_rows(model.dictionaries[l]), least_weight)).select(trusted);
    ambiguous = at::zeros({users.atoms}, at::kBool);
    if (error) {
      const at::Tensor above = product(at::TensorList(model.dictionaries).slice(l + 1));
      users = without_needless(above, users, replaceable_atoms(above, users, least_weight).freely, least_weight);
      const Replaceable replaceable = replaceable_atoms(above, users, least_weight);
      ambiguous = replaceable.any;
      doubts.loose = doubts.loose || replaceable.freely.any().item<bool>();
    }
    uses = uses_of(users);
    // An upper atom is poor if most of the atoms that mix it are.
    poor = 2 * uses_of(users.select(poor.index_select(0, trusted).nonzero().squeeze(1))) > uses;
  }
  return doubts;
}

std::string doubts_in_words(const std::vector<DoubtfulAtoms>& layers) {
  std::string words;
  for (const auto& [kind, adjective] : kDoubts) {
    size_t count = 0;
    for (const DoubtfulAtoms& layer : layers) count += (layer.*kind).size();
    if (count > 0) words += "; " + counted(count, fmt::format("{} atom", adjective));
  }
  return words;
}

size_t doubted_count(const DoubtfulAtoms& layer) {
  std::set<int64_t> atoms;
  for (const auto& [kind, adjective] : kDoubts) atoms.insert((layer.*kind).begin(), (layer.*kind).end());
  return atoms.size();
}

std::string numbered(std::string_view noun, const std::vector<int64_t>& places) {
  return listed(noun, places | std::views::transform([](int64_t place) { return std::to_string(place); }) |
                          std::ranges::to<std::vector>());
}

// "layer 3's atoms 7 and 19", or nothing if the upper layers are pinned down.
std::string ambiguous_upper_atoms(const std::vector<DoubtfulAtoms>& layers) {
  std::vector<std::string> parts;
  for (const DoubtfulAtoms& layer : std::span(layers).subspan(1)) {
    if (!layer.ambiguous.empty())
      parts.push_back(fmt::format("{} of {}", numbered("atom", layer.ambiguous), layer.span.label()));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

// Atoms whose users are mostly unexplained, more often than those of other atoms by a binomial test, and more often
// than among made-up samples.
at::Tensor poor_atoms(const Explanation& real, const Explanation& made_up, int64_t sparsity) {
  const auto misses_in = [&](const Explanation& some) {
    return uses_of(some.coding.codes.select((~some.explained).nonzero().squeeze(1)).keep_largest(sparsity));
  };
  const at::Tensor misses = misses_in(real);
  const at::Tensor uses = (uses_of(real.sound_codes()) + misses).to(at::kDouble);
  const at::Tensor rate = misses.sum() / uses.sum();
  return (misses >= kVouchingUses) & (2 * misses >= uses) &
         (misses - rate * uses > kDeviations * (rate * (1 - rate) * uses).sqrt()) & (misses_in(made_up) < misses);
}

// Atoms that are well off the midpoint with their nearest neighbour, though at their usual `entries` [atoms] that
// midpoint would add less to a residual than the noise does.
at::Tensor twin_atoms(const Hearing& hearing, const at::Tensor& entries) {
  const at::Tensor cosines = overlaps_with_earlier(hearing.dictionary, hearing.budget.nonnegative);
  const at::Tensor offsets = ((1 - cosines) / 2).sqrt();
  return (offsets > kLargestError) & (offsets * entries < hearing.noise.residual);
}

// What is wrong with the deepest atoms of sparse data, if anything. Fills in the `evidence`.
std::optional<std::string> find_fault(const Hearing& hearing, Evidence& evidence) {
  const Explanation& real = hearing.explanation;
  const SparseCodes codes = real.sound_codes();
  const int64_t unexplained = real.unexplained();
  const int64_t samples = hearing.samples.size(0);
  bool too_many = false;
  if (unexplained >= kVouchingUses) {
    const Explanation made_up = explain_made_up(hearing);
    const double by_chance = (made_up.unexplained() + 0.5) * samples / made_up.explained.numel();
    evidence.poor = poor_atoms(real, made_up, hearing.budget.sparsity);
    too_many = unexplained >= kGuessedLengths * by_chance + kDeviations * std::sqrt(by_chance) + kVouchingUses;
  }
  // Least squares leaves an atom off by the noise over the root of its entries' energy.
  const at::Tensor energies =
      at::zeros({codes.atoms}, at::kDouble).index_add_(0, codes.indices, codes.values.to(at::kDouble).square());
  const at::Tensor used = evidence.uses > 0;
  const at::Tensor errors = hearing.noise.residual / energies.sqrt();
  evidence.error = errors.masked_select(used).median().item<double>();
  const at::Tensor entangled = entangled_atoms(codes);
  const at::Tensor twins = used & twin_atoms(hearing, (energies / evidence.uses).sqrt());
  evidence.ambiguous = entangled | twins | (used & (errors > kLargestError));

  const auto usual_uses = evidence.uses.masked_select(used).median().item<double>();
  const int64_t users = users_of_a_new_atom(hearing);
  if (users >= std::max(2.0 * kVouchingUses, kLeastShareOfUses * usual_uses))
    return fmt::format("an atom is missing: one more would explain {} of the {} samples", users, samples);
  if (too_many && users < kVouchingUses && unexplained_are_junk(hearing)) too_many = false;
  if (too_many || evidence.poor.any().item<bool>())
    return fmt::format("atoms are missing or wrong: {} of {} samples stay unexplained", unexplained, samples);
  if (!hearing.noise.is_rounding()) {
    const Refitting refitting = try_refitting(hearing);
    evidence.poor = refitting.moves > kLargestError;
    if (refitting.systematic_share > kMostSystematic || evidence.poor.any().item<bool>())
      return "the atoms are not exact: part of the residual is their error and not noise";
  }
  if (entangled.any().item<bool>())
    return "the samples are explained, but some atoms appear so often with others that mixtures of them would do as "
           "well";
  if (twins.any().item<bool>()) return "two atoms are so alike that the noise could hide one true atom between them";
  if (evidence.ambiguous.any().item<bool>()) return "too few samples use some atoms to pin them down through the noise";
  return std::nullopt;
}

Source prepared(const Model& model, const Source& signals) {
  return model.preprocessing && signals.features() == model.features() ? model.preprocessing->apply_to(signals)
                                                                       : signals;
}

class Judge {
 public:
  Judge(const Model& model, const CodeBudget& budget, const Source& training, const Source& held_out)
      : model_(model), budget_(budget), atoms_(unit_rows(product(model.dictionaries)).contiguous()) {
    const auto sample = [&](const Source& all) {
      return bounded_sample(all.undivided(), atoms_.size(0), budget.sparsity, 0);
    };
    const Source rows = survey(sample(training)).nonzero;
    const auto scaled = [scale = usual_scale(rows), dtype = atoms_.dtype()](const at::Tensor& values,
                                                                            const at::Tensor& /*rows*/) {
      constexpr double kLargest = 1e12;  // Its square fits any type.
      return (values.to(at::kDouble) / scale).clamp_(-kLargest, kLargest).to(dtype);
    };
    training_ = rows.map_entries(scaled).cached();
    if (held_out.size() > 0) held_out_ = sample(held_out).map_entries(scaled).cached();
  }

  Diagnosis run(const std::optional<Standout>& standout) {
    // A glance tells natural data, for which the rest is only detail.
    constexpr int64_t kGlanceRows = 1024;
    const Source few = training_.sample(kGlanceRows, Random(0, "noise")).cached();
    const BudgetFit glance = first_fit(atoms_, few, budget_, kRoundingResidual);
    const NoiseLevel noise(glance, atoms_, budget_.sparsity);
    verdict_ = {
        .sparsity = budget_.sparsity, .noise = glance.coding.residuals.median().item<double>(), .standout = standout};
    if (!standout && noise.tolerance < kLargestTolerance && looks_sparse(atoms_, few, budget_, noise))
      return judge_sparse(noise);
    const double tolerance = std::min(noise.tolerance, kLargestTolerance);
    verdict_.explained = mean_of(glance.coding.residuals <= tolerance);
    finish_by(CancelScope::current(), [&] { describe_fit(tolerance); });
    return approximate();
  }

 private:
  Diagnosis conclude(Finding finding, const std::string& message) {
    verdict_.finding = finding;
    verdict_.message = message + doubts_in_words(verdict_.doubtful);
    return verdict_;
  }

  Diagnosis approximate() {
    const std::string fit =
        fmt::format("the fit is approximate: codes of {} leave a median residual of {:.2g} of the signal",
                    counted(budget_.sparsity, "atom"), verdict_.noise);
    return conclude(Finding::kApproximate,
                    verdict_.standout ? fmt::format("{}; {}", fit, verdict_.standout->in_words()) : fit);
  }

  void describe_fit(double tolerance) {
    if (held_out_)
      verdict_.held_out_explained = mean_of(pruned_omp(atoms_, *held_out_, budget_).residuals <= tolerance);
    const BudgetFit fit{pruned_omp(atoms_, training_, budget_), 0, tolerance};
    const at::Tensor none = at::zeros({atoms_.size(0)}, at::kBool);
    verdict_.doubtful = list_doubts(model_, budget_.nonnegative, {fit.uses(), none, none}).layers;
  }

  [[nodiscard]] Hearing hear(const NoiseLevel& noise) const {
    const at::Tensor samples = held_out_ ? at::cat({training_.all(), held_out_->all()}) : training_.all();
    return without_spares({atoms_, samples, budget_, noise, explain(atoms_, samples, budget_, noise)});
  }

  Diagnosis judge_sparse(const NoiseLevel& noise) {
    const Hearing hearing = hear(noise);
    const Explanation& real = hearing.explanation;
    verdict_.explained = mean_of(real.explained.slice(0, 0, training_.size()));
    if (held_out_) verdict_.held_out_explained = mean_of(real.explained.slice(0, training_.size()));
    const SparseCodes codes = real.sound_codes();
    const at::Tensor none = at::zeros({codes.atoms}, at::kBool);
    Evidence evidence{uses_of(codes), none, none};
    const bool hopeless = codes.entries() == 0 ||
                          std::min(verdict_.explained, verdict_.held_out_explained.value_or(1)) < 1 - kMostUnexplained;
    const std::optional<std::string> fault = hopeless ? std::nullopt : find_fault(hearing, evidence);
    const Doubts doubts = list_doubts(model_, budget_.nonnegative, evidence);
    verdict_.doubtful = doubts.layers;
    if (hopeless) return approximate();
    return fault ? conclude(Finding::kIncomplete, *fault) : clear(hearing, doubts.loose);
  }

  // The product has passed every test.
  Diagnosis clear(const Hearing& hearing, bool loose) {
    if (2 * doubted_count(verdict_.doubtful.front()) > static_cast<size_t>(atoms_.size(0)))
      return conclude(Finding::kIncomplete, "the samples are explained, but most atoms are doubtful: ask for fewer");
    const std::string upper = ambiguous_upper_atoms(verdict_.doubtful);
    if (loose) {
      return conclude(
          Finding::kIncomplete,
          fmt::format(
              "the data pins down the product of the layers, but not {} (counting from 0): others would fit as well",
              upper));
    }
    std::string but;
    if (const int64_t left = hearing.explanation.unexplained(); left > 0)
      but = fmt::format(", but for {} of {} that suggest no other atom", left, hearing.samples.size(0));
    if (!upper.empty()) {
      but += fmt::format(
          "; the data pins down the product of the layers, and {} (counting from 0) only as the least coherent of "
          "several that fit",
          upper);
    }
    if (hearing.noise.is_rounding())
      return conclude(Finding::kExact, "no atom is missing: the samples are explained to rounding" + but);
    return conclude(
        Finding::kNoisy,
        fmt::format("no atom seems missing: the samples are explained up to an even residual of {:.2g} of the signal{}",
                    verdict_.noise, but));
  }

  const Model& model_;
  CodeBudget budget_;
  at::Tensor atoms_;
  Source training_ = at::empty({0, 0});
  std::optional<Source> held_out_;
  Diagnosis verdict_;
};

}  // namespace

Diagnosis diagnose(const Model& model, const Source& training, const Source& held_out,
                   const std::optional<Standout>& standout) {
  const std::optional<int64_t> length = model.code_length();
  if (!length) refuse("the model has no sparsity to be judged at: set model.budget, or OMP as model.encoder");
  check_stack(model.dictionaries);
  require(training.features() == model.features(), "training has {} features, but the model has {}",
          training.features(), model.features());
  const SerialScope serial;
  return Judge(model, {*length, model.encoder && model.encoder->nonnegative()}, prepared(model, training),
               prepared(model, held_out))
      .run(standout);
}

Diagnosis diagnose(const Model& model, const Source& training, const at::Tensor& held_out) {
  return diagnose(model, training, held_out.defined() ? held_out : at::empty({0, 0}),
                  find_standout(prepared(model, training.undivided())));
}

std::string Standout::in_words() const {
  const std::string energy = fmt::format("{:.1f}% of the data's energy", std::floor(1000 * std::min(share, 1.0)) / 10);
  if (is_mean()) return fmt::format("the mean sample holds {}: try --centre", energy);
  const bool several = (rows.empty() ? columns : rows).size() > 1;
  const auto holds = fmt::format("(counting from 0) hold{} {}", several ? "" : "s", energy);
  const char* them = several ? "them" : "it";
  if (rows.empty()) return fmt::format("{} {}: rescale or remove {}", numbered("column", columns), holds, them);
  return fmt::format("{}{} {}: correct or remove {}, or try --normalise", numbered("row", rows),
                     columns.empty() ? "" : ", at " + numbered("column", columns), holds, them);
}

}  // namespace ds2p
