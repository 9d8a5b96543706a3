#include "formats/arrow/array_reader.h"

#include <arrow/util/bit_util.h>

#include <list>

#include "base/limits.h"
#include "base/text.h"
#include "columns/null_array.h"
#include "columns/take.h"
#include "columns/widen.h"

namespace recordmill::ipc {
namespace {

using Id = arrow::Type;

// The buffers of an array, in their order.
constexpr size_t kValidity = 0;
constexpr size_t kValues = 1;
constexpr size_t kText = 2;

/// Adds a span, or extends the last one.
void Extend(std::vector<Span>& spans, const Span& span) {
  if (span.size() == 0) return;
  if (!spans.empty() && spans.back().body == span.body && spans.back().end == span.begin) {
    spans.back().end = span.end;
  } else {
    spans.push_back(span);
  }
}

/// The format has no checksums, so this is the only sign of damage within text.
void CheckUtf8(const arrow::ArrayData& texts) {
  for (int64_t row = 0; row < texts.length; ++row) {
    if (!IsUtf8(AsText(BytesAt(texts, row)))) Corrupt("a text is not UTF-8");
  }
}

/// A string view: the size, and then either the text or its first 4 bytes and its place.
struct StringView {
  static constexpr int32_t kMostInline = 12;
  int32_t size;
  int32_t start_of_text;
  uint32_t buffer;
  uint32_t offset;
};

/// A part of one buffer of text.
struct TextRange {
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  uint64_t cost_apart = 0;  // Of reading each of its texts by itself, in bytes.
  Buffer bytes;
};

/// Reads one level of a field.
class LevelReader {
 public:
  LevelReader(const Listing& listing, const StoredField& field, std::span<const Span> spans)
      : listing_(listing), field_(field), spans_(spans) {
    for (const Span& span : spans) {
      const int64_t held = span.body->node(field).length;
      if (span.end > held) Corrupt("value {} is needed of an array of {}", span.end - 1, held);
      length_ += span.size();
    }
    // Some types take no bytes in a file, however many values they claim.
    kMaxRecordBytes.Check("a decoded column", length_);
  }

  ArrayPtr Read(const TypePtr& type) {
    if (field_.type->id() == Id::NA) return NullArray(type, length_);
    const auto has_nulls = [&](const Span& span) { return span.body->node(field_).nulls > 0; };
    if (std::ranges::any_of(spans_, has_nulls)) present_ = Bits(kValidity);
    if (field_.dictionary) return LookUp(type);
    ArrayPtr array = Values(type);
    if (type->id() == Id::LARGE_STRING) CheckUtf8(*array);
    return present_.size() == 0 ? array : WithPresence(std::move(array), present_.bytes());
  }

 private:
  bool IsPresent(int64_t row) const { return present_.size() == 0 || present_.data()[row] != 0; }

  ArrayPtr Values(const TypePtr& type) {
    const Id::type id = field_.type->id();
    if (id == Id::BOOL) return NumberArray(type, Bits(kValues));
    if (id == Id::STRUCT) return Struct(type);
    if (id == Id::FIXED_SIZE_LIST) return FixedList(type);
    if (id == Id::FIXED_SIZE_BINARY) return FixedBytes(type);
    if (arrow::is_binary_view_like(id)) return Views(type);
    if (arrow::is_base_binary_like(id)) return Strings(type);
    if (!field_.children.empty()) return List(type);
    return WidenArray(NumberArray(field_.type, Fixed(field_.type->byte_width())), type);
  }

  /// A byte for each bit. An array without nulls need not have a validity bitmap.
  Buffer Bits(size_t buffer) const {
    Buffer flags;
    Buffer bits;
    for (const Span& span : spans_) {
      if (buffer == kValidity && span.body->node(field_).nulls == 0) {
        std::memset(flags.Extend(span.size()), 1, span.size());
        continue;
      }
      bits.Resize(0);
      const int64_t first = span.begin / 8;
      span.body->Append(field_, buffer, first, CeilDiv<int64_t>(span.end, 8) - first, bits);
      uint8_t* out = flags.Extend(span.size());
      for (int64_t i = 0; i < span.size(); ++i) {
        out[i] = arrow::bit_util::GetBit(bits.data(), span.begin % 8 + i);
      }
    }
    return flags;
  }

  /// The values of `spans` in a buffer whose values have one width.
  Buffer Gather(size_t buffer, uint64_t width, std::span<const Span> spans) const {
    uint64_t count = 0;
    for (const Span& span : spans) count += span.size();
    kMaxRecordBytes.Check("a decoded column", count);
    kMaxRecordBytes.Check("a decoded column", count * width);
    Buffer values;
    // Counts are only claims until their bytes are found.
    values.Reserve(std::min(count * width, listing_.file->size()));
    for (const Span& span : spans) {
      span.body->Append(field_, buffer, span.begin * width, span.size() * width, values);
    }
    return values;
  }

  Buffer Fixed(uint64_t width) const { return Gather(kValues, width, spans_); }

  template <typename Offset>
  Buffer OffsetsOf(std::vector<Span>& below) const {
    Buffer offsets;
    int64_t total = 0;
    offsets.Push(total);
    int64_t row = 0;
    Buffer stored;
    for (const Span& span : spans_) {
      stored.Resize(0);
      span.body->Append(field_, kValues, span.begin * sizeof(Offset),
                        (span.size() + 1) * sizeof(Offset), stored);
      const Offset* in = stored.as<Offset>();
      for (int64_t i = 0; i < span.size(); ++i, ++row) {
        if (in[i] < 0 || in[i + 1] < in[i] || static_cast<uint64_t>(in[i + 1]) >> 44 != 0) {
          Corrupt("a value runs from offset {} to {}", in[i], in[i + 1]);
        }
        // Arrow lets a null span items, but nothing after this expects that.
        if (IsPresent(row)) {
          Extend(below, {span.body, in[i], in[i + 1]});
          total += in[i + 1] - in[i];
        }
        offsets.Push(total);
      }
    }
    return offsets;
  }

  /// 64-bit offsets from 0. Adds what they span in the level below to `below`.
  Buffer Offsets(std::vector<Span>& below) const {
    return arrow::offset_bit_width(field_.type->id()) == 64 ? OffsetsOf<int64_t>(below)
                                                            : OffsetsOf<int32_t>(below);
  }

  ArrayPtr Strings(const TypePtr& type) const {
    std::vector<Span> text;
    Buffer offsets = Offsets(text);
    return BytesArray(type, std::move(offsets), Gather(kText, 1, text));
  }

  ArrayPtr FixedBytes(const TypePtr& type) const {
    const int64_t width = field_.type->byte_width();
    Buffer values = Fixed(width);
    BytesBuilder out;
    for (int64_t row = 0; row < length_; ++row) {
      out.Add(values.bytes().subspan(row * width, IsPresent(row) ? width : 0));
    }
    return out.Finish(type);
  }

  /// Reads, of each buffer that the views use, the range that they span. Leaves out a buffer where
  /// they use so little of that range that a read for each text costs less.
  std::map<uint32_t, TextRange> FetchTexts(Body& body, std::span<const StringView> views) const {
    constexpr uint64_t kBytesPerRead = 4 * kKiB;
    std::map<uint32_t, TextRange> ranges;
    for (const StringView& view : views) {
      if (view.size < 0) Corrupt("a text has {} bytes", view.size);
      if (view.size <= StringView::kMostInline) continue;
      if (view.buffer >= body.CountTextBuffers(field_)) Corrupt("a text has no buffer");
      TextRange& range = ranges[view.buffer];
      range.begin = std::min<uint64_t>(range.begin, view.offset);
      range.end = std::max(range.end, uint64_t{view.offset} + view.size);
      range.cost_apart += view.size + kBytesPerRead;
    }
    std::erase_if(ranges, [&](const auto& entry) {
      const TextRange& range = entry.second;
      return !listing_.file->remote() && range.cost_apart < range.end - range.begin;
    });
    for (auto& [buffer, range] : ranges) {
      body.Append(field_, kText + buffer, range.begin, range.end - range.begin, range.bytes);
    }
    return ranges;
  }

  ArrayPtr Views(const TypePtr& type) const {
    Buffer stored = Fixed(sizeof(StringView));
    std::span<StringView> rest(stored.as<StringView>(), length_);
    uint64_t total = 0;
    for (int64_t row = 0; row < length_; ++row) {
      if (!IsPresent(row)) rest[row] = {};
      total += std::max(rest[row].size, 0);
    }
    kMaxRecordBytes.Check("a decoded column", total);
    Buffer offsets;
    Buffer text;
    offsets.Push<int64_t>(0);
    for (const Span& span : spans_) {
      const std::span<const StringView> views = rest.first(span.size());
      rest = rest.subspan(span.size());
      const std::map<uint32_t, TextRange> fetched = FetchTexts(*span.body, views);
      for (const StringView& view : views) {
        const size_t size = view.size;
        if (view.size <= StringView::kMostInline) {
          text.Append({reinterpret_cast<const uint8_t*>(&view) + sizeof(view.size), size});
        } else if (const auto found = fetched.find(view.buffer); found != fetched.end()) {
          text.Append(found->second.bytes.bytes().subspan(view.offset - found->second.begin, size));
        } else {
          span.body->Append(field_, kText + view.buffer, view.offset, size, text);
        }
        offsets.Push(static_cast<int64_t>(text.size()));
      }
    }
    return BytesArray(type, std::move(offsets), std::move(text));
  }

  ArrayPtr List(const TypePtr& type) const {
    std::vector<Span> below;
    Buffer offsets = Offsets(below);
    const ArrayPtr items = ReadArray(listing_, field_.children[0], type->field(0)->type(), below);
    if (type->id() == Id::MAP) {
      // Arrow's maps have 32-bit offsets, and it aborts on a null key.
      if (items->null_count != 0 || items->child_data[0]->null_count != 0) {
        Corrupt("a map has a null key");
      }
      if (items->length > INT32_MAX) throw BadData(Kind::kLimit, "the maps have over 2^31 entries");
      Buffer narrow((length_ + 1) * sizeof(int32_t));
      std::copy_n(offsets.as<int64_t>(), length_ + 1, narrow.as<int32_t>());
      offsets = std::move(narrow);
    }
    return arrow::ArrayData::Make(type, length_, {nullptr, offsets.Finish()}, {items}, 0);
  }

  ArrayPtr FixedList(const TypePtr& type) const {
    const int64_t size = ShapeOf(type)[0];
    std::vector<Span> below;
    for (const Span& span : spans_) {
      const int64_t held = span.body->node(field_.children[0]).length;
      if (size > 0 && span.end > held / size) Corrupt("its lists of {} lack items", size);
      Extend(below, {span.body, span.begin * size, span.end * size});
    }
    const ArrayPtr items = ReadArray(listing_, field_.children[0], type->field(0)->type(), below);
    return arrow::ArrayData::Make(type, length_, {nullptr}, {items}, 0);
  }

  ArrayPtr Struct(const TypePtr& type) const {
    // A map's key and value have been renamed, so a whole struct goes by place.
    const bool whole = type->num_fields() == std::ssize(field_.children);
    std::vector<ArrayPtr> members;
    for (const auto& member : type->fields()) {
      const auto named = [&](const StoredField& one) {
        return one.field->name() == member->name();
      };
      const StoredField& child =
          whole ? field_.children[members.size()] : *std::ranges::find_if(field_.children, named);
      members.push_back(ReadArray(listing_, child, member->type(), spans_));
    }
    return arrow::ArrayData::Make(type, length_, {nullptr}, std::move(members), 0);
  }

  /// The entries [begin, end) of a dictionary, which may lie in several messages.
  ArrayPtr ReadEntries(std::span<const Block> blocks, int64_t begin, int64_t end,
                       const TypePtr& type) const {
    std::list<Body> bodies;
    std::vector<Span> spans;
    int64_t first = 0;
    for (const Block& block : blocks) {
      const int64_t from = std::max<int64_t>(begin - first, 0);
      const int64_t to = std::min(end - first, block.rows);
      first += block.rows;
      if (from >= to) continue;
      const MessageFields& fields = listing_.schema.dictionaries.at(*field_.dictionary);
      spans.push_back({&bodies.emplace_back(*listing_.file, block, fields, Fetched()), from, to});
    }
    if (end > first) Corrupt("index {} is outside a dictionary of {}", end - 1, first);
    return ReadArray(listing_, listing_.schema.ValuesOf(field_), type, spans);
  }

  ArrayPtr LookUp(const TypePtr& type) const {
    ArrayPtr stored = NumberArray(field_.type, Fixed(field_.type->byte_width()));
    if (present_.size() > 0) stored = WithPresence(std::move(stored), present_.bytes());
    const ArrayPtr wide = WidenArray(stored, arrow::int64());
    const auto* indices = wide->GetValues<int64_t>(1);
    const auto dictionary_of = [&](const Span& span) {
      return listing_.DictionaryAt(*field_.dictionary, span.body->block().offset);
    };

    // The first part stands for nulls. Each run of spans with one dictionary adds a part, with the
    // range of entries that the run uses.
    std::vector<ArrayPtr> parts{NullArray(type, 1)};
    std::vector<RowOf> rows(length_, RowOf{0, 0});
    int64_t end_row = 0;
    for (size_t next = 0; next < spans_.size();) {
      const std::span<const Block> blocks = dictionary_of(spans_[next]);
      const int64_t first_row = end_row;
      for (; next < spans_.size() && dictionary_of(spans_[next]).end() == blocks.end(); ++next) {
        end_row += spans_[next].size();
      }
      int64_t least = INT64_MAX;
      int64_t most = -1;
      for (int64_t row = first_row; row < end_row; ++row) {
        if (!IsPresent(row)) continue;
        if (static_cast<uint64_t>(indices[row]) >> 44 != 0) Corrupt("an index is {}", indices[row]);
        least = std::min(least, indices[row]);
        most = std::max(most, indices[row]);
      }
      if (most < 0) continue;
      for (int64_t row = first_row; row < end_row; ++row) {
        if (IsPresent(row)) rows[row] = {static_cast<int32_t>(parts.size()), indices[row] - least};
      }
      parts.push_back(ReadEntries(blocks, least, most + 1, type));
    }
    std::vector<const arrow::ArrayData*> arrays;
    for (const ArrayPtr& part : parts) arrays.push_back(part.get());
    return TakeRows(type, arrays, rows);
  }

  const Listing& listing_;
  const StoredField& field_;
  std::span<const Span> spans_;  // None is empty.
  int64_t length_ = 0;
  Buffer present_;  // A byte for each value; empty if none is null.
};

}  // namespace

ArrayPtr ReadArray(const Listing& listing, const StoredField& field, const TypePtr& type,
                   std::span<const Span> spans) {
  CheckInterrupt();
  return LevelReader(listing, field, spans).Read(type);
}

}  // namespace recordmill::ipc
