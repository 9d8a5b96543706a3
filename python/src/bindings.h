#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interpreter.h"
#include "recordmill/description.h"
#include "recordmill/error.h"

namespace recordmill::python {

using namespace nb::literals;

void BindBatch(nb::module_& module);
void BindOptions(nb::module_& module);
void BindDataset(nb::module_& module);
void BindLoader(nb::module_& module);
void BindStream(nb::module_& module);
void BindWriter(nb::module_& module);
void BindParts(nb::module_& module);
void BindFlame(nb::module_& module);

/// Joins the threads of every unfinished pass over a loader. No other thread is in the extension.
void StopAllPasses();

/// Paths come from Python as bytes, and go back as the strings that os.fsdecode() would give.
std::string PathIn(const nb::bytes& path);
std::vector<std::string> PathsIn(const std::vector<nb::bytes>& paths);
nb::object PathOut(const std::string& path);

/// Returns one tuple per range, with the fields of recordmill.Damage.
nb::list DamageOut(const std::vector<Damage>& ranges);

/// Returns the format, the payload, the files, and the other metadata as JSON text.
nb::tuple DescriptionOut(const Description& about);

/// A record batch on its way to Python.
struct Batch {
  std::shared_ptr<arrow::RecordBatch> data;
};
inline std::optional<Batch> BatchOrNone(std::shared_ptr<arrow::RecordBatch> data) {
  return data ? std::optional(Batch{std::move(data)}) : std::nullopt;
}

/// A schema, as an object that pyarrow.schema() takes.
struct Schema {
  std::shared_ptr<arrow::Schema> data;
};

/// These import any object that has __arrow_c_schema__ or __arrow_c_array__.
std::shared_ptr<arrow::DataType> TypeIn(nb::handle type);
std::shared_ptr<arrow::Array> ArrayIn(nb::handle array);
std::shared_ptr<arrow::RecordBatch> BatchIn(nb::handle batch);

}  // namespace recordmill::python
