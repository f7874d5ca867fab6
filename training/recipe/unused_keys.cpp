#include <ds2p/training/recipe/unused_keys.h>

#include <ds2p/core/text/options_json.h>
#include <ds2p/training/recipe/methods.h>
#include <ds2p/training/recipe/resolve.h>

namespace ds2p::internal {
namespace {

std::vector<std::string> given_keys(const auto& group) {
  const Json json = as_json(group);
  std::vector<std::string> keys;
  for (const auto& item : json.items()) {
    if (!item.value().empty()) keys.push_back(item.key());
  }
  return keys;
}

}  // namespace

Method chosen_method(const LearnOptions& options) {
  const bool asked = !options.lambda.empty() || options.batch_size || !given_keys(options.autoencoder).empty();
  return options.method == Method::kAuto && asked ? Method::kAutoencoder : options.method;
}

std::vector<UnusedKey> unused_keys(const LearnOptions& options, bool has_start) {
  const Method method = chosen_method(options);
  std::vector<UnusedKey> keys;
  const auto add = [&](bool unused, const std::string& key, const std::string& reason) {
    if (unused) keys.push_back({key, reason});
  };
  const auto only_for = [&](std::string_view methods) {
    return fmt::format("on method {}: leave it out, or use {}", name_of(method), methods);
  };
  const auto add_group = [&](bool unused, std::string_view name, const auto& group, std::string_view methods) {
    for (const std::string& key : given_keys(group)) add(unused, fmt::format("{}.{}", name, key), only_for(methods));
  };
  const AutoencoderOptions& autoencoder = options.autoencoder;
  add(!options.lambda.empty() && !traits_of(method).lambda, "lambda",
      only_for("autoencoder, online or olshausen-field"));
  add(options.batch_size && !traits_of(method).batches, "batch_size",
      fmt::format("on method {}, which takes all samples in every step: leave it out", name_of(method)));
  add_group(method != Method::kAutoencoder, "autoencoder", autoencoder, "autoencoder");
  add_group(!is_pipeline(method), "altmin", options.altmin, "altmin-forward or altmin-backward");
  add_group(method != Method::kOlshausenField, "olshausen_field", options.olshausen_field, "olshausen-field");
  add(autoencoder.decay.given() && autoencoder.schedule != Schedule::kGeometric, "autoencoder.decay",
      R"(unless autoencoder.schedule is "geometric")");
  add(autoencoder.gradient_steps && autoencoder.gradient != Gradient::kTruncated, "autoencoder.gradient_steps",
      R"(unless autoencoder.gradient is "truncated")");
  add(autoencoder.continuation.given() && !options.lambda.empty(), "autoencoder.continuation",
      "while lambda holds λ fixed");
  add(options.altmin.threshold && options.altmin.epsilons.empty(), "altmin.threshold", "without altmin.epsilons");
  add(options.explain && !options.sparsity.empty(), "explain", "while sparsity is given: keep one");
  add(options.explain && !options.lambda.empty(), "explain", "while lambda decides the codes' length: keep one");
  add(options.nonnegative_atoms && (method == Method::kHebbian || method == Method::kHebbianUnbiased),
      "nonnegative_atoms",
      fmt::format("on method {}, which needs nearly orthogonal atoms: use another", name_of(method)));
  add(options.start && has_start, "start", "on a run that starts from a model: keep one");
  add(!options.grid.empty() && (has_start || options.start != Start::kDct), "grid", R"(unless start is "dct")");
  return keys;
}

void refuse_unused(const std::vector<UnusedKey>& keys) {
  if (!keys.empty()) refuse("{} has no effect {}", keys.front().key, keys.front().reason);
}

}  // namespace ds2p::internal
