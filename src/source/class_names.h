#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <set>
#include <string>
#include <vector>

namespace recordmill {

/// Gathers the ClassLabel features that Hugging Face's `datasets` notes in a file's schema.
class ClassNames {
 public:
  /// `metadata` may be null. Features are only hints, so what cannot be understood is passed over.
  void Add(const arrow::KeyValueMetadata* metadata);
  /// By column, or by a path such as "objects/category". Leaves out those that files disagree on.
  std::map<std::string, std::vector<std::string>> Agreed() const;

 private:
  std::map<std::string, std::set<std::vector<std::string>>> found_;
  std::string last_;  // The note that was added last, which most files repeat.
};

}  // namespace recordmill
