#include <ds2p/kernels/cpu/unroll/unroll.h>

#include <algorithm>
#include <memory>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ds2p/kernels/cpu/unroll/unroll.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <ds2p/core/runtime/parallel.h>
#include <ds2p/kernels/cpu/unroll/unroll_backward-inl.h>
#include <ds2p/kernels/cpu/unroll/unroll_forward-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ds2p::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kForwardTile = int64_t{4} * kTileRows;
constexpr int64_t kSparseWindow = 18;
constexpr int64_t kDenseWindow = 3;
constexpr int64_t kMostPartialSums = 64;

// Up to `most` samples, but few enough that a small batch still makes eight tiles for the threads to share.
int64_t tile_size(int64_t samples, int64_t most) {
  const int64_t size = std::clamp<int64_t>(ceil_div(samples, 8), 1, most);
  return size > kTileRows ? size - size % kTileRows : size;
}

template <typename T>
class SimdUnroll final : public Unroll<T> {
 public:
  explicit SimdUnroll(const UnrollProblem<T>& problem) : network_(problem) {}

  void forward(const std::vector<MatrixView<T>>& codes, bool record) override {
    const int64_t tile = tile_size(samples(), kForwardTile);
    tapes_.resize(record ? samples() : 0);
    std::vector<std::unique_ptr<ForwardPass<T>>> passes(worker_count());
    for_each_block(samples(), tile, [&](const Block& block, int worker) HWY_ATTR {
      if (!passes[worker]) passes[worker] = std::make_unique<ForwardPass<T>>(network_, tile);
      passes[worker]->run(block, codes, record ? tapes_.data() : nullptr);
    });
  }

  void backward(const std::vector<MatrixView<const T>>& code_gradients,
                const UnrollGradients<T>& gradients) const override {
    const int64_t window = backward_window();
    const int64_t tile = tile_size(samples(), kMaxFrames / window);
    const int64_t block_size = tile * std::max<int64_t>(ceil_div(samples(), tile * kMostPartialSums), 1);
    std::vector<std::unique_ptr<BackwardPass<T>>> passes(worker_count());
    const auto reverse = [&](const Block& block, int worker) HWY_ATTR {
      auto& pass = passes[worker];
      if (!pass)
        pass = std::make_unique<BackwardPass<T>>(network_, tapes_, code_gradients, tile, window,
                                                 gradients.numbers.momenta.data != nullptr);
      BlockGradients<T> sums(gradients);
      for (int64_t begin = block.begin; begin < block.end; begin += tile) {
        pass->run(begin, std::min(begin + tile, block.end), gradients.signals, sums);
      }
      return sums;
    };
    reduce_blocks(samples(), block_size, reverse, [&](const BlockGradients<T>& sums) { sums.add_to(gradients); });
  }

 private:
  [[nodiscard]] int64_t samples() const { return network_.problem.signals.rows; }

  // Sparse codes want a long window, over which their few atoms repeat. Dense ones want more samples in the tile.
  [[nodiscard]] int64_t backward_window() const {
    int64_t entries = 0;
    int64_t rows = 0;
    int64_t longest = 1;
    for (const Tape<T>& tape : tapes_) {
      entries += tape.entries();
      rows += tape.iterations();
      longest = std::max(longest, tape.iterations());
    }
    return std::min(longest, 2 * entries > rows * network_.layers.front().atoms() ? kDenseWindow : kSparseWindow);
  }

  Network<T> network_;
  std::vector<Tape<T>> tapes_;
};

template <typename T>
std::unique_ptr<Unroll<T>> make_simd_unroll(const UnrollProblem<T>& problem) {
  return std::make_unique<SimdUnroll<T>>(problem);
}

}  // namespace
}  // namespace ds2p::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds2p::internal::cpu {

std::unique_ptr<Unroll<float>> make_unroll(const UnrollProblem<float>& problem) {
  HWY_EXPORT_T(kTargets, make_simd_unroll<float>);
  return HWY_DYNAMIC_DISPATCH_T(kTargets)(problem);
}

std::unique_ptr<Unroll<double>> make_unroll(const UnrollProblem<double>& problem) {
  HWY_EXPORT_T(kTargets, make_simd_unroll<double>);
  return HWY_DYNAMIC_DISPATCH_T(kTargets)(problem);
}

}  // namespace ds2p::internal::cpu
#endif
