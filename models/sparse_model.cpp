#include <ds2p/models/sparse_model.h>

#include <algorithm>

#include <ds2p/algorithms/coding/model_coder.h>
#include <ds2p/core/linalg/batch_axes.h>
#include <ds2p/core/runtime/scopes.h>
#include <ds2p/data/storage/statistics.h>
#include <ds2p/kernels/unroll.h>
#include <ds2p/models/coding/implicit_gradient.h>

namespace ds2p {

using namespace internal;

namespace {

EncoderOptions chosen_encoder(const Model& model, const SparseModelOptions& options) {
  const std::optional<EncoderOptions>& chosen = options.encoder ? options.encoder : model.encoder;
  if (!chosen) refuse("the model does not say how to encode: give options.encoder");
  validate(*chosen, "options.encoder");
  return *chosen;
}

// The constraints that the dictionaries meet now, so that `project` keeps to them in further training.
DecoderOptions decoder_of(Model model, const EncoderOptions& encoder) {
  check_stack(model.dictionaries);
  model.encoder = encoder;
  return DecoderOptions::of(model.shape(), model.features());
}

}  // namespace

SparseModelImpl::SparseModelImpl(const SavedModel& saved, const SparseModelOptions& options)
    : output(options.output),
      encoder(chosen_encoder(saved.model, options)),
      shape_(decoder_of(saved.model, encoder)),
      spans_(saved.model.spans),
      budget_(saved.model.code_length()),
      preprocessing_(preprocessing_of(saved.model)),
      reading_(saved.reading) {
  SparseModelImpl::reset();
  decoder->assign(saved.model.dictionaries);
}

void SparseModelImpl::reset() {
  decoder = register_module("decoder", LinearDecoder(shape_));
  for (const Statistic& statistic : kStatistics) {
    at::Tensor& tensor = preprocessing_.*statistic.tensor;
    if (tensor.defined()) tensor = register_buffer(statistic.name, tensor.clone());
  }
}

void SparseModelImpl::pretty_print(std::ostream& stream) const {
  stream << fmt::format("ds2p::SparseModel(coder={}, output={})", name_of(encoder.coder), name_of(output));
}

at::Tensor SparseModelImpl::forward(const at::Tensor& signals) {
  if (output == Output::kCodes) return encode(signals);
  const SerialScope serial;
  const NoAutocast no_autocast;
  Prepared prepared = prepare(signals);
  prepared.signals = decoder(codes_of(prepared.signals));
  return with_axes_of(signals, preprocessing_.undo(prepared));
}

at::Tensor SparseModelImpl::encode(const at::Tensor& signals) const {
  const SerialScope serial;
  const NoAutocast no_autocast;
  return with_axes_of(signals, codes_of(prepare(signals).signals));
}

SavedModel SparseModelImpl::saved() const {
  Preprocessing steps = preprocessing_;
  for (const Statistic& statistic : kStatistics) {
    at::Tensor& tensor = steps.*statistic.tensor;
    if (tensor.defined()) tensor = tensor.to(at::kCPU, at::kDouble).clone();
  }
  return {{decoder->copies(), encoder, spans_, nullptr, budget_}, steps, reading_};
}

Prepared SparseModelImpl::prepare(const at::Tensor& signals) const {
  return preprocessing_.apply(as_rows(signals, "signals", shape_.features, decoder->dictionaries.back()));
}

at::Tensor SparseModelImpl::codes_of(const at::Tensor& rows) const {
  const Dictionaries& dictionaries = decoder->dictionaries;
  if (encoder.coder == Coder::kUnrolled && !encoder.cutoff) return unroll(rows, dictionaries, encoder.unrolled).front();
  require(!has_tangent(rows, dictionaries), "only the unrolled coder has forward-mode derivatives: use backward mode");
  const SparseCodes codes = ModelCoder({decoder->copies(), encoder}, rows.size(0)).encode(rows);
  const bool wanted = rows.requires_grad() || std::ranges::any_of(dictionaries, &at::Tensor::requires_grad);
  if (!wanted || !at::GradMode::is_enabled()) return codes.to_dense().to(rows.options());
  const at::Tensor values = differentiable_values(codes, rows, product(dictionaries), SupportEquations::of(encoder));
  const at::Tensor places = codes.entry_rows() * codes.atoms + codes.indices;
  return rows.new_zeros({codes.rows() * codes.atoms})
      .scatter_(0, places.to(rows.device()), values)
      .view({codes.rows(), codes.atoms});
}

SparseModel load_module(const std::filesystem::path& path, const SparseModelOptions& options) {
  const SavedModel saved = load_model(path);
  return in_context(path.string(), [&] { return SparseModel(saved, options); });
}

}  // namespace ds2p
