#pragma once

#include <string>
#include <string_view>

#include "contracts/encoder.h"

namespace recordmill {

/// Keeps a writer from mixing payloads in one file. Readers take all records of a file to have the
/// same payload, so the first rows that are written fix it. Names are as in Description::payload.
class PayloadGuard {
 public:
  struct Rows {
    std::string_view payload;
    /// Whether the user has encoded these records, so that they may really be of any payload.
    bool verbatim = false;
  };

  explicit PayloadGuard(const EncoderSetup& setup);

  /// If the file that is appended to has the payload `name`, takes it to have `payload`.
  void Alias(std::string_view name, std::string_view payload) {
    if (payload_ == name) payload_ = payload;
  }
  /// Throws BadData for a second payload, or only warns, once, if either is verbatim. Call it when
  /// nothing else can refuse the batch any more.
  void Admit(const Rows& rows, int64_t count);

 private:
  std::string payload_;  // Empty until the file has a row.
  bool verbatim_ = false;
  bool warned_ = false;
};

}  // namespace recordmill
