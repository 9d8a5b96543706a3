#include "formats/webdataset/sample.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace recordmill::webdataset {
namespace {

bool IsMetadata(std::string_view path) {
  if (!path.starts_with("__")) return false;
  const std::string_view first_part = path.substr(0, path.find('/'));
  return first_part.size() >= 4 && first_part.ends_with("__");
}

bool IsPlainAscii(char c) { return c != '\0' && static_cast<uint8_t>(c) <= 127; }

}  // namespace

std::optional<MemberName> SplitName(std::string_view path) {
  const size_t last_part = path.rfind('/') + 1;
  const size_t dot = path.find('.', last_part);
  if (dot == std::string_view::npos || dot == last_part || IsMetadata(path)) return std::nullopt;
  return MemberName{path.substr(0, dot), path.substr(dot + 1)};
}

std::optional<MemberName> NameInSample(const tar::Member& member) {
  using Type = tar::Member::Type;
  const bool is_file = member.type == Type::kFile || member.type == Type::kPartialFile;
  return is_file ? SplitName(member.name) : std::nullopt;
}

std::string_view AsValidText(std::string_view name, std::string& scratch) {
  if (std::ranges::all_of(name, IsPlainAscii)) return name;
  if (IsUtf8(name) && name.find('\0') == std::string_view::npos) return name;
  scratch = Printable(name);
  return scratch;
}

std::string_view FieldName(std::string_view field, std::string& scratch) {
  const auto stays = [](char c) { return IsPlainAscii(c) && (c < 'A' || c > 'Z'); };
  if (std::ranges::all_of(field, stays)) return field;
  scratch = Lowercase(std::string(AsValidText(field, scratch)));
  return scratch;
}

std::string VerifySample(Bytes frame) {
  tar::Parser parser(frame, tar::Parser::Checksums::kVerify);
  std::optional<std::string> key;
  for (uint64_t at = 0; at < frame.size();) {
    const tar::Member member = parser.WholeMemberAt(at);
    at = member.end;
    const std::optional<MemberName> name = NameInSample(member);
    if (!name) continue;
    if (!key) key = name->key;
    if (*key != name->key) Corrupt("the sample '{}' has the member '{}'", *key, member.name);
  }
  if (!key) Corrupt("a sample has no members");
  return *std::move(key);
}

}  // namespace recordmill::webdataset
