#include <ds2p/experiments/config/config.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <regex>
#include <utility>

#include <fmt/ranges.h>
#include <glib.h>

#include <ds2p/core/storage/files.h>
#include <ds2p/experiments/config/config_keys.h>
#include <ds2p/experiments/config/shipped_configs.h>
#include <ds2p/io/text.h>

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxConfigBytes = 1 << 20;
constexpr int64_t kMaxKeyDepth = 32;

std::array<std::optional<fs::path>*, 4> paths_in(RunConfig& config) {
  return {&config.data.path, &config.data.labels, &config.init, &config.truth};
}

using GlibText = std::unique_ptr<char, decltype(&g_free)>;

bool takes_text(const std::string& key) {
  try {
    RunConfig config;
    read_json(patch_at(key, ""), config);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// A flag that picks the data or the start displaces the config's other way of giving it, but not another flag.
void apply_patches(RunConfig& config, const std::vector<Json>& patches, const fs::path& folder) {
  RunConfig flags;
  for (const Json& patch : patches) read_json(patch, flags);
  validate(flags);
  anchor_paths(flags, folder);
  if (flags.data.path) {
    config.data.generator.reset();
    if (!may_be_images(flags.data)) config.data.patches.given().reset();
  }
  if (flags.init || flags.init_snr || flags.start) {
    config.init.reset();
    config.init_snr.reset();
    if (std::exchange(config.start, std::nullopt) != flags.start) config.grid.clear();
  }
  for (const Json& patch : patches) read_json(patch, config);
  anchor_paths(config, folder);
}

template <Described T>
void list_keys(const T& options, const std::string& path, std::string& table) {
  const auto field = [&]<typename Value, typename Owner>(std::string_view key, Value Owner::* member,
                                                         const auto& /*limits*/, std::string_view help) {
    const Value& value = options.*member;
    const std::string place = detail::child_path(path, key);
    std::string meaning(help);
    if constexpr (std::is_enum_v<Value>) meaning += fmt::format(" One of `{}`.", fmt::join(names(value), "`, `"));
    const bool shown = !Described<Value> && !as_json(value).empty();
    table +=
        fmt::format("| `{}` | {} | {} |\n", place, shown ? fmt::format("`{}`", as_json(value).dump()) : "", meaning);
    if constexpr (Described<Value>) list_keys(value, place, table);
    if constexpr (detail::kIsOptional<Value>) {
      if constexpr (Described<typename Value::value_type>) list_keys(typename Value::value_type{}, place, table);
    }
  };
  T::describe(field);
}

}  // namespace

std::string config_reference() {
  std::string table = "| Key | Default | Meaning |\n|---|---|---|\n";
  list_keys(with_defaults(Config{}), "", table);
  return table;
}

Request::Request(const std::optional<fs::path>& file, const std::vector<Json>& patches) {
  if (file) {
    const fs::path found = find_config(*file);
    file_ = found;
    folder_ = fs::absolute(found).parent_path();
    const Json json = parse_json(read_file(found, kMaxConfigBytes), found.string());
    in_context(found.string(), [&] {
      config_ = parse_options<Config>(json);
      anchor_paths(config_, folder_);
      migrate_resolved(json, config_);
      for (const Json& entry : config_.learners) {
        const std::string path = fmt::format("learners[{}]", listed_.size());
        LearnerConfig& learner = listed_.emplace_back(config_);
        learner.name.reset();
        read_json(entry, learner, path);
        validate(learner, path);
      }
    });
  }
  apply_flags(patches);
}

Request Request::of_run(const RunConfig& config, const std::vector<Json>& patches) {
  Request request(std::nullopt, {});
  static_cast<RunConfig&>(request.config_) = config;
  request.apply_flags(patches);
  return request;
}

void Request::apply_flags(const std::vector<Json>& patches) {
  patches_ = patches;
  std::vector<Json> of_runs = patches;
  for (Json& patch : of_runs) {
    if (patch.contains("sweep")) read_json(patch["sweep"], config_.sweep, "sweep");
    patch.erase("sweep");
  }
  validate(config_.sweep, "sweep");
  apply(of_runs, fs::current_path());
}

Request Request::with(const std::vector<Json>& patches) const {
  Request patched = *this;
  patched.apply(patches, folder_);
  return patched;
}

void Request::apply(const std::vector<Json>& patches, const fs::path& folder) {
  apply_patches(config_, patches, folder);
  for (RunConfig& run : listed_) {
    const Method own = run.method;
    apply_patches(run, patches, folder);
    run.method = own;
  }
}

std::vector<RunConfig> Request::of_method(Method method) const {
  std::vector<RunConfig> runs;
  std::ranges::copy_if(listed_, std::back_inserter(runs), [&](const RunConfig& run) { return run.method == method; });
  if (runs.empty()) runs.emplace_back(config_).method = method;
  return runs;
}

RunConfig Request::single() const { return of_method(config_.method).front(); }

std::vector<RunConfig> Request::comparison(std::vector<Method> methods) const {
  if (methods.empty() && listed_.empty())
    methods = {Method::kAutoencoder, Method::kAltMinForward, Method::kAltMinBackward};
  std::vector<RunConfig> runs = methods.empty() ? listed_ : std::vector<RunConfig>{};
  for (const Method method : methods) std::ranges::move(of_method(method), std::back_inserter(runs));
  for (RunConfig& run : runs) {
    if (run.name == config_.name) run.name.reset();
  }
  confine_options(runs, config_);
  return runs;
}

Json patch_at(const std::string& key, Json value) {
  require(std::ranges::count(key, '.') < kMaxKeyDepth, "a key is nested more than {} deep", kMaxKeyDepth);
  for (std::string_view rest = key; !rest.empty();) {
    const size_t dot = rest.rfind('.');
    value = Json::object({{std::string(rest.substr(dot + 1)), std::move(value)}});
    rest = rest.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  return value;
}

void anchor_paths(RunConfig& config, const fs::path& folder) {
  for (std::optional<fs::path>* path : paths_in(config)) {
    if (!*path) continue;
    const GlibText decoded(g_filename_from_uri((*path)->c_str(), nullptr, nullptr), g_free);
    const fs::path whole = folder / (decoded ? decoded.get() : **path);
    *path =
        fs::is_directory(whole) ? fs::canonical(whole) : fs::weakly_canonical(whole.parent_path()) / whole.filename();
  }
}

Json saved_json(RunConfig config) {
  for (std::optional<fs::path>* path : paths_in(config)) {
    if (*path && valid_utf8((*path)->native()) != (*path)->native())
      *path = GlibText(g_filename_to_uri((*path)->c_str(), nullptr, nullptr), g_free).get();
  }
  return as_json(config);
}

Json typed_patch(const std::string& key, const std::string& text) {
  const bool json = text == "null" || (text.find_first_of("\"[") == 0 && Json::accept(text));
  if (!json && takes_text(key)) return patch_at(key, text);
  // JSON has no ".5".
  const std::string numbers = std::regex_replace(text, std::regex(R"((^|[,\s])\.(?=\d))"), "$010.");
  for (const std::string& candidate : {text, numbers, "[" + numbers + "]"}) {
    if (!text.empty() && Json::accept(candidate)) return patch_at(key, parse_json(candidate, text));
  }
  return patch_at(key, text);
}

}  // namespace ds2p::internal
