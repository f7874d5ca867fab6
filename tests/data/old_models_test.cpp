#include <string>

#include <ds2p/data/model_file.h>
#include <ds2p/data/safetensors.h>
#include <ds2p/training/encoder.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace ds2p::internal {
namespace {

using test::fixture;
using test::TensorNear;

TEST(OldModels, VersionOneEncodesAndDecodesAsItDid) {
  const auto expected = read_safetensors(fixture("version-1/expected.safetensors")).tensors;
  for (const auto& [name, file] :
       {std::pair<std::string, std::string>{"run", "run/model.safetensors"}, {"altmin", "altmin.safetensors"}}) {
    const SavedModel saved = load_model(fixture("version-1/" + file));
    const Encoder encoder(saved.model);
    const SparseCodes codes = encoder.encode(expected.at("signals"));
    EXPECT_THAT(codes.to_dense(), TensorNear(expected.at(name + ".codes"), 1e-4)) << name;
    EXPECT_THAT(encoder.decode(codes), TensorNear(expected.at(name + ".decoded"), 1e-4)) << name;
  }
}

TEST(OldModels, ANewerVersionIsRefusedAsSuchWhateverItHolds) {
  const test::Scratch scratch;
  write_safetensors(scratch / "newer", {{{"atoms", at::ones({2})}}, {{"ds2p.format_version", "12"}}});
  EXPECT_THAT([&] { return load_model(scratch / "newer"); }, test::refuses("newer", "version 12", "upgrade ds2p"));
}

}  // namespace
}  // namespace ds2p::internal
