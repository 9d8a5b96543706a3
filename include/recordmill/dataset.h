#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "recordmill/description.h"
#include "recordmill/error.h"
#include "recordmill/options.h"
#include "recordmill/places.h"

namespace recordmill {

class ChunkCache;
class KeyIndex;
class Source;
template <typename T>
class Lazy;

/// Numbers match by value whatever their type, and text matches bytes.
using Key = std::variant<int64_t, uint64_t, std::string>;

enum class MissingKey { kRaise, kDrop };

struct JoinOptions {
  std::string on = "_key";
  std::string right_on{};  ///< The column's name in the other data set, if that differs.
  MissingKey missing = MissingKey::kRaise;
};

/// Columns that Dataset::Unnest() adds.
struct StepOptions {
  /// Adds the int64 columns `_episode` (its row number), `_step` (from 0) and `_steps` (how many).
  bool numbers = false;
  /// Each of these lists gains `<column>_goal`: its item at a later step, `_goal_step`, which is
  /// drawn from a loader's seed, the epoch and the row. An episode's last step is its own goal.
  std::vector<std::string> goals{};
  /// The most steps by which a goal lies ahead.
  std::optional<int64_t> goal_within{};
};

enum class PackMethod {
  kConcat,   ///< Lays the documents end to end, and cuts them wherever a row ends.
  kBestFit,  ///< Cuts no document that fits in a row.
};

/// What PackMethod::kBestFit does with a document that is longer than a row.
enum class LongDocuments { kSplit, kTruncate, kDrop, kRaise };

struct PackOptions {
  /// Lists of numbers, whose lengths agree within each row.
  std::vector<std::string> columns{"input_ids"};
  PackMethod method = PackMethod::kConcat;
  /// By column: what fills the places that no document has. The default is 0.
  std::map<std::string, double> pad{};
  /// By column: what is added after each document. If there is any, other columns get their `pad`.
  std::map<std::string, double> separator{};
  /// For kConcat: how many tokens from the end of a row the next row repeats.
  int64_t overlap = 0;
  LongDocuments long_documents = LongDocuments::kSplit;
};

/// Many files as one table. Immutable, cheap to copy, and safe to share between threads.
/// Views copy no records. Every call may throw Error.
class Dataset {
 public:
  using Predicate = std::function<std::shared_ptr<arrow::BooleanArray>(
      const std::shared_ptr<arrow::RecordBatch>&)>;

  /// By column: distances from a row's own step.
  using Offsets = std::vector<std::pair<std::string, std::vector<int64_t>>>;

  explicit Dataset(std::shared_ptr<const Source> source);

  int64_t size() const;
  std::shared_ptr<arrow::Schema> schema() const;
  Description Describe() const;
  std::vector<ChunkLocation> chunks() const;
  RowLocation Locate(int64_t row) const;
  /// The first row with this `_key`. The first call reads that column, and keeps it in memory.
  int64_t Find(const Key& key) const;
  /// Equal for data sets with the same rows in the same chunks, wherever their files lie.
  uint64_t Fingerprint() const;
  /// What OnError::kSkip has left out so far.
  std::vector<Damage> skipped() const;

  /// One row, as a batch of one. A damaged row throws even under OnError::kSkip.
  std::shared_ptr<arrow::RecordBatch> Get(int64_t row) const;
  /// The rows in the order given. Each chunk is visited once.
  std::shared_ptr<arrow::RecordBatch> Take(std::span<const int64_t> rows) const;

  Dataset Select(const std::vector<std::string>& columns) const;
  /// With the int64 column `_row`: each row's number in this data set. Later views keep it.
  Dataset WithRowNumbers() const;
  /// Rows [begin, end).
  Dataset Slice(int64_t begin, int64_t end) const;
  Dataset Subset(std::vector<int64_t> rows) const;
  /// The rows for which `keep`, given batches of `columns`, is true. Reads those columns once.
  Dataset Filter(const std::vector<std::string>& columns, const Predicate& keep) const;
  /// The numbers of the rows that Filter() keeps.
  std::vector<int64_t> RowsWhere(const std::vector<std::string>& columns,
                                 const Predicate& keep) const;
  /// Disjoint parts that cover the data set. With `by`, rows that agree in that column stay
  /// together and the fractions apply to the groups.
  std::vector<Dataset> RandomSplit(const std::vector<double>& fractions, uint64_t seed = 0,
                                   const std::string& by = {}) const;
  /// A row for each step of the lists named `prefix` or `prefix/...`; other columns repeat. Those
  /// in `offsets` gain a leading axis, clamped at the episode's ends, and a mask `<column>_valid`.
  Dataset Unnest(const std::vector<std::string>& prefixes, const Offsets& offsets = {},
                 const StepOptions& options = {}) const;

  /// Rows of `length` tokens, made of the documents in `options.columns`, with the int32 columns
  /// `position_ids` (from 0 in each piece of a document) and `segment_ids` (from 1; 0 is padding).
  /// The plan is made from the documents' lengths once, and kept with the index. Describe() counts
  /// what was cut or dropped, under the metadata key "packing".
  Dataset Pack(int64_t length, const PackOptions& options = {}) const;

  /// These rows, each with the columns of the row of `other` that has its key. Reads both key
  /// columns once. A key that `other` repeats is an error, and so is any other column in both.
  Dataset Join(const Dataset& other, const JoinOptions& options = {}) const;
  /// The first half of Join(): for each row, the row of `other` that has its key, or else -1.
  std::vector<int64_t> Matches(const Dataset& other, const JoinOptions& options = {}) const;
  /// The second half, which reads nothing.
  Dataset JoinMatched(const Dataset& other, const JoinOptions& options,
                      std::vector<int64_t> matches) const;

  /// These rows, each with the columns of the row of `other` that has its number. Those replace
  /// columns of the same name. A side of which no column is selected is not read.
  Dataset WithColumnsOf(const Dataset& other) const;

  /// For the library's other layers.
  const std::shared_ptr<const Source>& source() const { return source_; }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<ChunkCache> cache_;
  std::shared_ptr<Lazy<KeyIndex>> keys_;  // Filled by the first Find().
};

/// Opens paths, folders, globs, `name@N` sets or URLs, and builds the index where none is cached.
Dataset Open(const std::vector<std::string>& sources, const OpenOptions& options = {});
Dataset Open(const std::string& source, const OpenOptions& options = {});
inline Dataset Open(std::initializer_list<std::string> sources, const OpenOptions& options = {}) {
  return Open(std::vector<std::string>(sources), options);
}

/// The name of the file's format, told by content alone.
std::optional<std::string> Detect(const std::string& path, const StorageOptions& storage = {});

}  // namespace recordmill
