#include "payloads/example/encoder.h"

#include <cmath>

#include "base/text.h"
#include "base/wire_writer.h"

namespace recordmill {
namespace {

constexpr uint8_t kFirst = Tag(1, kSized);
constexpr uint8_t kSecond = Tag(2, kSized);

// An entry with such a key and one number is under 128 bytes, so each of its lengths is one byte.
constexpr size_t kShortKeyField = 100;

template <typename T>
int64_t AsInt64(const LeafColumn& column, T number) {
  if constexpr (std::is_same_v<T, uint64_t>) {
    if (number > INT64_MAX) column.Refuse(fmt::format("{} does not fit in int64", number));
  }
  return static_cast<int64_t>(number);
}

// The bytes of the list message inside a Feature.
size_t ListSize(const ExampleKey& key, Run values, size_t& packed) {
  const LeafColumn& column = *key.column;
  packed = 0;
  if (values.size() == 0) return 0;
  if (key.kind == ValueKind::kBytes) {
    size_t size = 0;
    for (int64_t at = values.begin; at < values.end; ++at) {
      size += SizedFieldSize(column.BytesAt(at).size());
    }
    return size;
  }
  if (key.kind == ValueKind::kFloat) return SizedFieldSize(packed = 4 * values.size());
  column.VisitNumbers(values, [&]<typename T>(std::span<const T> numbers) {
    size_t size = 0;
    for (const T number : numbers) size += VarintSize(AsInt64(column, number));
    packed = size;
  });
  return SizedFieldSize(packed);
}

}  // namespace

ExampleEncoder::ExampleEncoder(const std::vector<ExampleKey>& keys) {
  features_.reserve(keys.size());
  for (const ExampleKey& key : keys) {
    if (!IsUtf8(key.column->name())) key.column->Refuse("a key must be UTF-8");
    std::string field(1, kFirst);
    AppendSized(field, key.column->name());
    const bool one_number = key.column->depth() == 0 && field.size() <= kShortKeyField &&
                            (key.kind == ValueKind::kInt64 || key.kind == ValueKind::kFloat);
    std::vector<Entry>& entries = key.feature_list ? feature_lists_ : features_;
    entries.push_back({key, std::move(field), one_number});
  }
}

void ExampleEncoder::Append(int64_t row, Buffer& out) const {
  AppendMap(kFirst, features_, row, out);
  if (!feature_lists_.empty()) AppendMap(kSecond, feature_lists_, row, out);
}

[[gnu::always_inline]] inline void ExampleEncoder::AppendNumber(const Entry& entry, int64_t row,
                                                                Buffer& out) const {
  // The heads of the Feature, of its list and of the packed run, but for the list's tag and the
  // value's size, which each of the three lengths includes.
  constexpr uint64_t kHeads = 0x000A02000412, kLengths = 0x010001000100;
  constexpr size_t kHeadsSize = 6;
  const size_t key = entry.key_field.size();
  uint8_t* const at = out.Room(2 + key + kHeadsSize + kLongestVarint);
  uint8_t* const value = at + 2 + key + kHeadsSize;
  size_t size = sizeof(float);
  entry.column->VisitNumbers({row, row + 1}, [&]<typename T>(std::span<const T> one) {
    if (entry.kind == ValueKind::kFloat) return PutFloats(*entry.column, one, value);
    size = PutVarint(value, AsInt64(*entry.column, one[0])) - value;
  });
  const uint64_t heads =
      kHeads + size * kLengths + (Tag(static_cast<uint8_t>(entry.kind), kSized) << 16);
  out.Advance(2 + key + kHeadsSize + size);
  std::ranges::copy(AsBytes(entry.key_field), PutFieldHead(at, kFirst, key + kHeadsSize + size));
  std::memcpy(value - kHeadsSize, &heads, kHeadsSize);
}

void ExampleEncoder::AppendMap(uint8_t tag, const std::vector<Entry>& entries, int64_t row,
                               Buffer& out) const {
  const auto fill = [&] {
    for (const Entry& entry : entries) {
      if (entry.column->IsNull(0, row)) continue;
      if (entry.one_number) {
        AppendNumber(entry, row, out);
      } else {
        AppendEntry(entry, row, out);
      }
    }
  };
  AppendMessage(out, tag, fill, 2);
}

void ExampleEncoder::AppendEntry(const Entry& entry, int64_t row, Buffer& out) const {
  const LeafColumn& column = *entry.column;
  const auto append_steps = [&] {
    const Run steps = column.Inside(0, {row, row + 1});
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      if (column.IsNull(1, step)) {
        AppendSizedField(out, kFirst, {});
      } else {
        AppendFeature(kFirst, entry, column.Values(1, step), out);
      }
    }
  };
  AppendMessage(out, kFirst, [&] {
    out.Append(AsBytes(entry.key_field));
    if (entry.feature_list) return AppendMessage(out, kSecond, append_steps);
    AppendFeature(kSecond, entry, column.Values(0, row), out);
  });
}

void ExampleEncoder::AppendFeature(uint8_t tag, const Entry& entry, Run values, Buffer& out) const {
  if (entry.kind == ValueKind::kNone) return AppendSizedField(out, tag, {});
  const LeafColumn& column = *entry.column;
  size_t packed = 0;
  const size_t list = ListSize(entry, values, packed);
  const size_t size = SizedFieldSize(SizedFieldSize(list));
  uint8_t* at = PutFieldHead(out.Extend(size), tag, SizedFieldSize(list));
  at = PutFieldHead(at, Tag(static_cast<uint8_t>(entry.kind), kSized), list);
  if (values.size() == 0) return;
  if (entry.kind == ValueKind::kBytes) {
    for (int64_t i = values.begin; i < values.end; ++i) {
      at = PutSizedField(at, kFirst, column.BytesAt(i));
    }
    return;
  }
  at = PutFieldHead(at, kFirst, packed);
  column.VisitNumbers(values, [&, at]<typename T>(std::span<const T> numbers) mutable {
    if (entry.kind == ValueKind::kFloat) return PutFloats(column, numbers, at);
    for (const T number : numbers) at = PutVarint(at, static_cast<int64_t>(number));
  });
}

template <typename T>
void ExampleEncoder::PutFloats(const LeafColumn& column, std::span<const T> values,
                               uint8_t* at) const {
  if constexpr (std::is_same_v<T, float>) {
    std::memcpy(at, values.data(), values.size_bytes());
  } else {
    // A double would itself round integers past 2^53.
    using Exact = std::conditional_t<std::is_integral_v<T>, long double, double>;
    bool changed = false;
    for (const T value : values) {
      const auto narrow = static_cast<float>(value);
      changed |= static_cast<Exact>(narrow) != static_cast<Exact>(value) && !std::isnan(narrow);
      Store(at, narrow);
      at += sizeof(float);
    }
    if (changed && std::is_integral_v<T>) {
      column.Refuse("earlier records hold floats, and float32 cannot hold this integer");
    }
    if (changed && rounded_ == nullptr) rounded_ = &column;
  }
}

}  // namespace recordmill
