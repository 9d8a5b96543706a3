#include "formats/registry.h"

#include <algorithm>
#include <array>
#include <map>

#include "formats/ctf/format.h"
#include "formats/jsonl/format.h"
#include "formats/mxnet/format.h"
#include "formats/paddle/format.h"
#include "formats/parquet/format.h"
#include "formats/tfevents/format.h"
#include "formats/tfrecord/format.h"
#include "formats/tokens/format.h"
#include "formats/vor/format.h"
#include "index/sniff.h"

namespace recordmill {

std::span<const Format* const> AllFormats() {
  // A format that is a special case of another comes before it; text, the vaguest, comes last.
  static const auto formats = std::to_array<const Format*>({
      &TfEventsFormat(),
      &TfRecordFormat(),
      &ParquetFormat(),
      &PaddleFormat(),
      &MxNetFormat(),
      &VorFormat(),
      &TokensFormat(),
      &JsonLinesFormat(),
      &CtfFormat(),
  });
  return formats;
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
  static constexpr std::string_view kEndings[] = {".rmindex", ".json", ".md",
                                                  ".crc",     ".yaml", ".py"};
  return note || name.starts_with("/.") || name == "/_SUCCESS" ||
         std::ranges::any_of(kEndings, ends) ||
         std::ranges::any_of(AllFormats(), [&](const Format* format) {
           return std::ranges::any_of(format->traits().side_files, ends);
         });
}

bool MayBeData(const std::string& path) {
  static constexpr std::string_view kMetadata[] = {
      "config.json",   "dataset_dict.json", "dataset_info.json", "dataset_infos.json",
      "features.json", "index.json",        "metadata.json",     "state.json"};
  const std::string name = BaseName(path);
  return name.ends_with(".json") && !name.starts_with('.') &&
         std::ranges::count(kMetadata, name) == 0;
}

bool IsSecondary(const Format& format, std::string_view head) {
  return format.traits().secondary || SniffCompression(AsBytes(head)) == Compression::kZstd;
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
