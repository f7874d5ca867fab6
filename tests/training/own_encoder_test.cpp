#include <ds2p/training/encoder.h>

#include "support/instances.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

// Peaks on a baseline, which makes all the atoms alike.
at::Tensor spectra(uint64_t seed) {
  const at::Tensor peaks = (at::linspace(0, 1, 60, at::kDouble) - at::linspace(0.1, 0.9, 6, at::kDouble).unsqueeze(1))
                               .div(0.08)
                               .square()
                               .neg()
                               .exp();
  return 1 + 0.3 * test::gaussian({300, 6}, seed).square().mm(peaks) + 0.002 * test::gaussian({300, 60}, seed + 1);
}

TEST(OwnEncoder, IsNeverClearlyWorseThanOmpOnAnyRow) {
  for (const Method method : {Method::kAuto, Method::kAltMinForward, Method::kAltMinBackward}) {
    for (const int64_t sparsity : {1, 3}) {
      const Model model =
          learn(spectra(0),
                {.method = method, .atoms = {8}, .sparsity = {sparsity}, .limits = {.steps = 30}, .offset = false})
              .model;
      const at::Tensor atoms = model.dictionaries[0];
      const at::Tensor signals = at::cat({spectra(0), 0.01 * spectra(2)}).to(at::kFloat);
      const auto residuals = [&](const SparseCodes& codes) { return (signals - reconstruct(codes, atoms)).norm(2, 1); };
      const SparseCodes own = Encoder(model).encode(signals);
      EXPECT_LT((residuals(own) / residuals(omp(atoms, signals, {.sparsity = sparsity}))).max().item<double>(), 1.11)
          << name_of(method);
      EXPECT_LE(own.mean_nonzeros(), 1.1 * sparsity);
    }
  }
}

}  // namespace
}  // namespace ds2p::internal
