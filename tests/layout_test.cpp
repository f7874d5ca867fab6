// Rules about the source tree that no compiler enforces.
#include <cstdlib>
#include <filesystem>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/files.h"

namespace ds2p::internal {
namespace {

namespace fs = std::filesystem;

fs::path root() { return DS2P_SOURCE_FOLDER; }

// The first group of `pattern`, for each line of `file` that begins with it.
std::vector<std::string> captures(const fs::path& file, const std::regex& pattern) {
  std::vector<std::string> found;
  std::istringstream lines(test::contents_of(file));
  std::smatch match;
  for (std::string line; std::getline(lines, line);) {
    if (std::regex_search(line, match, pattern, std::regex_constants::match_continuous)) found.push_back(match[1]);
  }
  return found;
}

// Each folder's row in the manual's table.
std::map<std::string, size_t> folder_rows() {
  const std::vector<std::string> cells = captures(root() / "docs/architecture.md", std::regex(R"(\| (`\w+/`[^|]*)\|)"));
  const std::regex name(R"(\w+)");
  std::map<std::string, size_t> rows;
  for (size_t row = 0; row < cells.size(); ++row) {
    for (std::sregex_iterator found(cells[row].begin(), cells[row].end(), name), end; found != end; ++found)
      rows[found->str()] = row;
  }
  return rows;
}

std::vector<fs::path> sources_in(const std::string& folder) {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::recursive_directory_iterator(root() / folder)) {
    if (file.extension() == ".h" || file.extension() == ".cpp") files.push_back(file);
  }
  return files;
}

TEST(Layout, AFolderIncludesOnlyFromTheRowsAboveItsOwn) {
  const std::map<std::string, size_t> rows = folder_rows();
  ASSERT_THAT(rows, testing::Contains(testing::Pair("core", 0)));
  const std::regex included(R"(#include <ds2p/(\w+))");
  const std::regex relative(R"(#include ("[^"]*"))");
  for (const auto& [folder, row] : rows) {
    for (const fs::path& file : sources_in(folder)) {
      for (const std::string& other : captures(file, included))
        EXPECT_TRUE(other == folder || (rows.contains(other) && rows.at(other) < row)) << file << " includes " << other;
      EXPECT_THAT(captures(file, relative), testing::IsEmpty()) << file;
    }
  }
}

// The folders of the library, up to the row that ends it.
std::vector<std::string> library_folders() {
  const std::map<std::string, size_t> rows = folder_rows();
  std::vector<std::string> folders;
  for (const auto& [folder, row] : rows) {
    if (row <= rows.at("report")) folders.push_back(folder);
  }
  return folders;
}

TEST(Layout, AFewHeadersArePublicAndTheOthersSayThatTheyAreNot) {
  int installed = 1;  // ds2p.h
  for (const std::string& folder : library_folders()) {
    for (const fs::path& file : sources_in(folder)) {
      if (file.extension() != ".h") continue;
      const bool is_public = file.parent_path() == root() / folder;
      installed += is_public ? 1 : 0;
      EXPECT_EQ(test::contents_of(file).contains("namespace ds2p::internal"), !is_public) << file;
      if (!is_public) continue;
      EXPECT_THAT(captures(file, std::regex(R"(#include <ds2p/(\w+/\w+/.*))")), testing::IsEmpty()) << file;
    }
  }
  EXPECT_THAT(installed, testing::AllOf(testing::Gt(10), testing::Le(30)));
}

TEST(Layout, NoFolderIsCrowded) {
  std::map<fs::path, int> counts;
  for (const auto& [folder, row] : folder_rows()) {
    for (const fs::path& file : sources_in(folder)) ++counts[file.parent_path()];
  }
  for (const auto& [folder, count] : counts) EXPECT_LE(count, 15) << folder;
}

TEST(Layout, TheSharedLibraryExportsNothingInternal) {
  const test::Scratch scratch;
  const std::string list = scratch / "symbols";
  // NOLINTNEXTLINE(concurrency-mt-unsafe,bugprone-command-processor): one thread, and our own paths.
  ASSERT_EQ(std::system(("'" DS2P_NM "' -DC --defined-only '" DS2P_LIBRARY "' > '" + list + "'").c_str()), 0);
  EXPECT_THAT(captures(list, std::regex(R"(\w+ T (ds2p::\w+))")),
              testing::AllOf(testing::Contains("ds2p::train"), testing::Not(testing::Contains("ds2p::internal"))));
}

// The linker would silently give both types the destructor of one.
TEST(Layout, NoTwoHeadersDefineTheSameType) {
  const std::regex defined(R"((?:struct|class|enum class) (\w+)[^;]*\{)");
  std::map<std::string, fs::path> homes;
  for (const auto& [folder, row] : folder_rows()) {
    for (const fs::path& file : sources_in(folder)) {
      if (file.extension() != ".h") continue;
      const std::string space = file.string().contains("/kernels/cpu/") ? "cpu::" : "";
      for (const std::string& type : captures(file, defined))
        EXPECT_EQ(homes.emplace(space + type, file).first->second, file) << type;
    }
  }
  EXPECT_TRUE(homes.contains("Source"));
}

}  // namespace
}  // namespace ds2p::internal
