#include "payloads/example/values.h"

#include "base/prefetch.h"
#include "payloads/example/wire.h"
#include "recordmill/options.h"

namespace recordmill {
namespace {

TypePtr ElementOf(ValueKind kind) {
  if (kind == ValueKind::kBytes) return arrow::large_binary();
  if (kind == ValueKind::kFloat) return arrow::float32();
  return kind == ValueKind::kInt64 ? arrow::int64() : arrow::null();
}

/// Builds an array with an item for each Feature.
class FeatureBuilder {
 public:
  /// `stored_bytes` is the size of the Features to come.
  FeatureBuilder(const ExampleColumn& column, size_t items, size_t stored_bytes) : column_(column) {
    present_.Reserve(items);
    offsets_.Reserve((items + 1) * sizeof(int64_t));
    offsets_.Push(count_);
    if (column.kind == ValueKind::kBytes) {
      strings_.Reserve(items, stored_bytes);
    } else if (column.kind == ValueKind::kFloat) {
      numbers_.Reserve(stored_bytes);
    } else {
      const size_t expected = column.count ? *column.count * items : 4 * kMiB;
      numbers_.Reserve(std::min(stored_bytes, expected) * sizeof(int64_t));
    }
  }

  /// Returns whether the Feature has a kind. One that has none becomes a null.
  bool Add(FeatureView& feature) {
    if (feature.kind() == ValueKind::kNone) {
      AddNull();
      return false;
    }
    if (feature.kind() != column_.kind) {
      throw BadData(Kind::kSchema,
                    fmt::format("key '{}' holds {} here, but {} elsewhere", column_.key,
                                ValueKindName(feature.kind()), ValueKindName(column_.kind)));
    }
    const int64_t before = count_;
    feature.ForEachRun([&](Bytes run) { AddRun(run); });
    if (column_.count && count_ - before != *column_.count) {
      throw BadData(Kind::kSchema, fmt::format("key '{}' has {} values here, not {}", column_.key,
                                               count_ - before, *column_.count));
    }
    present_.Push<uint8_t>(1);
    offsets_.Push(count_);
    return true;
  }

  void AddNull() {
    const int64_t count = column_.count.value_or(0);
    if (column_.kind == ValueKind::kBytes) {
      for (int64_t i = 0; i < count; ++i) strings_.Add({});
    } else {
      const size_t size = count * (column_.kind == ValueKind::kFloat ? 4 : 8);
      std::memset(numbers_.Extend(size), 0, size);
    }
    present_.Push<uint8_t>(0);
    count_ += count;
    offsets_.Push(count_);
  }

  int64_t size() const { return static_cast<int64_t>(present_.size()); }
  /// The bits of the first number.
  uint64_t front() {
    return column_.kind == ValueKind::kFloat ? *numbers_.as<uint32_t>() : *numbers_.as<uint64_t>();
  }

  ArrayPtr Finish() {
    const TypePtr element = ElementOf(column_.kind);
    if (column_.kind == ValueKind::kNone)
      return arrow::ArrayData::Make(element, size(), {nullptr}, size());
    ArrayPtr array = column_.kind == ValueKind::kBytes ? strings_.Finish(element)
                                                       : NumberArray(element, std::move(numbers_));
    if (!column_.count) {
      array = ListArray(std::move(offsets_), std::move(array));
    } else if (*column_.count != 1) {
      array = FixedListArray(size(), *column_.count, std::move(array));
    }
    return WithPresence(std::move(array), present_.bytes());
  }

 private:
  void AddRun(Bytes run) {
    if (column_.kind == ValueKind::kBytes) {
      strings_.Add(run);
      ++count_;
    } else if (column_.kind == ValueKind::kFloat) {
      numbers_.Append(run);
      count_ += static_cast<int64_t>(run.size() / 4);
    } else {
      // A value takes a byte at least, so counting is needed only near the buffer's end.
      const bool roomy = run.size() * sizeof(int64_t) <= numbers_.capacity() - numbers_.size();
      uint8_t* const room = numbers_.Room(roomy ? 0 : (CountVarints(run) + 1) * sizeof(int64_t));
      const size_t count = DecodeVarints(run, reinterpret_cast<int64_t*>(room));
      numbers_.Advance(count * sizeof(int64_t));
      count_ += static_cast<int64_t>(count);
    }
  }

  const ExampleColumn& column_;
  Buffer present_;
  Buffer offsets_;
  Buffer numbers_;
  BytesBuilder strings_;
  int64_t count_ = 0;
};

}  // namespace

std::string_view ValueKindName(ValueKind kind) {
  constexpr std::string_view kNames[] = {"no kind", "bytes", "float", "int64"};
  return kNames[static_cast<size_t>(kind)];
}

TypePtr TypeOf(const ExampleColumn& column) {
  if (column.marks_no_kind) return arrow::boolean();
  std::vector<int64_t> shape;
  if (column.feature_list) shape.push_back(Feature::kVarying);
  if (column.kind != ValueKind::kNone && column.count != 1) {
    shape.push_back(column.count.value_or(Feature::kVarying));
  }
  return ShapedType(ElementOf(column.kind), shape);
}

void FailAbsent(const ExampleColumn& column, size_t row) {
  throw BadRow(row, Kind::kSchema, fmt::format("key '{}' has no value here", column.key));
}

std::optional<uint64_t> DecodeNumber(const ExampleColumn& column, Bytes entry) {
  FeatureBuilder builder(column, 1, entry.size());
  FeatureView feature = FeatureView::OfEntry(entry);
  return builder.Add(feature) ? std::optional(builder.front()) : std::nullopt;
}

ArrayPtr DecodeEntries(const ExampleColumn& column, std::span<const Bytes> entries) {
  size_t stored_bytes = 0;
  for (const Bytes entry : entries) stored_bytes += entry.size();
  FeatureBuilder features(column, entries.size(), column.marks_no_kind ? 0 : stored_bytes);
  Buffer flags;  // Whether each row has the list, or the key with no kind.
  Buffer list_offsets;
  if (column.feature_list) list_offsets.Push<int64_t>(0);

  for (size_t row = 0; row < entries.size(); ++row) {
    if (row + 2 < entries.size()) PrefetchFront(entries[row + 2]);
    const Bytes entry = entries[row];
    bool present = entry.data() != nullptr;
    try {
      if (column.marks_no_kind) {
        flags.Push<uint8_t>(present && FeatureView::OfEntry(entry).kind() == ValueKind::kNone);
        continue;
      }
      if (column.feature_list) {
        ForEachStep(entry, [&](FeatureView step) { features.Add(step); });
        list_offsets.Push(features.size());
        flags.Push<uint8_t>(present);
      } else {
        FeatureView feature = FeatureView::OfEntry(entry);
        present = features.Add(feature);
      }
    } catch (const BadData& bad) {
      throw BadRow(row, bad);
    }
    if (!present && !column.nullable) FailAbsent(column, row);
  }
  if (column.marks_no_kind) return NumberArray(arrow::boolean(), std::move(flags));
  if (!column.feature_list) return features.Finish();
  return WithPresence(ListArray(std::move(list_offsets), features.Finish()), flags.bytes());
}

}  // namespace recordmill
