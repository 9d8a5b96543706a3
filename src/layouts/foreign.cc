#include "layouts/foreign.h"

#include "base/fail.h"
#include "base/text.h"
#include "layouts/delta.h"
#include "layouts/listing.h"

namespace recordmill {
namespace {

using namespace std::string_view_literals;
using Type = FileInfo::Type;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view name;
};

constexpr Signature kArchives[] = {
    {0, "BZh", "bzip2"},      {0, "\xFD\x37zXZ", "xz"}, {0, "\x04\x22\x4D\x18", "LZ4"},
    {0, "PK\x03\x04", "zip"}, {0, "PK\x05\x06", "zip"}, {0, "7z\xBC\xAF", "7-Zip"}};
constexpr Signature kFormats[] = {{0, "\x89HDF\r\n", "HDF5"},
                                  {512, "\x89HDF\r\n", "HDF5"},
                                  {0, "Obj\x01", "Avro"},
                                  {0, "ORC", "ORC"},
                                  {0, "SQLite format 3\0"sv, "SQLite"},
                                  {16, "\xDE\xC0\xEF\xBE", "LMDB"},
                                  {0, "FEA1", "Feather version 1"}};
constexpr Signature kMedia[] = {
    {0, "\xFF\xD8\xFF", "a JPEG image"}, {0, "\x89PNG\r\n", "a PNG image"},
    {8, "WEBPVP8", "a WebP image"},      {8, "WAVEfmt ", "WAV audio"},
    {0, "fLaC", "FLAC audio"},           {4, "ftyp", "MP4 or QuickTime media"}};
constexpr std::pair<std::string_view, std::string_view> kExtensions[] = {
    {".csv", "CSV"},    {".tsv", "CSV with tabs (TSV)"},
    {".h5", "HDF5"},    {".hdf5", "HDF5"},
    {".avro", "Avro"},  {".orc", "ORC"},
    {".lance", "Lance"}};

std::string_view NameBySignature(std::span<const Signature> signatures, std::string_view head) {
  for (const auto& [offset, magic, name] : signatures) {
    if (head.size() > offset && head.substr(offset).starts_with(magic)) return name;
  }
  return "";
}

std::string_view NameByExtension(const std::string& path) {
  const std::string name = Lowercase(BaseName(path));
  for (const auto& [extension, format] : kExtensions) {
    for (const char* packing : {"", ".gz", ".zst"}) {
      if (name.ends_with(std::string(extension) + packing)) return format;
    }
  }
  return "";
}

/// Whether the first lines are text, and each has as many of `separator` outside quotes.
bool HasSeparatedLines(std::string_view head, bool whole, char separator) {
  constexpr size_t kEnoughLines = 20;
  std::vector<int> counts{0};
  bool quoted = false;
  for (const char c : head) {
    const bool control = static_cast<uint8_t>(c) < ' ' && c != '\t' && c != '\r' && c != '\n';
    // The last three tell JSON and CNTK text, which may be damaged.
    if (control || (!quoted && (c == '{' || c == '[' || c == '|'))) return false;
    if (c == '"') quoted = !quoted;
    if (!quoted && c == separator) ++counts.back();
    if (!quoted && c == '\n') counts.push_back(0);
    if (counts.size() > kEnoughLines) break;
  }
  if (!whole) counts.pop_back();
  while (!counts.empty() && counts.back() == 0) counts.pop_back();
  return counts.size() >= 2 && std::ranges::count(counts, counts[0]) == std::ssize(counts);
}

std::string_view NameByContent(std::string_view head, bool whole) {
  // First, since a header such as "ORCID," starts like a magic.
  for (const char separator : {',', ';', '\t'}) {
    if (HasSeparatedLines(head, whole, separator)) return "CSV";
  }
  if (whole && head.ends_with("LANC")) return "Lance";
  return NameBySignature(kFormats, head);
}

[[noreturn]] void Refuse(Location where, std::string_view format) {
  Fail(Kind::kUnsupported, std::move(where),
       "this is {}, which is not among the formats that are read; convert it to Parquet or JSON "
       "Lines",
       format);
}

bool HasIcebergMetadata(const FileSystem& system, const std::string& folder) {
  return std::ranges::any_of(ListIfPresent(system, folder), [](const FileInfo& entry) {
    return entry.path.ends_with(".metadata.json");
  });
}

}  // namespace

void RefuseForeignFile(const std::string& path, std::string_view head, bool whole) {
  if (const std::string_view name = NameBySignature(kArchives, head); !name.empty()) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is compressed with {}; unpack it, since only gzip, zlib and zstd are read as they "
         "lie",
         name);
  }
  if (const std::string_view name = NameBySignature(kMedia, head); !name.empty()) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is {}, and not a file of records; write such files into tar files with Writer",
         name);
  }
  std::string_view name = NameByContent(head, whole);
  if (name.empty() && !head.empty()) name = NameByExtension(path);
  if (!name.empty()) Refuse({path, 0}, name);
}

void RefuseForeignFolder(const std::string& folder, const std::vector<FileInfo>& entries) {
  if (FindEntry(entries, "_versions", Type::kFolder) && FindEntry(entries, "data", Type::kFolder)) {
    Refuse({folder}, "a Lance data set");
  }
  for (const char* marker : {".zarray", ".zgroup", "zarr.json"}) {
    if (FindEntry(entries, marker) != nullptr) Refuse({folder}, "a Zarr store");
  }
}

std::string TableKindOf(const FileSystem& system, const std::string& folder,
                        const std::vector<FileInfo>& entries) {
  if (FindEntry(entries, kDeltaLog, Type::kFolder) != nullptr) return "Delta";
  if (FindEntry(entries, ".hoodie", Type::kFolder) != nullptr) return "Hudi";
  const auto is_hudi_marker = [](const FileInfo& entry) {
    return BaseName(entry.path).starts_with(".hoodie_partition_metadata");
  };
  if (std::ranges::any_of(entries, is_hudi_marker)) return "Hudi";
  if (const FileInfo* metadata = FindEntry(entries, "metadata", Type::kFolder)) {
    return HasIcebergMetadata(system, metadata->path) ? "Iceberg" : "";
  }
  const std::string bare = folder.substr(0, folder.find_last_not_of('/') + 1);
  try {
    const bool iceberg = BaseName(bare) == "data" &&
                         HasIcebergMetadata(system, JoinPath(FolderOf(bare), "metadata"));
    return iceberg ? "Iceberg" : "";
  } catch (const Error&) {
    return "";  // What lies outside the folder may not be ours to read.
  }
}

void WarnOfUnreadLog(const std::string& folder, const std::string& kind) {
  Warn(fmt::format(
      "{}: these are the files of {} table, read without its log, so rows that were deleted or "
      "replaced may be among them; {}",
      folder, kind == "Iceberg" ? "an Iceberg" : "a " + kind,
      kind == "Delta" ? "open the table's folder itself for its current rows"
                      : "export the table as plain Parquet for its current rows"));
}

}  // namespace recordmill
