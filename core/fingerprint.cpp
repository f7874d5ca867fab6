#include <ds2p/core/fingerprint.h>

#include <bit>
#include <cstring>

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <ds2p/core/parallel.h>

namespace ds2p {

// Each part is a bijection of the state, so a change to one word always shows.
void Fingerprint::mix(uint64_t word) { state_ = std::rotl((state_ ^ word) * 0x9e3779b97f4a7c15U, 29); }

void Fingerprint::add(const at::Tensor& tensor) {
  const at::Tensor values = tensor.cpu().contiguous();
  const auto* bytes = static_cast<const char*>(values.const_data_ptr());
  const size_t size = values.nbytes();
  mix(size);
  uint64_t word = 0;
  size_t done = 0;
  for (; done + sizeof word <= size; done += sizeof word) {
    std::memcpy(&word, bytes + done, sizeof word);
    mix(word);
  }
  for (; done < size; ++done) mix(static_cast<unsigned char>(bytes[done]));
}

void Fingerprint::add_rows(const Source& rows) {
  const auto of_block = [&](const Block& block, int /*worker*/) {
    Fingerprint part;
    part.add(rows.slice(block.begin, block.end));
    return part.state_;
  };
  reduce_blocks(rows.size(), Source::kBlockRows, of_block, [&](uint64_t part) { mix(part); });
}

std::string Fingerprint::text() const { return fmt::format("{:016x}", state_); }

}  // namespace ds2p
