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

/// Encodes a key so that two encodings are equal exactly if the keys match: integers of any type by
/// value, and text and bytes by their bytes.
std::string EncodeKey(const Key& key);
/// Shows an encoded key in an error message.
std::string KeyText(std::string_view encoded);

/// Whether the column holds numbers rather than text or bytes. Throws if it is absent or holds
/// neither.
bool HoldsNumbers(const Source& source, const std::string& column);

/// Calls visit(row, key) for each row in order, except rows that are skipped as damaged. The key is
/// encoded, or nullopt for a null.
void ScanKeys(const Source& source, const std::string& column,
              const std::function<void(int64_t, std::optional<std::string_view>)>& visit);

/// Maps each value of a column to the first row that has it, in about 60 bytes per row. Immutable.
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
