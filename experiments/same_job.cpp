#include <ds2p/experiments/same_job.h>

#include <ds2p/core/error.h>
#include <ds2p/core/storage/fingerprint.h>

namespace ds2p::internal {

void check_same_job(const TeamPointer& team, const std::string& settings, const Source& data) {
  if (!team) return;
  constexpr int64_t kRows = 64;
  Fingerprint rows;
  rows.add_rows(data.undivided().sample(kRows, Random(0, "same job")));
  require(all_agree(team, fmt::format("{} {} {}", settings, data.size(), rows.text())),
          "the ranks have the same arguments, but read other files by them: put the inputs where all the ranks see the "
          "same");
}

}  // namespace ds2p::internal
