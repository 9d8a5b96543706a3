#pragma once

// The wire form of Example and SequenceExample, shared by the survey and the decoder. Everything
// follows protobuf's rules for merging and for unknown fields, and throws BadData.
//
//   message      field 1                     field 2
//   Example      map of Features             map of FeatureLists (only in a SequenceExample)
//   map          entry, repeated
//   entry        key                         Feature or FeatureList
//   FeatureList  Feature, one per step
//   Feature      list of bytes               list of floats (and field 3: list of int64s)
//   list         values, packed or repeated

#include <array>

#include "base/varints.h"
#include "base/wire.h"
#include "payloads/example/decoder.h"

namespace recordmill {

inline constexpr uint64_t kFirstField = Tag(1, kSized);
inline constexpr uint64_t kSecondField = Tag(2, kSized);

/// ReadField(), with the one form that all parts of an Example have compiled into the caller: a
/// tag of one byte, and a size.
[[gnu::always_inline]] inline WireField ReadPart(ByteReader& in) {
  const uint8_t tag = in.rest()[0];
  if ((tag & 0x87) != kSized || tag < kFirstField) [[unlikely]] {
    // Through a copy, so that `in` can stay in registers.
    ByteReader copy = in;
    const WireField field = ReadField(copy);
    in = copy;
    return field;
  }
  in.Take(1);
  return {.tag = tag, .bytes = in.Sized()};
}

template <typename Visit>
[[gnu::always_inline]] inline void ForEachPart(Bytes message, Visit&& visit) {
  for (ByteReader in(message); !in.done();) visit(ReadPart(in));
}

/// A map entry that holds one number, in the form in which every known writer stores it.
struct NumberEntry {
  Bytes key;
  ValueKind kind;
  uint64_t bits;  ///< An int64, or a float in the low half.
};

/// What the 16 bytes after the key of a NumberEntry must be, for one kind and size of value. The
/// int64 300, whose varint is `ac 02`, is stored so:
///
///   byte      0   1   2   3   4   5   6   7
///   stored    12  06  1a  04  0a  02  ac  02    Feature, list and packed run: a tag and size each
///   mask      ff  ff  ff  ff  ff  ff  80  80
///   expected  12  06  1a  04  0a  02  80  00    only the varint's last byte lacks its high bit
struct alignas(64) NumberForm {
  std::array<uint64_t, 2> mask{};
  std::array<uint64_t, 2> expected{};
  // Which bits of the value's bytes count. Those of the other kind are all zero.
  uint64_t integer_low = 0;   // The first 8 bytes of a varint.
  uint64_t integer_high = 0;  // Its 9th and 10th.
  uint64_t floating = 0;
  ValueKind kind = ValueKind::kNone;
};

inline constexpr uint64_t kNumberHeaderSize = 6;
inline constexpr uint64_t kLongestVarint = 10;

constexpr NumberForm MakeNumberForm(ValueKind kind, uint64_t value_size) {
  NumberForm form{.mask = {0xFFFF'FFFF'FFFF, 0}, .kind = kind};
  form.expected[0] = kSecondField | (value_size + 4) << 8 |
                     Tag(static_cast<uint64_t>(kind), kSized) << 16 | (value_size + 2) << 24 |
                     kFirstField << 32 | value_size << 40;
  if (kind == ValueKind::kFloat) {
    form.floating = 0xFFFF'FFFF;
    // A bit that is expected but masked out matches nothing, which rules out any other size.
    if (value_size != sizeof(float)) form.expected[1] = 1;
    return form;
  }
  for (uint64_t i = 0; i < value_size; ++i) {
    const uint64_t byte = kNumberHeaderSize + i;
    const uint64_t continuation = 0x80ULL << (8 * (byte % 8));
    form.mask[byte / 8] |= continuation;
    if (i + 1 < value_size) form.expected[byte / 8] |= continuation;
    // Nine bytes hold 63 bits, so the tenth adds only one.
    const uint64_t value_bits = i < 9 ? 0x7F : 0x01;
    uint64_t& word = i < 8 ? form.integer_low : form.integer_high;
    word |= value_bits << (8 * (i % 8));
  }
  return form;
}

/// Indexed by twice the value's size, plus 1 for an integer.
inline constexpr auto kNumberForms = [] {
  std::array<NumberForm, 2 * (kLongestVarint + 1)> forms{};
  for (uint64_t size = 1; size <= kLongestVarint; ++size) {
    forms[2 * size] = MakeNumberForm(ValueKind::kFloat, size);
    forms[2 * size + 1] = MakeNumberForm(ValueKind::kInt64, size);
  }
  return forms;
}();

/// Matches a NumberEntry at `at`: the bytes `0a ENTRY_SIZE 0a KEY_SIZE`, the key, and a NumberForm.
/// Returns the entry's end, or null for an entry of any other form. Floats and integers come in no
/// predictable order, so nothing here branches on the kind or on the value's size.
[[gnu::always_inline]] inline const uint8_t* MatchNumberEntry(const uint8_t* at, const uint8_t* end,
                                                              NumberEntry& out) {
  const auto head = Load<uint32_t>(at);
  const size_t entry_size = at[1];
  const size_t key_size = at[3];
  // The key's tag and size take 2 bytes. If the entry is too short, this wraps to a huge number.
  const size_t value_size = entry_size - key_size - 2 - kNumberHeaderSize;
  const uint8_t* const next = at + 2 + entry_size;
  // The mask covers both tags, and the high bits that would make either size longer than a byte.
  if ((head & 0x80FF80FF) != 0x000A000A || value_size - 1 >= kLongestVarint || next > end) {
    return nullptr;
  }

  const uint8_t* const feature = at + 4 + key_size;
  // The tag of an int64 list is 1a and that of a float list 12, so bit 3 tells them apart.
  const size_t is_integer = feature[2] >> 3 & 1;
  const NumberForm& form = kNumberForms[2 * value_size + is_integer];
  const uint64_t wrong_bits = ((Load<uint64_t>(feature) & form.mask[0]) ^ form.expected[0]) |
                              ((Load<uint64_t>(feature + 8) & form.mask[1]) ^ form.expected[1]);
  if (wrong_bits != 0) return nullptr;

  const uint8_t* const value = feature + kNumberHeaderSize;
  const auto low = Load<uint64_t>(value);
  const uint64_t high = Load<uint16_t>(value + 8) & form.integer_high;
  // Moves the 10th byte's bit down by one, so that it follows the 7 bits of the 9th.
  const uint64_t top_byte = high - (high >> 8 << 7);
  const uint64_t integer = JoinVarintBits(low & form.integer_low) | top_byte << 56;
  out = {{at + 4, key_size}, form.kind, integer | (low & form.floating)};
  return next;
}

/// Calls on_number(NumberEntry) or on_entry(bytes) for the field of a map that starts at `at`, and
/// returns the field's end. An entry for which on_number returns false goes to on_entry too. Sets
/// `unknown` if the field is no entry.
template <typename OnNumber, typename OnEntry>
[[gnu::always_inline]] inline const uint8_t* VisitEntry(const uint8_t* at, const uint8_t* end,
                                                        OnNumber&& on_number, OnEntry&& on_entry,
                                                        bool& unknown) {
  NumberEntry number;
  const uint8_t* const next = MatchNumberEntry(at, end, number);
  if (next != nullptr && on_number(number)) return next;
  ByteReader in({at, end});
  const WireField field = ReadPart(in);
  if (field.tag == kFirstField) {
    on_entry(field.bytes);
  } else {
    unknown = true;
  }
  return in.rest().data();
}

/// VisitEntry() for each field of a map. Returns whether any was no entry.
template <typename OnNumber, typename OnEntry>
[[gnu::always_inline]] inline bool ForEachEntry(Bytes map, OnNumber&& on_number,
                                                OnEntry&& on_entry) {
  bool unknown = false;
  const uint8_t* const end = map.data() + map.size();
  for (const uint8_t* at = map.data(); at < end;) {
    at = VisitEntry(at, end, on_number, on_entry, unknown);
  }
  return unknown;
}

/// The parts of any map entry.
struct Entry {
  Bytes key;
  bool unknown = false;  ///< It has fields that an entry does not.
};

inline Entry ParseEntry(Bytes bytes) {
  Entry entry{bytes.first(0)};
  ForEachPart(bytes, [&](const WireField& field) {
    if (field.tag == kFirstField) {
      entry.key = field.bytes;
    } else if (field.tag != kSecondField) {
      entry.unknown = true;
    }
  });
  return entry;
}

/// One Feature: the value of a map entry, or one step of a feature list. Protobuf merges a field
/// that comes several times, so it may be spread over several lists.
class FeatureView {
 public:
  static FeatureView OfEntry(Bytes entry) { return {entry, true}; }
  static FeatureView OfStep(Bytes step) { return {step, false}; }

  ValueKind kind() const { return kind_; }
  /// Whether any field met so far was unknown.
  bool unknown() const { return unknown_; }

  /// Calls visit(bytes) for each bytes value or packed run. A number that is not packed comes as
  /// a run of one.
  template <typename Visit>
  void ForEachRun(Visit&& visit) {
    if (lists_ == 1) return VisitList(first_list_, visit);
    ForEachList([&](ValueKind, Bytes list) {
      if (list.data() >= first_list_.data()) VisitList(list, visit);
    });
  }

 private:
  FeatureView(Bytes bytes, bool is_entry) : bytes_(bytes), is_entry_(is_entry) {
    // A list of another kind discards those before it.
    ForEachList([&](ValueKind kind, Bytes list) {
      if (kind != kind_) {
        kind_ = kind;
        first_list_ = list;
        lists_ = 0;
      }
      ++lists_;
    });
  }

  template <typename Visit>
  void ForEachList(Visit&& visit) {
    const auto in_feature = [&](const WireField& field) {
      if ((field.tag & 7) == kSized && field.tag <= Tag(3, kSized)) {
        visit(static_cast<ValueKind>(field.tag >> 3), field.bytes);
      } else {
        unknown_ = true;
      }
    };
    if (!is_entry_) return ForEachPart(bytes_, in_feature);
    ForEachPart(bytes_, [&](const WireField& field) {
      if (field.tag == kSecondField) ForEachPart(field.bytes, in_feature);
    });
  }

  template <typename Visit>
  void VisitList(Bytes list, Visit& visit) {
    const uint64_t single = kind_ == ValueKind::kFloat ? Tag(1, kFixed32) : Tag(1, kVarint);
    for (ByteReader in(list); !in.done();) {
      ByteReader start = in;
      const WireField field = ReadPart(in);
      if (field.tag == kFirstField) {
        CheckRun(field.bytes);
        visit(field.bytes);
      } else if (field.tag == single && kind_ != ValueKind::kBytes) {
        // The bytes after the tag are what a packed run of this one number would hold.
        start.Varint();
        visit(start.Take(start.left() - in.left()));
      } else {
        unknown_ = true;
      }
    }
  }

  void CheckRun(Bytes run) const {
    if (kind_ == ValueKind::kFloat && run.size() % 4 != 0) {
      Corrupt("a run of floats has {} bytes, which is no multiple of 4", run.size());
    }
    if (kind_ == ValueKind::kInt64 && !run.empty() && run.back() >= 0x80)
      Corrupt("a varint is cut short");
  }

  Bytes bytes_;
  bool is_entry_;
  bool unknown_ = false;
  ValueKind kind_ = ValueKind::kNone;
  Bytes first_list_;  // The first of the lists that count. Those before it were discarded.
  size_t lists_ = 0;  // How many count. Nearly always 1.
};

/// Calls visit(FeatureView) for each step of a feature list's entry. Returns whether there were
/// other fields.
template <typename Visit>
bool ForEachStep(Bytes entry, Visit&& visit) {
  bool unknown = false;
  ForEachPart(entry, [&](const WireField& list) {
    if (list.tag != kSecondField) return;
    ForEachPart(list.bytes, [&](const WireField& step) {
      if (step.tag == kFirstField) {
        visit(FeatureView::OfStep(step.bytes));
      } else {
        unknown = true;
      }
    });
  });
  return unknown;
}

}  // namespace recordmill
