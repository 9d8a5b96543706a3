#pragma once

#include <span>

#include "formats/arrow/body.h"

namespace recordmill::ipc {

/// The values [begin, end) of one array in one message.
struct Span {
  Body* body;
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// Reads the spans of a field, one after another, into a fresh array. Every offset and index is
/// checked. `type` is the field's own, normalized; the members that its structs leave out are not
/// read. Throws BadData.
ArrayPtr ReadArray(const Listing& listing, const StoredField& field, const TypePtr& type,
                   std::span<const Span> spans);

}  // namespace recordmill::ipc
