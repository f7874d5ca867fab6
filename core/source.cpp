#include <ds2p/core/source.h>

#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/parallel.h>

namespace ds2p {
namespace {

constexpr int64_t kMaxCachedValues = int64_t{1} << 25;

int64_t checked_rows(const at::Tensor& signals) {
  require(signals.defined() && signals.dim() == 2, "signals must be a matrix [samples, features]");
  return signals.size(0);
}

}  // namespace

Source::Source(int64_t size, int64_t features, Reader reader)
    : size_(size), features_(features), reader_(std::move(reader)) {}

Source::Source(const at::Tensor& signals)
    : size_(checked_rows(signals)), features_(signals.size(1)), memory_(signals.detach().cpu()) {}

at::Tensor Source::rows(const at::Tensor& indices) const {
  return (reader_ ? reader_(indices) : memory_.index_select(0, indices)).contiguous();
}

at::Tensor Source::slice(int64_t begin, int64_t end) const {
  return reader_ ? rows(at::arange(begin, end)) : memory_.slice(0, begin, end).contiguous();
}

Source Source::subset(const at::Tensor& indices) const {
  return {indices.size(0), features_,
          [whole = *this, indices](const at::Tensor& picked) { return whole.rows(indices.index_select(0, picked)); }};
}

Source Source::map(std::function<at::Tensor(const at::Tensor&)> transform) const {
  return {size_, features_, [raw = *this, transform = std::move(transform)](const at::Tensor& picked) {
            return transform(raw.rows(picked));
          }};
}

Source Source::cached() const {
  if (!reader_ || size_ == 0 || size_ * features_ > kMaxCachedValues) return *this;
  const at::Tensor memory = slice(0, 1).new_empty({size_, features_});
  for_each_block(size_, kBlockRows, [&](const Block& block, int /*worker*/) {
    memory.slice(0, block.begin, block.end).copy_(slice(block.begin, block.end));
  });
  return memory;
}

}  // namespace ds2p
