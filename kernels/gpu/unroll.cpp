#include <ds2p/kernels/gpu/unroll.h>

#include <algorithm>
#include <utility>

#include <ATen/ATen.h>

#include <ds2p/kernels/gpu/launch.h>
#include <ds2p/kernels/gpu/offload.h>

namespace ds2p::gpu {
namespace {

// An entry of a sparse matrix costs about as much as this many of a dense one.
constexpr int64_t kSparseCost = 6;

// The most non-zeros in a column.
int64_t width_of(const at::Tensor& matrix) { return matrix.ne(0).sum(0).max().item<int64_t>(); }

template <typename T>
T* data_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<T>() : nullptr;
}

// A matrix [inputs, outputs], laid out as cuda::Operand says.
template <typename T>
class PackedMatrix {
 public:
  explicit PackedMatrix(const at::Tensor& matrix) : inputs_(matrix.size(0)), outputs_(matrix.size(1)) {
    const int64_t width = std::max<int64_t>(width_of(matrix), 1);
    if (width * kSparseCost > inputs_) {
      values_ = matrix.new_zeros({inputs_, int64_t{cuda::kPacked<T>} * cuda::packs_in<T>(outputs_)});
      values_.slice(1, 0, outputs_).copy_(matrix);
      return;
    }
    const at::Tensor places = matrix.eq(0).to(at::kByte).argsort(/*stable=*/true, 0).slice(0, 0, width);
    values_ = matrix.gather(0, places).contiguous();
    places_ = places.to(at::kInt).contiguous();
  }

  [[nodiscard]] cuda::Operand<T> operand() const {
    return {values_.data_ptr<T>(), data_or_null<int32_t>(places_), inputs_, outputs_,
            static_cast<int>(values_.size(0))};
  }

 private:
  int inputs_;
  int outputs_;
  at::Tensor values_;
  at::Tensor places_;
};

template <typename T>
class CudaUnroll final : public TapedUnroll {
 public:
  CudaUnroll(const UnrollTensors& inputs, Recurrence recurrence)
      : signals_(inputs.signals), thresholds_(inputs.thresholds), recurrence_(std::move(recurrence)) {
    for (const at::Tensor& dictionary : inputs.dictionaries)
      layers_.push_back({PackedMatrix<T>(dictionary), PackedMatrix<T>(dictionary.t())});
    std::vector<double> schedule = recurrence_.momenta;
    for (int64_t k = 0; k < recurrence_.iterations(); ++k)
      schedule.push_back(recurrence_.may_rest_after(k) ? recurrence_.tolerance : 0);
    schedule_ = at::tensor(schedule).to(signals_.options());
  }

  void forward(at::TensorList codes, bool record) override {
    if (record) {
      last_taped_ = signals_.new_empty({signals_.size(0)}, at::kInt);
      for (Layer& layer : layers_) {
        const cuda::Operand<T> shape = layer.outward.operand();
        layer.hidden = new_tape(shape.inputs, signals_.scalar_type());
        layer.excess = new_tape(shape.outputs, signals_.scalar_type());
        layer.signs = new_tape(shape.inputs, at::kChar);
      }
    }
    launch(typename cuda::UnrollForward<T>::Job{job(signals_, codes)}, signals_.device());
  }

  void backward(at::TensorList code_gradients, const UnrollTensors& gradients) const override {
    const at::Tensor of_signals = gradients.signals.defined() ? gradients.signals : at::empty_like(signals_);
    typename cuda::UnrollReverse<T>::Job reverse{job(of_signals, code_gradients)};
    std::vector<at::Tensor> of_moved;
    std::vector<at::Tensor> of_image;
    for (size_t l = 0; l < layers_.size(); ++l) {
      cuda::UnrollLayer<T>& layer = reverse.layers[l];
      layer.of_moved = data_or_null<T>(of_moved.emplace_back(new_tape(layer.atoms(), signals_.scalar_type())));
      layer.of_image = data_or_null<T>(of_image.emplace_back(new_tape(layer.features(), signals_.scalar_type())));
    }
    launch(reverse, signals_.device());
    for (size_t l = 0; l < layers_.size(); ++l) {
      const Layer& layer = layers_[l];
      if (const at::Tensor& gradient = gradients.dictionaries[l]; gradient.defined()) {
        gradient.addmm_(layer.hidden.flatten(0, 1).t(), of_image[l].flatten(0, 1));
        gradient.addmm_(of_moved[l].flatten(0, 1).t(), layer.excess.flatten(0, 1), 1, -recurrence_.steps[l]);
      }
      if (gradients.thresholds.defined()) {
        gradients.thresholds.slice(0, recurrence_.first_differentiated)
            .select(1, l)
            .sub_(of_moved[l].mul_(layer.signs).sum({1, 2}));
      }
    }
  }

 private:
  struct Layer {
    PackedMatrix<T> outward;
    PackedMatrix<T> inward;
    at::Tensor hidden = {};
    at::Tensor excess = {};
    at::Tensor signs = {};
  };

  // A sample that rests leaves its later rows unwritten.
  [[nodiscard]] at::Tensor new_tape(int64_t width, at::ScalarType dtype) const {
    const int64_t taped = recurrence_.iterations() - recurrence_.first_differentiated;
    const at::Tensor tape = signals_.new_empty({taped, signals_.size(0), width}, dtype);
    return recurrence_.tolerance > 0 ? tape.zero_() : tape;
  }

  [[nodiscard]] cuda::Unrolling<T> job(const at::Tensor& signals, at::TensorList codes) const {
    cuda::Unrolling<T> job;
    job.depth = std::ssize(layers_);
    job.samples = signals.size(0);
    job.signals = signals.data_ptr<T>();
    job.thresholds = thresholds_.data_ptr<T>();
    job.momenta = schedule_.data_ptr<T>();
    job.tolerances = job.momenta + recurrence_.iterations();
    job.last_taped = data_or_null<int32_t>(last_taped_);
    job.iterations = recurrence_.iterations();
    job.first_taped = recurrence_.first_differentiated;
    job.wake_at = recurrence_.wake_at();
    for (int l = 0; l < job.depth; ++l) {
      const Layer& layer = layers_[l];
      job.layers[l] = {.outward = layer.outward.operand(),
                       .inward = layer.inward.operand(),
                       .step = static_cast<T>(recurrence_.steps[l]),
                       .one_sided = l < recurrence_.nonnegative_layers,
                       .offset = l == 0 ? 0 : job.layers[l - 1].end(),
                       .codes = data_or_null<T>(codes[l]),
                       .hidden = data_or_null<T>(layer.hidden),
                       .excess = data_or_null<T>(layer.excess),
                       .signs = data_or_null<int8_t>(layer.signs)};
      job.widest = std::max({job.widest, job.layers[l].atoms(), job.layers[l].features()});
    }
    return job;
  }

  at::Tensor signals_;
  at::Tensor thresholds_;
  Recurrence recurrence_;
  std::vector<Layer> layers_;
  at::Tensor schedule_;  // The momenta, and then the tolerances.
  at::Tensor last_taped_;
};

}  // namespace

bool can_unroll(const at::Tensor& signals, size_t depth) { return has_kernels(signals) && depth <= cuda::kMostLayers; }

bool unroll_pays(const at::Tensor& signals, at::TensorList dictionaries) {
  // Fewer samples than this leave part of the card idle, and take no less time.
  constexpr int64_t kSideBySide = 128;
  // The entries that the kernel reads in the time that ATen takes to launch one iteration of one layer.
  constexpr int64_t kEntriesInLaunches = 50'000'000;
  const int64_t affordable = kEntriesInLaunches * std::ssize(dictionaries) / std::max(signals.size(0), kSideBySide);
  int64_t entries = 0;
  for (const at::Tensor& dictionary : dictionaries) entries += dictionary.numel();
  for (size_t l = 0; entries > affordable && l + 1 < dictionaries.size(); ++l) {
    const at::Tensor& inner = dictionaries[l];
    entries -= std::max<int64_t>(inner.numel() - kSparseCost * width_of(inner) * inner.size(1), 0);
  }
  return entries <= affordable;
}

c10::intrusive_ptr<TapedUnroll> make_unroll(const UnrollTensors& inputs, const Recurrence& recurrence) {
  return AT_DISPATCH_FLOATING_TYPES(inputs.signals.scalar_type(), "make_unroll", [&] {
    return c10::intrusive_ptr<TapedUnroll>(c10::make_intrusive<CudaUnroll<scalar_t>>(inputs, recurrence));
  });
}

}  // namespace ds2p::gpu
