#include <ds2p/core/runtime/state.h>

#include <vector>

#include <ATen/ATen.h>

namespace ds2p {

void State::visit(at::Tensor& tensor) {
  if (restoring()) {
    const auto saved = source_->find(path_);
    tensor = saved == source_->end() ? at::Tensor() : saved->second.clone();
  } else if (tensor.defined()) {
    (*target_)[path_] = tensor.detach().cpu().clone(at::MemoryFormat::Contiguous);
  }
}

at::Tensor State::required(at::Tensor tensor) {
  visit(tensor);
  require(tensor.defined(), "the checkpoint has no entry {}: it is damaged, or from another learner", path_);
  return tensor;
}

void State::visit(int64_t& number) { number = required(at::scalar_tensor(number, at::kLong)).item<int64_t>(); }

void State::visit(double& number) { number = required(at::scalar_tensor(number, at::kDouble)).item<double>(); }

void State::visit(std::string& text) {
  const at::Tensor bytes = required(at::tensor(std::vector<uint8_t>(text.begin(), text.end())));
  text.assign(bytes.const_data_ptr<uint8_t>(), bytes.const_data_ptr<uint8_t>() + bytes.numel());
}

void State::visit(SparseCodes& codes) {
  (*this)("offsets", codes.offsets);
  (*this)("indices", codes.indices);
  (*this)("values", codes.values);
  (*this)("atoms", codes.atoms);
}

bool State::holds(std::string_view name) const {
  const std::string path = detail::child_path(path_, name);
  const auto next = source_->lower_bound(path);
  return next != source_->end() && (next->first == path || next->first.starts_with(path + '.'));
}

int64_t State::count(int64_t number) {
  visit(number);
  require(!restoring() || (number >= 0 && number <= std::ssize(*source_)), "the checkpoint's entry {} is damaged",
          path_);
  return number;
}

}  // namespace ds2p
