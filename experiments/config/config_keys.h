/// Which of a config's keys act, and what becomes of the others.
#pragma once

#include <functional>

#include <ds2p/experiments/config/config.h>
#include <ds2p/training/recipe/unused_keys.h>

namespace ds2p::internal {

/// Also true of a path that cannot be read, which is refused elsewhere.
[[nodiscard]] bool may_be_images(const DataOptions& data);

/// Those under `data` that were given, and that data of its kind would ignore.
[[nodiscard]] std::vector<UnusedKey> unused_keys(const DataOptions& data);

/// Takes each option that comes from `shared` away from the `runs` that would ignore it, provided that one would not.
void confine_options(std::vector<RunConfig>& runs, const RunConfig& shared);

/// Up to version 2 of the run folder, a resolved config spelt out every key, whether or not it was given or acted. If
/// `json` is such a one, this leaves its `config` with just those that did.
void migrate_resolved(const Json& json, RunConfig& config);

/// Refuses a flag's patch whose dotted key, in lower case, is not one that `acts` on the `command`.
void refuse_idle_flags(const std::vector<Json>& patches, std::string_view command,
                       const std::function<bool(const std::string&)>& acts);

/// Where a dotted key is in a config.
[[nodiscard]] Json::json_pointer pointer_to(std::string key);

}  // namespace ds2p::internal
