#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "bindings.h"
#include "recordmill/decode.h"
#include "recordmill/loader.h"
#include "to_numpy.h"

namespace recordmill::python {
namespace {

void Require(const arrow::Status& status) {
  if (!status.ok()) throw Error(Error::Kind::kInvalidArgument, {}, status.message());
}

template <typename T>
T Required(arrow::Result<T> result) {
  Require(result.status());
  return *std::move(result);
}

template <typename Struct>
nb::capsule NewCapsule(const char* name) {
  return nb::capsule(new Struct{}, name, [](void* pointer) noexcept {
    auto* const held = static_cast<Struct*>(pointer);
    if (held->release != nullptr) held->release(held);
    delete held;
  });
}

template <typename Struct>
Struct* Inside(nb::handle capsule, const char* name) {
  void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<Struct*>(pointer);
}

int LevelsOf(const arrow::DataType& type) {
  int below = 0;
  for (const auto& child : type.fields()) below = std::max(below, LevelsOf(*child->type()));
  return below + 1;
}

/// Arrow's C data interface, through which types reach pyarrow, refuses deeper ones.
void CheckNesting(const arrow::Schema& schema) {
  constexpr int kMostLevels = 63;
  for (const auto& field : schema.fields()) {
    const int levels = LevelsOf(*field->type());
    if (levels <= kMostLevels) continue;
    throw Error(Error::Kind::kLimit, {},
                "a column's type has " + std::to_string(levels) +
                    " levels, and pyarrow takes up to " + std::to_string(kMostLevels) +
                    "; leave '" + field->name() + "' out with `columns`");
  }
}

nb::capsule SchemaCapsule(const arrow::Schema& schema) {
  CheckNesting(schema);
  nb::capsule capsule = NewCapsule<ArrowSchema>("arrow_schema");
  Require(arrow::ExportSchema(schema, Inside<ArrowSchema>(capsule, "arrow_schema")));
  return capsule;
}

}  // namespace

std::shared_ptr<arrow::DataType> TypeIn(nb::handle type) {
  const KeepOpen open;
  return Required(
      arrow::ImportType(Inside<ArrowSchema>(type.attr("__arrow_c_schema__")(), "arrow_schema")));
}

std::shared_ptr<arrow::Array> ArrayIn(nb::handle array) {
  const KeepOpen open;
  const nb::object pair = array.attr("__arrow_c_array__")();
  return Required(arrow::ImportArray(Inside<ArrowArray>(pair[1], "arrow_array"),
                                     Inside<ArrowSchema>(pair[0], "arrow_schema")));
}

std::shared_ptr<arrow::RecordBatch> BatchIn(nb::handle batch) {
  const KeepOpen open;
  const nb::object pair = batch.attr("__arrow_c_array__")();
  return Required(arrow::ImportRecordBatch(Inside<ArrowArray>(pair[1], "arrow_array"),
                                           Inside<ArrowSchema>(pair[0], "arrow_schema")));
}

void BindBatch(nb::module_& module) {
  ImportNumpy();
  nb::class_<Schema>(module, "Schema").def("__arrow_c_schema__", [](const Schema& self) {
    return SchemaCapsule(*self.data);
  });
  nb::class_<Batch>(module, "Batch")
      .def("__len__", [](const Batch& self) { return self.data->num_rows(); })
      .def("columns",
           [](const Batch& self, nb::handle maker) { return ColumnsOf(*self.data, maker); })
      .def("part", [](const Batch& self, int part) { return Batch{RowsOfPart(*self.data, part)}; })
      .def("select",
           [](const Batch& self, const std::vector<int>& columns) {
             return Batch{Required(self.data->SelectColumns(columns))};
           })
      .def("width", [](const Batch& self) { return self.data->num_columns(); })
      .def("rows", [](const Batch& self, nb::handle maker) { return RowsOf(*self.data, maker); })
      .def(
          "__arrow_c_array__",
          [](const Batch& self, nb::handle /*requested_schema*/) {
            nb::capsule array = NewCapsule<ArrowArray>("arrow_array");
            Require(arrow::ExportRecordBatch(*self.data, Inside<ArrowArray>(array, "arrow_array")));
            return nb::make_tuple(SchemaCapsule(*self.data->schema()), array);
          },
          "requested_schema"_a = nb::none());

  module.def("decode", [](const std::vector<nb::bytes>& records, const OpenOptions& options) {
    std::vector<std::string_view> views;
    for (const nb::bytes& record : records) views.emplace_back(record.c_str(), record.size());
    return Batch{Blocking([&] { return Decode(views, options); })};
  });
}

}  // namespace recordmill::python
