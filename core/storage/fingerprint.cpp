#include <ds2p/core/storage/fingerprint.h>

#include <bit>
#include <cstring>
#include <span>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <ds2p/core/runtime/division.h>
#include <ds2p/core/runtime/parallel.h>
#include <ds2p/core/sparse_codes.h>

namespace ds2p::internal {

// Each part is a bijection of the state, so a change to one word always shows.
void Fingerprint::mix(uint64_t word) { state_ = std::rotl((state_ ^ word) * 0x9e3779b97f4a7c15U, 29); }

void Fingerprint::add(const at::Tensor& tensor) {
  const at::Tensor values = tensor.cpu().contiguous();
  mix(static_cast<const char*>(values.const_data_ptr()), values.nbytes());
}

void Fingerprint::mix(const char* bytes, size_t size) {
  mix(size);
  uint64_t word = 0;
  size_t done = 0;
  for (; done + sizeof word <= size; done += sizeof word) {
    std::memcpy(&word, bytes + done, sizeof word);
    mix(word);
  }
  for (; done < size; ++done) mix(static_cast<unsigned char>(bytes[done]));
}

// Each row is hashed with its position, and the hashes are added, which can be done in any order.
void Fingerprint::add_rows(const Source& rows) {
  const Source own = rows.own();
  const auto of_block = [&](const Block& block, int /*worker*/) {
    const SparseCodes entries = own.is_sparse() ? own.sparse_slice(block.begin, block.end) : SparseCodes{};
    const std::vector<at::Tensor> arrays =
        own.is_sparse() ? std::vector{entries.indices, entries.values} : std::vector{own.slice(block.begin, block.end)};
    const auto start = [&](int64_t i) {
      return own.is_sparse() ? entries.offsets.const_data_ptr<int64_t>()[i] : i * own.features();
    };
    uint64_t sum = 0;
    for (int64_t i = 0; i < block.size(); ++i) {
      Fingerprint row;
      row.mix(rows.division().position(block.begin + i));
      for (const at::Tensor& array : arrays) {
        row.mix(static_cast<const char*>(array.const_data_ptr()) + start(i) * array.element_size(),
                (start(i + 1) - start(i)) * array.element_size());
      }
      sum += row.state_;
    }
    return sum;
  };
  uint64_t total = 0;
  reduce_blocks(own.size(), Source::kBlockRows, of_block, [&](uint64_t sum) { total += sum; });
  const at::Tensor totals = rows.division().gather(at::tensor({std::bit_cast<int64_t>(total)}));
  total = 0;
  for (const int64_t part : std::span(totals.const_data_ptr<int64_t>(), totals.numel()))
    total += static_cast<uint64_t>(part);
  mix(total);
}

std::string Fingerprint::text() const { return fmt::format("{:016x}", state_); }

}  // namespace ds2p::internal
