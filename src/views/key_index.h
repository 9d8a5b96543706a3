#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/source.h"
#include "recordmill/dataset.h"
#include "views/distinct_keys.h"

namespace recordmill {

/// A key in a form that is equal exactly where the values are: whole numbers of any type by value,
/// and text and bytes by their bytes.
std::string EncodeKey(const Key& key);
/// For messages.
std::string KeyText(std::string_view encoded);

/// Whether the column holds numbers rather than text or bytes. Throws if it is absent or holds
/// neither.
bool HoldsNumbers(const Source& source, const std::string& column);

/// Calls visit(row, its encoded key or nullopt for a null) for each row in order, but for those
/// that damage makes the source skip.
void ScanKeys(const Source& source, const std::string& column,
              const std::function<void(int64_t, std::optional<std::string_view>)>& visit);

/// The first row with each value of a column; about 60 bytes a row. Immutable.
class KeyIndex {
 public:
  KeyIndex(const Source& source, const std::string& column);

  std::optional<int64_t> Find(std::string_view encoded) const;

  struct Repeat {
    std::string key;
    int64_t first_row;
    int64_t row;
  };
  /// The first row whose key an earlier one has.
  const std::optional<Repeat>& repeat() const { return repeat_; }

 private:
  DistinctKeys keys_;
  std::vector<int64_t> first_rows_;  // By the number of the key.
  std::optional<Repeat> repeat_;
};

}  // namespace recordmill
