#include "payloads/example/decoder.h"

#include <cassert>
#include <map>
#include <set>

#include "base/lazy.h"
#include "base/prefetch.h"
#include "payloads/example/key_table.h"
#include "payloads/example/number_kernel.h"
#include "payloads/example/values.h"
#include "payloads/example/wire.h"

// A batch is decoded in two passes. The first walks each record once. It decodes the columns of
// one number there and then, and for the others only notes where the entry lies. The second
// decodes those entries column by column, into buffers whose size is known by then.

namespace recordmill {
namespace {

/// Numbers are collected for this many rows in a block that stays in the CPU's first cache.
/// Written straight to their page-aligned buffers, all columns would compete for one cache set.
constexpr size_t kTileRows = 64;

/// Where the entries of one key go.
struct Target {
  ValueKind number_kind =
      ValueKind::kNone;  // kNone means that the entry is noted for the second pass.
  uint32_t slot = 0;     // An index into Plan::numbers, or else among the noted keys.

  uint64_t Pack() const { return uint64_t{slot} << 32 | static_cast<uint8_t>(number_kind); }
  static Target Of(const KeyTable::Slot& key) {
    return {static_cast<ValueKind>(key.value), static_cast<uint32_t>(key.value >> 32)};
  }
};

/// What is worked out once per decoder, and used for every batch.
struct Plan {
  std::vector<ExampleColumn> columns;
  std::vector<Target> column_targets;         // One per column.
  std::vector<const ExampleColumn*> numbers;  // The columns that the first pass decodes.
  uint32_t noted_keys = 0;
  // Each key that is wanted, with its packed Target as the value.
  KeyTable features;
  KeyTable lists;
};

/// The first pass over one batch. The constructor does all of it, and throws BadRow.
class FirstPass {
 public:
  FirstPass(const Plan& plan, const NumberKernel& kernel, std::span<const Row> rows)
      : plan_(plan),
        kernel_(kernel),
        rows_(rows.size()),
        stride_(std::min(rows_, kTileRows) + 1),
        tile_(Buffer::Zeros((plan.numbers.size() + 1) * stride_ * sizeof(uint64_t))),
        entries_(Buffer::Zeros(plan.noted_keys * rows_ * sizeof(Bytes))),
        numbers_(plan.numbers.size()) {
    for (size_t slot = 0; slot < numbers_.size(); ++slot) {
      numbers_[slot].values.Reserve(rows_ *
                                    (plan.numbers[slot]->kind == ValueKind::kFloat ? 4 : 8));
    }
    constexpr size_t kAhead = 4;
    for (size_t first = 0; first < rows_; first += kTileRows) {
      const size_t end = std::min(first + kTileRows, rows_);
      for (size_t row = first; row < end; ++row) {
        if (row + kAhead < rows_) Prefetch(rows[row + kAhead].payload);
        try {
          WalkRecord(rows[row].payload, row);
        } catch (const BadData& bad) {
          throw BadRow(row, bad);
        }
      }
      FlushTile(first, end - first);
    }
  }

  std::span<const Bytes> Entries(uint32_t slot) {
    return {entries_.as<Bytes>() + slot * rows_, rows_};
  }

  ArrayPtr FinishNumbers(uint32_t slot, const TypePtr& type) {
    Numbers& column = numbers_[slot];
    ArrayPtr array = NumberArray(type, std::move(column.values));
    array->null_count = column.nulls;
    if (column.nulls > 0) array->buffers[0] = column.validity.Finish();
    return array;
  }

 private:
  struct Numbers {
    Buffer values;
    Buffer validity;
    int64_t nulls = 0;
  };

  /// A long record is mostly a few long values, and this pass reads only what lies around them.
  static void Prefetch(Bytes payload) {
    if (payload.size() <= kKiB) return PrefetchFront(payload);
    PrefetchFront(payload.first(64));
    PrefetchFront(payload.last(64));
  }

  /// Returns a number column's part of the tile, which TileRow describes.
  uint64_t* Cells(uint32_t slot) { return tile_.as<uint64_t>() + slot * stride_; }

  void WalkRecord(Bytes payload, size_t row) {
    ForEachPart(payload, [&](const WireField& field) {
      if (field.tag == kFirstField) {
        WalkFeatures(field.bytes, row);
      } else if (field.tag == kSecondField && plan_.lists.size() > 0) {
        ForEachPart(field.bytes, [&](const WireField& entry) {
          if (entry.tag == kFirstField) NoteEntry(plan_.lists, entry.bytes, row);
        });
      }
    });
  }

  [[gnu::noinline]] void WalkFeatures(Bytes map, size_t row) {
    const KeyTable::Finder table = plan_.features.finder();
    const TileRow out{tile_.as<uint64_t>(), stride_, row % kTileRows};
    const auto on_number = [&](const NumberEntry& entry) {
      const KeyTable::Slot& key = table.Find(entry.key);
      const Target target = Target::Of(key);
      // An unwanted key is done with. A wanted one that is not of this kind takes the slow path.
      if (target.number_kind != entry.kind) return key.number == KeyTable::kMissing;
      out.Set(target.slot, entry.bits);
      return true;
    };
    const auto on_entry = [&](Bytes entry) { NoteEntry(plan_.features, entry, row); };
    const uint8_t* const end = map.data() + map.size();
    bool unknown = false;
    for (const uint8_t* at = map.data(); (at = kernel_.Decode(at, end, out)) < end;) {
      at = VisitEntry(at, end, on_number, on_entry, unknown);
    }
  }

  [[gnu::noinline]] void NoteEntry(const KeyTable& keys, Bytes entry, size_t row) {
    const KeyTable::Slot& key = keys.Find(ParseEntry(entry).key);
    if (key.number == KeyTable::kMissing) return;
    const Target target = Target::Of(key);
    if (target.number_kind == ValueKind::kNone) {
      entries_.as<Bytes>()[target.slot * rows_ + row] = entry;
      return;
    }
    // A number column has an entry of an unusual form. It may not fit the column, but a later entry
    // for the key would replace it, so it is judged only when the tile is flushed.
    uint64_t* const cells = Cells(target.slot);
    const size_t tile_row = row % kTileRows;
    cells[0] &= ~(uint64_t{1} << tile_row);
    cells[1 + tile_row] = 0;
    unusual_[{row, target.slot}] = entry;
  }

  /// Moves the numbers of rows [first, first + count) into their columns, and empties the tile.
  void FlushTile(size_t first, size_t count) {
    assert(count <= kTileRows && first % kTileRows == 0);
    for (const auto& [where, entry] : std::exchange(unusual_, {})) {
      const auto [row, slot] = where;
      uint64_t* const cells = Cells(slot);
      if ((cells[0] >> (row - first) & 1) != 0) continue;  // A later entry has replaced it.
      try {
        const std::optional<uint64_t> bits = DecodeNumber(*plan_.numbers[slot], entry);
        cells[0] |= uint64_t{bits.has_value()} << (row - first);
        cells[1 + row - first] = bits.value_or(0);
      } catch (const BadData& bad) {
        throw BadRow(row, bad);
      }
    }
    for (uint32_t slot = 0; slot < numbers_.size(); ++slot) {
      const ExampleColumn& column = *plan_.numbers[slot];
      Numbers& out = numbers_[slot];
      uint64_t* const cells = Cells(slot);
      if (column.kind == ValueKind::kFloat) {
        auto* const floats = reinterpret_cast<uint32_t*>(out.values.Extend(count * 4));
        for (size_t i = 0; i < count; ++i) floats[i] = static_cast<uint32_t>(cells[1 + i]);
      } else {
        std::memcpy(out.values.Extend(count * 8), cells + 1, count * 8);
      }
      if (column.nullable) {
        out.validity.Push(cells[0]);
        out.nulls += static_cast<int64_t>(count) - std::popcount(cells[0]);
        std::fill_n(cells + 1, count, 0);
      } else if (const size_t run = std::countr_one(cells[0]); run < count) {
        FailAbsent(column, first + run);
      }
      cells[0] = 0;
    }
  }

  const Plan& plan_;
  const NumberKernel& kernel_;
  size_t rows_;
  size_t stride_;   // Words per column in tile_.
  Buffer tile_;     // It has a spare column after those of Plan::numbers.
  Buffer entries_;  // For each noted key, one Bytes per row. It is null if the row lacks the key.
  std::vector<Numbers> numbers_;
  std::map<std::pair<size_t, uint32_t>, Bytes> unusual_;  // By row and slot.
};

class ExampleDecoder final : public Decoder {
 public:
  /// `stored` has all columns that the records are known to have, whether they are wanted or not.
  ExampleDecoder(std::vector<ExampleColumn> columns,
                 std::shared_ptr<const std::vector<ExampleColumn>> stored,
                 std::shared_ptr<const Description> description)
      : stored_(std::move(stored)), description_(std::move(description)) {
    plan_.columns = std::move(columns);
    std::map<std::pair<bool, std::string>, int> uses;
    for (const ExampleColumn& column : plan_.columns) ++uses[{column.feature_list, column.key}];
    arrow::FieldVector fields;
    for (const ExampleColumn& column : plan_.columns) {
      fields.push_back(arrow::field(column.name, TypeOf(column), column.nullable));
      plan_.column_targets.push_back(TargetOf(column, uses[{column.feature_list, column.key}] > 1));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    std::vector<ExampleColumn> selected;
    for (const int column : columns) {
      if (plan_.columns[column].refusal) throw Error(*plan_.columns[column].refusal);
      selected.push_back(plan_.columns[column]);
    }
    return std::make_shared<ExampleDecoder>(std::move(selected), stored_, description_);
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    if (plan_.columns.empty()) return MakeBatch(schema_, rows.size(), {});
    FirstPass walk(plan_, kernel_.Get([&] { return NumberKernel(KeysOfNumbers()); }), rows);
    std::vector<ArrayPtr> arrays;
    arrays.reserve(plan_.columns.size());
    for (size_t i = 0; i < plan_.columns.size(); ++i) {
      const Target target = plan_.column_targets[i];
      arrays.push_back(
          target.number_kind == ValueKind::kNone
              ? DecodeEntries(plan_.columns[i], walk.Entries(target.slot))
              : walk.FinishNumbers(target.slot, schema_->field(static_cast<int>(i))->type()));
    }
    return MakeBatch(schema_, rows.size(), std::move(arrays));
  }

  bool vouched() const override {
    return std::ranges::all_of(plan_.columns, &ExampleColumn::vouched);
  }

  void Describe(Description& out) const override {
    out.payload = description_->payload;
    out.columns = description_->columns;
    out.metadata = description_->metadata;
  }

 private:
  static bool IsOneNumber(const ExampleColumn& column) {
    const bool number = column.kind == ValueKind::kFloat || column.kind == ValueKind::kInt64;
    return number && column.count == 1 && !column.feature_list;
  }

  static const KeyTable::Slot& FindKey(const KeyTable& keys, const std::string& key) {
    return keys.Find(Buffer::CopyOf(AsBytes(key)).bytes());  // The copy has the padding.
  }

  /// The keys of the first pass's numbers, and then those of the numbers that no column wants.
  /// Those go to the tile's spare column, which costs less than a branch that cannot be predicted.
  std::vector<NumberKernel::Key> KeysOfNumbers() const {
    std::vector<NumberKernel::Key> keys;
    for (const ExampleColumn* column : plan_.numbers) {
      keys.push_back({column->key, column->kind, static_cast<uint32_t>(keys.size())});
    }
    const auto spare_column = static_cast<uint32_t>(keys.size());
    std::set<std::string_view> unwanted;
    for (const ExampleColumn& column : *stored_) {
      if (IsOneNumber(column) && FindKey(plan_.features, column.key).number == KeyTable::kMissing &&
          unwanted.insert(column.key).second) {
        keys.push_back({column.key, column.kind, spare_column});
      }
    }
    return keys;
  }

  Target TargetOf(const ExampleColumn& column, bool key_is_shared) {
    KeyTable& keys = column.feature_list ? plan_.lists : plan_.features;
    const KeyTable::Slot& known = FindKey(keys, column.key);
    if (known.number != KeyTable::kMissing) return Target::Of(known);
    // A key that feeds two columns must be noted, so that both can read its entry.
    Target target{column.kind, static_cast<uint32_t>(plan_.numbers.size())};
    if (!IsOneNumber(column) || key_is_shared) {
      target = {ValueKind::kNone, plan_.noted_keys++};
    } else {
      plan_.numbers.push_back(&column);
    }
    keys.Add(column.key, target.Pack());
    return target;
  }

  Plan plan_;
  Lazy<NumberKernel> kernel_;  // Many decoders are made only for their schema.
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<const std::vector<ExampleColumn>> stored_;
  std::shared_ptr<const Description> description_;
};

}  // namespace

std::shared_ptr<const Decoder> MakeExampleDecoder(std::vector<ExampleColumn> columns,
                                                  Description description) {
  auto stored = std::make_shared<const std::vector<ExampleColumn>>(columns);
  return std::make_shared<ExampleDecoder>(
      std::move(columns), std::move(stored),
      std::make_shared<const Description>(std::move(description)));
}

}  // namespace recordmill
