#include <ds2p/experiments/config/config_schema.h>

#include <ds2p/core/text/options_schema.h>
#include <ds2p/experiments/config/config.h>

namespace ds2p::internal {

Json config_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "A ds2p config"}};
  schema.update(json_schema<Config>());
  // A config keeps its learners as bare JSON, to read each over the keys that they share.
  Json learner = json_schema<LearnerConfig>();
  for (const auto& item : learner["properties"].items()) item.value() = {{"$ref", "#/properties/" + item.key()}};
  Json& forms = schema["properties"]["learners"]["anyOf"];
  forms[0]["items"] = learner;
  forms[1] = {{"$ref", "#/properties/learners/anyOf/0/items"}};
  return schema;
}

}  // namespace ds2p::internal
