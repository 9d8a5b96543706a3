#include "formats/registry.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/fail.h"
#include "formats/arrayrecord/format.h"
#include "formats/arrow/format.h"
#include "formats/ctf/format.h"
#include "formats/jsonl/format.h"
#include "formats/mds/format.h"
#include "formats/mxnet/format.h"
#include "formats/paddle/format.h"
#include "formats/parquet/format.h"
#include "formats/tfevents/format.h"
#include "formats/tfrecord/format.h"
#include "formats/tokens/format.h"
#include "formats/vor/format.h"
#include "formats/webdataset/format.h"
#include "index/sniff.h"

namespace recordmill {

std::span<const Format* const> AllFormats() {
  // A format that is a special case of another comes before it; text, the vaguest, comes last.
  static const auto formats = std::to_array<const Format*>({
      &TfEventsFormat(),
      &TfRecordFormat(),
      &WebDatasetFormat(),  // A tar starts with a file name, which may look like any magic number.
      &ParquetFormat(),
      &ArrowFormat(),
      &PaddleFormat(),
      &MxNetFormat(),
      &VorFormat(),
      &ArrayRecordFormat(),
      &MdsFormat(),
      &TokensFormat(),
      &JsonLinesFormat(),
      &CtfFormat(),
  });
  return formats;
}

const Format& FormatNamed(const std::string& name) {
  std::vector<std::string> names;
  for (const Format* format : AllFormats()) {
    if (format->traits().name == name) return *format;
    names.push_back(format->traits().name);
  }
  WrongCall("no format is called '{}'; there are: {}", name, ListNames(names));
}

const Format& FormatOfEmptyFiles() { return TfRecordFormat(); }

const Format* FormatByExtension(const std::string& path) {
  const std::string name = BaseName(path) + ".";
  const Format* secondary = nullptr;
  for (const Format* format : AllFormats()) {
    for (const std::string& extension : format->traits().extensions) {
      if (name.find(extension + ".") != std::string::npos ||
          name.find(extension + "-") != std::string::npos) {
        if (!format->traits().secondary) return format;
        secondary = format;
      }
    }
  }
  return secondary;
}

bool IsSideFile(const std::string& path) {
  const std::string name = "/" + BaseName(path);
  const std::string stem = name.substr(0, name.find('.'));
  const bool note = (stem == "/README" || stem == "/LICENSE") && FormatByExtension(path) == nullptr;
  const auto ends = [&](std::string_view ending) { return name.ends_with(ending); };
  // This list is closed. What a format adds counts only in a folder of that format.
  static constexpr std::string_view kEndings[] = {".rmindex",
                                                  ".json",
                                                  ".md",
                                                  ".crc",
                                                  ".yaml",
                                                  ".py",
                                                  ".idx",
                                                  ".index",
                                                  ".tfindex",
                                                  ".lst",
                                                  "/_SUCCESS",
                                                  "/_metadata",
                                                  "/_common_metadata"};
  return note || name.starts_with("/.") || std::ranges::any_of(kEndings, ends);
}

bool IsSideFileOf(const Format& format, const std::string& path) {
  const std::string name = "/" + BaseName(path);
  const auto ends = [&](std::string_view ending) { return name.ends_with(ending); };
  return std::ranges::any_of(format.traits().side_files, ends) ||
         std::ranges::any_of(format.traits().companions, ends, &CompanionKind::ending);
}

bool MayBeData(const std::string& path) {
  static constexpr std::string_view kMetadata[] = {
      "config.json",   "dataset_dict.json", "dataset_info.json", "dataset_infos.json",
      "features.json", "index.json",        "metadata.json",     "state.json"};
  const std::string name = BaseName(path);
  return name.ends_with(".json") && !name.starts_with('.') &&
         std::ranges::count(kMetadata, name) == 0;
}

Precedence PrecedenceOf(const Format& format, std::string_view head) {
  // This list is closed. A format that is added must not take over a folder that opens without it.
  static const auto first =
      std::to_array<const Format*>({&TfRecordFormat(), &ParquetFormat(), &PaddleFormat(),
                                    &MxNetFormat(), &VorFormat(), &CtfFormat()});
  if (&format == &WebDatasetFormat()) return Precedence::kArchives;
  const bool is_first = std::ranges::count(first, &format) > 0;
  const bool is_events = &format == &TfEventsFormat();
  if (!is_first && !is_events && &format != &JsonLinesFormat()) return Precedence::kLater;
  // zstd is usually a packed copy of its neighbours.
  if (SniffCompression(AsBytes(head)) == Compression::kZstd) return Precedence::kSecondary;
  if (is_events) return Precedence::kEvents;
  return is_first ? Precedence::kFirst : Precedence::kSecondary;
}

bool IsSecondary(const Format& format, std::string_view head) {
  return PrecedenceOf(format, head) >= Precedence::kSecondary;
}

const Format* FormatAmong(const FileSystem& system, const std::vector<FileInfo>& entries) {
  std::multimap<uint64_t, const FileInfo*> largest;
  for (const FileInfo& entry : entries) {
    if (entry.type != FileInfo::Type::kFile || IsSideFile(entry.path)) continue;
    largest.emplace(entry.size, &entry);
    if (largest.size() > 4) largest.erase(largest.begin());
  }
  for (const auto& [size, entry] : largest) {
    const std::string head = ReadHead(*system.Open(*entry, false), Format::kHeadSize);
    const Sniffed sniffed = Sniff(AllFormats(), head, head.size() == size);
    if (sniffed.match == Match::kYes && !IsSecondary(*sniffed.format, head)) return sniffed.format;
  }
  return nullptr;
}

}  // namespace recordmill
