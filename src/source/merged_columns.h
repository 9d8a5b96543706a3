#pragma once

// The columns of a data set whose files each have a schema of their own.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "columns/member_path.h"
#include "recordmill/error.h"
#include "recordmill/options.h"

namespace recordmill {

struct FileFields {
  std::string path;
  bool has_rows;
  /// In the types of columns/types.h. At every depth, nullable if the file may have a null there.
  arrow::FieldVector fields;
};

/// A column of the data set, or a member of one, matched by name across its files.
struct MergedColumn {
  std::shared_ptr<arrow::Field> field{};
  std::vector<int>
      places{};  ///< Its position among each file's fields, or -1 if the file lacks it.
  std::optional<Error> clash{};  ///< Set where two files give it types that do not agree.
  /// What each file's values are widened to. MemberArray() then takes `path` out of that.
  TypePtr stored_type{};
  MemberPath path{};
};

/// The columns in the order that they first appear, in types that hold the values of all files. One
/// that some file lacks is nullable. Of two columns with one name in a file, the first counts.
std::vector<MergedColumn> MergeColumns(std::span<const FileFields> files);

/// Returns the member with a name such as "a/b", if any file has it. Throws if the files give it
/// types that clash. Clashes in other members do not matter.
std::optional<MergedColumn> MergeMember(std::span<const FileFields> files, const std::string& name);

/// Whether the data set has this column. One whose types clash is left out, but if the options ask
/// for it, this throws.
bool IsReadable(const MergedColumn& column, const OpenOptions& options);

}  // namespace recordmill
