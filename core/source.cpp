#include <ds2p/core/source.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/core/error.h>
#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p {

using namespace internal;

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

Source Source::sparse(int64_t size, int64_t features, SparseReader reader) {
  Source source(size, features, [reader](const at::Tensor& indices) { return reader(indices).to_dense(); });
  source.sparse_reader_ = std::move(reader);
  return source;
}

SparseCodes Source::sparse_rows(const at::Tensor& indices) const { return sparse_reader_(indices); }

SparseCodes Source::sparse_slice(int64_t begin, int64_t end) const { return sparse_rows(at::arange(begin, end)); }

at::Tensor Source::norms(int64_t begin, int64_t end) const {
  return is_sparse() ? sparse_slice(begin, end).norms() : at::norm(slice(begin, end).to(at::kDouble), 2, 1);
}

Source Source::reindexed(int64_t size, const std::function<at::Tensor(const at::Tensor&)>& places) const {
  if (is_sparse())
    return sparse(size, features_,
                  [read = sparse_reader_, places](const at::Tensor& picked) { return read(places(picked)); });
  return {size, features_, [whole = *this, places](const at::Tensor& picked) { return whole.rows(places(picked)); }};
}

Source Source::subset(const at::Tensor& indices) const {
  return reindexed(indices.size(0), [indices](const at::Tensor& picked) { return indices.index_select(0, picked); })
      .divided(division().subset(indices));
}

Source Source::sample(int64_t count, Random random) const {
  return subset(at::tensor(random.choose(std::min(count, size_), size_), at::kLong));
}

Source Source::map(std::function<at::Tensor(const at::Tensor&)> transform) const {
  const auto read = [raw = *this, transform = std::move(transform)](const at::Tensor& picked) {
    return transform(raw.rows(picked));
  };
  return Source(size_, features_, read).divided(division());
}

Source Source::map_entries(const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& transform) const {
  const auto dense = [raw = *this, transform](const at::Tensor& picked) {
    return transform(raw.rows(picked), picked.unsqueeze(1));
  };
  const auto compressed = [read = sparse_reader_, transform](const at::Tensor& picked) {
    SparseCodes rows = read(picked);
    rows.values = transform(rows.values, picked.index_select(0, rows.entry_rows()));
    return rows;
  };
  return (is_sparse() ? sparse(size_, features_, compressed) : Source(size_, features_, dense)).divided(division());
}

const Division& Source::division() const {
  static const Division alone;
  return division_ ? *division_ : alone;
}

at::Tensor Source::gathered() const { return division().whole(own().cached().all()); }

Source Source::undivided() const { return divided({}); }

Source Source::divided(const Division& division) const {
  Source source = *this;
  source.division_ = division.team() ? std::make_shared<const Division>(division) : nullptr;
  source.own_memory_ = at::Tensor();
  return source;
}

Source Source::own() const {
  if (!division().team() || size_ == 0) return undivided();
  if (own_memory_.defined()) return own_memory_;
  if (division().positions().numel() == 0) return slice(0, 1).slice(0, 0, 0);
  return undivided().subset(division().positions());
}

Source Source::cached() const {
  if (!reader_ || is_sparse() || size_ == 0 || own_memory_.defined()) return *this;
  const Source mine = own();
  if (mine.size() * features_ > kMaxCachedValues) return *this;
  at::Tensor memory = mine.slice(0, std::min<int64_t>(mine.size(), 1)).new_empty({mine.size(), features_});
  for_each_block(mine.size(), kBlockRows, [&](const Block& block, int /*worker*/) {
    memory.slice(0, block.begin, block.end).copy_(mine.slice(block.begin, block.end));
  });
  if (!division().team()) return memory;
  const auto read = [raw = *this, memory](const at::Tensor& picked) {
    const at::Tensor places = raw.division().own_places(picked);
    return places.defined() ? memory.index_select(0, places) : raw.rows(picked);
  };
  Source source = Source(size_, features_, read).divided(division());
  source.own_memory_ = memory;
  return source;
}

}  // namespace ds2p
