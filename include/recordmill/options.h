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

/// Declares one column: what to read, and what to turn it into. Casts are range-checked.
struct Feature {
  static constexpr int64_t kVarying = -1;
  enum class Encoding {
    kNone,
    kRaw,     ///< A bytes value holds the little-endian array.
    kZlib,    ///< The same, as an RFC 1950 stream.
    kTensor,  ///< A bytes value holds a TensorProto.
    kImage,   ///< A bytes value holds a JPEG or PNG file.
    kJson,    ///< Text holds JSON. A list of such values becomes one JSON array.
  };

  /// A number type, boolean(), large_binary() or large_utf8(). Null keeps the stored type.
  std::shared_ptr<arrow::DataType> dtype{};
  /// Unset keeps the stored shape; empty means one value.
  std::optional<std::vector<int64_t>> shape{};
  /// Stands in for an absent value: one element, which fills the shape, or all of them, flat.
  std::shared_ptr<arrow::Array> default_value{};
  /// Whether an absent value reads as null. If not, and without a default, it is an error.
  bool optional = false;
  /// The column's name in the file, if that differs. A pattern such as "I*", unless a column has
  /// that very name, is the same as `keys` with its matches in natural order.
  std::string key{};
  Encoding encoding = Encoding::kNone;
  /// Height and width, for kImage.
  std::optional<std::pair<int, int>> resize{};
  /// Index and value pairs; the last axis of `shape` is the dimension.
  bool sparse = false;
  /// Instead of `key`: single-valued columns, which become the n values of each row.
  std::vector<std::string> keys{};
  /// If above 0, each id becomes a number below this: an integer's non-negative remainder, or that
  /// of the XXH3-64 of bytes or text. The default value is an id too. `dtype` is the result's.
  int64_t buckets = 0;
};

/// Features by column name, in the order of the columns.
using Features = std::vector<std::pair<std::string, Feature>>;

/// Settings of one format, listed on its page. Booleans are "true" and "false".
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
  std::optional<std::vector<std::string>> columns{};
  /// The whole schema where files carry none (Examples, CNTK text); elsewhere, overrides.
  Features features{};
  std::string split{};
  std::string format{};   ///< Empty: tell by content.
  std::string payload{};  ///< Empty: tell by content. "raw" gives one column, `record`.
  FormatOptions options{};
  OnError on_error = OnError::kRaise;
  std::optional<uint64_t> max_errors{};
  std::string index{};      ///< The folder of the index. Empty: the user's cache.
  bool cache_index = true;  ///< False keeps the index in memory alone.
  StorageOptions storage{};
  bool mmap = false;
  Progress progress{};
  /// For shards that names or metadata promise, but that are not there. kSkip warns of them.
  OnError missing_shards = OnError::kRaise;
};

}  // namespace recordmill
