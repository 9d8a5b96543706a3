#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "payloads/array/array_shape.h"
#include "payloads/json/shape.h"

namespace recordmill::webdataset {

/// What has been seen of one field.
struct FieldFindings {
  uint64_t present = 0;         ///< How many samples have it.
  std::string image_format{};   ///< Of the first member that is an image.
  arrays::ArrayShape arrays{};  ///< For Content::kArray.
};

/// How often a file has something that deserves a warning.
struct Oddity {
  void Add(std::string_view name) {
    if (count++ == 0) first = name.substr(0, 200);
  }

  uint64_t count = 0;
  std::string first{};  ///< The first such member or key.
};

/// What a survey has learnt of one file, or the fields of several.
struct Findings {
  /// Throws BadData.
  static Findings Parse(std::string_view stored);
  std::string Serialize() const;
  /// Takes in the samples and fields of a later file. Throws BadData past the limit on columns.
  void AddFieldsOf(const Findings& later);
  /// Returns the field's position, and adds it if it is new.
  size_t FindOrAdd(std::string_view field, size_t likely);

  uint64_t samples = 0;
  json::KeyTable names{};               ///< Of the fields, in the order of their first appearance.
  std::vector<FieldFindings> fields{};  ///< One per name.
  std::string json{};                   ///< The JSON payload's findings of the JsonObjects.

  Oddity scattered{};       ///< Keys that come back later with other fields.
  Oddity links{};           ///< Links that are named like members of samples.
  Oddity strays{};          ///< Files that belong to no sample.
  Oddity later_archives{};  ///< The first members of archives that follow an end mark.
};

}  // namespace recordmill::webdataset
