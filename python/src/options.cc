#include "recordmill/options.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "url_calls.h"

namespace recordmill::python {

void BindOptions(nb::module_& module) {
  nb::class_<Feature>(module, "Feature")
      .def(
          "__init__",
          [](Feature* self, nb::handle dtype, std::optional<std::vector<int64_t>> shape,
             nb::handle default_value, bool optional, std::string key, int encoding,
             std::optional<std::pair<int, int>> resize, bool sparse, std::vector<std::string> keys,
             int64_t buckets, bool exif_transpose) {
            new (self) Feature{dtype.is_none() ? nullptr : TypeIn(dtype),
                               std::move(shape),
                               default_value.is_none() ? nullptr : ArrayIn(default_value),
                               optional,
                               std::move(key),
                               static_cast<Feature::Encoding>(encoding),
                               resize,
                               sparse,
                               std::move(keys),
                               buckets,
                               exif_transpose};
          },
          "dtype"_a.none(), "shape"_a.none(), "default"_a.none(), "optional"_a, "key"_a,
          "encoding"_a, "resize"_a.none(), "sparse"_a, "keys"_a, "buckets"_a, "exif_transpose"_a);

  nb::class_<StorageOptions>(module, "StorageOptions")
      .def(
          "__init__",
          [](StorageOptions* self, std::string endpoint_url, std::string region, bool anonymous,
             const nb::bytes& cache, std::optional<uint64_t> cache_size, nb::object url_client) {
            new (self) StorageOptions{.endpoint_url = std::move(endpoint_url),
                                      .region = std::move(region),
                                      .anonymous = anonymous,
                                      .cache = {cache.c_str(), cache.size()},
                                      .cache_size = cache_size,
                                      .url_client = UrlClientIn(std::move(url_client))};
          },
          "endpoint_url"_a = "", "region"_a = "", "anonymous"_a = false, "cache"_a = nb::bytes(""),
          "cache_size"_a = nb::none(), "url_client"_a = nb::none());

  nb::class_<OpenOptions>(module, "OpenOptions")
      .def(
          "__init__",
          [](OpenOptions* self, std::optional<std::vector<std::string>> columns, Features features,
             std::string split, std::string format, std::string payload, FormatOptions options,
             bool skip, std::optional<uint64_t> max_errors, const nb::bytes& index,
             bool cache_index, const StorageOptions& storage, bool mmap, Progress progress,
             bool skip_missing) {
            new (self) OpenOptions{std::move(columns),
                                   std::move(features),
                                   std::move(split),
                                   std::move(format),
                                   std::move(payload),
                                   std::move(options),
                                   skip ? OnError::kSkip : OnError::kRaise,
                                   max_errors,
                                   PathIn(index),
                                   cache_index,
                                   storage,
                                   mmap,
                                   std::move(progress),
                                   skip_missing ? OnError::kSkip : OnError::kRaise};
          },
          "columns"_a.none(), "features"_a, "split"_a, "format"_a, "payload"_a, "options"_a,
          "skip"_a, "max_errors"_a.none(), "index"_a, "cache_index"_a, "storage"_a, "mmap"_a,
          "progress"_a.none(), "skip_missing"_a);
}

}  // namespace recordmill::python
