#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "recordmill/hooks.h"

namespace recordmill {

class UrlClient;

/// Declares how to read one column. A value that does not fit the declared type is an error.
struct Feature {
  /// In `shape`, an axis whose length varies from row to row.
  static constexpr int64_t kVarying = -1;
  enum class Encoding {
    kNone,
    kRaw,     ///< A bytes value holds the little-endian array.
    kZlib,    ///< A bytes value holds that array, compressed with zlib.
    kTensor,  ///< A bytes value holds a TensorProto.
    kImage,   ///< A bytes value holds a JPEG, PNG, WebP, GIF or BMP file.
    kJson,    ///< Text holds JSON. A list of such values becomes one JSON array.
  };

  /// A number type, boolean(), large_binary() or large_utf8(). Null keeps the stored type.
  std::shared_ptr<arrow::DataType> dtype{};
  /// The shape of one row's value. If unset, the stored shape is kept. If empty, it is one value.
  std::optional<std::vector<int64_t>> shape{};
  /// Replaces an absent value. It is one element, which fills the shape, or all elements in order.
  std::shared_ptr<arrow::Array> default_value{};
  /// Whether an absent value reads as null. If not, and without a default, it is an error.
  bool optional = false;
  /// The column's name in the file, if that differs. A pattern such as "I*" acts as `keys` with the
  /// matching columns in natural order (I2 before I10), unless a column has that very name.
  std::string key{};
  Encoding encoding = Encoding::kNone;
  /// For kImage: the height and width to which each image is scaled.
  std::optional<std::pair<int, int>> resize{};
  /// Whether the column holds index and value pairs. The last axis of `shape` is then the
  /// dimension.
  bool sparse = false;
  /// In place of `key`: n columns of single values, which become the n values of each row.
  std::vector<std::string> keys{};
  /// If above 0, maps each value to a number below this: an integer to its non-negative remainder,
  /// and bytes or text to the remainder of their XXH3-64 hash. `default_value` is mapped in the
  /// same way, and `dtype` is the type of the result.
  int64_t buckets = 0;
  /// For kImage: whether each image is turned upright by its EXIF orientation.
  bool exif_transpose = false;
};

/// Features by column name, in the order of the columns.
using Features = std::vector<std::pair<std::string, Feature>>;

/// Settings that are particular to one format; its page lists them. Booleans are "true" or "false".
using FormatOptions = std::map<std::string, std::string>;

/// How to reach the files. An object store's credentials come from its usual places.
struct StorageOptions {
  std::string endpoint_url{};
  std::string region{};
  bool anonymous = false;
  /// The folder that relative local paths start from. Empty: the working directory at the time of
  /// the call that opens the data set, stream or writer. A later chdir() changes nothing.
  std::string working_folder{};
  /// A local folder that keeps the bytes fetched from URLs, so that they are fetched only once.
  /// Any number of processes may share it. If it is empty, nothing is kept.
  std::string cache{};
  /// The most bytes that `cache` may hold. The default is 80% of the disk space available to it.
  std::optional<uint64_t> cache_size{};
  /// Serves URLs other than s3:// and gs://. See recordmill/url_client.h.
  std::shared_ptr<UrlClient> url_client{};
};

enum class OnError { kRaise, kSkip };

struct OpenOptions {
  /// If set, only these columns are read, in this order.
  std::optional<std::vector<std::string>> columns{};
  /// For files that have no schema (Examples, CNTK text), this is the whole schema. For others it
  /// overrides single columns.
  Features features{};
  /// The split of a folder, such as "train", or for TFDS "train[:90%]".
  std::string split{};
  /// If empty, the format is detected from the content.
  std::string format{};
  /// How to decode records. If empty, it is detected. "raw" gives their bytes in the column
  /// `record`.
  std::string payload{};
  FormatOptions options{};
  OnError on_error = OnError::kRaise;
  /// Under OnError::kSkip, the most damaged ranges to skip. One more throws.
  std::optional<uint64_t> max_errors{};
  /// The folder in which indexes are kept. If empty, it is the user's cache folder.
  std::string index{};
  /// If false, indexes are kept in memory only.
  bool cache_index = true;
  StorageOptions storage{};
  /// Whether to map files into memory. If a mapped file shrinks, the process is killed.
  bool mmap = false;
  Progress progress{};
  /// What to do if file names or metadata promise shards that are not there. kSkip warns of them.
  OnError missing_shards = OnError::kRaise;
};

}  // namespace recordmill
