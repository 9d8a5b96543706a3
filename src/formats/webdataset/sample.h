#pragma once

// WebDataset's convention on top of tar. A member's path is cut at the first dot of its last part,
// into a key and a field. Adjacent members with one key form a sample.

#include <optional>
#include <string>
#include <string_view>

#include "formats/webdataset/tar.h"

namespace recordmill::webdataset {

struct MemberName {
  std::string_view key;
  std::string_view field;  ///< As it is written. FieldName() gives its column's name.
};

/// Returns nullopt for a path that belongs to no sample: one with no dot in its last part, a hidden
/// file such as macOS's `._0001.jpg`, or anything in or named like `__meta__`.
std::optional<MemberName> SplitName(std::string_view path);

/// The same for a member, which must also be a file.
std::optional<MemberName> NameInSample(const tar::Member& member);

/// Returns `name` if it is UTF-8 and has no NUL, or else a copy in `scratch` with escapes.
std::string_view AsValidText(std::string_view name, std::string& scratch);

/// Returns a field as valid text in lower case. The result may lie in `scratch`.
std::string_view FieldName(std::string_view field, std::string& scratch);

/// Calls visit(member, data) for each member of a frame that has been verified, including those
/// that are no part of its sample. Throws BadData.
template <typename Visit>
void ForEachMember(Bytes frame, Visit&& visit) {
  tar::Parser parser(frame, tar::Parser::Checksums::kAlreadyVerified);
  for (uint64_t at = 0; at < frame.size();) {
    const tar::Member member = parser.WholeMemberAt(at);
    visit(member, parser.DataOf(member));
    at = member.end;
  }
}

/// Verifies the headers in `frame`, and that it holds exactly one sample. Returns the sample's key.
/// Throws BadData.
std::string VerifySample(Bytes frame);

}  // namespace recordmill::webdataset
