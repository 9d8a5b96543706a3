#include "base/fail.h"
#include "base/lazy.h"
#include "columns/types.h"
#include "dataset/joined_source.h"
#include "dataset/key_index.h"
#include "dataset/subset.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

Location PlaceOf(const Source& source, int64_t row) {
  const RowLocation at = source.Locate(row);
  return {at.file, at.offset, at.record};
}

// The columns that the right side adds.
std::vector<std::string> AddedColumns(const Source& left, const Source& right,
                                      const std::string& right_on) {
  std::vector<std::string> added, clashes;
  for (const std::string& name : right.schema()->field_names()) {
    const bool taken = left.schema()->GetFieldIndex(name) >= 0;
    if (name != right_on && !(taken && name == kKeyColumn))
      (taken ? clashes : added).push_back(name);
  }
  if (!clashes.empty()) {
    WrongCall("both sides of the join have the columns {}; select each on one side only",
              ListNames(clashes));
  }
  return added;
}

}  // namespace

Dataset Dataset::Join(const Dataset& other, const JoinOptions& options) const {
  const Source& left = *source_;
  const Source& right = *other.source_;
  const std::string& right_on = options.right_on.empty() ? options.on : options.right_on;
  const bool numbers = HoldsNumbers(left, options.on);
  if (numbers != HoldsNumbers(right, right_on)) {
    WrongCall("cannot join '{}' with '{}': only the {} holds numbers", options.on, right_on,
              numbers ? "left" : "right");
  }
  const std::vector<std::string> added = AddedColumns(left, right, right_on);

  const KeyIndex index(right, right_on);
  if (const auto& repeat = index.repeat()) {
    Fail(Kind::kSchema, PlaceOf(right, repeat->row),
         "the key {} is repeated on the right side of the join, in rows {} and {}",
         KeyText(repeat->key), repeat->first_row, repeat->row);
  }
  std::vector<int64_t> rows, matches;
  ScanKeys(left, options.on, [&](int64_t row, std::optional<std::string_view> key) {
    if (const std::optional<int64_t> match = key ? index.Find(*key) : std::nullopt) {
      rows.push_back(row);
      matches.push_back(*match);
    } else if (options.missing == MissingKey::kRaise) {
      Fail(Kind::kOutOfRange, PlaceOf(left, row),
           "the key {} is missing on the right side of the join{}; missing='drop' leaves such rows "
           "out",
           key ? KeyText(*key) : "null",
           other.skipped().empty() ? "" : ", where damage was skipped");
    }
  });
  SourcePtr kept = std::ssize(rows) == size() ? source_ : SubsetOf(source_, std::move(rows));
  return Dataset(JoinedSource(std::move(kept), right.Select(added), std::move(matches)));
}

int64_t Dataset::Find(const Key& key) const {
  const KeyIndex& index = keys_->Get([&] { return KeyIndex(*source_, kKeyColumn); });
  const std::string encoded = EncodeKey(key);
  if (const std::optional<int64_t> row = index.Find(encoded)) return *row;
  Fail(Kind::kOutOfRange, {}, "no row has the key {}; the keys are {}", KeyText(encoded),
       TypeName(schema()->GetFieldByName(kKeyColumn)->type()));
}

}  // namespace recordmill
