#include <arrow/record_batch.h>

#include <filesystem>
#include <map>

#include "base/skip_log.h"
#include "codecs/compression.h"
#include "dataset/open.h"
#include "dataset/verify.h"
#include "formats/registry.h"
#include "index/indexer.h"
#include "index/scanner.h"
#include "io/output.h"
#include "layouts/find_layout.h"
#include "recordmill/writer.h"
#include "source/gather.h"

namespace recordmill {
namespace {

void RefuseToOverwrite(const std::string& input, const std::string& output,
                       const StorageOptions& storage) {
  if (FileSystemFor(input, storage)->Canonical(input) ==
      FileSystemFor(output, storage)->Canonical(output)) {
    WrongCall("refusing to overwrite the input {}", input);
  }
}

/// Tells which frames are sound in themselves, but hold a bad payload.
class BadPayloads {
 public:
  BadPayloads(std::vector<Damage>& damage, const std::string& path) {
    for (Damage& range : damage) {
      if (range.where.file == path && range.where.byte_offset) {
        places_.emplace(*range.where.byte_offset, &range);
      }
    }
  }

  /// For damage of the framing. It can be empty, and so share its place with a sound frame.
  void Forget(const Damage& range) {
    const auto [first, last] = places_.equal_range(*range.where.byte_offset);
    const auto found = std::find_if(
        first, last, [&](const auto& place) { return place.second->cause == range.cause; });
    if (found != last) places_.erase(found);
  }

  size_t CountWithin(uint64_t offset, uint64_t size) const {
    return std::distance(places_.lower_bound(offset), places_.lower_bound(offset + size));
  }

  /// A reader may lose only a part of a record, but a frame is dropped whole. Says so in its first
  /// damage, and gives whether that cost a row.
  bool WidenTo(uint64_t offset, uint64_t size) {
    Damage& first = *places_.lower_bound(offset)->second;
    if (first.size == size) return false;
    first.where.byte_offset = offset;
    first.size = size;
    if (first.records_lost) first.records_lost = 1;
    return true;
  }

 private:
  std::multimap<uint64_t, Damage*> places_;
};

/// Copies frames byte for byte, so that it needs no encoder and loses nothing that we do not read.
/// Leaves in `found` what the copy should hold, and what it lacks.
void CopySoundFrames(const Shard& shard, const RecordFormat& format, const OpenOptions& options,
                     Verified& found, Output& out, std::vector<MovedFrame>* moved) {
  const OpenedInput opened = OpenUncompressed(shard.file, format, false);
  const auto framing = format.MakeFraming(shard, options);
  Scanner scanner(shard.path, *opened.input, *framing, true);
  BadPayloads bad(found.damage, shard.path);
  const std::unique_ptr<FrameCopier> copier = format.MakeCopier(shard, out);
  uint64_t written = 0;
  Buffer scratch;
  for (Scanner::Event event{}; (event = scanner.Next()) != Scanner::Event::kEnd;) {
    if (event == Scanner::Event::kDamage) {
      bad.Forget(scanner.damage());
      if (opened.decompressor != nullptr && !format.traits().checksums &&
          scanner.damage().kind == Kind::kCorrupt) {
        Warn(
            fmt::format("{}: the records before byte {} are kept, but may hold wrong values: their "
                        "only checksum is the compression's",
                        shard.path, *scanner.damage().where.byte_offset));
      }
      continue;
    }
    const size_t size = scanner.bytes().size();
    if (const size_t count = bad.CountWithin(scanner.offset(), size); count > 0) {
      if (count >= scanner.payloads().size()) {
        found.records -= bad.WidenTo(scanner.offset(), size) ? 1 : 0;
        continue;
      }
      Warn(fmt::format("{}: byte {}: kept a bad record, since sound ones share its chunk",
                       shard.path, scanner.offset()));
    }
    if (copier) {
      copier->Add(scanner.bytes(), scanner.offset(), scanner.payloads());
      continue;
    }
    if (moved != nullptr) moved->push_back({scanner.offset(), written});
    const Bytes copy = framing->Standalone(scanner.bytes(), scratch);
    out.Write(copy);
    written += copy.size();
  }
  if (copier) copier->Finish();
}

/// Throws unless each companion of the output can be written, or else is absent.
void CheckCompanionPaths(const Shard& shard, const Format& format, const std::string& path,
                         const StorageOptions& storage) {
  for (const CompanionKind* kind : format.traits().companions) {
    if (const auto companion = shard.FindCompanion(*kind)) {
      RefuseToOverwrite(companion->path(), path, storage);
      RefuseToOverwrite(companion->path(), kind->path_for(path), storage);
    } else if (OpenIfPresent(kind->path_for(path), storage)) {
      WrongCall("{} would give the records the keys of other data; remove it",
                kind->path_for(path));
    }
  }
}

Recovered RecoverFrames(const Layout& layout, const RecordFormat& format, const std::string& path,
                        OpenOptions options) {
  const Shard& shard = layout.shards[0];
  CheckCompanionPaths(shard, format, path, options.storage);
  const std::unique_ptr<Output> out = CreateOutput(path, options.storage, CompressionOfName(path));
  Verified found = VerifyLayout(layout, options);
  std::vector<MovedFrame> moved;
  CopySoundFrames(shard, format, options, found, *out, shard.companions.empty() ? nullptr : &moved);
  std::map<std::string, std::unique_ptr<Output>> companions;  // By path.
  for (const Companion& companion : shard.companions) {
    const std::string name = companion.kind->path_for(path);
    companions[name] = CreateOutput(name, options.storage);
    companions[name]->Write(AsBytes(format.RecoverCompanion(companion, moved)));
    companions[name]->Stage({}, true);
  }
  out->Commit(path);
  for (const auto& [name, copy] : companions) copy->Publish(name);

  // Frames do not say how many rows they hold, so the count comes from reading the result.
  options.format = format.traits().name;
  options.split.clear();
  const int64_t records = Verify({path}, options).records;
  if (records < found.records) {
    Warn(fmt::format(
        "{} reads as {} records, not {}: without what was dropped, neighbours run together", path,
        records, found.records));
  }
  return {records, std::move(found.damage)};
}

/// The rows that it kept. A copy has the types, codec and metadata of the shards beside it.
std::optional<int64_t> CopySoundRows(const Layout& layout, const Source& source,
                                     const std::string& path, const OpenOptions& options) {
  if (options.columns || !options.features.empty()) return std::nullopt;
  const std::unique_ptr<Output> out = CreateOutput(path, options.storage);
  LostRows lost;
  int64_t kept = 0;
  ScanChunks(source, [&](int64_t first_row, const Gathered& rows) {
    kept += rows.batch->num_rows();
    if (!rows.lost.empty()) lost[first_row] = std::ssize(rows.lost);
  });
  if (!layout.format->table()->CopyWithout(layout.shards[0], lost, *out)) return std::nullopt;
  out->Commit(path);
  return kept;
}

Recovered RecoverRows(const Layout& layout, const std::string& path, const OpenOptions& options) {
  const SourcePtr source = OpenToInspect(layout, options);
  if (const auto kept = CopySoundRows(layout, *source, path, options)) {
    return {*kept, source->skip_log()->entries()};
  }
  Writer writer(path, {.format = layout.format->traits().name, .storage = options.storage});
  writer.WriteBatch(source->Gather({}));  // The schema, should no row survive.
  ScanChunks(*source, [&](int64_t, const Gathered& rows) { writer.WriteBatch(rows.batch); });
  writer.Close();
  return {writer.size(), source->skip_log()->entries()};
}

}  // namespace

Recovered Recover(const std::string& source, const std::string& path, const OpenOptions& options) {
  const Layout layout = FindLayout({source}, options);
  RequireFiles(layout);
  if (layout.shards.size() != 1) {
    WrongCall("{} stands for {} files; recover the damaged ones one by one", source,
              layout.shards.size());
  }
  RefuseToOverwrite(layout.shards[0].path, path, options.storage);
  if (const auto there = FileSystemFor(path, options.storage)->Stat(path);
      there && there->type == FileInfo::Type::kPipe) {
    WrongCall("recover reads its output back, so {} cannot be that; name a file", path);
  }
  if (const Format* named = FormatByExtension(std::filesystem::path(path).extension());
      named != nullptr && named != layout.format &&
      named != FormatByExtension(layout.shards[0].path)) {
    WrongCall("recover keeps the format, {}, but {} is named like {}; convert changes it",
              layout.format->traits().name, path, named->traits().name);
  }
  const RecordFormat* records = layout.format->records();
  return records != nullptr ? RecoverFrames(layout, *records, path, options)
                            : RecoverRows(layout, path, options);
}

}  // namespace recordmill
