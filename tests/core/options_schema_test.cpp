#include <ds2p/core/text/options_schema.h>

#include <gtest/gtest.h>

#include <ds2p/core/coder_options.h>

namespace ds2p::internal {
namespace {

struct Inner {
  bool on = false;

  static void describe(auto& field) { field("on", &Inner::on, Any{}, "O."); }
};

struct Outer {
  int64_t count = 3;
  std::vector<double> rates = {};
  std::optional<Backend> backend = std::nullopt;
  std::optional<std::filesystem::path> path = std::nullopt;
  Inner inner = {.on = true};

  static void describe(auto& field) {
    field("count", &Outer::count, Between{1, 9}, "C.");
    field("rates", &Outer::rates, Above{0}, "R.");
    field("backend", &Outer::backend, Any{}, "B.");
    field("path", &Outer::path, Any{}, "P.");
    field("inner", &Outer::inner, Any{}, "I.");
  }
};

TEST(OptionsSchema, StatesTypesRangesDefaultsAndMeanings) {
  EXPECT_EQ(json_schema<Outer>(), Json::parse(R"({
    "type": "object",
    "properties": {
      "count": {"description": "C.", "type": "integer", "minimum": 1, "maximum": 9, "default": 3},
      "rates": {"description": "R.", "anyOf": [
        {"type": ["array", "null"], "items": {"type": "number", "exclusiveMinimum": 0}},
        {"type": "number", "exclusiveMinimum": 0}]},
      "backend": {"description": "B.", "type": ["string", "null"], "enum": ["auto", "fused", "reference", null]},
      "path": {"description": "P.", "type": ["string", "null"]},
      "inner": {"description": "I.", "type": "object",
                "properties": {"on": {"description": "O.", "type": "boolean", "default": true}},
                "additionalProperties": false}
    },
    "additionalProperties": false})"));
}

}  // namespace
}  // namespace ds2p::internal
