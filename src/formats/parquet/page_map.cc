#include "formats/parquet/page_map.h"

#include <parquet/exception.h>
#include <parquet/page_index.h>
#include <parquet/properties.h>

#include <algorithm>

#include "base/fail.h"

namespace recordmill::pq {

std::optional<PageMap> PageMap::FromIndex(Fetcher& fetcher, const ColumnChunk& column,
                                          int64_t rows) {
  if (column.offset_index.size() == 0) return std::nullopt;
  std::unique_ptr<parquet::OffsetIndex> index;
  // The pages can tell all that the index does, so a damaged one costs only time.
  try {
    const Bytes bytes = fetcher.View(column.offset_index, column.offset_index.size());
    parquet::ReaderProperties properties;
    properties.set_thrift_container_size_limit(static_cast<int32_t>(bytes.size()));
    index = parquet::OffsetIndex::Make(bytes.data(), bytes.size(), properties);
  } catch (const BadData&) {
    return std::nullopt;
  } catch (const parquet::ParquetException&) {
    return std::nullopt;
  }

  PageMap map;
  uint64_t end = column.extent.begin;
  for (const parquet::PageLocation& page : index->page_locations()) {
    const auto offset = static_cast<uint64_t>(page.offset);
    const bool follows = map.entries_.empty() ? offset >= end && page.first_row_index == 0
                                              : offset == end && page.first_row_index >
                                                                     map.entries_.back().first_row;
    if (!follows || offset > column.extent.end || page.compressed_page_size <= 0 ||
        page.first_row_index >= rows) {
      return std::nullopt;
    }
    map.entries_.push_back({offset, page.first_row_index});
    end = offset + page.compressed_page_size;
  }
  if (map.entries_.empty() || end != column.extent.end) return std::nullopt;
  map.entries_.push_back({end, rows});
  return map;
}

PageMap PageMap::FromPages(PageReader& reader, const Leaf& leaf, const ColumnChunk& column,
                           int64_t rows) {
  PageMap map;
  Entry next{column.extent.begin};
  std::vector<uint32_t> starts;
  for (int64_t levels = 0; levels < column.levels;) {
    CheckInterrupt();
    const PageHeader header = reader.ReadHeader({next.offset, column.extent.end});
    if (header.has_rows() && header.count > 0) {
      Entry& entry = map.entries_.emplace_back(next);
      levels += header.count;
      if (leaf.max_repetition == 0) {
        next.first_row += header.count;
      } else if (header.type == PageHeader::kDataV2 && header.rows > 0 &&
                 header.rows != header.count) {
        // Where the two are equal, it may be Arrow before version 12, which counted values as rows.
        next.first_row += header.rows;
      } else {
        const Page page = reader.Read(header, column.extent.end);
        FindRowStarts(page.repetition, starts);
        entry.continues_row = page.repetition[0] != 0;
        next.first_row += std::ssize(starts);
      }
    }
    next.offset = header.body.end;
  }
  if (next.first_row != rows) Corrupt("the pages hold {} rows, not {}", next.first_row, rows);
  map.entries_.push_back(next);
  return map;
}

std::vector<PageRun> PageMap::Find(std::span<const RowRange> ranges) const {
  const auto page_after = [&](int64_t row) {
    return std::ranges::upper_bound(entries_, row, {}, &Entry::first_row);
  };
  std::vector<PageRun> runs;
  for (const RowRange& range : ranges) {
    const auto first = page_after(range.begin) - 1;
    auto end = page_after(range.end - 1);
    while (end->continues_row && end->first_row == range.end) ++end;
    if (runs.empty() || runs.back().extent.end < first->offset) {
      runs.push_back({{first->offset}, {first->first_row}});
    }
    runs.back().extent.end = end->offset;
    runs.back().rows.end = end->first_row;
  }
  return runs;
}

}  // namespace recordmill::pq
