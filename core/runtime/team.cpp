#include <ds2p/core/runtime/team.h>

#include <ATen/ATen.h>

#include <ds2p/core/storage/fingerprint.h>

namespace ds2p::internal {

bool all_agree(const TeamPointer& team, std::string_view text) {
  if (!team) return true;
  Fingerprint fingerprint;
  fingerprint.add(text);
  const std::string digits = fingerprint.text();
  const at::Tensor own = at::tensor(std::vector<uint8_t>(digits.begin(), digits.end())).unsqueeze(0);
  return (team->gather(own) == own).all().item<bool>();
}

}  // namespace ds2p::internal
