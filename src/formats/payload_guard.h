#pragma once

#include <string>
#include <string_view>

#include "contracts/encoder.h"

namespace recordmill {

/// Readers take all payloads of a file for one sort, so the first rows that are written fix it.
/// Sorts are named as in Description::payload.
class PayloadSort {
 public:
  /// `verbatim` rows are records that the caller has encoded, and so may be of any sort.
  struct Rows {
    std::string_view sort;
    bool verbatim = false;
  };

  explicit PayloadSort(const EncoderSetup& setup);

  /// Takes another name for a sort that the file may have.
  void Alias(std::string_view name, std::string_view sort) {
    if (sort_ == name) sort_ = sort;
  }
  /// Call it once nothing else can refuse the batch. Throws BadData for a second sort, or warns
  /// once if either is verbatim.
  void Admit(const Rows& rows, int64_t count);

 private:
  std::string sort_;
  bool verbatim_ = false;
  bool warned_ = false;
};

}  // namespace recordmill
