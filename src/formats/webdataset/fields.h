#pragma once

// What the members of a field hold. The field's last extension says so, unless an option does.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "recordmill/options.h"

namespace recordmill::webdataset {

enum class Content : uint8_t {
  kBytes,    ///< Images, audio, pickles and all else that is not listed below.
  kText,     ///< UTF-8.
  kInteger,  ///< An int64 in decimal.
  kJson,     ///< Any one JSON value.
  kArray,    ///< A NumPy file.
};

struct Coding {
  Content content = Content::kBytes;
  bool gzipped = false;  ///< The field ends in "gz", and the extension before that counts.
};

/// `field` is in lower case.
Coding CodingByExtension(std::string_view field);

/// Whether other programs expect a file format here that only the user can produce: an image, a
/// sound, a video, or a serialised object.
bool NeedsEncodedFile(std::string_view field);

/// The codings of a data set's fields, under the options "bytes", "text" and "json".
class Codings {
 public:
  /// Throws kInvalidArgument for a field that two options name.
  explicit Codings(const FormatOptions& options);

  Coding Of(std::string_view field) const;
  /// The fields that the options name.
  const std::map<std::string, Content, std::less<>>& chosen() const { return chosen_; }

 private:
  std::map<std::string, Content, std::less<>> chosen_;
};

// These throw BadData.

/// Returns a member's content, which lies in `scratch` if it is gzipped.
Bytes Unzipped(Bytes data, Coding coding, Buffer& scratch);
void CheckText(Bytes content);
/// White space may lie around the number.
int64_t ParseInteger(Bytes content);

/// Joins the JSON members of a sample into one object, with their fields as its keys. That object
/// is then surveyed and decoded exactly as a line of JSON Lines is.
class JsonObjects {
 public:
  void Begin() { text_.Push('{'); }
  /// Throws BadData unless brackets and quotes show that `value` is no more than one value.
  void AddChecked(std::string_view field, Bytes value);
  /// For a value that AddChecked() has accepted before.
  void Add(std::string_view field, Bytes value);
  void End() { text_.Push('}'); }

  /// All objects so far, end to end.
  Bytes bytes() const { return text_.bytes(); }
  void Clear() { text_.Resize(0); }

 private:
  Buffer text_;
  std::string quoted_field_;
};

}  // namespace recordmill::webdataset
