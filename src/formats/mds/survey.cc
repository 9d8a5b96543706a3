#include "formats/mds/survey.h"

#include <nlohmann/json.hpp>
#include <optional>

#include "formats/mds/header.h"
#include "formats/mds/listed_shard.h"
#include "formats/mds/record.h"
#include "formats/mds/values.h"

namespace recordmill::mds {
namespace {

class ShardSurvey final : public Survey {
 public:
  explicit ShardSurvey(const Shard& shard) {
    if (const auto* listed = shard.ContextAs<ListedShard>()) Declare(*listed->columns);
  }

  // The only filler is the header. The framing has accepted it, so it agrees with any listing.
  void AddFiller(Bytes header) override {
    if (!layout_) Declare(ParseHeader(header).columns);
  }

  Tally Add(Bytes record, uint64_t /*offset*/, int64_t /*number*/) override {
    if (open_columns_.empty()) return {};
    layout_->Split(record, sums_.data());
    // The first pass only checks, so that a bad record leaves no trace in the findings.
    for (const bool keep : {false, true}) {
      for (const size_t column : open_columns_) {
        Examine(columns_[column], layout_->ValueOf(column, record, sums_.data()), keep);
      }
    }
    return {};
  }

  std::string Findings() const override {
    std::string stored;
    if (!layout_) return stored;
    AppendSized(stored, declaration_);
    for (const SurveyedColumn& column : columns_) {
      column.arrays.Serialize(stored);
      AppendVarint(stored, column.beyond_int64 ? 1 : 0);
    }
    return stored;
  }

  uint64_t Revision() const override { return revision_; }
  bool settled() const override { return layout_ && open_columns_.empty(); }

 private:
  void Declare(const Columns& columns) {
    for (const Column& column : columns) {
      if (column.encoding.NeedsSurvey()) open_columns_.push_back(columns_.size());
      columns_.push_back({column});
    }
    declaration_ = DeclareColumns(columns).dump();
    layout_.emplace(columns);
    sums_.resize(layout_->varying_columns() + 1);
    ++revision_;
  }

  void Examine(SurveyedColumn& column, Bytes value, bool keep) try {
    const Encoding& encoding = column.declared.encoding;
    if (encoding.kind == Encoding::Kind::kIntegerText) {
      const bool fits = ParseIntegerText(value).has_value();
      if (fits || !keep || column.beyond_int64) return;
      column.beyond_int64 = true;
      ++revision_;
      return;
    }
    ForEachItem(encoding, value, [&](Bytes item) {
      const arrays::ArrayView& array = reader_.Read(encoding, item);
      if (keep && column.arrays.Add(array)) ++revision_;
    });
  } catch (const BadData& bad) {
    throw BadData(bad.kind(), fmt::format("column '{}': {}", column.declared.name, bad.what()));
  }

  std::optional<RecordLayout> layout_;  // Set once the columns are known.
  std::string declaration_;
  std::vector<SurveyedColumn> columns_;
  std::vector<size_t> open_columns_;  // Those whose type depends on their values.
  uint64_t revision_ = 0;

  // Scratch.
  std::vector<uint64_t> sums_;
  ArrayReader reader_;
};

}  // namespace

void SurveyedColumn::Merge(const SurveyedColumn& other) {
  arrays.Merge(other.arrays);
  beyond_int64 |= other.beyond_int64;
}

Findings ParseFindings(std::string_view stored) {
  Findings findings;
  if (stored.empty()) return findings;
  ByteReader in(AsBytes(stored));
  for (Column& column : ParseColumns(ParseJson(AsText(in.Sized())))) {
    findings.push_back({std::move(column), arrays::ArrayShape::Parse(in), in.Varint() != 0});
  }
  return findings;
}

std::unique_ptr<Survey> MakeSurvey(const Shard& shard) {
  return std::make_unique<ShardSurvey>(shard);
}

}  // namespace recordmill::mds
