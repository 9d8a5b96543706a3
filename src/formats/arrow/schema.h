#pragma once

#include <map>
#include <vector>

#include "columns/types.h"
#include "formats/arrow/message.h"

namespace recordmill::ipc {

/// How many nodes and buffers of a message belong to the fields before some point.
struct Position {
  size_t nodes = 0;
  size_t buffers = 0;  ///< Without the text buffers of string views, whose count varies.
  size_t views = 0;    ///< Arrays of string views.
};

/// A field of one file, at any depth, and where its arrays lie in a message.
struct StoredField {
  std::shared_ptr<arrow::Field> field{};  ///< As the file has it.
  TypePtr type{};                         ///< Without extensions; for a dictionary, of its indices.
  Position at{};
  std::optional<int64_t> dictionary{};  ///< Its id, if the arrays hold indices into one.
  std::vector<StoredField> children{};
};

/// The columns of one kind of message: the record batches, or those of one dictionary.
struct MessageFields {
  std::vector<StoredField> fields{};
  Position end{};

  /// Throws BadData unless the header has the nodes and buffers that these fields need.
  void Check(const BatchHeader& header) const;
};

/// One flag per node: whether any message of the file has a null in that node.
using NullFlags = std::vector<bool>;

/// A file's schema.
struct FileSchema {
  MessageFields batch{};
  std::map<int64_t, MessageFields> dictionaries{};  ///< By id, each with one field.
  std::shared_ptr<const arrow::KeyValueMetadata> metadata{};

  /// From a schema message's metadata. Throws BadData.
  static FileSchema FromMessage(Bytes metadata);
  /// From a file's footer, with the size and the magic that follow it. Throws BadData.
  static FileSchema FromFooter(Bytes ending);

  /// The values of a dictionary-encoded field.
  const StoredField& ValuesOf(const StoredField& field) const {
    return dictionaries.at(*field.dictionary).fields[0];
  }
  /// Returns the name of a type in this field that cannot be read, or "" if all can.
  std::string UnreadableType(const StoredField& field) const;
  /// The field as FileFields holds it. `nulls` are those of the message that it is part of.
  std::shared_ptr<arrow::Field> Normalized(const StoredField& field, const NullFlags& nulls,
                                           const std::map<int64_t, NullFlags>& by_dictionary) const;
};

}  // namespace recordmill::ipc
