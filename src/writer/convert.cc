#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/fail.h"
#include "contracts/encoder.h"
#include "dataset/parts.h"
#include "layouts/find_layout.h"
#include "recordmill/loader.h"
#include "recordmill/writer.h"
#include "writer/names.h"

namespace recordmill {
namespace {

// "a" and "a.rec" are two files, but have one ".idx".
void RefuseToOverwriteCompanions(const Description& input, const std::string& path,
                                 const WriterOptions& options) {
  if (options.format != input.format || options.shard_size) return;
  for (const CompanionKind* kind : FormatNamed(options.format).traits().companions) {
    const auto companion_of = [&](const std::string& file) {
      return FileSystemFor(file, options.storage)->Canonical(kind->path_for(file));
    };
    for (const ShardSummary& shard : input.shards) {
      if (companion_of(shard.path) != companion_of(path)) continue;
      WrongCall("refusing to write {}, which belongs to the input {}", kind->path_for(path),
                shard.path);
    }
  }
}

void RefuseToOverwrite(const Description& input, const std::string& path,
                       const WriterOptions& options, const StorageOptions& input_storage) {
  const auto store = FileSystemFor(path, options.storage);
  const std::string folder = FolderOf(path);
  for (const ShardSummary& shard : input.shards) {
    const std::string source = FileSystemFor(shard.path, input_storage)->Canonical(shard.path);
    std::vector<std::string> targets{path};
    if (options.shard_size) {
      targets.clear();
      for (const std::string& name : {BaseName(shard.path), BaseName(source)}) {
        if (IsShardName(path, name)) targets.push_back(JoinPath(folder, name));
      }
    }
    for (const std::string& target : targets) {
      if (store->Canonical(target) != source) continue;
      WrongCall("refusing to overwrite the input {}", shard.path);
    }
  }
}

Encoder::Needs NeedsOf(const Format& format, FormatOptions settings) {
  settings.erase("compression_level");
  return format.MakeEncoder({"none", settings})->needs();
}

// Whether nothing asks for the records to be decoded.
bool CanCopyPayloads(const Description& input, const Format& format,
                     const ConvertOptions& options) {
  const OpenOptions& open = options.open;
  if (input.format != format.traits().name || open.columns || !open.features.empty() ||
      !open.payload.empty() || !input.partition_columns.empty()) {
    return false;
  }
  return NeedsOf(format, options.write.options).whole_payloads;
}

// Returns a number of rows that take a few megabytes, both as stored and as decoded.
int64_t RowsPerBatch(const Dataset& data) {
  constexpr uint64_t kBatchBytes = 8 * kMiB;
  const ChunkTable& chunks = data.source()->chunks();
  uint64_t row_bytes = 128;
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    row_bytes = std::max<uint64_t>(row_bytes, chunks.bytes(chunk) / chunks.rows(chunk));
  }
  if (data.size() > 0) {
    const int64_t first = 0;
    row_bytes =
        std::max<uint64_t>(row_bytes, arrow::util::TotalBufferSize(*data.Take({&first, 1})));
  }
  return static_cast<int64_t>(CeilDiv(kBatchBytes, row_bytes));
}

struct Plan {
  Dataset data;
  Description input;
  WriterOptions write;
};

Plan MakePlan(const std::vector<std::string>& sources, const std::string& path,
              const ConvertOptions& options) {
  WriterOptions write = options.write;
  if (options.shards && (*options.shards < 1 || write.shard_size)) {
    WrongCall("give either a shard size, or a number of shards that is at least 1");
  }
  OutputFormat(path, write.format);  // A wrong name should fail before the sources are indexed.
  Dataset data = Open(sources, options.open);
  Description input = data.Describe();
  const Format& format = OutputFormat(path, write.format, input.format);
  write.format = format.traits().name;
  if (options.shards) {
    write.shard_size = std::max<int64_t>(1, CeilDiv(data.size(), *options.shards));
  }
  RefuseToOverwrite(input, path, write, options.open.storage);
  RefuseToOverwriteCompanions(input, path, write);
  if (CanCopyPayloads(input, format, options)) {
    OpenOptions raw = options.open;
    raw.payload = "raw";
    // A payload that was skipped as undecodable would come back among the raw ones.
    if (Dataset payloads = Open(sources, raw); payloads.size() == data.size()) {
      data = std::move(payloads);
    }
  }
  return {std::move(data), std::move(input), std::move(write)};
}

}  // namespace

Converted Convert(const std::vector<std::string>& sources, const std::string& path,
                  const ConvertOptions& options) {
  const auto [data, input, write] = MakePlan(sources, path, options);
  Writer writer(path, write);
  Loader loader(
      data, {.batch_size = RowsPerBatch(data), .shuffle = options.shuffle, .seed = options.seed});
  // Progress counts the sources' bytes, as it does while indexing.
  uint64_t total = 0;
  for (const ShardSummary& shard : input.shards) total += shard.bytes;
  const Progress& progress = options.open.progress;
  if (data.size() == 0) writer.WriteBatch(data.Take({}));  // For formats that keep the schema.
  Epoch epoch = loader.Begin();
  while (const auto batch = epoch.Next()) {
    writer.WriteBatch(batch);
    const auto done = static_cast<uint64_t>(1.0 * total * writer.size() / data.size());
    if (progress && done < total) progress("converting", done, total);
  }
  writer.Close();
  if (progress) progress("converting", total, total);
  return {writer.size(), writer.paths(), loader.skipped()};
}

Converted ConvertPart(const std::vector<std::string>& sources, const std::string& path,
                      const ConvertOptions& options, const Part& part) {
  CheckPart(part);
  if (!options.shards && !options.write.shard_size) {
    WrongCall("converting in parts needs a number of shards, or a shard size");
  }
  if (options.write.shard_size.value_or(1) < 1) WrongCall("the shard size must be at least 1");
  auto [data, input, write] = MakePlan(sources, path, options);
  const int64_t size = *write.shard_size;
  write.shard_size.reset();  // Each shard gets a Writer of its own.
  const int64_t count = std::max<int64_t>(1, CeilDiv(data.size(), size));
  const int64_t batch_size = RowsPerBatch(data);
  if (NeedsOf(FormatNamed(write.format), write.options).first_rows) {
    const Dataset rows = options.shuffle ? data : data.Slice(0, std::min(batch_size, data.size()));
    write.like =
        Loader(rows, {.batch_size = batch_size, .shuffle = options.shuffle, .seed = options.seed})
            .Begin()
            .Next();
  }
  Converted done;
  for (int64_t shard = part.index; shard < count; shard += std::min(part.count, count)) {
    const int64_t begin = shard * size;
    Loader loader = options.shuffle
                        ? Loader(data, {.batch_size = batch_size,
                                        .shuffle = true,
                                        .seed = options.seed,
                                        .rank = shard,
                                        .world_size = count})
                        : Loader(data.Slice(begin, begin + std::min(size, data.size() - begin)),
                                 {.batch_size = batch_size});
    write.first_key = options.write.first_key + begin;
    Writer writer(ShardPath(path, shard, count), write);
    if (data.size() == 0) writer.WriteBatch(data.Take({}));
    Epoch epoch = loader.Begin();
    while (const auto batch = epoch.Next()) writer.WriteBatch(batch);
    writer.Close();
    done.records += writer.size();
    done.paths.push_back(writer.paths().front());
  }
  if (part.index == 0) WarnOfOtherShards(path, ExistingShards(path, write.storage), count);
  done.skipped = data.skipped();
  return done;
}

}  // namespace recordmill
