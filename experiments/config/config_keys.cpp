#include <ds2p/experiments/config/config_keys.h>

#include <algorithm>
#include <cctype>
#include <map>

#include <ds2p/io/file_kinds.h>
#include <ds2p/io/inputs.h>

namespace ds2p::internal {
namespace {

std::vector<UnusedKey> unused_by(const RunConfig& run) { return unused_keys(run, run.init || run.init_snr); }

void unset(RunConfig& run, const std::string& key) { read_json(patch_at(key, nullptr), run); }

}  // namespace

Json::json_pointer pointer_to(std::string key) {
  std::ranges::replace(key, '.', '/');
  std::erase(key, '~');
  return Json::json_pointer("/" + key);
}

bool may_be_images(const DataOptions& data) {
  if (!data.path || data.feature_axes) return false;
  const auto files = files_read_from(*data.path);
  return files.empty() || !is_array_path(files.front());
}

std::vector<UnusedKey> unused_keys(const DataOptions& data) {
  std::vector<UnusedKey> keys;
  const Json reading = as_json(static_cast<const ReadOptions&>(data));
  for (const auto& item : reading.items()) {
    if (data.generator && !item.value().empty())
      keys.push_back({"data." + item.key(), "on generated data: leave it out"});
  }
  if (data.labels && (data.generator || may_be_images(data)))
    keys.push_back({"data.labels", "unless the samples are rows of a file"});
  const bool colour = data.preprocessing.colour && !data.preprocessing.patch;
  if (!(data.patches.given() || colour) || may_be_images(data)) return keys;
  if (data.patches.given()) keys.push_back({"data.patches", "unless the data is images: leave it out"});
  if (colour) keys.push_back({"data.preprocessing.colour", "unless the data is images, or patches of a given side"});
  return keys;
}

void confine_options(std::vector<RunConfig>& runs, const RunConfig& shared) {
  const Json common = as_json(shared);
  std::map<std::string, std::vector<RunConfig*>> ignorers;
  for (RunConfig& run : runs) {
    for (const UnusedKey& unused : unused_by(run)) ignorers[unused.key].push_back(&run);
  }
  for (const auto& [key, idle] : ignorers) {
    const Json::json_pointer place = pointer_to(key);
    const auto is_shared = [&](const RunConfig& run) { return as_json(run)[place] == common[place]; };
    const auto holders =
        std::ranges::count_if(runs, [&](const RunConfig& run) { return !as_json(run)[place].empty(); });
    if (holders == std::ssize(idle)) continue;
    for (RunConfig* run : idle) {
      if (is_shared(*run)) unset(*run, key);
    }
  }
}

void migrate_resolved(const Json& json, RunConfig& config) {
  const Json bare = as_json(RunConfig{}).flatten();
  const Json usual = as_json(with_defaults(RunConfig{})).flatten();
  std::vector<std::string> defaulted;
  for (const auto& item : usual.items()) {
    if (bare[item.key()] != item.value()) defaulted.push_back(item.key());
  }
  const Json given = json.flatten();
  // Version 1 had no olshausen_field.
  const auto is_spelt_out = [&](const std::string& key) {
    return !given.value(key, Json()).is_null() || key.starts_with("/olshausen_field");
  };
  if (!json.contains("init_snr") || !std::ranges::all_of(defaulted, is_spelt_out)) return;
  for (const std::string& key : defaulted) {
    if (given.value(key, Json()) == usual[key]) read_json(Json{{key, nullptr}}.unflatten(), config);
  }
  for (const UnusedKey& unused : unused_by(config)) unset(config, unused.key);
  for (const UnusedKey& unused : unused_keys(config.data))
    read_json(patch_at(unused.key, as_json(RunConfig{})[pointer_to(unused.key)]), config);
}

void refuse_idle_flags(const std::vector<Json>& patches, std::string_view command,
                       const std::function<bool(const std::string&)>& acts) {
  for (const Json& patch : patches) {
    const Json leaves = patch.flatten();
    for (const auto& leaf : leaves.items()) {
      std::string key = leaf.key().substr(1);
      std::ranges::transform(key, key.begin(),
                             [](unsigned char letter) { return letter == '/' ? '.' : std::tolower(letter); });
      while (key.ends_with(".0")) key.resize(key.size() - 2);
      require(acts(key), "{} has no effect on ds2p {}: leave it out", key, command);
    }
  }
}

}  // namespace ds2p::internal
