#include <ds2p/algorithms/coders.h>

#include <algorithm>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/algorithms/coding/arguments.h>
#include <ds2p/algorithms/coding/model_coder.h>
#include <ds2p/core/error.h>
#include <ds2p/kernels/cpu/coders/coder.h>
#include <ds2p/kernels/ops/tensor_views.h>

namespace ds2p {

using namespace internal;

namespace {

template <typename T>
cpu::Batch<T> batch_view(const at::Tensor& signals, const at::Tensor& mask) {
  return {matrix_view<const T>(signals),
          mask.defined() ? matrix_view<const bool>(mask) : cpu::MatrixView<const bool>{}};
}

template <typename T>
SparseCodes join(const cpu::CodeBlocks<T>& blocks, int64_t rows, int64_t atoms) {
  int64_t entries = 0;
  for (const cpu::CodeBlock<T>& block : blocks) entries += std::ssize(block.values);
  SparseCodes codes{at::empty({rows + 1}, at::kLong), at::empty({entries}, at::kInt),
                    at::empty({entries}, c10::CppTypeToScalarType<T>::value), atoms};
  auto* offset = codes.offsets.data_ptr<int64_t>();
  auto* index = codes.indices.data_ptr<int32_t>();
  auto* value = codes.values.data_ptr<T>();
  *offset = 0;
  for (const cpu::CodeBlock<T>& block : blocks) {
    for (const int32_t count : block.counts) {
      offset[1] = offset[0] + count;
      ++offset;
    }
    index = std::ranges::copy(block.indices, index).out;
    value = std::ranges::copy(block.values, value).out;
  }
  return codes;
}

// How many signals of a typical length one signal costs as much as.
int64_t weight_of(const CoderOptions& options) {
  constexpr int64_t kLongest = 1024;
  if (std::holds_alternative<ThresholdOptions>(options)) return 0;
  const auto* greedy = std::get_if<OmpOptions>(&options);
  const int64_t steps = greedy ? greedy->sparsity : std::get<LassoOptions>(options).max_atoms.value_or(1);
  return std::max<int64_t>(std::min(steps, kLongest) / cpu::kTypicalSteps, 1);
}

}  // namespace

SparseCoder::SparseCoder(const at::Tensor& dictionary, int64_t expected_signals) {
  check_dictionary(dictionary);
  dtype_ = dictionary.scalar_type();
  atoms_ = dictionary.size(0);
  features_ = dictionary.size(1);
  AT_DISPATCH_FLOATING_TYPES(dtype_, "SparseCoder", [&] {
    kernel_ = cpu::make_coder(matrix_view<const scalar_t>(dictionary.contiguous()), expected_signals);
  });
}

SparseCoder::SparseCoder(const at::Tensor& dictionary, int64_t expected_signals, const CoderOptions& options)
    : SparseCoder(dictionary,
                  std::min<int64_t>(expected_signals, std::numeric_limits<int32_t>::max()) * weight_of(options)) {}

SparseCodes SparseCoder::encode(const at::Tensor& signals, const CoderOptions& options,
                                const at::Tensor& missing) const {
  check_signals(signals, features_, dtype_);
  const at::Tensor mask = checked_mask(missing, signals);
  std::visit([](const auto& chosen) { validate(chosen); }, options);
  if (const auto* greedy = std::get_if<OmpOptions>(&options)) {
    require(greedy->sparsity <= atoms_, "sparsity must be at most the dictionary's {} atoms, not {}", atoms_,
            greedy->sparsity);
  }

  const at::Tensor rows = signals.contiguous();
  const auto run = [&]<typename T>(const std::shared_ptr<const cpu::Coder<T>>& kernel, const auto& chosen) {
    return join(kernel->encode(batch_view<T>(rows, mask), chosen), rows.size(0), atoms_);
  };
  return std::visit(run, kernel_, options);
}

SparseCodes omp(const at::Tensor& dictionary, const at::Tensor& signals, const OmpOptions& options,
                const at::Tensor& missing) {
  return encode_once(dictionary, signals, options, missing);
}

SparseCodes lasso(const at::Tensor& dictionary, const at::Tensor& signals, const LassoOptions& options,
                  const at::Tensor& missing) {
  return encode_once(dictionary, signals, options, missing);
}

SparseCodes threshold(const at::Tensor& dictionary, const at::Tensor& signals, const ThresholdOptions& options,
                      const at::Tensor& missing) {
  return encode_once(dictionary, signals, options, missing);
}

SparseCodes refit(const at::Tensor& dictionary, const at::Tensor& signals, const SparseCodes& codes, bool nonnegative,
                  const at::Tensor& missing) {
  check_dictionary(dictionary);
  check_signals(signals, dictionary.size(1), dictionary.scalar_type());
  const SparseCodes checked = checked_supports(codes, dictionary);
  require(checked.rows() == signals.size(0), "codes must have the signals' {} rows, not {}", signals.size(0),
          checked.rows());
  const at::Tensor mask = checked_mask(missing, signals);
  return AT_DISPATCH_FLOATING_TYPES(dictionary.scalar_type(), "refit", [&] {
    const cpu::SparseView<scalar_t> supports{checked.offsets.const_data_ptr<int64_t>(),
                                             checked.indices.const_data_ptr<int32_t>(), nullptr, checked.rows()};
    return join(cpu::refit(matrix_view<const scalar_t>(dictionary.contiguous()),
                           batch_view<scalar_t>(signals.contiguous(), mask), supports, nonnegative),
                checked.rows(), checked.atoms);
  });
}

at::Tensor reconstruct(const SparseCodes& codes, const at::Tensor& dictionary) {
  check_dictionary(dictionary);
  const SparseCodes checked = checked_codes(codes, dictionary);
  at::Tensor signals = at::empty({checked.rows(), dictionary.size(1)}, dictionary.scalar_type());
  AT_DISPATCH_FLOATING_TYPES(dictionary.scalar_type(), "reconstruct", [&] {
    cpu::reconstruct(sparse_view<scalar_t>(checked), matrix_view<const scalar_t>(dictionary.contiguous()),
                     matrix_view<scalar_t>(signals));
  });
  return signals;
}

}  // namespace ds2p
