#include "recordmill/decode.h"

#include "base/skip_log.h"
#include "formats/registry.h"
#include "layouts/find_layout.h"
#include "payloads/raw/payload.h"
#include "payloads/registry.h"
#include "source/gather.h"
#include "views/projection.h"

namespace recordmill {
namespace {

/// Stands in errors where a file's path would.
constexpr const char* kName = "<records>";

const Format& FormatWithPayload(const std::string& payload) {
  // Every format of records has this one, and some add columns of their own to it.
  if (payload == kRawPayload) return FormatOfEmptyFiles();
  std::vector<std::string> known;
  for (const Format* format : AllFormats()) {
    for (const std::string& name : format->traits().payloads) {
      if (name == payload) return *format;
      if (std::ranges::count(known, name) == 0) known.push_back(name);
    }
  }
  WrongCall("no payload is called '{}'; there are: {}", payload, ListNames(known));
}

const RecordFormat& ChooseFormat(OpenOptions& options) {
  if (options.payload.empty() && options.format.empty()) options.payload = "example";
  const Format& format =
      options.format.empty() ? FormatWithPayload(options.payload) : FormatNamed(options.format);
  const RecordFormat* records = format.records();
  if (records == nullptr)
    WrongCall("{} has no records that could be decoded alone", options.format);
  CheckOptions(format, options);
  return *records;
}

[[noreturn]] void FailAt(int64_t record, const BadData& bad) {
  throw Error(bad.kind(), {kName, std::nullopt, record}, bad.what());
}

}  // namespace

BatchPtr Decode(std::span<const std::string_view> records, OpenOptions options) {
  const RecordFormat& format = ChooseFormat(options);
  // Decoders may read a little past a payload, which only our own buffers allow.
  size_t size = 0;
  for (const std::string_view record : records) size += record.size();
  Buffer memory;
  memory.Reserve(size);

  const Shard shard{.path = kName, .label = "."};
  const auto payload_format = ChoosePayload(format, options);
  const std::unique_ptr<Survey> survey = payload_format->MakeSurvey(shard, options);
  std::vector<Row> rows;
  for (int64_t record = 0; record < std::ssize(records); ++record) {
    CheckInterruptAt(record);
    const uint64_t offset = memory.size();
    memory.Append(AsBytes(records[record]));
    const Bytes payload = memory.bytes().subspan(offset);
    try {
      const Tally tally = survey->Add(payload, offset, record);
      for (uint32_t part = 0; part < tally.rows; ++part) {
        rows.push_back({payload, offset, record, std::ssize(rows), tally.note, 0, part});
      }
    } catch (const BadData& bad) {
      FailAt(record, bad);
    }
  }

  const std::string findings = survey->Findings();
  const SurveyedShard surveyed{&shard, findings, std::ssize(rows)};
  const auto skip_log = std::make_shared<SkipLog>(OnError::kRaise, std::nullopt);
  const auto decoder = payload_format->MakeDecoder({{&surveyed, 1}, options, skip_log, true});
  const auto read = [&](const std::vector<std::string>& columns) {
    return decoder->Select(FindColumns(*decoder->schema(), columns))->Decode(rows);
  };
  try {
    const auto sample = [&](const std::string& column) {
      return FirstValidRow(read({column})->column_data(0));
    };
    const Projection projection(*decoder->schema(), options, format.traits().own_schema, {}, kName,
                                sample, !rows.empty());
    return projection.Apply(*read(projection.inputs()));
  } catch (const BadRow& bad) {
    FailAt(rows[bad.row].record, bad);
  }
}

}  // namespace recordmill
