#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <ATen/core/Tensor.h>

namespace ds2p::internal {

/// The dense real tensors that torch.save wrote, as read-only views of the file. They are named by the keys that lead
/// to them, as in "state_dict/W_dec". No code is run, whatever the file asks.
[[nodiscard]] std::map<std::string, at::Tensor> map_torch_file(const std::filesystem::path& path);

}  // namespace ds2p::internal
