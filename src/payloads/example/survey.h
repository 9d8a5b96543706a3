#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "contracts/decoder.h"
#include "payloads/example/decoder.h"

namespace recordmill {

/// What the survey has counted for one key.
struct KeyFigures {
  /// The key's Features of one kind: how many there are, and where the first is.
  struct OfKind {
    int64_t features = 0;
    uint64_t first_offset = 0;
    int64_t first_record = 0;
  };

  int64_t records = 0;             ///< Records that have the key, with or without a kind.
  std::array<OfKind, 4> kinds{};   ///< By ValueKind.
  int64_t empty = 0;               ///< Features that have a kind but no value.
  int64_t min_values = INT64_MAX;  ///< Per Feature that has a kind.
  int64_t max_values = 0;
  int64_t min_steps = INT64_MAX;  ///< Per feature list.
  int64_t max_steps = 0;
  int64_t contents = 0;  ///< Bits of Content, for all bytes values that are not empty.
};

enum Content : uint8_t { kJpeg = 1, kPng = 2, kOtherBytes = 4 };

/// A survey's findings for one file.
struct ExampleFindings {
  enum Payload : uint8_t { kUndecided, kExample, kRaw };

  Payload payload = kUndecided;     ///< Empty payloads decide nothing.
  int64_t with_unknown_fields = 0;  ///< Records with a field that an Example does not have.
  std::map<std::string, KeyFigures> features;
  std::map<std::string, KeyFigures> lists;

  std::string Serialize() const;
  /// Throws BadData.
  static ExampleFindings Parse(std::string_view stored);
};

/// Unless `expect_examples`, the first payload that is not empty decides whether the file holds
/// Examples; if it does, a later payload that is not an Example is damage.
std::unique_ptr<Survey> MakeExampleSurvey(bool expect_examples);

}  // namespace recordmill
