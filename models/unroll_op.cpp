// Registers the encoder as torch.ops.ds2p.unroll. Its options are those of UnrollOptions, as JSON.
#include <torch/library.h>

#include <ds2p/core/options_json.h>
#include <ds2p/models/unroll.h>

namespace ds2p {
namespace {

std::vector<at::Tensor> unroll_op(const at::Tensor& signals, at::TensorList dictionaries, std::string_view options,
                                  const std::optional<at::Tensor>& lambda) {
  return unroll(signals, dictionaries, parse_options<UnrollOptions>(parse_json(options, "options"), "options"),
                lambda.value_or(at::Tensor()));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ds2p, library) {
  library.def(R"(unroll(Tensor signals, Tensor[] dictionaries, str options="{}", Tensor? lambdas=None) -> Tensor[])",
              &unroll_op);
}

}  // namespace ds2p
