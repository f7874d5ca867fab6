#include <ds2p/algorithms/coding/coding.h>

#include <algorithm>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/reduction.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/kernels/cpu/simd/pages.h>

namespace ds2p::internal {

double Coding::rms_residual() const { return residuals.square().mean().sqrt().item<double>(); }

std::map<std::string, double> Coding::measures() const {
  return {{"residual", rms_residual()}, {"nonzeros", codes.mean_nonzeros()}};
}

at::Tensor Coding::costs(double cutoff) const { return residuals.square().add(codes.offsets.diff(), cutoff * cutoff); }

Coding Coding::select(const at::Tensor& picked) const {
  return {codes.select(picked), residuals.index_select(0, picked)};
}

Coding Coding::replace(const at::Tensor& picked, const Coding& others) const {
  return {codes.replace(picked, others.codes), residuals.index_copy(0, picked, others.residuals)};
}

Coding Coding::improve(const at::Tensor& picked, const Coding& others, double cutoff) const {
  const at::Tensor better = (others.costs(cutoff) < select(picked).costs(cutoff)).nonzero().squeeze(1);
  return replace(picked.index_select(0, better), others.select(better));
}

Coding code_blocks(const at::Tensor& dictionary, const Source& samples,
                   const std::function<SparseCodes(const at::Tensor&, const Block&)>& code) {
  const Source own = samples.own();
  const at::Tensor residuals = at::empty({own.size()}, at::kDouble);
  const auto code_block = [&](const Block& block, int /*worker*/) {
    const at::Tensor signals = own.slice(block.begin, block.end);
    SparseCodes codes = code(signals, block);
    const at::Tensor gaps = reconstruct(codes, dictionary).sub_(signals);
    residuals.slice(0, block.begin, block.end).copy_(gaps.norm(2, 1));
    return codes;
  };
  // Small parts that live long would pin the heap between the dense blocks, and it would grow as large as the data.
  constexpr size_t kPartsToJoin = 64;
  std::vector<SparseCodes> parts{SparseCodes::zeros(0, dictionary.size(0), dictionary.scalar_type())};
  std::vector<SparseCodes> recent;
  // Few samples are often the hardest ones, and still worth sharing out.
  const int64_t block_rows =
      own.size() < 2 * Source::kBlockRows ? std::max<int64_t>(ceil_div(own.size(), 4), 16) : Source::kBlockRows;
  reduce_blocks(own.size(), block_rows, code_block, [&](const SparseCodes& part) {
    recent.push_back(part);
    if (recent.size() == kPartsToJoin) parts.push_back(SparseCodes::concatenate(std::exchange(recent, {})));
  });
  parts.insert(parts.end(), recent.begin(), recent.end());
  return {samples.division().whole(SparseCodes::concatenate(parts)), samples.division().whole(residuals)};
}

Coding code_all(const at::Tensor& dictionary, const Source& samples, const CoderOptions& options,
                const Amendment& amend) {
  const Reduction small = reduced(dictionary, samples);
  const SparseCoder coder(small.dictionary, samples.size(), options);
  return code_blocks(small.dictionary, small.samples, [&](const at::Tensor& signals, const Block& /*block*/) {
    const SparseCodes codes = coder.encode(signals, options);
    return amend ? amend(small.dictionary, signals, codes) : codes;
  });
}

Coding refit_all(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes, bool nonnegative) {
  const Reduction small = reduced(dictionary, samples);
  const SparseCodes own = samples.division().own(codes);
  return code_blocks(small.dictionary, small.samples, [&](const at::Tensor& signals, const Block& block) {
    return refit(small.dictionary, signals, own.slice(block.begin, block.end), nonnegative);
  });
}

at::Tensor residuals_of(const at::Tensor& dictionary, const Source& samples, const SparseCodes& codes, int64_t first) {
  const at::Tensor residuals = dictionary.new_empty({codes.rows(), samples.features()});
  cpu::prefer_huge_pages(residuals.data_ptr(), residuals.nbytes());
  for_each_block(codes.rows(), Source::kBlockRows, [&](const Block& block, int /*worker*/) {
    at::Tensor rows = residuals.slice(0, block.begin, block.end);
    at::sub_out(rows, samples.slice(first + block.begin, first + block.end),
                reconstruct(codes.slice(block.begin, block.end), dictionary));
  });
  return residuals;
}

OmpOptions greedy_options(const at::Tensor& dictionary, const CodeBudget& budget) {
  return {.sparsity = std::min({budget.sparsity, dictionary.size(0), dictionary.size(1)}),
          .nonnegative = budget.nonnegative};
}

}  // namespace ds2p::internal
