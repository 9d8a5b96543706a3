#include "payloads/json/survey.h"

#include "base/fail.h"
#include "base/limits.h"
#include "payloads/json/parser.h"
#include "payloads/json/text.h"

namespace recordmill::json {
namespace {

/// The nested keys that one file's shape follows, so that its findings stay small.
constexpr size_t kMostNestedKeys = 10'000;
/// However high the limit is set, so that the stack holds.
constexpr uint64_t kDeepestNesting = 900;

/// Holds records against a Shape. A bad record must leave no trace in it, so each is first visited
/// only to check it, and a second time, to learn from it, only if it has something new.
class ShapeWalk {
 public:
  /// Gives whether the record would change `root`. Throws BadData.
  bool Check(Bytes record, Shape& root) {
    learning_ = false;
    found_new_ = false;
    new_columns_ = 0;
    VisitObject(parser_.Open(record), &root, 0);
    parser_.RequireEnd();
    if (root.members.size() + new_columns_ > most_columns_) {
      kMaxColumns.Refuse("a number of keys", root.members.size() + new_columns_);
    }
    return found_new_;
  }

  /// For the record that Check() has just accepted.
  void Learn(Shape& root) {
    learning_ = true;
    VisitObject(parser_.Reopen(), &root, 0);
  }

 private:
  // In all of these a null shape means that the value is only checked.

  void Note(Shape* shape, uint16_t seen) {
    if (shape == nullptr || (shape->seen & seen) == seen) return;
    found_new_ = true;
    if (learning_) shape->seen |= seen;
  }

  void Visit(Value& value, Shape* shape, int depth) {
    const char* const start = StartOf(value);
    if (*start == '"') {
      parser_.CheckText(value);
      Note(shape, Shape::kText);
    } else if (*start != '{' && *start != '[') {
      Note(shape, JudgeWord(start));
    } else if (static_cast<uint64_t>(depth) >= most_depth_) {
      kMaxNesting.Refuse("a depth of nesting", depth + 1);
    } else if (*start == '{') {
      VisitObject(Take(value.get_object()), shape, depth);
    } else {
      VisitList(value, shape, depth);
    }
  }

  /// Notes a list or an object, and gives its shape if what is inside is tracked.
  Shape* Enter(Shape* shape, uint16_t kind, int depth) {
    Note(shape, depth < Shape::kMostDepth ? kind : kind | Shape::kUntracked);
    const bool tracked =
        shape != nullptr && depth < Shape::kMostDepth && !shape->has(Shape::kUntracked);
    return tracked ? shape : nullptr;
  }

  void VisitList(Value& list, Shape* shape, int depth) {
    shape = Enter(shape, Shape::kList, depth);
    Parser::ForEachItem(list, [&](Value& item) {
      if (shape != nullptr && !shape->items) {
        found_new_ = true;
        if (learning_) shape->items = std::make_unique<Shape>();
      }
      Visit(item, shape != nullptr ? shape->items.get() : nullptr, depth + 1);
    });
  }

  void VisitObject(Object object, Shape* shape, int depth) {
    const bool had_objects = shape != nullptr && shape->has(Shape::kObject);
    shape = Enter(shape, Shape::kObject, depth);
    const uint64_t visit = ++visits_;
    size_t next = 0;
    size_t required = 0;
    parser_.ForEachMember(object, [&](std::string_view key, Value& value) {
      std::optional<size_t> place = shape != nullptr ? shape->keys.Find(key, next) : std::nullopt;
      if (shape != nullptr && !place) place = AddKey(shape, key, had_objects, depth);
      if (!place) return Visit(value, nullptr, depth + 1);
      if (*place < next) Note(shape, Shape::kReordered);
      next = *place + 1;
      Shape& member = shape->members[*place];
      // A key may come twice, and must count once.
      if (std::exchange(member.visit, visit) != visit && !member.has(Shape::kAbsent)) ++required;
      Visit(value, &member, depth + 1);
    });
    if (shape == nullptr || required == shape->required) return;
    found_new_ = true;
    for (size_t i = 0; learning_ && i < shape->members.size(); ++i) {
      if (shape->members[i].visit != visit) shape->MarkAbsent(i);
    }
  }

  /// The new key's place, if it gets one. Sets `shape` to null if that stops being tracked.
  std::optional<size_t> AddKey(Shape*& shape, std::string_view key, bool had_objects, int depth) {
    found_new_ = true;
    if (depth == 0) ++new_columns_;
    if (!learning_) return std::nullopt;
    if (depth > 0 &&
        (shape->members.size() == Shape::kMostKeys || nested_keys_ == kMostNestedKeys)) {
      shape->Untrack();
      shape = nullptr;
      return std::nullopt;
    }
    if (depth > 0) ++nested_keys_;
    shape->AddMember(key, had_objects);
    return shape->members.size() - 1;
  }

  const uint64_t most_depth_ = std::min(kMaxNesting.value(), kDeepestNesting);
  const uint64_t most_columns_ = kMaxColumns.value();
  Parser parser_;
  bool learning_ = false;
  bool found_new_ = false;
  size_t new_columns_ = 0;
  size_t nested_keys_ = 0;
  uint64_t visits_ = 0;
};

class ShapeSurvey final : public Survey {
 public:
  explicit ShapeSurvey(bool name_lines) : name_lines_(name_lines) {}

  Tally Add(Bytes payload, uint64_t /*offset*/, int64_t /*record*/) override {
    const uint64_t line = found_.lines + 1;
    found_.lines += in_array_ ? std::ranges::count(payload, '\n') : 1;
    try {
      return {.note = Examine(payload, line)};
    } catch (const BadData& bad) {
      if (!name_lines_) throw;
      throw BadData(bad.kind(), fmt::format("line {}: {}", line, bad.what()));
    }
  }

  void AddFiller(Bytes filler) override {
    for (const uint8_t c : filler) {
      if (c == '\n') ++found_.lines;
      if (c == '[' || c == ']') in_array_ = c == '[';
    }
  }

  std::string Findings() const override { return found_.Serialize(); }
  uint64_t Revision() const override { return revision_; }

 private:
  /// Gives the record's note.
  uint64_t Examine(Bytes record, uint64_t line) {
    try {
      Absorb(record);
      return 0;
    } catch (const BadData&) {
      Buffer repaired = Buffer::CopyOf(record);
      if (!ReplaceLoneSurrogates({repaired.as<char>(), repaired.size()})) throw;
      Absorb(repaired.bytes());
    }
    if (found_.surrogate_line == 0) {
      found_.surrogate_line = line;
      ++revision_;
    }
    return kHasLoneSurrogate;
  }

  void Absorb(Bytes record) {
    if (!walk_.Check(record, found_.root)) return;
    walk_.Learn(found_.root);
    ++revision_;
  }

  bool name_lines_;
  ShapeWalk walk_;
  json::Findings found_;
  bool in_array_ = false;  // An array's item may span lines, and has no line break of its own.
  uint64_t revision_ = 0;
};

}  // namespace

std::unique_ptr<Survey> MakeShapeSurvey(bool name_lines) {
  return std::make_unique<ShapeSurvey>(name_lines);
}

void ChooseParserKernel() { static_cast<void>(simdjson::get_active_implementation()->name()); }

void CheckRecord(Bytes record) {
  Buffer repaired = Buffer::CopyOf(record);
  ReplaceLoneSurrogates({repaired.as<char>(), repaired.size()});
  Shape unused{.seen = Shape::kUntracked};
  ShapeWalk().Check(repaired.bytes(), unused);
}

}  // namespace recordmill::json
