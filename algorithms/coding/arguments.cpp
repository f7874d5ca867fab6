#include <ds2p/algorithms/coding/arguments.h>

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

void check_dtype(std::string_view name, const at::Tensor& tensor, at::ScalarType dtype) {
  require(tensor.scalar_type() == dtype, "{} must have dtype {}, not {}", name, c10::toString(dtype),
          c10::toString(tensor.scalar_type()));
}

}  // namespace

void check_tensor(std::string_view name, const at::Tensor& tensor, int64_t dimensions) {
  require(tensor.defined(), "{} must be a tensor, but is undefined", name);
  if (!tensor.is_cpu()) refuse("{} must be on the CPU, not on {}", name, tensor.device().str());
  require(tensor.layout() == at::kStrided, "{} must be a dense tensor", name);
  require(tensor.dim() == dimensions, "{} must have {} dimensions, not shape {}", name, dimensions, tensor.sizes());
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

at::Tensor checked_mask(const at::Tensor& missing, const at::Tensor& signals) {
  if (!missing.defined()) return missing;
  check_tensor("missing", missing, 2);
  check_dtype("missing", missing, at::kBool);
  require(missing.sizes() == signals.sizes(), "missing must have the signals' shape {}, not {}", signals.sizes(),
          missing.sizes());
  return missing.contiguous();
}

SparseCodes checked_supports(const SparseCodes& codes, const at::Tensor& dictionary) {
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

SparseCodes checked_codes(const SparseCodes& codes, const at::Tensor& dictionary) {
  SparseCodes checked = checked_supports(codes, dictionary);
  check_tensor("codes.values", codes.values, 1);
  check_dtype("codes.values", codes.values, dictionary.scalar_type());
  require(codes.entries() == codes.indices.numel(), "codes must have a value for each of its {} indices, not {}",
          codes.indices.numel(), codes.entries());
  checked.values = codes.values.contiguous();
  return checked;
}

}  // namespace ds2p::internal
