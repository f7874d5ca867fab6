#include <ds2p/training/loop/resuming.h>

#include <deque>
#include <tuple>

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <ds2p/core/storage/fingerprint.h>
#include <ds2p/data/storage/mapped_file.h>

namespace ds2p::internal {
namespace {

constexpr const char* kJobKey = "job";

bool is_looser_limit(const std::string& key, const Json& before, const Json& now) {
  if (key == "limits.convergence") return now == false;
  return key.starts_with("limits.") && (now.is_null() || (before.is_number() && now > before));
}

}  // namespace

std::vector<std::string> changes_between(const Json& first, const Json& second, const MayChange& may_change) {
  std::vector<std::string> changes;
  for (std::deque<std::tuple<std::string, Json, Json>> pairs{{"", first, second}}; !pairs.empty(); pairs.pop_front()) {
    const auto& [key, before, now] = pairs.front();
    if (before.is_object() && now.is_object()) {
      for (const auto& item : now.items())
        pairs.emplace_back(detail::child_path(key, item.key()), before.value(item.key(), Json()), item.value());
    } else if (compact(before) != compact(now) && !is_looser_limit(key, before, now) &&
               (!may_change || !may_change(key, before, now))) {
      changes.push_back(fmt::format("{} was {}, and is now {}", key, compact(before), compact(now)));
    }
  }
  return changes;
}

void JobRecord::add_to(Checkpoint& checkpoint) const {
  const std::string text = compact({{"options", as_json(options)}, {"inputs", inputs}});
  checkpoint.front()[kJobKey] = at::tensor(std::vector<uint8_t>(text.begin(), text.end()));
}

void JobRecord::check(const Checkpoint& checkpoint) const {
  if (checkpoint.empty() || !checkpoint.front().contains(kJobKey)) return;
  const Json job = parse_json(bytes_of(checkpoint.front().at(kJobKey)), "the checkpoint's job");
  const auto before = parse_options<LearnOptions>(job.value("options", Json()));
  const std::vector<std::string> changes =
      changes_between(as_json(with_defaults(before)), as_json(with_defaults(options)));
  require(changes.empty(), "cannot resume: {}. Only a limit may change, to a larger one", fmt::join(changes, "; "));
  require(job.value("inputs", Json()) == inputs,
          "cannot resume: the data or the start is not what the checkpoint was made from");
}

std::string fingerprint_of_inputs(const Dictionaries& start, const std::optional<Source>& data) {
  Fingerprint hash;
  for (const at::Tensor& layer : start) hash.add(layer);
  if (data) hash.add_rows(*data);
  return hash.text();
}

}  // namespace ds2p::internal
