#include "payloads/json/shape.h"

#include "base/limits.h"
#include "base/wire.h"

namespace recordmill::json {
namespace {

void Write(const Shape& shape, std::string& out) {
  AppendVarint(out, shape.seen);
  AppendVarint(out, shape.items ? 1 : 0);
  if (shape.items) Write(*shape.items, out);
  AppendVarint(out, shape.members.size());
  for (size_t i = 0; i < shape.members.size(); ++i) {
    AppendSized(out, shape.keys.name(i));
    Write(shape.members[i], out);
  }
}

Shape Read(ByteReader& in, int depth) {
  if (depth > Shape::kMostDepth) Corrupt("the stored schema is nested too deeply");
  Shape shape{.seen = static_cast<uint16_t>(in.Varint())};
  if (in.Varint() != 0) shape.items = std::make_unique<Shape>(Read(in, depth + 1));
  for (uint64_t left = in.Varint(); left > 0; --left) {
    const std::string_view key = AsText(in.Sized());
    if (shape.keys.Find(key)) Corrupt("the stored schema repeats a key");
    Shape member = Read(in, depth + 1);
    const bool absent = member.has(Shape::kAbsent);
    shape.AddMember(key, absent) = std::move(member);
  }
  return shape;
}

/// Makes `shape` what it would be had it seen the values of `later` too.
void Merge(Shape& shape, const Shape& later, bool root) {
  const bool had_objects = shape.has(Shape::kObject);
  // Whether a member is absent is for its object to say, which keeps the count.
  shape.seen |= later.seen & ~Shape::kAbsent;
  if (shape.has(Shape::kUntracked)) return shape.Untrack();
  if (later.items) {
    if (!shape.items) shape.items = std::make_unique<Shape>();
    Merge(*shape.items, *later.items, false);
  }
  if (!later.has(Shape::kObject)) return;

  for (size_t i = 0; shape.required > 0 && i < shape.members.size(); ++i) {
    if (!later.keys.Find(shape.keys.name(i), i)) shape.MarkAbsent(i);
  }
  for (size_t i = 0; i < later.members.size(); ++i) {
    const size_t place = shape.keys.Find(later.keys.name(i), i).value_or(shape.members.size());
    if (place == shape.members.size()) {
      if (!root && place == Shape::kMostKeys) return shape.Untrack();
      shape.AddMember(later.keys.name(i), had_objects);
    }
    if (place != i) shape.seen |= Shape::kReordered;
    if (later.members[i].has(Shape::kAbsent)) shape.MarkAbsent(place);
    Merge(shape.members[place], later.members[i], false);
  }
}

}  // namespace

Shape& Shape::AddMember(std::string_view key, bool absent_so_far) {
  keys.Add(key);
  if (!absent_so_far) ++required;
  return members.emplace_back(Shape{.seen = absent_so_far ? uint16_t{kAbsent} : uint16_t{0}});
}

void Shape::MarkAbsent(size_t member) {
  if (!members[member].has(kAbsent)) --required;
  members[member].seen |= kAbsent;
}

void Shape::Untrack() {
  *this = {.seen = static_cast<uint16_t>(seen | kUntracked), .visit = visit};
}

Findings Findings::Parse(std::string_view stored) {
  ByteReader in(AsBytes(stored));
  return {Read(in, 0), in.Varint(), in.Varint()};
}

std::string Findings::Serialize() const {
  std::string out;
  Write(root, out);
  AppendVarint(out, lines);
  AppendVarint(out, surrogate_line);
  return out;
}

void Findings::Append(const Findings& later) {
  Merge(root, later.root, true);
  kMaxColumns.Check("a number of keys", root.members.size());
  if (surrogate_line == 0 && later.surrogate_line > 0)
    surrogate_line = lines + later.surrogate_line;
  lines += later.lines;
}

}  // namespace recordmill::json
