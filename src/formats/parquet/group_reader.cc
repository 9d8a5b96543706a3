#include "formats/parquet/group_reader.h"

#include <parquet/exception.h>
#include <parquet/types.h>

#include "base/fail.h"
#include "base/limits.h"

namespace recordmill::pq {
namespace {

/// Runs `work`, and puts place() in front of the cause of its failure.
template <typename Work, typename Place>
auto WithPlace(const Work& work, const Place& place) {
  try {
    return work();
  } catch (const BadData& error) {
    throw BadData(error.kind(), fmt::format("{}: {}", place(), error.what()));
  } catch (const parquet::ParquetException& error) {
    Corrupt("{}: {}", place(), error.what());
  }
}

}  // namespace

/// Goes through the planned pages of one leaf, and keeps the levels and values of the rows wanted.
class GroupReader::LeafReader {
 public:
  LeafReader(GroupReader& group, int leaf)
      : group_(group),
        leaf_(group.footer_.leaves[leaf]),
        column_(group.group_.columns[leaf]),
        plan_(group.plans_.at(leaf)),
        pages_(group.fetcher_, group.footer_, leaf_, column_),
        decoder_(leaf_),
        wanted_(group.ranges_) {}

  LeafRows Read() {
    const auto work = [&] {
      Reserve();
      for (const PageRun& run : plan_.runs) ReadRun(run);
    };
    WithPlace(work, [&] { return fmt::format("column '{}', page at byte {}", leaf_.path, at_); });
    return std::move(out_);
  }

 private:
  /// Makes room for the rows' share of the column, and a little more where rows differ in size.
  void Reserve() {
    at_ = column_.extent.begin;
    int64_t rows = 0;
    for (const RowRange& range : wanted_) rows += range.end - range.begin;
    double share = static_cast<double>(rows) / static_cast<double>(group_.group_.rows);
    if (!group_.whole_ && (leaf_.max_repetition > 0 || leaf_.width == 0)) share *= 1.1;
    const auto part = [&](uint64_t whole) {
      return static_cast<uint64_t>(share * static_cast<double>(whole)) + 1;
    };
    kMaxRecordBytes.Check("a decoded column", part(column_.decoded_bytes));
    const uint64_t levels = part(column_.levels);
    const uint64_t offsets = leaf_.width == 0 ? column_.levels * sizeof(int64_t) : 0;
    if (leaf_.max_definition > 0) out_.definition.Reserve(levels);
    if (leaf_.max_repetition > 0) out_.repetition.Reserve(levels);
    out_.values.offsets.Reserve(part(offsets) + sizeof(int64_t));
    out_.values.data.Reserve(part(std::max(column_.decoded_bytes, offsets) - offsets));
  }

  void ReadRun(const PageRun& run) {
    int64_t levels = 0;
    row_ = run.rows.begin;
    at_ = run.extent.begin;
    while (at_ < run.extent.end && levels < column_.levels) {
      CheckInterrupt();
      const PageHeader header = pages_.ReadHeader({at_, run.extent.end});
      if (header.type == PageHeader::kDictionary) {
        if (at_ != column_.extent.begin) Corrupt("a dictionary follows other pages");
        ReadDictionary(header, run.extent.end);
      } else if (header.has_rows() && header.count > 0) {
        ReadData(header, run.extent.end);
        levels += header.count;
      }
      at_ = header.body.end;
    }
    if (row_ != run.rows.end || (group_.whole_ && levels != column_.levels)) {
      at_ = run.extent.begin;
      Corrupt("the pages from here hold {} values in {} rows, which is not what the footer says",
              levels, row_ - run.rows.begin);
    }
  }

  void ReadDictionary(const PageHeader& header, uint64_t read_ahead_to) {
    if (header.encoding != parquet::Encoding::PLAIN && !UsesDictionary(header.encoding)) {
      Corrupt("the dictionary has encoding {}", header.encoding);
    }
    const Page page = pages_.Read(header, read_ahead_to);
    auto dictionary = std::make_shared<Values>();
    decoder_.Start(parquet::Encoding::PLAIN, page.values, page.count, nullptr);
    decoder_.Append(0, page.count, *dictionary);
    plan_.dictionary = std::move(dictionary);
  }

  /// A writer gives up a dictionary that grows too large, so many pages need none.
  void NeedDictionary() {
    if (plan_.dictionary || plan_.dictionary_page.size() == 0) return;
    const uint64_t page = std::exchange(at_, plan_.dictionary_page.begin);
    const PageHeader header = pages_.ReadHeader(plan_.dictionary_page);
    if (header.type != PageHeader::kDictionary) Corrupt("the dictionary is missing");
    ReadDictionary(header, header.body.end);
    const Values& values = *plan_.dictionary;
    group_.caches_.dictionaries.Add(column_, plan_.dictionary,
                                    values.data.capacity() + values.offsets.capacity());
    at_ = page;
  }

  void ReadData(const PageHeader& header, uint64_t read_ahead_to) {
    // The checksum does not cover the header.
    if ((column_.encodings >> (header.encoding & 31) & 1) == 0) {
      Corrupt("the page has encoding {}, which the footer does not list", header.encoding);
    }
    if (UsesDictionary(header.encoding)) NeedDictionary();
    const Page page = pages_.Read(header, read_ahead_to);
    FindRowStarts(page.repetition, starts_);
    const bool flat = leaf_.max_repetition == 0;
    if (!flat && row_ == 0 && page.repetition[0] != 0) Corrupt("the column begins inside a row");
    const size_t values =
        leaf_.max_definition == 0 ? page.count : CountLevel(page.definition, leaf_.max_definition);
    decoder_.Start(header.encoding, page.values, values, plan_.dictionary.get());

    const int64_t end_row = row_ + static_cast<int64_t>(flat ? page.count : starts_.size());
    // What comes before the first row to begin here is the rest of an earlier one.
    const auto level_of = [&](int64_t row) -> size_t {
      if (row < row_) return 0;
      if (row >= end_row) return page.count;
      return flat ? row - row_ : starts_[row - row_];
    };
    size_t level = 0;
    size_t value = 0;
    const auto value_at = [&](size_t next) {
      if (values == page.count) return next;
      if (next == page.count) return values;
      value += CountLevel(page.definition.subspan(level, next - level), leaf_.max_definition);
      level = next;
      return value;
    };
    for (; !wanted_.empty() && wanted_[0].begin < end_row; wanted_ = wanted_.subspan(1)) {
      const size_t begin = level_of(wanted_[0].begin);
      const size_t end = level_of(wanted_[0].end);
      if (leaf_.max_definition > 0)
        out_.definition.Append(page.definition.subspan(begin, end - begin));
      if (!flat) out_.repetition.Append(page.repetition.subspan(begin, end - begin));
      const size_t first_value = value_at(begin);
      decoder_.Append(first_value, value_at(end), out_.values);
      if (wanted_[0].end >= end_row) break;  // The next page may go on with it.
    }
    row_ = end_row;
  }

  GroupReader& group_;
  const Leaf& leaf_;
  const ColumnChunk& column_;
  Plan plan_;
  PageReader pages_;
  ValueDecoder decoder_;
  std::span<const RowRange> wanted_;  // Those not yet complete.
  uint64_t at_ = 0;                   // The current page's offset.
  int64_t row_ = 0;                   // The number of rows that begin before it.
  std::vector<uint32_t> starts_;
  LeafRows out_;
};

GroupReader::GroupReader(const Footer& footer, const RowGroup& group,
                         std::span<const RowRange> ranges, std::span<const int> leaves,
                         Caches& caches)
    : footer_(footer),
      group_(group),
      ranges_(ranges),
      caches_(caches),
      whole_(ranges[0].end - ranges[0].begin == group.rows),
      fetcher_(*footer.file) {
  std::vector<Extent> extents;
  for (const int leaf : leaves) {
    const ColumnChunk& column = group.columns[leaf];
    if (!whole_ && !caches.maps.Find(column)) extents.push_back(column.offset_index);
  }
  fetcher_.Expect(std::exchange(extents, {}));
  for (const int leaf : leaves) {
    // A struct and a member of it may both be asked for.
    if (plans_.contains(leaf)) continue;
    const Plan& plan = plans_[leaf] =
        WithPlace([&] { return MakePlan(leaf); },
                  [&] { return fmt::format("column '{}'", footer.leaves[leaf].path); });
    for (const PageRun& run : plan.runs) extents.push_back(run.extent);
    if (!plan.dictionary) extents.push_back(plan.dictionary_page);
  }
  fetcher_.Expect(std::move(extents));
}

GroupReader::Plan GroupReader::MakePlan(int leaf) {
  const ColumnChunk& column = group_.columns[leaf];
  const bool flat = footer_.leaves[leaf].max_repetition == 0;
  if (flat ? column.levels != group_.rows : column.levels < group_.rows) {
    Corrupt("the footer gives it {} values for {} rows", column.levels, group_.rows);
  }
  if (whole_) return {.runs = {{column.extent, ranges_[0]}}};

  std::shared_ptr<const PageMap> map = caches_.maps.Find(column);
  if (!map) {
    std::optional<PageMap> made = PageMap::FromIndex(fetcher_, column, group_.rows);
    map = std::make_shared<PageMap>(made ? std::move(*made) : WalkPages(leaf));
    caches_.maps.Add(column, map, map->memory());
  }
  return PlanFrom(*map, column);
}

GroupReader::Plan GroupReader::PlanFrom(const PageMap& map, const ColumnChunk& column) {
  return {.runs = map.Find(ranges_),
          .dictionary_page = {column.extent.begin, map.data_begin()},
          .dictionary = caches_.dictionaries.Find(column)};
}

PageMap GroupReader::WalkPages(int leaf) {
  PageReader pages(fetcher_, footer_, footer_.leaves[leaf], group_.columns[leaf]);
  return PageMap::FromPages(pages, footer_.leaves[leaf], group_.columns[leaf], group_.rows);
}

LeafRows GroupReader::Read(int leaf) {
  const ColumnChunk& column = group_.columns[leaf];
  try {
    return LeafReader(*this, leaf).Read();
  } catch (const BadData&) {
    // The fault may lie with the offset index, which has no checksum.
    if (whole_ || column.offset_index.size() == 0) throw;
  }
  plans_[leaf] = WithPlace([&] { return PlanFrom(WalkPages(leaf), column); },
                           [&] { return fmt::format("column '{}'", footer_.leaves[leaf].path); });
  return LeafReader(*this, leaf).Read();
}

}  // namespace recordmill::pq
