#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace recordmill::json {

/// Numbers an object's keys in the order in which they were added.
class KeyTable {
 public:
  size_t size() const { return names_.size(); }
  const std::string& name(size_t place) const { return names_[place]; }

  /// Keys mostly come in one order, so `likely` is tried first.
  std::optional<size_t> Find(std::string_view key, size_t likely = 0) const {
    if (likely < names_.size() && names_[likely] == key) return likely;
    const auto found = places_.find(key);
    return found != places_.end() ? std::optional(found->second) : std::nullopt;
  }
  /// `key` must not be in the table yet.
  void Add(std::string_view key) {
    places_.emplace(key, names_.size());
    names_.emplace_back(key);
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t, Hash, std::equal_to<>> places_;
};

/// All that has been seen at one place of the records: the whole line, a member, or a list's items.
/// More values only ever add to it.
struct Shape {
  /// Stored indexes hold these numbers.
  enum Seen : uint16_t {
    kNull = 1 << 0,
    kBool = 1 << 1,
    kInteger = 1 << 2,
    kFloat = 1 << 3,
    kText = 1 << 4,
    kList = 1 << 5,
    kObject = 1 << 6,
    kNegative = 1 << 7,     ///< An integer below 0.
    kPastDouble = 1 << 8,   ///< An integer beyond 2^53, which a double may round.
    kPastInt64 = 1 << 9,    ///< An integer that needs uint64.
    kPastUint64 = 1 << 10,  ///< An integer that fits neither.
    kReordered = 1 << 11,   ///< Objects with their keys in different orders.
    kAbsent = 1 << 12,      ///< For a member: an object that lacks it.
    kUntracked = 1 << 13,   ///< Too deep or too many keys: `items` and `members` are left empty.
  };
  /// The limits on the depth and the keys of a nested object. Past either, it is taken for a map
  /// with arbitrary keys, and is not tracked.
  static constexpr int kMostDepth = 32;
  static constexpr size_t kMostKeys = 256;

  bool has(uint16_t any) const { return (seen & any) != 0; }
  Shape& AddMember(std::string_view key, bool absent_so_far);
  void MarkAbsent(size_t member);
  void Untrack();

  uint16_t seen = 0;
  std::unique_ptr<Shape> items;  ///< Null until a list has had an item.
  KeyTable keys;                 ///< In the order of their first appearance.
  std::vector<Shape> members;    ///< One for each key.
  size_t required = 0;           ///< How many members lack kAbsent.
  uint64_t visit = 0;            ///< The survey's number for the last object that had this member.
};

/// What a survey has learnt of a file, or of several.
struct Findings {
  /// Throws BadData.
  static Findings Parse(std::string_view stored);
  std::string Serialize() const;
  /// Takes in the lines that follow. Throws BadData past the limit on columns.
  void Append(const Findings& later);

  Shape root;
  uint64_t lines = 0;           ///< Line breaks, blank lines included.
  uint64_t surrogate_line = 0;  ///< The first line with a lone surrogate, counted from 1, or 0.
};

/// The Tally::note of a record that needs ReplaceLoneSurrogates().
inline constexpr uint64_t kHasLoneSurrogate = 1;

}  // namespace recordmill::json
