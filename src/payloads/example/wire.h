#pragma once

// The wire form of Example and SequenceExample, shared by the survey and the decoder. Everything
// follows protobuf's rules for merging and for unknown fields, and throws BadData.

#include <array>

#include "base/varints.h"
#include "base/wire.h"
#include "payloads/example/decoder.h"

namespace recordmill {

inline constexpr uint64_t kFirstField = Tag(1, kSized);
inline constexpr uint64_t kSecondField = Tag(2, kSized);

/// A map entry in the form that every writer gives to one number.
struct NumberEntry {
  Bytes key;
  ValueKind kind;
  uint64_t bits;  ///< An int64, or a float in the low half.
};

/// Matches `0a L 0a K key 12 V kind N 0a M value` at `at`, where each length is one byte, and
/// returns its end, or null. Floats and integers come in no predictable order, so nothing here
/// branches on the kind or on the value's size.
[[gnu::always_inline]] inline const uint8_t* MatchNumberEntry(const uint8_t* at, const uint8_t* end,
                                                              NumberEntry& out) {
  // What the 16 bytes after the key have to be, and which of their bits are the value.
  struct alignas(64) Form {
    std::array<uint64_t, 2> mask{}, expected{};
    uint64_t integer_low = 0, integer_high = 0, floating = 0;
    ValueKind kind = ValueKind::kNone;
  };
  // By twice the value's size, plus 1 for an integer.
  static constexpr auto kForms = [] {
    std::array<Form, 22> forms{};
    for (uint64_t size = 1; size <= 10; ++size) {
      const uint64_t header = 0x000A02120412 + size * 0x010001000100;
      forms[2 * size] = {{0xFFFFFFFFFFFF, 0}, {header, size == 4 ? 0U : 1U}, 0, 0, 0xFFFFFFFF,
                         ValueKind::kFloat};
      Form& form = forms[2 * size + 1] = {{0xFFFFFFFFFFFF, 0}, {header | 0x080000, 0}, 0, 0, 0,
                                          ValueKind::kInt64};
      for (uint64_t i = 0; i < size; ++i) {
        const uint64_t continuation = 0x80ULL << (8 * ((6 + i) % 8));
        form.mask[(6 + i) / 8] |= continuation;
        if (i + 1 < size) form.expected[(6 + i) / 8] |= continuation;
        (i < 8 ? form.integer_low : form.integer_high) |= (i < 9 ? 0x7FULL : 1) << (8 * (i % 8));
      }
    }
    return forms;
  }();

  const auto head = Load<uint32_t>(at);
  const size_t entry_size = at[1];
  const size_t key_size = at[3];
  const size_t size = entry_size - key_size - 8;
  const uint8_t* const next = at + 2 + entry_size;
  if ((head & 0x80FF80FF) != 0x000A000A || size - 1 > 9 || next > end) return nullptr;

  const uint8_t* const value = at + 4 + key_size;
  const Form& form = kForms[2 * size + (value[2] >> 3 & 1)];  // Its tag is 1a, and a float's 12.
  if ((((Load<uint64_t>(value) & form.mask[0]) ^ form.expected[0]) |
       ((Load<uint64_t>(value + 8) & form.mask[1]) ^ form.expected[1])) != 0) {
    return nullptr;
  }
  const auto low = Load<uint64_t>(value + 6);
  const uint64_t high = Load<uint16_t>(value + 14) & form.integer_high;
  const uint64_t integer = JoinVarintBits(low & form.integer_low) | (high - (high >> 8 << 7)) << 56;
  out = {{at + 4, key_size}, form.kind, integer | (low & form.floating)};
  return next;
}

/// Calls on_number(NumberEntry) and on_entry(bytes) for the entries of a map. An entry for which
/// on_number returns false goes to on_entry too. Returns whether there were other fields.
template <typename OnNumber, typename OnEntry>
[[gnu::always_inline]] inline bool ForEachEntry(Bytes map, OnNumber&& on_number,
                                                OnEntry&& on_entry) {
  bool unknown = false;
  const uint8_t* const end = map.data() + map.size();
  for (const uint8_t* at = map.data(); at < end;) {
    NumberEntry number;
    const uint8_t* const next = MatchNumberEntry(at, end, number);
    if (next != nullptr && on_number(number)) {
      at = next;
      continue;
    }
    ByteReader in({at, end});
    const WireField field = ReadField(in);
    at = in.rest().data();
    if (field.tag == kFirstField) {
      on_entry(field.bytes);
    } else {
      unknown = true;
    }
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
  ForEachField(bytes, [&](const WireField& field) {
    if (field.tag == kFirstField) {
      entry.key = field.bytes;
    } else if (field.tag != kSecondField) {
      entry.unknown = true;
    }
  });
  return entry;
}

/// A Feature: the merge of an entry's values, or one step of a feature list.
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
    if (!is_entry_) return ForEachField(bytes_, in_feature);
    ForEachField(bytes_, [&](const WireField& field) {
      if (field.tag == kSecondField) ForEachField(field.bytes, in_feature);
    });
  }

  template <typename Visit>
  void VisitList(Bytes list, Visit& visit) {
    const uint64_t single = kind_ == ValueKind::kFloat ? Tag(1, kFixed32) : Tag(1, kVarint);
    for (ByteReader in(list); !in.done();) {
      ByteReader start = in;
      const WireField field = ReadField(in);
      if (field.tag == kFirstField) {
        CheckRun(field.bytes);
        visit(field.bytes);
      } else if (field.tag == single && kind_ != ValueKind::kBytes) {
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
  Bytes first_list_;  // The first that counts.
  size_t lists_ = 0;
};

/// Calls visit(FeatureView) for each step of a feature list's entry. Returns whether there were
/// other fields.
template <typename Visit>
bool ForEachStep(Bytes entry, Visit&& visit) {
  bool unknown = false;
  ForEachField(entry, [&](const WireField& list) {
    if (list.tag != kSecondField) return;
    ForEachField(list.bytes, [&](const WireField& step) {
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
