#include <ds2p/core/storage/state.h>

#include <vector>

#include <ATen/ATen.h>

namespace ds2p::internal {

void State::visit(at::Tensor& tensor) {
  if (restoring()) {
    if (const auto saved = source_->find(path_); saved != source_->end()) tensor = saved->second.clone();
  } else if (tensor.defined()) {
    (*target_)[path_] = tensor.detach().cpu().clone(at::MemoryFormat::Contiguous);
  }
}

at::Tensor State::exchanged(at::Tensor tensor) {
  visit(tensor);
  return tensor;
}

void State::visit(int64_t& number) { number = exchanged(at::scalar_tensor(number, at::kLong)).item<int64_t>(); }

void State::visit(double& number) { number = exchanged(at::scalar_tensor(number, at::kDouble)).item<double>(); }

void State::visit(std::string& text) {
  const at::Tensor bytes = exchanged(at::tensor(std::vector<uint8_t>(text.begin(), text.end())));
  text.assign(bytes.const_data_ptr<uint8_t>(), bytes.const_data_ptr<uint8_t>() + bytes.numel());
}

void State::visit(SparseCodes& codes) {
  (*this)("offsets", codes.offsets);
  (*this)("indices", codes.indices);
  (*this)("values", codes.values);
  (*this)("atoms", codes.atoms);
}

int64_t State::count(int64_t number) {
  const int64_t before = number;
  visit(number);
  require(number == before || (number >= 0 && number <= std::ssize(*source_)), "the checkpoint's entry {} is damaged",
          path_);
  return number;
}

}  // namespace ds2p::internal
