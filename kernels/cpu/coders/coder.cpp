#include <ds2p/kernels/cpu/coders/coder.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include <ds2p/core/runtime/parallel.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ds2p/kernels/cpu/coders/coder.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <ds2p/kernels/cpu/coders/forms-inl.h>
#include <ds2p/kernels/cpu/coders/homotopy-inl.h>
#include <ds2p/kernels/cpu/coders/omp-inl.h>
#include <ds2p/kernels/cpu/coders/refit-inl.h>
#include <ds2p/kernels/cpu/coders/thresholding-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {
namespace {

/// Calls `encode(state, block, codes)` on each group of rows. A thread makes its `State` once, from `arguments`.
template <typename T, typename State, typename Encode, typename... Arguments>
CodeBlocks<T> encode_groups(int64_t rows, const Encode& encode, const Arguments&... arguments) {
  struct Worker {
    State state;
    CodeBlock<T> codes;
  };
  CodeBlocks<T> blocks(ceil_div(rows, kGroupSize));
  std::vector<std::unique_ptr<Worker>> workers(worker_count());
  for_each_block(rows, kGroupSize, [&](const Block& block, int index) {
    std::unique_ptr<Worker>& worker = workers[index];
    if (!worker) worker = std::unique_ptr<Worker>(new Worker{State(arguments...), {}});
    CodeBlock<T>& codes = worker->codes;
    codes.counts.clear();
    codes.indices.clear();
    codes.values.clear();
    encode(worker->state, block, codes);
    blocks[block.index] = codes;
  });
  return blocks;
}

template <typename T>
class SimdCoder final : public Coder<T> {
 public:
  SimdCoder(MatrixView<const T> dictionary, int64_t expected_signals) : dictionary_(dictionary, expected_signals) {}

  [[nodiscard]] CodeBlocks<T> encode(const Batch<T>& batch, const OmpOptions& options) const override {
    return pursue<Omp<T>>(batch, options);
  }
  [[nodiscard]] CodeBlocks<T> encode(const Batch<T>& batch, const LassoOptions& options) const override {
    return pursue<Homotopy<T>>(batch, options);
  }
  [[nodiscard]] CodeBlocks<T> encode(const Batch<T>& batch, const ThresholdOptions& options) const override {
    return run<Thresholding<T>>(batch, options);
  }

 private:
  template <typename Method, typename Options>
  [[nodiscard]] CodeBlocks<T> pursue(const Batch<T>& batch, const Options& options) const {
    // Each mask has a Gram matrix of its own.
    if (dictionary_.gram().data && !batch.missing.data) return run<GramForm<T, Method>>(batch, options);
    return run<DirectForm<T, Method>>(batch, options);
  }

  template <typename Encoder, typename Options>
  [[nodiscard]] CodeBlocks<T> run(const Batch<T>& batch, const Options& options) const {
    struct State {
      State(const Dictionary<T>& dictionary, const Batch<T>& signals, const Options& settings)
          : group(dictionary, signals), encoder(dictionary, settings) {}
      SignalGroup<T> group;
      Encoder encoder;
    };
    const auto encode = [](State& state, const Block& block, CodeBlock<T>& codes) {
      state.encoder.encode(state.group.load(block), codes);
    };
    return encode_groups<T, State>(batch.signals.rows, encode, dictionary_, batch, options);
  }

  Dictionary<T> dictionary_;
};

template <typename T>
std::shared_ptr<const Coder<T>> make_simd_coder(MatrixView<const T> dictionary, int64_t expected_signals) {
  return std::make_shared<const SimdCoder<T>>(dictionary, expected_signals);
}

template <typename T>
CodeBlocks<T> refit_rows(MatrixView<const T> dictionary, const Batch<T>& batch, SparseView<T> codes, bool nonnegative) {
  int64_t max_support = 0;
  for (int64_t row = 0; row < codes.rows; ++row) max_support = std::max(max_support, std::ssize(codes.support(row)));
  const auto encode = [&](Refitter<T>& refitter, const Block& block, CodeBlock<T>& refitted) {
    for (int64_t row = block.begin; row < block.end; ++row) refitter.refit(row, codes.support(row), refitted);
  };
  return encode_groups<T, Refitter<T>>(codes.rows, encode, dictionary, batch, max_support, nonnegative);
}

/// Neither the dictionary nor the signals are aligned or padded.
template <typename T>
void reconstruct_row(Support support, const T* values, MatrixView<const T> dictionary, T* signal) {
  constexpr int kVectors = 4;
  const Tag<T> tag;
  int64_t column = 0;
  for (; column + kVectors * kLanes<T> <= dictionary.columns; column += kVectors * kLanes<T>) {
    std::array<Vector<T>, kVectors> sums;
    for (Vector<T>& sum : sums) sum = hn::Zero(tag);
    for (size_t i = 0; i < support.size(); ++i) {
      const T* atom = dictionary.row(support[i]) + column;
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(hn::Set(tag, values[i]), hn::LoadU(tag, atom + v * kLanes<T>), sums[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], tag, signal + column + v * kLanes<T>);
  }
  for (; column < dictionary.columns; column += kLanes<T>) {
    const int64_t count = std::min(kLanes<T>, dictionary.columns - column);
    Vector<T> sum = hn::Zero(tag);
    for (size_t i = 0; i < support.size(); ++i) {
      sum = hn::MulAdd(hn::Set(tag, values[i]), hn::LoadN(tag, dictionary.row(support[i]) + column, count), sum);
    }
    HWY_ALIGN std::array<T, kLanes<T>> lanes;
    hn::Store(sum, tag, lanes.data());
    std::copy_n(lanes.data(), count, signal + column);
  }
}

template <typename T>
void reconstruct_rows(SparseView<T> codes, MatrixView<const T> dictionary, MatrixView<T> signals) {
  for_each_block(codes.rows, 256, [&](const Block& block, int /*worker*/) {
    for (int64_t row = block.begin; row < block.end; ++row) {
      reconstruct_row(codes.support(row), codes.row_values(row), dictionary, signals.row(row));
    }
  });
}

}  // namespace
}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds2p::internal::cpu {

template <typename T>
std::shared_ptr<const Coder<T>> make_coder(MatrixView<const T> dictionary, int64_t expected_signals) {
  HWY_EXPORT_T(Table, make_simd_coder<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(dictionary, expected_signals);
}

template <typename T>
CodeBlocks<T> refit(MatrixView<const T> dictionary, const Batch<T>& batch, SparseView<T> codes, bool nonnegative) {
  HWY_EXPORT_T(Table, refit_rows<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(dictionary, batch, codes, nonnegative);
}

template <typename T>
void reconstruct(SparseView<T> codes, MatrixView<const T> dictionary, MatrixView<T> signals) {
  HWY_EXPORT_T(Table, reconstruct_rows<T>);
  HWY_DYNAMIC_DISPATCH_T(Table)(codes, dictionary, signals);
}

template std::shared_ptr<const Coder<float>> make_coder(MatrixView<const float>, int64_t);
template std::shared_ptr<const Coder<double>> make_coder(MatrixView<const double>, int64_t);
template CodeBlocks<float> refit(MatrixView<const float>, const Batch<float>&, SparseView<float>, bool);
template CodeBlocks<double> refit(MatrixView<const double>, const Batch<double>&, SparseView<double>, bool);
template void reconstruct(SparseView<float>, MatrixView<const float>, MatrixView<float>);
template void reconstruct(SparseView<double>, MatrixView<const double>, MatrixView<double>);

}  // namespace ds2p::internal::cpu
#endif
