#include "formats/ctf/decoder.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "base/dump_json.h"
#include "base/parse_number.h"
#include "formats/ctf/sequence_parser.h"
#include "payloads/column_decoder.h"

namespace recordmill::ctf {
namespace {

struct Plan {
  ParseSettings settings;
  std::vector<StreamSpec> streams;
  std::vector<Findings> files;  // Without their streams.
};

struct SequenceColumn {
  std::shared_ptr<arrow::Field> field;
  const StreamSpec* stream;  // Null for the key.
};

struct SequenceReader {
  using Column = SequenceColumn;

  std::vector<ArrayPtr> Read(const std::vector<Column>& columns, std::span<const Row> rows) const {
    std::vector<const StreamSpec*> streams;
    for (const Column& column : columns) {
      if (column.stream != nullptr) streams.push_back(column.stream);
    }
    // Keys alone are read without the values, unless the text holds nothing else that is sound.
    const bool parse = !streams.empty() || plan->streams.empty();
    if (parse && plan->settings.syntax.strict) AddTheOthers(streams);
    std::vector<ArrayPtr> parsed;
    if (parse) parsed = ParseSequences(plan->settings, streams, rows);

    std::vector<ArrayPtr> arrays;
    auto next = parsed.begin();
    for (const Column& column : columns) {
      arrays.push_back(column.stream != nullptr ? *next++ : ReadKeys(column.field->type(), rows));
    }
    return arrays;
  }

  // CNTK's rules on lines and lengths look at every stream.
  void AddTheOthers(std::vector<const StreamSpec*>& streams) const {
    const std::set<const StreamSpec*> chosen(streams.begin(), streams.end());
    for (const StreamSpec& stream : plan->streams) {
      if (!chosen.contains(&stream)) streams.push_back(&stream);
    }
  }

  ArrayPtr ReadKeys(const TypePtr& type, std::span<const Row> rows) const {
    const bool numeric = arrow::is_integer(type->id());
    const Syntax& syntax = plan->settings.syntax;
    Buffer numbers;
    BytesBuilder texts;
    ForEachRow(rows, [&](const Row& row) {
      const Findings& file = plan->files[row.shard];
      if (!file.keyed) {
        // Blank lines do not count, but lines that the main stream leaves out do.
        const uint64_t line = syntax.main_stream.empty() ? row.row : row.note - file.first_line;
        return numeric ? numbers.Push(line) : texts.Add(AsBytes(std::to_string(line)));
      }
      const LineStart start = ReadLineStart(AsText(row.payload), syntax);
      if (!numeric) return texts.Add(AsBytes(start.key));
      const std::optional<uint64_t> key =
          start.numeric ? ParseNumber<uint64_t>(start.key) : std::nullopt;
      if (!key) throw BadData(Kind::kChanged, "the sequence no longer starts with its key");
      numbers.Push(*key);
    });
    return numeric ? NumberArray(type, std::move(numbers)) : texts.Finish(type);
  }

  std::shared_ptr<const Plan> plan;
};

// Moves the files' streams into one list.
std::vector<StreamFigures> MergeStreams(std::vector<Findings>& files) {
  std::vector<StreamFigures> streams;
  std::map<std::string, size_t> places;
  for (Findings& file : files) {
    for (const StreamFigures& stream : std::exchange(file.streams, {})) {
      const auto [place, fresh] = places.try_emplace(stream.name, streams.size());
      if (fresh) streams.push_back({stream.name});
      streams[place->second].Merge(stream);
    }
  }
  return streams;
}

TypePtr KeyType(const std::vector<Findings>& files) {
  if (std::ranges::any_of(files, &Findings::binary_keys)) return arrow::large_binary();
  if (std::ranges::any_of(files, &Findings::symbolic)) return arrow::large_utf8();
  return std::ranges::any_of(files, &Findings::unsigned_keys) ? arrow::uint64() : arrow::int64();
}

Description Describe(const std::vector<Findings>& files,
                     const std::vector<StreamFigures>& streams) {
  Description description{.payload = "sequences"};
  uint64_t samples = 0;
  for (const Findings& file : files) samples += file.samples;
  const bool keyed = std::ranges::any_of(files, &Findings::keyed);
  description.metadata = DumpJson({{"has_sequence_ids", keyed}, {"samples", samples}});
  for (const StreamFigures& stream : streams) {
    description.columns[stream.name].present = static_cast<int64_t>(stream.sequences);
  }
  return description;
}

}  // namespace

std::shared_ptr<const Decoder> MakeSequenceDecoder(const DecoderSetup& setup) {
  const OpenOptions& options = setup.options;
  const auto plan = std::make_shared<Plan>();
  plan->settings.syntax = Syntax::From(options.options);
  const Syntax& syntax = plan->settings.syntax;
  if (setup.skip_log->skipping() || options.max_errors.value_or(0) > 0) {
    plan->settings.budget = setup.skip_log;
  }
  uint64_t rows = 0;
  for (const SurveyedShard& shard : setup.shards) {
    if (syntax.strict && setup.complete && shard.rows == 0) {
      Fail(Kind::kCorrupt, {shard.shard->path}, "the file holds no sequence");
    }
    plan->settings.paths.push_back(shard.shard->path);
    plan->files.push_back(Findings::Decode(shard.findings));
    rows += shard.rows;
  }
  const std::vector<StreamFigures> found = MergeStreams(plan->files);
  plan->streams = ResolveStreams(options, found, rows);
  if (!syntax.main_stream.empty() && setup.complete &&
      std::ranges::count(plan->streams, syntax.main_stream, &StreamSpec::name) == 0) {
    WrongCall("the main_stream '{}' is none of the streams that are read", syntax.main_stream);
  }

  std::vector<SequenceColumn> columns;
  for (const StreamSpec& stream : plan->streams) columns.push_back({stream.field, &stream});
  columns.push_back({arrow::field(kKeyColumn, KeyType(plan->files), false), nullptr});
  return std::make_shared<ColumnDecoder<SequenceReader>>(SequenceReader{plan}, std::move(columns),
                                                         Describe(plan->files, found));
}

}  // namespace recordmill::ctf
