#include "base/fail.h"
#include "base/lazy.h"
#include "columns/types.h"
#include "recordmill/dataset.h"
#include "views/joined_source.h"
#include "views/key_index.h"
#include "views/subset.h"

namespace recordmill {
namespace {

constexpr int64_t kNoMatch = -1;

Location PlaceOf(const Source& source, int64_t row) {
  const RowLocation at = source.Locate(row);
  return {at.file, at.offset, at.record};
}

const std::string& RightKey(const JoinOptions& options) {
  return options.right_on.empty() ? options.on : options.right_on;
}

/// Returns the columns that the right side adds. Throws if both sides have one that is not a key.
std::vector<std::string> AddedColumns(const Source& left, const Source& right,
                                      const std::string& right_on) {
  std::vector<std::string> added;
  std::vector<std::string> clashes;
  for (const std::string& name : right.schema()->field_names()) {
    if (name == right_on) continue;
    if (left.schema()->GetFieldIndex(name) < 0) {
      added.push_back(name);
    } else if (name != kKeyColumn) {
      clashes.push_back(name);
    }
  }
  if (!clashes.empty()) {
    WrongCall("both sides of the join have the columns {}; select each on one side only",
              ListNames(clashes));
  }
  return added;
}

}  // namespace

Dataset Dataset::Join(const Dataset& other, const JoinOptions& options) const {
  return JoinMatched(other, options, Matches(other, options));
}

std::vector<int64_t> Dataset::Matches(const Dataset& other, const JoinOptions& options) const {
  const Source& left = *source_;
  const Source& right = *other.source_;
  const std::string& right_on = RightKey(options);
  const bool numbers = HoldsNumbers(left, options.on);
  if (numbers != HoldsNumbers(right, right_on)) {
    WrongCall("cannot join '{}' with '{}': only the {} holds numbers", options.on, right_on,
              numbers ? "left" : "right");
  }
  AddedColumns(left, right, right_on);  // Throws for a clash, before the keys are read.

  const KeyIndex index(right, right_on);
  if (const auto& repeat = index.repeat()) {
    Fail(Kind::kSchema, PlaceOf(right, repeat->row),
         "the key {} is repeated on the right side of the join, in rows {} and {}",
         KeyText(repeat->key), repeat->first_row, repeat->row);
  }
  std::vector<int64_t> matches(size(), kNoMatch);
  const std::optional<Rearrangement> stored = left.InStorageOrder(Reach::kAllViews);
  const Source& scanned = stored ? *stored->source : left;
  ScanKeys(scanned, options.on, [&](int64_t scanned_row, std::optional<std::string_view> key) {
    const int64_t row = stored ? stored->rows[scanned_row] : scanned_row;
    if (const std::optional<int64_t> match = key ? index.Find(*key) : std::nullopt) {
      matches[row] = *match;
    } else if (options.missing == MissingKey::kRaise) {
      Fail(Kind::kOutOfRange, PlaceOf(left, row),
           "the key {} is missing on the right side of the join{}; missing='drop' leaves such rows "
           "out",
           key ? KeyText(*key) : "null",
           other.skipped().empty() ? "" : ", where damage was skipped");
    }
  });
  return matches;
}

Dataset Dataset::JoinMatched(const Dataset& other, const JoinOptions& options,
                             std::vector<int64_t> matches) const {
  const Source& right = *other.source_;
  const std::vector<std::string> added = AddedColumns(*source_, right, RightKey(options));
  const int64_t right_rows = other.size();
  const auto exists = [&](int64_t match) { return match >= kNoMatch && match < right_rows; };
  if (std::ssize(matches) != size() || !std::ranges::all_of(matches, exists)) {
    WrongCall("the matches of a join are from other data sets than these");
  }
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(matches); ++row) {
    if (matches[row] != kNoMatch) rows.push_back(row);
  }
  std::erase(matches, kNoMatch);
  const SourcePtr kept = std::ssize(rows) == size() ? source_ : SubsetOf(source_, std::move(rows));
  return Dataset(JoinedSource(kept, right.Select(added), std::move(matches)));
}

int64_t Dataset::Find(const Key& key) const {
  const KeyIndex& index = keys_->Get([&] { return KeyIndex(*source_, kKeyColumn); });
  const std::string encoded = EncodeKey(key);
  if (const std::optional<int64_t> row = index.Find(encoded)) return *row;
  Fail(Kind::kOutOfRange, {}, "no row has the key {}; the keys are {}", KeyText(encoded),
       TypeName(schema()->GetFieldByName(kKeyColumn)->type()));
}

}  // namespace recordmill
