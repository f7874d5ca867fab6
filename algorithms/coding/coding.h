/// Passes of a coder over a source, and the interface through which a learner is handed its coder.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <ds2p/algorithms/coders.h>
#include <ds2p/core/model.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/source.h>

namespace ds2p::internal {

class State;

struct Coding {
  SparseCodes codes;     ///< [n, atoms]
  at::Tensor residuals;  ///< [n] float64: the norm of what each code leaves of its signal.

  [[nodiscard]] double rms_residual() const;
  /// What a learner's step reports of it.
  [[nodiscard]] std::map<std::string, double> measures() const;
  /// ‖residual‖² + cutoff²·nonzeros: [n] float64.
  [[nodiscard]] at::Tensor costs(double cutoff) const;
  [[nodiscard]] Coding select(const at::Tensor& picked) const;
  /// With the rows that `picked` [m] int64 names taken from `others`.
  [[nodiscard]] Coding replace(const at::Tensor& picked, const Coding& others) const;
  /// With those of the `picked` rows taken from `others` that lower their `costs`.
  [[nodiscard]] Coding improve(const at::Tensor& picked, const Coding& others, double cutoff) const;
};

/// Codes `samples` block by block with `code(signals, block)`. In a team, the blocks are of this process's own rows.
[[nodiscard]] Coding code_blocks(const at::Tensor& dictionary, const Source& samples,
                                 const std::function<SparseCodes(const at::Tensor&, const Block&)>& code);
/// With a coder, and then `amend(dictionary, signals, codes)` for each block if it is given. That may see the
/// dictionary and the signals `reduced`.
using Amendment = std::function<SparseCodes(const at::Tensor&, const at::Tensor&, const SparseCodes&)>;
[[nodiscard]] Coding code_all(const at::Tensor& dictionary, const Source& samples, const CoderOptions& options,
                              const Amendment& amend = nullptr);

/// Least squares on the supports of `codes`.
[[nodiscard]] Coding refit_all(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes,
                               bool nonnegative);

/// Y − XD [n, features], for the n samples from `first` on that `codes` are of.
[[nodiscard]] at::Tensor residuals_of(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes,
                                      int64_t first = 0);

/// What a code may hold.
struct CodeBudget {
  int64_t sparsity = 1;
  bool nonnegative = false;
  /// The sparsity limits the codes' mean length. Otherwise it limits each, as it must if they are to become atoms.
  bool is_mean = false;

  /// How far a coder may go on a hard sample, before its code is cut back.
  [[nodiscard]] int64_t longest_path() const { return 2 * sparsity + 16; }
};

/// OMP to the budget, or to as many atoms as `dictionary` can make independent.
[[nodiscard]] OmpOptions greedy_options(const at::Tensor& dictionary, const CodeBudget& budget);

/// The coding half of an alternation. It may carry a schedule, and supports, from call to call.
class CodingStep {
 public:
  virtual ~CodingStep() = default;

  /// dictionary [atoms, features] has unit rows, and the samples have an rms norm of 1.
  [[nodiscard]] virtual Coding code(const at::Tensor& dictionary, const Source& samples) = 0;
  /// What codes new samples the way the last call did.
  [[nodiscard]] virtual EncoderOptions encoder() const = 0;
  /// Whether a schedule of fixed length has run out, or none if the residual is to decide when to stop.
  [[nodiscard]] virtual std::optional<bool> exhausted() const { return std::nullopt; }
  /// Called when the next samples will be others than the last.
  virtual void forget_samples() {}
  virtual void exchange(State& /*state*/) {}
};

}  // namespace ds2p::internal
