#include "recordmill/writer.h"

#include <nanobind/stl/map.h>

#include "bindings.h"
#include "rows.h"

namespace recordmill::python {
namespace {

void WriteBatch(Writer& self, const std::shared_ptr<arrow::RecordBatch>& batch) {
  Blocking([&] { self.WriteBatch(batch); });
}

}  // namespace

void BindWriter(nb::module_& module) {
  nb::class_<Writer>(module, "Writer")
      .def(
          "__init__",
          [](Writer* self, const nb::bytes& path, std::string format, std::string compression,
             FormatOptions options, bool append, std::optional<int64_t> shard_size,
             const StorageOptions& storage) {
            const std::string name = PathIn(path);
            const WriterOptions settings{std::move(format),  std::move(compression),
                                         std::move(options), append,
                                         shard_size,         storage};
            new (self) Writer(Blocking([&] { return Writer(name, settings); }));
          },
          "path"_a, "format"_a, "compression"_a, "options"_a, "append"_a, "shard_size"_a.none(),
          "storage"_a)
      .def("write_row",
           [](Writer& self, const nb::dict& row, nb::handle value_as_batch) {
             const KeepOpen open;
             WriteBatch(self, RowAsBatch(row, [&](nb::handle name, nb::handle value) {
                          return BatchIn(value_as_batch(name, value));
                        }));
           })
      .def("write_batch",
           [](Writer& self, nb::handle batch) {
             const KeepOpen open;  // The batch is released by Python code.
             WriteBatch(self, BatchIn(batch));
           })
      .def("flush", [](Writer& self) { Blocking([&] { self.Flush(); }); })
      .def("close", [](Writer& self) { Blocking([&] { self.Close(); }); })
      .def("abort", &Writer::Abort)
      .def("takes_json", nb::overload_cast<const std::string&>(&Writer::takes_json, nb::const_))
      .def("size", &Writer::size)
      .def("paths", [](const Writer& self) {
        nb::list paths;
        for (const std::string& path : self.paths()) paths.append(PathOut(path));
        return paths;
      });
}

}  // namespace recordmill::python
