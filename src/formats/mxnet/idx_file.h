#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/mxnet/survey.h"
#include "io/file.h"
#include "recordmill/error.h"

namespace recordmill::mxnet {

/// The keys of one .idx file, in the order of their offsets. Immutable.
class IdxFile {
 public:
  /// `records`, if known, describes the .rec file. An .idx that lists exactly those records, in
  /// order and with keys that count up, then takes only a few bytes of memory. With `growing`, a
  /// last line without its newline is left out, and so is any line that is not a key and an offset.
  IdxFile(const File& idx, const std::optional<OffsetDigest>& records, bool growing);

  size_t size() const { return size_; }
  /// The first line that is not a key and an offset, if there is one.
  const std::optional<Damage>& flaw() const { return flaw_; }
  /// Whether it lists each of `records` once, and nothing else.
  bool matches() const { return matches_; }
  /// Whether it has fewer entries than there are `records`, or none for the last of them.
  bool falls_short() const { return falls_short_; }
  /// Whether every key is an int64 as Python prints one; "007" is not.
  bool numeric() const { return numeric_; }
  bool utf8() const { return utf8_; }

  /// Returns the entry for the record with this number and offset.
  std::optional<size_t> Find(uint64_t number, uint64_t offset) const;
  /// Returns an entry's key as a number. numeric() must be true.
  int64_t Number(size_t entry) const;
  std::string Text(size_t entry) const;

 private:
  // Entries from `entry` on have the keys `key`, `key` + 1 and so on.
  struct Run {
    size_t entry;
    int64_t key;
  };

  void AddNumber(size_t entry, int64_t key);
  void KeepEveryEntry(const File& idx, bool growing);

  size_t size_ = 0;
  std::optional<Damage> flaw_;
  bool matches_ = false;
  bool falls_short_ = false;
  bool numeric_ = true;
  bool utf8_ = true;
  std::vector<Run> runs_;
  std::string names_;
  std::vector<size_t> name_ends_{0};
  std::vector<uint64_t> offsets_;  // Empty where matches_: entries are then record numbers.
};

/// Says what is wrong with an .idx that does not match its records. `rec` is null for a pipe.
Damage ExplainMismatch(const File& idx, const File* rec, const OffsetDigest& records);

}  // namespace recordmill::mxnet
