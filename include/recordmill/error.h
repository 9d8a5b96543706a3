#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace recordmill {

/// A place in the data. Offsets count uncompressed bytes; records count from 0 within the file.
struct Location {
  std::string file{};
  std::optional<uint64_t> byte_offset{};
  std::optional<uint64_t> record{};
};

/// The one exception that the library throws. Control characters in what() are escaped:
/// "a.tfrecord: byte 4096, record 17: the payload's checksum does not match".
class Error : public std::runtime_error {
 public:
  enum class Kind {
    kIo,               ///< The system or the object store refused or failed.
    kNotFound,         ///< A file, shard or match is missing.
    kCorrupt,          ///< The bytes violate the format, or fail a checksum.
    kTruncated,        ///< The file stops inside a record.
    kChanged,          ///< The file is no longer the one that was opened.
    kSchema,           ///< Undamaged data does not fit its column's type, shape or range.
    kUnsupported,      ///< A format, version or operation that is not implemented.
    kLimit,            ///< Past a limit of size or nesting, or out of memory.
    kInvalidArgument,  ///< The arguments are wrong, or do not fit the data.
    kOutOfRange,       ///< A row number or key that the data set does not have.
  };

  Error(Kind kind, Location where, std::string_view detail);

  Kind kind() const noexcept { return kind_; }
  const Location& where() const noexcept { return where_; }
  /// The cause alone, without the place.
  const std::string& detail() const noexcept { return detail_; }

 private:
  Kind kind_;
  Location where_;
  std::string detail_;
};

/// Returns the name that Python and JSON output use for a kind, such as "corrupt" or "not_found".
std::string_view KindName(Error::Kind kind);

/// A range of a file that could not be read.
struct Damage {
  Error::Kind kind = Error::Kind::kCorrupt;
  Location where{};
  /// The number of bytes, from `where.byte_offset` on.
  uint64_t size = 0;
  /// Unset if the boundaries between records were destroyed too, so that they cannot be counted.
  std::optional<uint64_t> records_lost{};
  std::string cause{};

  Error ToError() const { return {kind, where, cause}; }
};

/// Makes text from a file safe for a terminal: control characters, bidirectional overrides and
/// bytes that are not UTF-8 become escapes.
std::string Printable(std::string_view text);

}  // namespace recordmill
