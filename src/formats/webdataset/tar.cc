#include "formats/webdataset/tar.h"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "base/fail.h"
#include "base/parse_number.h"

namespace recordmill::tar {
namespace {

using namespace std::string_view_literals;

/// A range of bytes within a header.
struct Field {
  size_t offset;
  size_t size;
};

constexpr Field kName{0, kNameFieldSize};
constexpr Field kMode{100, 8};
constexpr Field kOwner{108, 8};
constexpr Field kGroup{116, 8};
constexpr Field kSize{124, 12};
constexpr Field kTime{136, 12};
constexpr Field kChecksum{148, 8};
constexpr Field kMagic{257, 8};
constexpr Field kPrefix{345, 155};
constexpr size_t kTypeOffset = 156;
constexpr std::string_view kPosixMagic =
    "ustar\0"
    "00"sv;

/// Eleven octal digits hold less than this.
constexpr uint64_t kOctalSizeEnd = 8 * kGiB;
/// Far above any real size, and low enough that sums of sizes cannot overflow.
constexpr uint64_t kLargestSize = uint64_t{1} << 60;
/// A member needs at most a long name, a long link target and PAX records.
constexpr int kMostExtensions = 8;
/// PAX records can hold extended attributes and maps of sparse files, but nothing this large.
constexpr uint64_t kLargestExtension = 16 * kMiB;

std::string_view BytesOf(const uint8_t* header, Field field) {
  return AsText({header + field.offset, field.size});
}

std::string_view UpToNul(std::string_view text) { return text.substr(0, text.find('\0')); }

/// Octal digits with spaces around them, up to a NUL. An empty field is 0.
std::optional<uint64_t> ParseOctal(std::string_view field) {
  size_t at = 0;
  while (at < field.size() && field[at] == ' ') ++at;
  uint64_t number = 0;
  for (; at < field.size() && field[at] >= '0' && field[at] <= '7'; ++at) {
    number = number * 8 + (field[at] - '0');
  }
  while (at < field.size() && field[at] == ' ') ++at;
  return at == field.size() || field[at] == '\0' ? std::optional(number) : std::nullopt;
}

/// The sum of a header's bytes, with the checksum field taken as spaces.
uint32_t UnsignedSum(const uint8_t* header) {
  // Adds the even and the odd bytes of each word in four 16-bit lanes. A lane gets 128 bytes in
  // all, so it cannot overflow.
  constexpr uint64_t kEvenBytes = 0x00FF00FF00FF00FF;
  uint64_t lanes = 0;
  for (size_t at = 0; at < kBlock; at += sizeof(uint64_t)) {
    const auto word = Load<uint64_t>(header + at);
    lanes += (word & kEvenBytes) + (word >> 8 & kEvenBytes);
  }
  uint32_t sum = 0;
  for (; lanes != 0; lanes >>= 16) sum += lanes & 0xFFFF;
  for (size_t at = 0; at < kChecksum.size; ++at) sum += ' ' - header[kChecksum.offset + at];
  return sum;
}

/// Links, devices and folders have no data, whatever their size field says.
bool HasData(char type) { return type < '1' || type > '6'; }

Member::Type TypeOf(char type, std::string_view name) {
  switch (type) {
    case '\0':
    case '0':
    case '7':
      // The oldest dialect marks a folder only by its name.
      return name.ends_with('/') ? Member::Type::kOther : Member::Type::kFile;
    case '1':
    case '2':
      return Member::Type::kLink;
    case 'S':
    case 'M':
      return Member::Type::kPartialFile;
    default:
      return Member::Type::kOther;
  }
}

void PutText(uint8_t* header, Field field, std::string_view text) {
  std::memcpy(header + field.offset, text.data(), std::min(text.size(), field.size));
}

/// Fills all of the field but its last byte, which stays NUL.
void PutOctal(uint8_t* header, Field field, uint64_t number) {
  for (size_t digit = field.size - 1; digit-- > 0; number /= 8) {
    header[field.offset + digit] = '0' + number % 8;
  }
  assert(number == 0);
}

void AppendHeaderAndData(std::string_view name, char type, Bytes data, Buffer& out) {
  uint8_t* const header = out.Extend(kBlock);
  std::memset(header, 0, kBlock);
  PutText(header, kName, name);
  PutOctal(header, kMode, 0644);
  PutOctal(header, kOwner, 0);
  PutOctal(header, kGroup, 0);
  PutOctal(header, kSize, data.size() < kOctalSizeEnd ? data.size() : 0);
  PutOctal(header, kTime, 0);
  header[kTypeOffset] = type;
  PutText(header, kMagic, kPosixMagic);
  // By custom the checksum is six digits, a NUL and a space.
  PutOctal(header, {kChecksum.offset, kChecksum.size - 1}, UnsignedSum(header));
  header[kChecksum.offset + kChecksum.size - 1] = ' ';

  out.Append(data);
  const size_t padding = PaddedSize(data.size()) - data.size();
  std::memset(out.Extend(padding), 0, padding);
}

std::string PaxRecord(std::string_view key, std::string_view value) {
  const std::string rest = fmt::format(" {}={}\n", key, value);
  // The length counts its own digits.
  size_t length = rest.size() + 1;
  while (std::to_string(length).size() + rest.size() != length) ++length;
  return std::to_string(length) + rest;
}

}  // namespace

bool ChecksumMatches(const uint8_t* header) {
  const std::optional<uint64_t> stated = ParseOctal(BytesOf(header, kChecksum));
  if (!stated) return false;
  const uint32_t sum = UnsignedSum(header);
  if (*stated == sum) return true;
  // Some old programs added the bytes as signed numbers.
  const auto high_bytes = std::count_if(header, header + kBlock, [](uint8_t c) { return c > 127; });
  return *stated + 256 * high_bytes == sum;
}

bool HasMagic(const uint8_t* header) { return BytesOf(header, kMagic).starts_with("ustar"); }

std::optional<uint64_t> SizeField(const uint8_t* header) {
  const std::string_view field = BytesOf(header, kSize);
  if (static_cast<uint8_t>(field[0]) != 0x80) return ParseOctal(field);
  // GNU tar's form for large sizes: a big-endian number after a byte with only its top bit set.
  const uint64_t size = __builtin_bswap64(Load<uint64_t>(&field[4]));
  const bool plausible = field.substr(1, 3) == "\0\0\0"sv && size <= kLargestSize;
  return plausible ? std::optional(size) : std::nullopt;
}

std::string_view NameField(const uint8_t* header, std::string& scratch) {
  const std::string_view name = UpToNul(BytesOf(header, kName));
  // The GNU dialect keeps other things where POSIX has the prefix.
  const bool posix = BytesOf(header, kMagic).starts_with("ustar\0"sv);
  if (!posix || header[kPrefix.offset] == 0) return name;
  scratch = UpToNul(BytesOf(header, kPrefix));
  scratch += '/';
  scratch += name;
  return scratch;
}

bool IsExtension(const uint8_t* header) {
  const char type = static_cast<char>(header[kTypeOffset]);
  return type == 'x' || type == 'X' || type == 'L' || type == 'K';
}

size_t CountZeros(Bytes bytes) {
  return std::ranges::find_if(bytes, [](uint8_t c) { return c != 0; }) - bytes.begin();
}

size_t FindHeader(Bytes bytes) {
  if (bytes.size() < kBlock) return 0;
  const size_t last_whole = bytes.size() - kBlock;
  const std::string_view magics = AsText(bytes).substr(kMagic.offset);
  for (size_t at = 0; (at = magics.find("ustar", at)) <= last_whole; ++at) {
    if (ChecksumMatches(&bytes[at])) return at;
  }
  return last_whole + 1;
}

/// What the extension headers before a member say about it.
struct Parser::Overrides {
  bool any = false;
  bool sparse = false;
  std::optional<std::string_view> name;
  std::optional<std::string_view> sparse_name;
  std::optional<uint64_t> size;
};

// Each record is "LENGTH key=value\n", where LENGTH is decimal and counts the whole record.
void Parser::ReadPaxRecords(std::string_view records, Overrides& out) {
  while (!records.empty() && records.front() != '\0') {
    const size_t space = records.find(' ');
    const size_t length = ParseNumber<size_t>(records.substr(0, space)).value_or(0);
    const size_t equals = records.substr(0, length).find('=');
    if (length > records.size() || equals == std::string_view::npos ||
        records[length - 1] != '\n') {
      Corrupt("a tar member's PAX header is damaged: {}", records.substr(0, 40));
    }
    const std::string_view key = records.substr(space + 1, equals - space - 1);
    const std::string_view value = records.substr(equals + 1, length - equals - 2);
    records.remove_prefix(length);
    // An empty value takes back an earlier one.
    if (value.empty()) continue;
    if (key == "path") {
      out.name = value;
    } else if (key == "size") {
      out.size = ParseNumber<uint64_t>(value);
      if (out.size.value_or(UINT64_MAX) > kLargestSize) {
        Corrupt("a tar member's PAX header gives the size {}", value.substr(0, 40));
      }
    } else if (key.starts_with("GNU.sparse.")) {
      out.sparse = true;
      if (key == "GNU.sparse.name") out.sparse_name = value;
    }
  }
}

std::optional<Member> Parser::MemberAt(uint64_t start) {
  Overrides overrides;
  uint64_t at = start;
  for (int extensions = 0; extensions <= kMostExtensions; ++extensions) {
    if (at + kBlock > bytes_.size()) return std::nullopt;
    last_header_ = at;
    const uint8_t* const header = &bytes_[at];
    if (checksums_ == Checksums::kVerify && !ChecksumMatches(header)) {
      Corrupt("a tar header is damaged: its checksum does not match");
    }
    const std::optional<uint64_t> size = SizeField(header);
    if (!size) Corrupt("a tar header is damaged: its size is no number");
    if (!IsExtension(header)) return Finish(at, overrides.size.value_or(*size), overrides);

    if (*size > kLargestExtension) Corrupt("a tar member has {} bytes of extended header", *size);
    if (at + kBlock + *size > bytes_.size()) return std::nullopt;
    const std::string_view data = AsText(bytes_.subspan(at + kBlock, *size));
    const char type = static_cast<char>(header[kTypeOffset]);
    if (type == 'L') overrides.name = UpToNul(data);
    if (type == 'x' || type == 'X') ReadPaxRecords(data, overrides);
    overrides.any = true;
    at += kBlock + PaddedSize(*size);
  }
  Corrupt("a tar member has more than {} extension headers", kMostExtensions);
}

std::optional<Member> Parser::Finish(uint64_t at, uint64_t size, const Overrides& overrides) {
  const uint8_t* const header = &bytes_[at];
  const char type = static_cast<char>(header[kTypeOffset]);
  Member member{.extended = overrides.any, .data_start = at + kBlock};
  const std::optional<std::string_view> name =
      overrides.sparse_name ? overrides.sparse_name : overrides.name;
  member.name = name ? *name : NameField(header, joined_name_);
  member.type = overrides.sparse ? Member::Type::kPartialFile : TypeOf(type, member.name);

  // The map of a GNU sparse file can go on in further blocks, each of which says whether it does.
  constexpr size_t kHeaderMapGoesOn = 482;
  constexpr size_t kBlockMapGoesOn = 504;
  bool map_goes_on = type == 'S' && header[kHeaderMapGoesOn] != 0;
  for (; map_goes_on; member.data_start += kBlock) {
    if (member.data_start + kBlock > bytes_.size()) return std::nullopt;
    map_goes_on = bytes_[member.data_start + kBlockMapGoesOn] != 0;
  }
  member.size = HasData(type) ? size : 0;
  member.end = member.data_start + PaddedSize(member.size);
  return member;
}

Member Parser::WholeMemberAt(uint64_t start) {
  const std::optional<Member> member = MemberAt(start);
  if (!member || member->end > bytes_.size()) Corrupt("a tar member runs past its sample's end");
  return *member;
}

void AppendMember(std::string_view name, Bytes data, Buffer& out) {
  const bool ascii = std::ranges::all_of(AsBytes(name), [](uint8_t c) { return c <= 127; });
  std::string records;
  if (name.size() > kNameFieldSize || !ascii) records += PaxRecord("path", name);
  if (data.size() >= kOctalSizeEnd) records += PaxRecord("size", std::to_string(data.size()));
  if (!records.empty()) AppendHeaderAndData("././@PaxHeader", 'x', AsBytes(records), out);
  AppendHeaderAndData(name, '0', data, out);
}

}  // namespace recordmill::tar
