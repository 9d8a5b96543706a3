#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/types.h"
#include "payloads/json/shape.h"

namespace recordmill::json {

/// How the values at one place of the records become an Arrow array.
struct Plan {
  enum Step : uint8_t {
    kNull,
    kBool,
    kInt64,
    kUint64,
    kDouble,
    kText,
    kJson,    ///< The text of the value, or of what `path` leads to in it.
    kList,    ///< Its items go to children[0].
    kStruct,  ///< The member at each of `keys` goes to the child at that place.
    kMember,  ///< Only the member path[0] counts. It goes to children[0], which is the array.
  };

  Step step = kNull;
  TypePtr type = arrow::null();
  bool nullable = false;
  std::vector<Plan> children{};
  KeyTable keys{};
  std::vector<std::string> path{};

  std::shared_ptr<arrow::Field> AsField(std::string name) const;
};

/// Returns the plan for a top-level key. The column is JSON text if `as_json` is set, or if no one
/// Arrow type holds all its values exactly.
Plan PlanColumn(const Shape& shape, bool as_json);

/// Returns the plan for a name such as "meta/lang", or nullopt if no record has it. The plan is
/// given whole records. The path may lead through lists.
std::optional<Plan> PlanPath(const Shape& root, std::string_view name);

}  // namespace recordmill::json
