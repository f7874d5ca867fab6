#include <ds2p/algorithms/coders.h>

#include <algorithm>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>
#include <ds2p/kernels/cpu/coders/coder.h>
#include <ds2p/kernels/tensor_views.h>

namespace ds2p {
namespace {

void check_tensor(std::string_view name, const at::Tensor& tensor, int64_t dimensions) {
  require(tensor.defined(), "{} must be a tensor, but is undefined", name);
  if (!tensor.is_cpu()) refuse("{} must be on the CPU, not on {}", name, tensor.device().str());
  require(tensor.layout() == at::kStrided, "{} must be a dense tensor", name);
  require(tensor.dim() == dimensions, "{} must have {} dimensions, not shape {}", name, dimensions, tensor.sizes());
}

void check_dtype(std::string_view name, const at::Tensor& tensor, at::ScalarType dtype) {
  require(tensor.scalar_type() == dtype, "{} must have dtype {}, not {}", name, c10::toString(dtype),
          c10::toString(tensor.scalar_type()));
}

void check_dictionary(const at::Tensor& dictionary) {
  check_tensor("dictionary", dictionary, 2);
  const at::ScalarType dtype = dictionary.scalar_type();
  require(dtype == at::kFloat || dtype == at::kDouble, "dictionary must have dtype Float or Double, not {}",
          c10::toString(dtype));
  require(dictionary.numel() > 0, "dictionary must have atoms and features, not shape {}", dictionary.sizes());
  require(dictionary.size(0) <= std::numeric_limits<int32_t>::max(), "dictionary has too many atoms to index: {}",
          dictionary.size(0));
}

void check_signals(const at::Tensor& signals, int64_t features, at::ScalarType dtype) {
  check_tensor("signals", signals, 2);
  check_dtype("signals", signals, dtype);
  require(signals.size(1) == features, "signals must have the dictionary's {} features, not {}", features,
          signals.size(1));
}

/// Returns the mask contiguous, or undefined as it came.
at::Tensor checked_mask(const at::Tensor& missing, const at::Tensor& signals) {
  if (!missing.defined()) return missing;
  check_tensor("missing", missing, 2);
  check_dtype("missing", missing, at::kBool);
  require(missing.sizes() == signals.sizes(), "missing must have the signals' shape {}, not {}", signals.sizes(),
          missing.sizes());
  return missing.contiguous();
}

template <typename T>
cpu::Batch<T> batch_view(const at::Tensor& signals, const at::Tensor& mask) {
  return {matrix_view<const T>(signals),
          mask.defined() ? matrix_view<const bool>(mask) : cpu::MatrixView<const bool>{}};
}

/// The kernels follow offsets and indices blindly. Returns the codes with contiguous tensors.
SparseCodes checked_codes(const SparseCodes& codes, const at::Tensor& dictionary) {
  check_tensor("codes.offsets", codes.offsets, 1);
  check_tensor("codes.indices", codes.indices, 1);
  check_dtype("codes.offsets", codes.offsets, at::kLong);
  check_dtype("codes.indices", codes.indices, at::kInt);
  require(codes.atoms == dictionary.size(0), "codes must have the dictionary's {} atoms, not {}", dictionary.size(0),
          codes.atoms);
  SparseCodes checked{codes.offsets.contiguous(), codes.indices.contiguous(), codes.values, codes.atoms};
  const std::span offsets(checked.offsets.const_data_ptr<int64_t>(), checked.offsets.numel());
  const std::span indices(checked.indices.const_data_ptr<int32_t>(), checked.indices.numel());
  require(!offsets.empty() && offsets.front() == 0 && offsets.back() == std::ssize(indices) &&
              std::ranges::is_sorted(offsets),
          "codes.offsets must ascend from 0 to the number of indices, {}", indices.size());
  uint32_t highest = 0;
  for (const int32_t index : indices) highest = std::max(highest, static_cast<uint32_t>(index));
  require(std::cmp_less(highest, codes.atoms), "codes.indices must be from 0 to {}, not {}", codes.atoms - 1,
          static_cast<int32_t>(highest));
  return checked;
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

SparseCodes encode_once(const at::Tensor& dictionary, const at::Tensor& signals, const CoderOptions& options,
                        const at::Tensor& missing) {
  check_tensor("signals", signals, 2);
  return SparseCoder(dictionary, missing.defined() ? 0 : signals.size(0), options).encode(signals, options, missing);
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
  const SparseCodes checked = checked_codes(codes, dictionary);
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
  SparseCodes checked = checked_codes(codes, dictionary);
  check_tensor("codes.values", codes.values, 1);
  check_dtype("codes.values", codes.values, dictionary.scalar_type());
  require(codes.entries() == codes.indices.numel(), "codes must have a value for each of its {} indices, not {}",
          codes.indices.numel(), codes.entries());
  checked.values = codes.values.contiguous();
  at::Tensor signals = at::empty({checked.rows(), dictionary.size(1)}, dictionary.scalar_type());
  AT_DISPATCH_FLOATING_TYPES(dictionary.scalar_type(), "reconstruct", [&] {
    cpu::reconstruct(sparse_view<scalar_t>(checked), matrix_view<const scalar_t>(dictionary.contiguous()),
                     matrix_view<scalar_t>(signals));
  });
  return signals;
}

}  // namespace ds2p
