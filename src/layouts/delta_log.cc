#include "layouts/delta_log.h"

#include <arrow/record_batch.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/parse_number.h"
#include "base/skip_log.h"
#include "columns/json.h"
#include "formats/registry.h"
#include "layouts/hive.h"
#include "layouts/listing.h"
#include "source/gather.h"

namespace recordmill {
namespace {

using Json = nlohmann::json;

struct LogFiles {
  std::map<int64_t, FileInfo> commits;
  int64_t checkpoint_version = -1;
  std::vector<FileInfo> checkpoint;  // All parts of the newest one that has them all.
};

/// After the 20 digits of the version, a name has ".json" for a commit. A checkpoint has
/// ".checkpoint.parquet", ".checkpoint.PART.PARTS.parquet" or ".checkpoint.UUID.{json,parquet}".
LogFiles SortLogFiles(const std::vector<FileInfo>& entries) {
  constexpr size_t kDigits = 20;
  LogFiles log;
  std::map<std::pair<int64_t, size_t>, std::vector<FileInfo>> parts;  // By version and count.
  for (const FileInfo& entry : entries) {
    std::vector<std::string> words;
    std::istringstream name(BaseName(entry.path));
    for (std::string word; std::getline(name, word, '.');) words.push_back(word);
    if (entry.type != FileInfo::Type::kFile || words.size() < 2 || words[0].size() != kDigits)
      continue;
    const int64_t version = ParseNumber<int64_t>(words[0]).value_or(-1);
    if (version < 0 || (words.back() != "json" && words.back() != "parquet")) continue;
    if (words.size() == 2 && words[1] == "json") log.commits[version] = entry;
    if (words[1] != "checkpoint" || entry.size == 0) continue;
    const size_t count = words.size() == 5 ? ParseNumber<size_t>(words[3]).value_or(0) : 1;
    std::vector<FileInfo>& found = parts[{version, count}];
    found.push_back(entry);
    if (found.size() == count && version > log.checkpoint_version) {
      log.checkpoint_version = version;
      log.checkpoint = found;
    }
  }
  return log;
}

class Replayer {
 public:
  Replayer(const FileSystem& system, const std::string& folder, const DeltaVisitor& visit)
      : system_(system), folder_(folder), visit_(visit) {}

  void Replay(const FileInfo& file, int64_t version) {
    version_ = version;
    std::optional<uint64_t> record;
    try {
      if (file.path.ends_with(".json")) {
        ReadLines(file, record);
      } else {
        ReadRows(file, record);
      }
    } catch (const Json::exception& error) {
      Fail(Kind::kCorrupt, {file.path, {}, record}, "this is no action of a Delta log: {:.300}",
           error.what());
    } catch (const BadData& bad) {
      throw Error(bad.kind(), {file.path, {}, record}, bad.what());
    }
  }

  /// A checkpoint may keep its lists of files in others.
  void ReplaySidecars() {
    for (const std::string& name : std::exchange(sidecars_, {})) {
      const std::string path = JoinPath(JoinPath(folder_, "_sidecars"), name);
      const std::optional<FileInfo> file = system_.Stat(path);
      if (!file) Fail(Kind::kNotFound, {path}, "the Delta checkpoint needs this file");
      Replay(*file, version_);
    }
  }

 private:
  void Visit(const Json& action) {
    if (action.contains("sidecar")) {
      sidecars_.push_back(
          BaseName(PercentDecoded(action["sidecar"].at("path").get<std::string>())));
    }
    visit_(action, version_);
  }

  void ReadLines(const FileInfo& file, std::optional<uint64_t>& record) {
    std::istringstream lines(ReadSideFile(system_, file));
    for (std::string line; std::getline(lines, line);) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      CheckInterrupt();
      record = record ? *record + 1 : 0;
      Visit(Json::parse(line));
    }
    if (!record) throw BadData(Kind::kTruncated, "this commit of the Delta log is empty");
  }

  /// Only what a snapshot needs, so that the files' statistics stay unread.
  SourcePtr OpenCheckpoint(const FileInfo& file) const {
    const TableFormat& parquet = *FormatNamed("parquet").table();
    const Layout layout{&parquet, {{file.path, system_.Open(file, false)}}};
    SourcePtr source =
        parquet.Open(layout, {}, std::make_shared<SkipLog>(OnError::kRaise, std::nullopt));
    std::vector<std::string> columns;
    for (const char* name :
         {"add/path", "add/partitionValues", "add/deletionVector", "metaData/schemaString",
          "metaData/partitionColumns", "metaData/configuration", "protocol/minReaderVersion",
          "protocol/readerFeatures", "sidecar/path"}) {
      if (SourcePtr wider = source->WithMember(name)) {
        source = std::move(wider);
        columns.emplace_back(name);
      }
    }
    return source->Select(columns);
  }

  void ReadRows(const FileInfo& file, std::optional<uint64_t>& record) {
    ScanChunks(*OpenCheckpoint(file), [&](int64_t first, const Gathered& rows) {
      const arrow::RecordBatch& batch = *rows.batch;
      for (int64_t row = 0; row < batch.num_rows(); ++row) {
        record = first + row;
        Json action = Json::object();
        for (int column = 0; column < batch.num_columns(); ++column) {
          const arrow::ArrayData& values = *batch.column_data()[column];
          if (values.type->id() == arrow::Type::NA || !values.IsValid(row)) continue;
          std::string text;
          AppendStoredJson(values, row, text);
          action[Json::json_pointer("/" + batch.column_name(column))] = Json::parse(text);
        }
        Visit(action);
      }
    });
  }

  const FileSystem& system_;
  const std::string& folder_;
  const DeltaVisitor& visit_;
  int64_t version_ = 0;
  std::vector<std::string> sidecars_;
};

}  // namespace

void ReplayDeltaLog(const FileSystem& system, const std::string& log_folder,
                    const DeltaVisitor& visit) {
  const LogFiles log = SortLogFiles(ListIfPresent(system, log_folder));
  Replayer replayer(system, log_folder, visit);
  for (const FileInfo& part : log.checkpoint) replayer.Replay(part, log.checkpoint_version);
  replayer.ReplaySidecars();
  int64_t previous = log.checkpoint_version;
  for (auto commit = log.commits.upper_bound(previous); commit != log.commits.end(); ++commit) {
    if (commit->first != previous + 1) {
      Fail(Kind::kNotFound, {JoinPath(log_folder, fmt::format("{:020}.json", previous + 1))},
           "this commit of the Delta log is missing, and no later checkpoint stands in for it");
    }
    replayer.Replay(commit->second, commit->first);
    previous = commit->first;
  }
}

}  // namespace recordmill
