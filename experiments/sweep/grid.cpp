#include <ds2p/experiments/sweep/grid.h>

#include <algorithm>
#include <utility>

#include <ds2p/experiments/config/config_keys.h>

namespace ds2p::internal {
namespace {

// Each is an object of dotted keys.
std::vector<Json> combinations(const SweepOptions& options, size_t learners) {
  require_type(options.grid.is_object(), options.grid, "sweep.grid", "an object");
  std::vector<Json> cells = options.cases.empty() ? std::vector<Json>(1, Json::object()) : options.cases;
  for (const Json& cell : cells) require_type(cell.is_object(), cell, "each of sweep.cases", "an object");
  auto runs = static_cast<double>(cells.size() * learners * options.seeds);
  for (const Json& values : options.grid) runs *= static_cast<double>(values.size());
  require(runs <= kMaxSweepRuns, "the sweep has {} runs, and the limit is {}: split it", runs, kMaxSweepRuns);
  for (const auto& axis : options.grid.items()) {
    require(axis.value().is_array() && !axis.value().empty(),
            "sweep.grid: {} needs a list of values, as in \"{}\": [1, 2]", axis.key(), axis.key());
    std::vector<Json> crossed;
    for (const Json& cell : cells) {
      require(!cell.contains(axis.key()), "{} is in both sweep.grid and sweep.cases: keep one", axis.key());
      for (const Json& value : axis.value()) crossed.emplace_back(cell)[axis.key()] = value;
    }
    cells = std::move(crossed);
  }
  return cells;
}

void check_free(const Request& request, const std::string& key) {
  require(!key.empty(), "a key of the sweep is empty");
  require(key != "seed", "a sweep's seeds are given by sweep.seeds, not as a key");
  for (const Json& flag : request.patches())
    require(!flag.contains(pointer_to(key)), "the sweep varies {}, which a flag also sets: keep one", key);
}

// What a cell leaves alone is shown as the config has it.
std::vector<std::string> labels_of(const Json& cell, const RunConfig& config, const std::vector<std::string>& keys) {
  std::vector<std::string> labels;
  for (const std::string& key : keys) {
    const Json::json_pointer place = pointer_to(key);
    const Json own = cell.contains(key) ? cell[key] : as_json(config).value(place, Json());
    labels.push_back(own.empty() ? "none" : plain_text(own));
  }
  return labels;
}

}  // namespace

Grid::Grid(const Request& request) : options(request.sweep()), file(request.file()) {
  const bool picked = std::ranges::any_of(request.patches(), [](const Json& flag) { return flag.contains("method"); });
  const bool by_learner = request.lists_learners() && !picked && !options.grid.contains("method") &&
                          std::ranges::none_of(options.cases, [](const Json& cell) { return cell.contains("method"); });
  const std::vector<Json> cells = combinations(options, by_learner ? request.comparison({}).size() : 1);
  std::vector<std::string> keys;
  for (const Json& cell : cells) {
    for (const auto& item : cell.items()) {
      if (std::ranges::count(keys, item.key()) == 0) keys.push_back(item.key());
    }
  }
  for (const std::string& key : keys) check_free(request, key);
  if (const auto& bisect = options.bisect) {
    check_free(request, bisect->key);
    require(bisect->from <= bisect->to, "sweep.bisect.from is above sweep.bisect.to");
    require(std::ranges::count(keys, bisect->key) == 0, "the sweep both varies and bisects {}: keep one", bisect->key);
    in_context("sweep.bisect.key", [&] { return request.with({patch_at(bisect->key, bisect->from)}); });
    results.searched_key = bisect->key;
  }

  for (const Json& cell : cells) {
    std::vector<Json> patches;
    for (const auto& item : cell.items()) patches.push_back(patch_at(item.key(), item.value()));
    const Request varied = in_context("sweep", [&] { return request.with(patches); });
    for (const RunConfig& config : by_learner ? varied.comparison({}) : std::vector{varied.single()}) {
      configs.push_back(config);
      std::vector<std::string>& labels = results.cells.emplace_back(labels_of(cell, config, keys));
      if (by_learner) labels.push_back(config.name.value_or(std::string(name_of(config.method))));
      results.start_from_truth |= config.init_snr.has_value();
    }
  }
  confine_options(configs, request.base());
  require(!options.bisect ||
              std::ranges::all_of(configs, [](const RunConfig& run) { return run.data.generator || run.truth; }),
          "sweep.bisect needs a truth to tell recovery by: give data.generator or truth");
  results.keys = keys;
  if (by_learner) results.keys.emplace_back("learner");
  results.tolerance = options.tolerance;
  results.config = as_json(request.base());
  results.config["sweep"] = as_json(options);
}

}  // namespace ds2p::internal
