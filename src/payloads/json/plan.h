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

/// The plan of a top-level key. It is JSON text unless one Arrow type holds all its values exactly,
/// or if `as_json`.
Plan PlanColumn(const Shape& shape, bool as_json);

/// The plan, to be given whole records, of a name such as "meta/lang". The path leads through lists
/// too. Nullopt if no record can have it.
std::optional<Plan> PlanPath(const Shape& root, std::string_view name);

}  // namespace recordmill::json
