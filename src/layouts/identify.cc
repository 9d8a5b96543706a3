// Telling one file's format, and checking the options against it.

#include <algorithm>

#include "base/fail.h"
#include "index/sniff.h"
#include "layouts/companions.h"
#include "layouts/find_layout.h"
#include "layouts/foreign.h"
#include "payloads/raw/payload.h"
#include "recordmill/dataset.h"

namespace recordmill {
namespace {

bool Lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

const Format* IdentifyFormat(const std::string& path, std::string_view head, bool whole) {
  RefuseLfsPointer(path, head);
  const Sniffed sniffed = Sniff(AllFormats(), head, whole);
  if (sniffed.compression != Compression::kNone && sniffed.match == Match::kYes &&
      sniffed.format->table() != nullptr) {
    Fail(Kind::kUnsupported, {path, 0},
         "this is {} inside {}; unpack it, since that format can be read only from an uncompressed "
         "file",
         sniffed.format->traits().name, CompressionName(sniffed.compression));
  }
  if (sniffed.match == Match::kYes) return sniffed.format;
  RefuseForeignFile(path, head, whole);
  if (const Format* named = FormatByExtension(path)) return named;
  if (sniffed.format != nullptr || sniffed.empty) return sniffed.format;
  // A compressed stream that yields nothing is damaged, whatever it holds; reading it says how.
  if (sniffed.broken) return &FormatOfEmptyFiles();
  Fail(Kind::kUnsupported, {path, 0},
       "{} no record file of a known format; if its start is damaged, name its format{}",
       sniffed.compression == Compression::kNone ? "this is" : "this is compressed, but holds",
       AdviceOn(path, head));
}

void CheckOptions(const Format& format, const OpenOptions& options) {
  const FormatTraits& traits = format.traits();
  std::vector<std::string> payloads = traits.payloads;
  if (format.records() != nullptr && !Lists(payloads, kRawPayload))
    payloads.emplace_back(kRawPayload);
  if (!options.payload.empty() && !Lists(payloads, options.payload)) {
    WrongCall("{} has no payload '{}'; it has: {}", traits.name, options.payload,
              ListNames(payloads));
  }
  for (const auto& [key, value] : options.options) {
    if (!Lists(traits.options, key)) {
      WrongCall("{} has no option '{}'; it has: {}", traits.name, key, ListNames(traits.options));
    }
  }
}

std::optional<std::string> Detect(const std::string& path, const StorageOptions& storage) {
  const auto system = FileSystemFor(path, storage);
  const std::optional<FileInfo> info = system->Stat(path);
  if (!info) Fail(Kind::kNotFound, {path}, "no such file");
  if (info->type != FileInfo::Type::kFile) return std::nullopt;
  if (const Format* format = FormatByCompanions(path, {.storage = storage})) {
    return format->traits().name;
  }
  const std::string head = ReadSniffHead(*system->Open(*info, false));
  const Sniffed sniffed = Sniff(AllFormats(), head, head.size() == info->size);
  return sniffed.match == Match::kYes ? std::optional(sniffed.format->traits().name) : std::nullopt;
}

}  // namespace recordmill
