#pragma once

// The tar container, in its ustar, GNU and PAX dialects. An archive is a series of members, and
// ends with two blocks of zeros. A member is a header block, then its data, padded to whole blocks.
// Extension headers may come before it, to give a name or size that does not fit the header.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/bytes.h"

namespace recordmill::tar {

inline constexpr uint64_t kBlock = 512;
/// The zeros that end an archive.
inline constexpr uint64_t kEndMarkSize = 2 * kBlock;
/// The longest name that a header holds by itself.
inline constexpr size_t kNameFieldSize = 100;

constexpr uint64_t PaddedSize(uint64_t size) { return (size + kBlock - 1) / kBlock * kBlock; }

/// These take one whole block.
bool ChecksumMatches(const uint8_t* header);
/// Whether the header says "ustar", as all but those of the 1979 dialect do.
bool HasMagic(const uint8_t* header);
/// Returns the size field, or nullopt if it holds no number.
std::optional<uint64_t> SizeField(const uint8_t* header);
/// Returns the header's own name, which may lie in `scratch`.
std::string_view NameField(const uint8_t* header, std::string& scratch);
/// Whether the header only describes the member after it.
bool IsExtension(const uint8_t* header);

/// Returns how many zeros `bytes` starts with.
size_t CountZeros(Bytes bytes);

/// Returns the first position at which a header with a magic and a sound checksum starts, or at
/// which too few bytes are left to tell. It need not be a multiple of kBlock.
size_t FindHeader(Bytes bytes);

struct Member {
  enum class Type {
    kFile,
    kLink,
    kPartialFile,  ///< Its data is not the file's content: a sparse file, or a part of a volume.
    kOther,        ///< A folder, a device, a label or a global header.
  };

  Type type = Type::kOther;
  std::string_view name{};
  bool extended = false;    ///< Whether an extension header came before its own.
  uint64_t data_start = 0;  ///< These two count from the start of the parser's bytes.
  uint64_t end = 0;         ///< After the padding. It may lie past the end of the parser's bytes.
  uint64_t size = 0;        ///< Of the data.
};

/// Reads the headers of members in a range of bytes, which outlives it.
class Parser {
 public:
  enum class Checksums { kVerify, kAlreadyVerified };

  Parser(Bytes bytes, Checksums checksums) : bytes_(bytes), checksums_(checksums) {}

  /// Returns the member whose first header is at `start`, or nullopt if the bytes end within its
  /// headers. Its name lasts until the next call. Throws BadData.
  std::optional<Member> MemberAt(uint64_t start);
  /// The same for a member that has to lie wholly within the bytes.
  Member WholeMemberAt(uint64_t start);

  Bytes DataOf(const Member& member) const {
    return bytes_.subspan(member.data_start, member.size);
  }
  /// Where the header starts that was read last, or that was refused.
  uint64_t last_header() const { return last_header_; }

 private:
  struct Overrides;

  static void ReadPaxRecords(std::string_view records, Overrides& out);
  std::optional<Member> Finish(uint64_t at, uint64_t size, const Overrides& overrides);

  Bytes bytes_;
  Checksums checksums_;
  uint64_t last_header_ = 0;
  std::string joined_name_;
};

/// Appends a regular file. `name` is UTF-8. The headers hold no time or owner, so equal members
/// give equal archives.
void AppendMember(std::string_view name, Bytes data, Buffer& out);

}  // namespace recordmill::tar
