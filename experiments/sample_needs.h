/// How many samples recovery was measured to need, and a power law fitted to that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ds2p/core/model.h>

namespace ds2p::internal {

/// The learner of measurements that began from the data alone.
inline constexpr const char* kColdStart = "auto, from the data alone";

struct SampleNeed : Shape {
  int64_t features = 0;
  std::string learner = {};
  int64_t seeds = 0;
  std::vector<double> least = {};

  static void describe(auto& field) {
    field("learner", &SampleNeed::learner, Any{}, "The method and its start.");
    field("features", &SampleNeed::features, AtLeast{1}, "Length of a signal.");
    Shape::describe(field);
    field("seeds", &SampleNeed::seeds, AtLeast{1}, "How many were tried.");
    field("least", &SampleNeed::least, AtLeast{1}, "The fewest samples that were enough, for each seed that had any.");
  }
};

/// Those that the program carries: assets/sample_complexity.json, which `ds2p paper` writes.
[[nodiscard]] std::vector<SampleNeed> shipped_needs();

/// The learners of `needs`, in the order in which they first appear.
[[nodiscard]] std::vector<std::string> learners_of(const std::vector<SampleNeed>& needs);

/// log(samples / coupon floor), as a linear function of the log of the deepest width, the log of the codes' sparsity
/// and whether the model is deep.
class SampleFit {
 public:
  /// Some seed of `learner` must have recovered.
  SampleFit(const std::vector<SampleNeed>& needs, const std::string& learner);

  /// With so many samples, about half of the seeds recover.
  [[nodiscard]] double median(const Shape& shape) const;
  /// The rms residual of the logarithm.
  [[nodiscard]] double scatter() const { return scatter_; }

 private:
  at::Tensor weights_;
  double scatter_ = 0;
};

}  // namespace ds2p::internal
