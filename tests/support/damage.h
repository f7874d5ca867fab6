#pragma once

#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>

#include <gmock/gmock.h>

#include <ds2p/core/error.h>
#include <ds2p/core/random.h>

#include "support/files.h"

namespace ds2p::internal::test {

/// Cuts or changes the file at `path` in seeded ways. `read` must refuse each copy by name, or else return; and for a
/// copy that was cut, return what it does for the whole file.
inline void expect_damage_is_refused_or_harmless(const std::filesystem::path& path,
                                                 const std::function<at::Tensor()>& read) {
  const char* asked = std::getenv("DS2P_DAMAGE_TRIALS");  // NOLINT(concurrency-mt-unsafe)
  const std::string whole = contents_of(path);
  const at::Tensor expected = read().clone();
  Random random(0, "damage");
  int refusals = 0;
  for (int trial = 0; trial < (asked != nullptr ? std::stoi(asked) : 120); ++trial) {
    const int64_t place = random.below(std::ssize(whole));
    const bool cut = trial % 3 == 0;
    std::string changed = whole.substr(0, cut ? place : whole.size());
    if (!cut) changed[place] = random.below(2) == 0 ? '9' : static_cast<char>(random.bits());
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << changed;
    try {
      const at::Tensor values = read();
      EXPECT_TRUE(!cut || values.equal(expected)) << path << " cut at " << place << " of " << whole.size();
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(path.filename().string()));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace ds2p::internal::test
