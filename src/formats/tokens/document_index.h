#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/file.h"

namespace recordmill::tokens {

/// Says where the documents of one token file begin and end. Thread-safe.
class DocumentIndex {
 public:
  virtual ~DocumentIndex() = default;

  virtual int64_t size() const = 0;
  /// Returns where document `begin` starts, and then where each of [begin, end) ends, in tokens.
  /// The caller checks them against each other and against the file. Throws BadRow, counted from
  /// `begin`.
  virtual std::vector<uint64_t> Bounds(int64_t begin, int64_t end) const = 0;
};

/// For a file whose documents all have `length` tokens.
std::unique_ptr<DocumentIndex> EvenIndex(int64_t documents, uint64_t length);
/// datatrove's `.ds.index`: each document's end, as a uint64.
std::unique_ptr<DocumentIndex> EndsIndex(std::shared_ptr<const File> file);
/// `lengths` holds one varint per document. Throws BadData.
std::unique_ptr<DocumentIndex> ListedIndex(std::string lengths);

}  // namespace recordmill::tokens
