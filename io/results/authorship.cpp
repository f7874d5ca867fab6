#include <ds2p/io/results/authorship.h>

#include <fstream>
#include <string>

#include <ds2p/core/storage/files.h>
#include <ds2p/io/results/run_folder.h>

namespace ds2p::internal {
namespace {

std::string start_of(const std::filesystem::path& file, size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text)).gcount());
  return text;
}

// Comments, other spacing or missing keys show a person's hand.
bool is_own_json(const std::string& text) {
  if (!Json::accept(text)) return false;
  const Json json = parse_json(text, "a file in the way");
  if (json.is_array()) return !json.empty() && json.front().contains("least");
  const auto has = [&](const auto&... keys) { return (json.contains(keys) && ...); };
  return has("cell", "measures") || has(kPartsKey) ||
         (has("autoencoder", "altmin", "init", "init_snr", "truth") && pretty(json) == text);
}

}  // namespace

bool written_by_ds2p(const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  constexpr size_t kEnough = 1 << 20;
  const std::string start = start_of(file, kEnough);
  // A summary can be longer than that.
  if (extension == ".json")
    return start.starts_with("{\n  \"format_version\": ") ? start.contains("\"start_from_truth\"") : is_own_json(start);
  const auto holds = [&](std::string_view part) { return start.contains(part); };
  if (extension == ".safetensors") return holds(R"("ds2p.)") || holds(R"({"__metadata__":{},"reconstructions":)");
  if (extension == ".jsonl") return start.empty() || start.starts_with(R"({"stage":)");
  if (extension == ".html") return holds("<title>ds2p ") || holds("<title>The DS²P paper");
  const std::string_view heading = std::string_view(start).substr(0, start.find_first_of("\r\n"));
  return extension == ".csv" && heading.ends_with(",status") && heading.contains("seed,");
}

}  // namespace ds2p::internal
