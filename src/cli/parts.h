#pragma once

#include <optional>
#include <string>

#include "cli/flag.h"
#include "recordmill/parts.h"

namespace recordmill::cli {

/// The flags --part and --ray, for a verb whose job can be cut into parts.
class PartFlags {
 public:
  void AddTo(Flags& flags);
  /// Returns nullopt if the whole job is to be done.
  std::optional<Part> part() const;
  bool ray() const;

 private:
  std::string part_;
  bool ray_ = false;
};

}  // namespace recordmill::cli
