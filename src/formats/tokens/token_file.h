#pragma once

#include <memory>
#include <optional>
#include <string>

#include "columns/types.h"
#include "formats/tokens/document_index.h"

namespace recordmill::tokens {

/// The format's options.
struct TokenOptions {
  /// Throws for a wrong value.
  explicit TokenOptions(const FormatOptions& options);

  TypePtr type;  ///< Null unless given.
  std::optional<uint64_t> separator;
};

/// An id that marks the bounds of documents.
struct Separator {
  uint64_t id = 0;
  bool leading = false;  ///< Whether it starts a document, rather than ends one.
};

/// A token file, as its header and companions describe it.
struct TokenFile {
  std::shared_ptr<const File> data{};
  std::shared_ptr<const File> companion{};  ///< The file that lists its documents, if there is one.
  std::string_view family{};
  TypePtr type{};
  uint64_t header_size = 0;
  /// How many tokens it has if it is sound: its header's count, or else those that fit its size.
  uint64_t tokens = 0;
  /// Null where documents must first be listed: from `separator` if it is set, else `companion`.
  std::shared_ptr<const DocumentIndex> documents{};
  std::optional<Separator> separator{};
  uint64_t head_hash = 0;  ///< A hash of its first tokens, if it has no companion.

  uint64_t ByteOf(uint64_t token) const { return header_size + token * type->byte_width(); }
};

/// Finds the file's family. It reads no tokens of a file that has a companion. Throws Error.
TokenFile OpenTokenFile(std::shared_ptr<const File> data, const TokenOptions& options,
                        const StorageOptions& storage);

/// Returns advice on the options that would open a flat file that starts with `head`.
std::string AskForType(Bytes head);

}  // namespace recordmill::tokens
