#include "formats/webdataset/fields.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/fail.h"
#include "base/format_options.h"
#include "base/limits.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "codecs/decompressor.h"
#include "columns/json.h"
#include "payloads/json/text.h"

namespace recordmill::webdataset {
namespace {

using ContentName = std::pair<std::string_view, Content>;

/// Those that the `webdataset` package decodes in the same way.
constexpr ContentName kExtensions[] = {
    {"cls", Content::kInteger}, {"cls2", Content::kInteger},    {"index", Content::kInteger},
    {"inx", Content::kInteger}, {"id", Content::kInteger},      {"txt", Content::kText},
    {"text", Content::kText},   {"transcript", Content::kText}, {"json", Content::kJson},
    {"jsn", Content::kJson},    {"npy", Content::kArray}};

constexpr ContentName kOptions[] = {
    {"bytes", Content::kBytes}, {"text", Content::kText}, {"json", Content::kJson}};

constexpr std::string_view kEncodedFiles[] = {
    "bmp", "cbor", "flac",   "gif", "jpeg", "jpg", "mp",  "mp3", "mp4", "msg",  "npz", "ogg", "pbm",
    "pgm", "pkl",  "pickle", "png", "ppm",  "pth", "pyd", "ten", "tif", "tiff", "wav", "webp"};

std::string_view LastExtension(std::string_view field) {
  return field.substr(field.rfind('.') + 1);
}

/// The extension that says what the content is.
std::string_view ContentExtension(std::string_view field) {
  return LastExtension(field.ends_with(".gz") ? field.substr(0, field.size() - 3) : field);
}

std::string_view Trimmed(Bytes content) { return json::TrimEnd(json::SkipLead(AsText(content))); }

}  // namespace

Coding CodingByExtension(std::string_view field) {
  const auto* const known =
      std::ranges::find(kExtensions, ContentExtension(field), &ContentName::first);
  return {known != std::end(kExtensions) ? known->second : Content::kBytes,
          LastExtension(field) == "gz"};
}

bool NeedsEncodedFile(std::string_view field) {
  return std::ranges::count(kEncodedFiles, ContentExtension(field)) > 0;
}

Codings::Codings(const FormatOptions& options) {
  for (const auto& [option, content] : kOptions) {
    for (const std::string& field : NamesOption(options, std::string(option))) {
      if (chosen_.emplace(field, content).first->second == content) continue;
      WrongCall("the field '{}' is in more than one of the options bytes, text and json", field);
    }
  }
}

Coding Codings::Of(std::string_view field) const {
  const Coding usual = CodingByExtension(field);
  const auto chosen = chosen_.find(field);
  if (chosen == chosen_.end()) return usual;
  // "bytes" asks for the member exactly as it is stored.
  return {chosen->second, usual.gzipped && chosen->second != Content::kBytes};
}

Bytes Unzipped(Bytes data, Coding coding, Buffer& scratch) {
  if (!coding.gzipped) return data;
  scratch.Resize(0);
  const auto input = MakeDecompressor(PrefixedInput(std::string(AsText(data))), Compression::kGzip);
  const uint64_t limit = kMaxRecordBytes.value();
  for (size_t got = 1; got > 0; scratch.Advance(got)) {
    if (scratch.size() > limit) kMaxRecordBytes.Refuse("a decompressed size", scratch.size());
    CheckInterrupt();
    const size_t step = std::clamp<uint64_t>(scratch.size(), 4 * kKiB, 4 * kMiB);
    got = *input->Read({scratch.Room(step), step});
  }
  return scratch.bytes();
}

void CheckText(Bytes content) {
  if (!IsUtf8(AsText(content))) Corrupt("the text is not UTF-8");
}

int64_t ParseInteger(Bytes content) {
  const std::string_view text = Trimmed(content);
  const bool plus = text.starts_with('+') && !text.starts_with("+-");
  const std::optional<int64_t> number = ParseNumber<int64_t>(text.substr(plus ? 1 : 0));
  if (!number) Corrupt("'{}' is no integer of 64 bits", text.substr(0, 40));
  return *number;
}

void JsonObjects::AddChecked(std::string_view field, Bytes value) {
  const size_t size = Trimmed(value).size();
  if (size == 0) Corrupt("this is not valid JSON: it is empty");
  Add(field, value);
  // Without this check, `1, "b": 2` would pass for JSON once it is inside the object. A number or
  // a word ends only at the brace after it.
  End();
  const std::string_view value_and_brace = AsText(text_.bytes().last(size + 1));
  const bool one_value = json::ValueSize(value_and_brace) == size;
  text_.Resize(text_.size() - 1);
  if (!one_value) Corrupt("this is not valid JSON: it is cut short, or more follows its value");
}

void JsonObjects::Add(std::string_view field, Bytes value) {
  assert(text_.size() > 0);
  if (text_.bytes().back() != '{') text_.Push(',');
  quoted_field_.clear();
  AppendStoredText(field, quoted_field_);
  quoted_field_ += ':';
  text_.Append(AsBytes(quoted_field_));
  text_.Append(AsBytes(Trimmed(value)));
}

}  // namespace recordmill::webdataset
