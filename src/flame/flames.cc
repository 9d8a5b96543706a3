#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "base/skip_log.h"
#include "columns/run_columns.h"
#include "columns/types.h"
#include "flame/puffin.h"
#include "io/file.h"
#include "recordmill/flame.h"
#include "source/gather.h"
#include "source/row_numbers.h"

namespace recordmill {
namespace {

/// Visits the frames of a .puffin file, or bare frames laid end to end.
void VisitFrames(Bytes bytes, const std::string& path, ThreadNumbers& threads, SkipLog& skip_log,
                 const Flames::Visitor& visit) {
  constexpr std::string_view kEndMark("\0\0\0\0", 4);
  const std::string_view text = AsText(bytes);
  PuffinDecoder decoder(threads);
  std::optional<Damage> damage;
  const auto end_damage = [&](size_t end) {
    if (!damage) return;
    damage->size = end - *damage->where.byte_offset;
    skip_log.Report(*std::exchange(damage, std::nullopt));
  };
  size_t at = text.starts_with(PuffinDecoder::kFileMagic) ? PuffinDecoder::kFileMagic.size() : 0;
  for (uint64_t record = 0; at < text.size() && !text.substr(at).starts_with(kEndMark);) {
    CheckInterrupt();
    ByteReader in(bytes.subspan(at));
    std::span<const Scope> scopes;
    try {
      scopes = decoder.Decode(in);
    } catch (const BadData& cause) {
      if (!damage) damage = {cause.kind(), {path, at, record}, 0, std::nullopt, cause.what()};
      if (!skip_log.skipping()) throw damage->ToError();
      at = std::min(text.find(PuffinDecoder::kFrameMagic, at + 1), text.size());
      continue;
    }
    end_damage(std::exchange(at, text.size() - in.left()));
    ++record;
    if (!scopes.empty()) visit(scopes);
  }
  end_damage(at);
}

void VisitRows(const Dataset& flames, const Flames::Visitor& visit) {
  // Scope ids mean something only within the run that made them, and a run is a file.
  const bool one_file = flames.Describe().shards.size() == 1;
  ThreadNumbers threads;
  std::map<std::string, PuffinDecoder> decoders;
  const auto visit_row = [&](int64_t row, std::string_view frame) {
    const std::string file = one_file ? "" : flames.Locate(row).file;
    const Buffer padded = Buffer::CopyOf(AsBytes(frame));
    ByteReader in(padded.bytes());
    std::span<Scope> scopes;
    try {
      scopes = decoders.try_emplace(file, threads).first->second.Decode(in);
    } catch (const BadData& cause) {
      const RowLocation place = flames.Locate(row);
      flames.source()->skip_log()->Report(
          {cause.kind(), {place.file, place.offset, place.record}, place.size, 0, cause.what()});
    }
    for (Scope& scope : scopes) scope.frame = row;
    if (!scopes.empty()) visit(scopes);
  };
  ScanChunks(*flames.source(), [&](int64_t first, const Gathered& rows) {
    const arrow::LargeBinaryArray frames(rows.batch->column_data(0));
    const std::vector<int64_t> numbers = RowNumbers(rows, first);
    for (int64_t i = 0; i < frames.length(); ++i) {
      if (frames.IsValid(i)) visit_row(numbers[i], frames.GetView(i));
    }
  });
}

/// The files, if every source is a .puffin file.
std::vector<std::shared_ptr<const File>> PuffinFiles(const std::vector<std::string>& sources,
                                                     const StorageOptions& storage) {
  std::vector<std::shared_ptr<const File>> files;
  for (const std::string& source : sources) {
    files.push_back(OpenIfPresent(source, storage));
    if (!files.back() || !PuffinDecoder::Recognises(ReadHead(*files.back(), 4))) return {};
  }
  return files;
}

}  // namespace

Flames::Flames(const Dataset& data) : skipped_([data] { return data.skipped(); }) {
  const auto field = data.schema()->GetFieldByName(kFlameColumn);
  if (field == nullptr || field->type()->id() != arrow::Type::LARGE_BINARY) {
    const Description description = data.Describe();
    Fail(Kind::kUnsupported, {description.shards.empty() ? "" : description.shards[0].path},
         "there is no flame data: it comes from a bytes column '{}', or from a .puffin file",
         kFlameColumn);
  }
  scan_ = [flames = data.Select({kFlameColumn})](const Visitor& visit) {
    VisitRows(flames, visit);
  };
}

Flames::Flames(const std::vector<std::string>& sources, const OpenOptions& options) {
  auto files = PuffinFiles(sources, options.storage);
  if (files.empty()) {
    *this = Flames(Open(sources, options));
    return;
  }
  const auto skip_log = std::make_shared<SkipLog>(options.on_error, options.max_errors);
  skipped_ = [skip_log] { return skip_log->entries(); };
  scan_ = [files = std::move(files), skip_log](const Visitor& visit) {
    ThreadNumbers threads;
    for (const auto& file : files) {
      const auto bytes = file->Read(0, file->size());
      VisitFrames({bytes->data(), file->size()}, file->path(), threads, *skip_log, visit);
    }
  };
}

Flames Flames::FromBytes(std::string_view bytes) {
  Flames flames;
  flames.scan_ =
      [copy = std::make_shared<Buffer>(Buffer::CopyOf(AsBytes(bytes)))](const Visitor& visit) {
        ThreadNumbers threads;
        SkipLog strict(OnError::kRaise, std::nullopt);
        VisitFrames(copy->bytes(), {}, threads, strict, visit);
      };
  return flames;
}

BatchPtr Flames::ToTable() const {
  Buffer frame, start, duration, depth, thread_id, line;
  BytesBuilder thread, name, data, file;
  size_t rows = 0;
  Visit([&](std::span<const Scope> scopes) {
    rows += scopes.size();
    for (const Scope& scope : scopes) {
      frame.Push(scope.frame);
      thread.Add(AsBytes(scope.thread));
      name.Add(AsBytes(scope.name));
      start.Push(scope.start);
      duration.Push(scope.duration);
      depth.Push(scope.depth);
      thread_id.Push(scope.thread_id);
      data.Add(AsBytes(scope.data));
      file.Add(AsBytes(scope.file));
      line.Push(scope.line);
    }
  });

  arrow::FieldVector fields;
  std::vector<ArrayPtr> columns;
  const auto add = [&](const char* title, ArrayPtr column, const char* unit = "") {
    fields.push_back(WithUnit(arrow::field(title, column->type, false), unit));
    columns.push_back(std::move(column));
  };
  add("frame", NumberArray(arrow::int64(), std::move(frame)));
  add("thread", thread.Finish(arrow::large_utf8()));
  add("name", name.Finish(arrow::large_utf8()));
  add("start", NumberArray(arrow::int64(), std::move(start)), "ns");
  add("duration", NumberArray(arrow::int64(), std::move(duration)), "ns");
  add("depth", NumberArray(arrow::int32(), std::move(depth)));
  add("thread_id", NumberArray(arrow::int32(), std::move(thread_id)));
  add("data", data.Finish(arrow::large_utf8()));
  add("file", file.Finish(arrow::large_utf8()));
  add("line", NumberArray(arrow::int64(), std::move(line)));
  return MakeBatch(arrow::schema(std::move(fields)), rows, std::move(columns));
}

}  // namespace recordmill
