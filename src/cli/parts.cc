#include "cli/parts.h"

#include <sstream>

#include "base/fail.h"

namespace recordmill::cli {

void PartFlags::AddTo(Flags& flags) {
  flags.push_back({"--part", "Do only part I of N, given as I/N and counted from 0", &part_});
  flags.push_back({"--ray", "Split the job into parts, and run them on a Ray cluster", &ray_});
}

std::optional<Part> PartFlags::part() const {
  if (part_.empty()) return std::nullopt;
  Part part;
  char slash = 0;
  std::istringstream in(part_);
  if (!(in >> part.index >> slash >> part.count) || slash != '/' || !in.eof()) {
    WrongCall("--part takes I/N, such as 0/8, not '{}'", part_);
  }
  return part;
}

bool PartFlags::ray() const {
  if (ray_ && !part_.empty()) WrongCall("--ray chooses the parts itself; leave out --part");
  return ray_;
}

}  // namespace recordmill::cli
