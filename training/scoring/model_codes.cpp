#include <ds2p/training/scoring/model_codes.h>

#include <ATen/ATen.h>

#include <ds2p/algorithms/coding/model_coder.h>
#include <ds2p/algorithms/coding/reduction.h>

namespace ds2p::internal {

at::Tensor decoded(const SparseCodes& codes, const at::Tensor& atoms, const Preprocessing& steps) {
  require((codes.means.defined() || !steps.options.remove_mean.value_or(false)) &&
              (codes.norms_taken.defined() || !steps.options.normalise),
          "the model takes away each sample's mean or norm, and these codes do not hold them");
  const SerialScope serial;
  return steps.undo({reconstruct(codes, atoms), codes.means, codes.norms_taken});
}

std::pair<Model, Source> reduced(Model model, const Source& samples) {
  const SerialScope serial;
  const Reduction small =
      reduced(model.dictionaries.back(), model.preprocessing ? model.preprocessing->apply_to(samples) : samples);
  model.dictionaries.back() = small.dictionary;
  return {without_preprocessing(model), small.samples};
}

Coding encode_all(const Model& model, const Source& samples) {
  const auto [small, signals] = reduced(model, samples);
  const ModelCoder coder(small, samples.size());
  const auto typed = [dtype = model.dictionaries.back().dtype()](const at::Tensor& rows) { return rows.to(dtype); };
  return code_blocks(coder.atoms(), signals.map(typed),
                     [&](const at::Tensor& rows, const Block& /*block*/) { return coder.encode(rows); });
}

}  // namespace ds2p::internal
