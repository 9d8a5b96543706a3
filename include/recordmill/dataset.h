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

/// The key of a row. Integers match by value, whatever their type, and text matches equal bytes.
using Key = std::variant<int64_t, uint64_t, std::string>;

enum class MissingKey { kRaise, kDrop };

struct JoinOptions {
  std::string on = "_key";
  std::string right_on{};  ///< The column's name in the other data set, if that differs.
  MissingKey missing = MissingKey::kRaise;
};

/// Columns that Dataset::Unnest() adds.
struct StepOptions {
  /// Whether to add the int64 columns `_episode` (the episode's row number), `_step` (the step's
  /// number, from 0) and `_steps` (the episode's length).
  bool numbers = false;
  /// Each of these list columns gains `<column>_goal`: its item at a random later step, whose
  /// number is in `_goal_step`. The draw depends on a loader's seed, the epoch and the row. The
  /// last step of an episode is its own goal.
  std::vector<std::string> goals{};
  /// The most steps that a goal may lie ahead.
  std::optional<int64_t> goal_within{};
};

enum class PackMethod {
  kConcat,   ///< Lays the documents end to end, and cuts them wherever a row ends.
  kBestFit,  ///< Cuts no document that fits in a row.
};

/// What PackMethod::kBestFit does with a document that is longer than a row.
enum class LongDocuments { kSplit, kTruncate, kDrop, kRaise };

struct PackOptions {
  /// The columns to pack. They are lists of numbers, whose lengths agree within each row.
  std::vector<std::string> columns{"input_ids"};
  PackMethod method = PackMethod::kConcat;
  /// The value to pad with, by column. The default is 0.
  std::map<std::string, double> pad{};
  /// The token to add after each document, by column. If any column has one, each of the others
  /// gets its `pad` value in that place.
  std::map<std::string, double> separator{};
  /// For kConcat: the number of tokens at the end of each row that the next row repeats.
  int64_t overlap = 0;
  LongDocuments long_documents = LongDocuments::kSplit;
};

/// A table whose rows are the records of one or more files. Open() makes one. Immutable, cheap to
/// copy, and safe to share between threads. Every call may throw Error.
///
/// The methods that return a Dataset return *views*, which read the same files and copy no records.
class Dataset {
 public:
  /// Given a batch, returns one boolean per row. A null counts as false.
  using Predicate = std::function<std::shared_ptr<arrow::BooleanArray>(
      const std::shared_ptr<arrow::RecordBatch>&)>;

  /// For each of some columns, a list of distances from a row's own step, such as {-1, 0}.
  using Offsets = std::vector<std::pair<std::string, std::vector<int64_t>>>;

  explicit Dataset(std::shared_ptr<const Source> source);

  int64_t size() const;
  std::shared_ptr<arrow::Schema> schema() const;
  Description Describe() const;
  /// Returns the class names that the files declare for a column. Throws if they declare none.
  std::vector<std::string> Classes(const std::string& column) const;
  std::vector<ChunkLocation> chunks() const;
  RowLocation Locate(int64_t row) const;
  /// Returns the first row whose `_key` column has this value. The first call reads that column and
  /// keeps it in memory.
  int64_t Find(const Key& key) const;
  /// A hash that is equal for data sets with the same rows in the same chunks, wherever they lie.
  uint64_t Fingerprint() const;
  /// The damaged ranges that OnError::kSkip has left out so far.
  std::vector<Damage> skipped() const;

  /// Returns a batch of one row. A damaged row throws, even under OnError::kSkip.
  std::shared_ptr<arrow::RecordBatch> Get(int64_t row) const;
  /// Returns these rows, in this order, as one batch. Each chunk is read at most once.
  std::shared_ptr<arrow::RecordBatch> Take(std::span<const int64_t> rows) const;

  /// Keeps only these columns, in this order. "a/b" names the member b of the struct a, also inside
  /// lists, unless a column has that very name.
  Dataset Select(const std::vector<std::string>& columns) const;
  /// Adds the int64 column `_row`, each row's number in this data set. Later views keep the
  /// numbers.
  Dataset WithRowNumbers() const;
  /// Keeps the rows from `begin` up to, but not including, `end`.
  Dataset Slice(int64_t begin, int64_t end) const;
  /// Keeps these rows, in this order. They may repeat.
  Dataset Subset(std::vector<int64_t> rows) const;
  /// Keeps the rows for which `keep` is true. It is called during this call, on batches of
  /// `columns`.
  Dataset Filter(const std::vector<std::string>& columns, const Predicate& keep) const;
  /// Returns the numbers of the rows that Filter() would keep.
  std::vector<int64_t> RowsWhere(const std::vector<std::string>& columns,
                                 const Predicate& keep) const;
  /// Splits the rows at random into disjoint parts, one per fraction. If `by` names a column, rows
  /// that agree in it stay in one part, and the fractions count those groups instead of rows.
  std::vector<Dataset> RandomSplit(const std::vector<double>& fractions, uint64_t seed = 0,
                                   const std::string& by = {}) const;
  /// Makes one row per step of the list columns named `prefix` or `prefix/...`. Other columns are
  /// repeated for each step. A column in `offsets` gains a leading axis with the values at those
  /// distances, clamped to the episode, and a mask `<column>_valid` that is false where they were
  /// clamped.
  Dataset Unnest(const std::vector<std::string>& prefixes, const Offsets& offsets = {},
                 const StepOptions& options = {}) const;

  /// Packs the documents in `options.columns` into rows of `length` tokens. Each row also has the
  /// int32 columns `position_ids`, which counts from 0 in each piece of a document, and
  /// `segment_ids`, which numbers the pieces from 1 and is 0 in padding.
  ///
  /// The layout is computed once from the documents' lengths, and is cached with the index.
  /// Describe() counts what was cut or dropped, under the metadata key "packing".
  Dataset Pack(int64_t length, const PackOptions& options = {}) const;

  /// Adds to each row the columns of the row of `other` that has the same key. Reads both key
  /// columns once. Throws if `other` repeats a key, or if both sides have any other column.
  Dataset Join(const Dataset& other, const JoinOptions& options = {}) const;
  /// The first half of Join(). Returns, for each row, its match in `other`, or -1 if it has none.
  std::vector<int64_t> Matches(const Dataset& other, const JoinOptions& options = {}) const;
  /// The second half of Join(), given the result of Matches(). It reads nothing.
  Dataset JoinMatched(const Dataset& other, const JoinOptions& options,
                      std::vector<int64_t> matches) const;

  /// Adds to row i the columns of row i of `other`, which replace columns of the same name. If no
  /// column of one side is selected later, that side is not read.
  Dataset WithColumnsOf(const Dataset& other) const;

  /// For the library's own use.
  const std::shared_ptr<const Source>& source() const { return source_; }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<ChunkCache> cache_;
  std::shared_ptr<Lazy<KeyIndex>> keys_;  // Filled by the first Find().
};

/// Opens files, folders, globs, `name@N` sets of shards, or URLs, as one data set. Builds the index
/// of any file for which none is cached.
Dataset Open(const std::vector<std::string>& sources, const OpenOptions& options = {});
Dataset Open(const std::string& source, const OpenOptions& options = {});
inline Dataset Open(std::initializer_list<std::string> sources, const OpenOptions& options = {}) {
  return Open(std::vector<std::string>(sources), options);
}

/// Returns the name of the file's format, as its content shows it, or nullopt if none fits.
std::optional<std::string> Detect(const std::string& path, const StorageOptions& storage = {});

}  // namespace recordmill
