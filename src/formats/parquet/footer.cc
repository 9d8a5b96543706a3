#include "formats/parquet/footer.h"

#include <arrow/buffer.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/limits.h"
#include "columns/normalize.h"
#include "formats/parquet/nodes.h"
#include "formats/parquet/thrift.h"
#include "formats/parquet/values.h"
#include "index/sniff.h"
#include "io/unchanged.h"

namespace recordmill::pq {
namespace {

constexpr uint64_t kMagicSize = 4;
constexpr uint64_t kTrailerSize = 8;
constexpr uint64_t kTailSize = 64 * kKiB;
// Sums of sizes and counts under this cannot overflow.
constexpr int64_t kBeyondAnyFile = int64_t{1} << 44;

std::shared_ptr<arrow::Buffer> ReadEnd(const File& file, uint64_t size) {
  size = std::min(size, file.size());
  return file.Read(file.size() - size, size);
}

Bytes BytesOf(const arrow::Buffer& buffer) { return buffer.span_as<uint8_t>(); }

[[noreturn]] void RefuseEncrypted() {
  throw BadData(Kind::kUnsupported, "encrypted Parquet files cannot be read");
}

uint64_t FooterSize(const File& file, Bytes tail) {
  const std::string_view magic = AsText(tail.last(std::min(tail.size(), kMagicSize)));
  if (magic == "PARE") RefuseEncrypted();
  if (magic != "PAR1" || file.size() < kMagicSize + kTrailerSize) {
    const std::string head = ReadHead(file, kKiB);
    RefuseLfsPointer(file.path(), head);
    if (!std::string_view("PAR1").starts_with(head.substr(0, kMagicSize))) {
      Corrupt("not a Parquet file: it neither starts nor ends with PAR1");
    }
    throw BadData(Kind::kTruncated,
                  "the Parquet footer is missing: the file is cut short, or still being written");
  }
  const uint64_t size = Load<uint32_t>(tail.last(kTrailerSize).data());
  if (size > file.size() - kMagicSize - kTrailerSize) {
    Corrupt("a footer of {} bytes does not fit in the file", size);
  }
  kMaxRecordBytes.Check("a footer", size);
  return size;
}

/// libparquet builds the schema by recursion, so its depth has to be checked beforehand.
void CheckSchemaSize(Bytes footer) {
  constexpr int kSchema = 2;
  constexpr int kNumChildren = 5;
  const uint64_t deepest = kMaxNesting.value();
  ThriftReader reader(footer);
  std::vector<int32_t> unvisited;  // Children still to come, for each open group.
  uint64_t leaves = 0;
  const auto element = [&](ThriftReader::Type) {
    int32_t children = 0;
    reader.Struct([&](int id, ThriftReader::Type type) {
      if (id != kNumChildren || type != ThriftReader::kInt32) return false;
      children = reader.Int32();
      return true;
    });
    while (!unvisited.empty() && unvisited.back() == 0) unvisited.pop_back();
    if (!unvisited.empty()) --unvisited.back();
    if (children <= 0) return void(++leaves);
    // A list or a map takes two groups.
    if (unvisited.size() / 2 > deepest) kMaxNesting.Refuse("a nesting", unvisited.size() / 2);
    unvisited.push_back(children);
  };
  reader.Struct([&](int id, ThriftReader::Type type) {
    if (id != kSchema || type != ThriftReader::kList) return false;
    reader.List(element);
    return true;
  });
  if (reader.ran_out()) Corrupt("the footer ends early");
  kMaxColumns.Check("a column count", leaves);
}

Leaf MakeLeaf(const parquet::ColumnDescriptor& column) {
  Leaf leaf{.path = column.path()->ToDotString()};
  const parquet::Type::type type = column.physical_type();
  if (type > parquet::Type::FIXED_LEN_BYTE_ARRAY) Corrupt("column '{}' has no type", leaf.path);
  if (column.max_definition_level() > UINT8_MAX) {
    throw BadData(Kind::kLimit, fmt::format("column '{}' is nested too deeply", leaf.path));
  }
  const std::array<int, 8> widths = {1, 4, 8, 12, 4, 8, 0, column.type_length()};
  leaf.physical = static_cast<Leaf::Physical>(type);
  leaf.width = widths[type];
  leaf.max_definition = column.max_definition_level();
  leaf.max_repetition = column.max_repetition_level();
  return leaf;
}

uint64_t Plausible(int64_t claim) { return std::clamp<int64_t>(claim, 0, kBeyondAnyFile); }

void CountPages(const parquet::ColumnChunkMetaData& stored, ColumnChunk& column) {
  constexpr uint64_t kUsualPage = kMiB;
  constexpr uint64_t kIndexBytesAPage = 12;
  uint64_t pages = 0;
  uint32_t encodings = 0;
  for (const parquet::PageEncodingStats& kind : stored.encoding_stats()) {
    if (kind.page_type == parquet::PageType::DICTIONARY_PAGE) continue;
    pages += Plausible(kind.count);
    encodings |= 1U << (kind.encoding & 31);
  }
  // Writers use the two names of this encoding interchangeably.
  constexpr uint32_t kDictionary =
      1U << parquet::Encoding::PLAIN_DICTIONARY | 1U << parquet::Encoding::RLE_DICTIONARY;
  if ((encodings & kDictionary) != 0) encodings |= kDictionary;
  if (encodings != 0) column.encodings = encodings;
  if (pages == 0) pages = column.offset_index.size() / kIndexBytesAPage;
  if (pages == 0) pages = column.uncompressed_bytes / kUsualPage;
  column.pages = std::clamp<uint64_t>(pages, 1, UINT32_MAX);
}

ColumnChunk MakeColumnChunk(const parquet::ColumnChunkMetaData& stored, const Leaf& leaf,
                            const parquet::SizeStatistics* sizes) {
  if (!stored.file_path().empty()) {
    throw BadData(Kind::kUnsupported, "this is a summary of other Parquet files; open those");
  }
  ColumnChunk column;
  column.extent.begin = Plausible(stored.data_page_offset());
  const uint64_t dictionary =
      stored.has_dictionary_page() ? Plausible(stored.dictionary_page_offset()) : 0;
  if (dictionary > 0 && dictionary < column.extent.begin) {
    column.dictionary_bytes = std::exchange(column.extent.begin, dictionary) - dictionary;
  }
  column.extent.end = column.extent.begin + Plausible(stored.total_compressed_size());
  if (const auto index = stored.GetOffsetIndexLocation()) {
    column.offset_index.begin = Plausible(index->offset);
    column.offset_index.end = column.offset_index.begin + Plausible(index->length);
  }
  column.levels = static_cast<int64_t>(Plausible(stored.num_values()));
  column.uncompressed_bytes = Plausible(stored.total_uncompressed_size());
  column.codec = stored.compression();
  CountPages(stored, column);

  const uint64_t each = leaf.width == 0 ? sizeof(int64_t) : leaf.width;
  column.decoded_bytes = std::min<uint64_t>(column.levels, kBeyondAnyFile / each) * each;
  if (leaf.width == 0) {
    const bool told = sizes != nullptr && sizes->unencoded_byte_array_data_bytes;
    column.decoded_bytes +=
        told ? Plausible(*sizes->unencoded_byte_array_data_bytes) : column.uncompressed_bytes;
    column.may_expand = !told && std::ranges::any_of(stored.encodings(), UsesDictionary);
  }
  return column;
}

/// Notes the definition levels that the statistics cannot rule out, and adds up the nulls.
void NoteLevels(const parquet::ColumnChunkMetaData& stored, const parquet::SizeStatistics* sizes,
                const Leaf& leaf, LevelSet& levels, std::optional<int64_t>& nulls) {
  if (leaf.max_definition == 0) return;
  std::optional<int64_t> here;
  if (const auto counts = stored.encoded_statistics(); counts && counts->has_null_count) {
    here = Plausible(counts->null_count);
  }
  if (sizes != nullptr && sizes->definition_level_histogram.size() == leaf.max_definition + 1U) {
    here = 0;
    for (int level = 0; level < leaf.max_definition; ++level) {
      const uint64_t count = Plausible(sizes->definition_level_histogram[level]);
      if (count != 0) levels.set(level);
      *here += static_cast<int64_t>(count);
    }
  } else if (here != 0) {
    levels.set();
  }
  nulls = nulls && here ? std::optional<int64_t>(Plausible(*nulls + *here)) : std::nullopt;
}

/// Returns, for each leaf, the definition levels that may occur.
std::vector<LevelSet> AddRowGroups(const parquet::FileMetaData& stored, Footer& footer) {
  // parquet-mr before 1.2.9 left the dictionary's header out of a column's size.
  const uint64_t shortfall =
      stored.writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION())
          ? 100
          : 0;
  std::vector<LevelSet> levels(footer.leaves.size());
  footer.nulls.assign(footer.leaves.size(), 0);
  for (int number = 0; number < stored.num_row_groups(); ++number) {
    CheckInterrupt();
    const auto source = stored.RowGroup(number);
    if (source->num_rows() < 0 || source->num_rows() > kBeyondAnyFile - footer.rows ||
        source->num_columns() != stored.num_columns()) {
      Corrupt("row group {} claims {} rows in {} columns", number, source->num_rows(),
              source->num_columns());
    }
    RowGroup& group = footer.groups.emplace_back(RowGroup{footer.rows, source->num_rows()});
    footer.rows += group.rows;
    if (group.rows == 0) continue;
    group.columns.reserve(footer.leaves.size());
    for (int at = 0; at < stored.num_columns(); ++at) {
      const auto chunk = source->ColumnChunk(at);
      const auto sizes = chunk->size_statistics();
      ColumnChunk column = MakeColumnChunk(*chunk, footer.leaves[at], sizes.get());
      NoteLevels(*chunk, sizes.get(), footer.leaves[at], levels[at], footer.nulls[at]);
      if (at == 0) group.extent = column.extent;
      group.extent = {std::min(group.extent.begin, column.extent.begin),
                      std::max(group.extent.end, column.extent.end)};
      if (column.extent.end + shortfall <= footer.file->size()) column.extent.end += shortfall;
      group.columns.push_back(column);
    }
  }
  // Some writers leave the total at 0.
  if (stored.num_rows() != 0 && stored.num_rows() != footer.rows) {
    Corrupt("the footer counts {} rows, but its row groups {}", stored.num_rows(), footer.rows);
  }
  return levels;
}

/// Where the last thing ends that the footer points to.
uint64_t ListedEnd(const parquet::FileMetaData& stored, const Footer& footer) {
  uint64_t end = kMagicSize;
  for (const RowGroup& group : footer.groups) end = std::max(end, group.extent.end);
  if (footer.groups.empty()) return end;
  // Writers put filters and indexes in the order of the row groups.
  const auto last = stored.RowGroup(stored.num_row_groups() - 1);
  for (int at = 0; at < last->num_columns(); ++at) {
    const auto chunk = last->ColumnChunk(at);
    for (const auto& index : {chunk->GetColumnIndexLocation(), chunk->GetOffsetIndexLocation()}) {
      if (index) end = std::max(end, Plausible(index->offset) + Plausible(index->length));
    }
    end = std::max(end, Plausible(chunk->bloom_filter_offset().value_or(0)) +
                            Plausible(chunk->bloom_filter_length().value_or(0)));
  }
  return end;
}

/// Among files laid end to end, the last one's footer would lead to the first one's pages.
void RefuseJoinedFiles(const Footer& footer, uint64_t listed_end) {
  if (listed_end + kMagicSize + kTrailerSize > footer.extent.begin) return;
  // Older writers put bytes before the footer that it does not list.
  constexpr uint64_t kMostUnlisted = 4 * kMiB;
  constexpr uint32_t kLeastFooter = 16;
  const uint64_t end = footer.extent.begin - listed_end + kMagicSize;
  const uint64_t begin = end - std::min(end, kMostUnlisted);
  const auto bytes = footer.file->Read(begin, end - begin);
  const std::string_view text = AsText(BytesOf(*bytes));
  const size_t joint = text.rfind("PAR1PAR1");
  // Unless these letters are a mere value, a footer's last byte and its size come before them.
  if (joint == std::string_view::npos || joint <= sizeof(uint32_t)) return;
  const uint8_t* trailer = bytes->data() + joint - sizeof(uint32_t);
  const auto size = Load<uint32_t>(trailer);
  if (trailer[-1] != 0 || size < kLeastFooter || size > begin + joint) return;
  Corrupt("several Parquet files are laid end to end here; split it, the last at byte {}",
          begin + joint + kMagicSize);
}

void Parse(Bytes bytes, const FooterOptions& options, Footer& footer) {
  CheckSchemaSize(bytes);
  footer.crc = Crc32c(bytes);
  // Neither a string nor a list can be longer than the bytes that hold it.
  const auto longest = static_cast<int32_t>(std::min<size_t>(bytes.size(), INT32_MAX));
  parquet::ReaderProperties properties;
  properties.set_thrift_string_size_limit(longest);
  properties.set_thrift_container_size_limit(longest);
  auto size = static_cast<uint32_t>(bytes.size());
  const auto stored = parquet::FileMetaData::Make(bytes.data(), &size, properties);
  if (stored->is_encryption_algorithm_set()) RefuseEncrypted();

  footer.created_by = stored->created_by();
  footer.metadata = UserMetadata(stored->key_value_metadata().get());
  footer.always_compressed = stored->writer_version().VersionLt(
      parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  for (int at = 0; at < stored->num_columns(); ++at) {
    footer.leaves.push_back(MakeLeaf(*stored->schema()->Column(at)));
  }
  std::vector<LevelSet> levels = AddRowGroups(*stored, footer);
  RefuseJoinedFiles(footer, ListedEnd(*stored, footer));
  if (!options.trust_statistics) {
    std::ranges::fill(levels, LevelSet().set());
    std::ranges::fill(footer.nulls, std::nullopt);
  }

  parquet::ArrowReaderProperties mapping;
  mapping.set_coerce_int96_timestamp_unit(options.int96_unit);
  parquet::arrow::SchemaManifest manifest;
  const arrow::Status status = parquet::arrow::SchemaManifest::Make(
      stored->schema(), stored->key_value_metadata(), mapping, &manifest);
  if (!status.ok()) {
    throw BadData(status.IsNotImplemented() ? Kind::kUnsupported : Kind::kCorrupt,
                  "the schema cannot be read: " + status.message());
  }
  footer.fields = MakeNodes(manifest, levels);
  footer.levels = std::move(levels);
}

}  // namespace

void Footer::CheckUnchanged() const {
  const bool same =
      IsUnchanged(*file, [&] { return Crc32c(BytesOf(*ReadEnd(*file, tail_size))) == tail_crc; });
  if (!same) Fail(Kind::kChanged, {file->path()}, "the file has changed since it was opened");
}

Footer ReadFooter(std::shared_ptr<const File> file, const FooterOptions& options) {
  file->AwaitStableVersion();
  auto tail = ReadEnd(*file, kTailSize);
  Footer footer{.file = std::move(file)};
  const uint64_t size = FooterSize(*footer.file, BytesOf(*tail));
  const uint64_t end = footer.file->size() - kTrailerSize;
  footer.extent = {end - size, end};
  if (size + kTrailerSize > kTailSize) tail = ReadEnd(*footer.file, size + kTrailerSize);
  footer.tail_size = tail->size();
  footer.tail_crc = Crc32c(BytesOf(*tail));
  try {
    Parse(BytesOf(*tail).last(size + kTrailerSize).first(size), options, footer);
  } catch (const parquet::ParquetException& error) {
    const std::string_view cause = error.what();
    Corrupt("the footer cannot be read: {}", cause.substr(0, cause.find('\n')));
  }
  return footer;
}

}  // namespace recordmill::pq
