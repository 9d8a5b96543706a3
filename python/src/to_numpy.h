#pragma once

#include "bindings.h"

namespace recordmill::python {

void ImportNumpy();

/// Whether the value is a NumPy array, integer or float, and not of a subclass.
bool IsNumpyArrayOrNumber(PyObject* value);

// `maker` builds the Python classes: see Maker in _batches.py. Arrays lend the batch's buffers.

/// A batch as a dict of columns.
nb::dict ColumnsOf(const arrow::RecordBatch& batch, nb::handle maker);
/// A batch as a list of dicts of values.
nb::list RowsOf(const arrow::RecordBatch& batch, nb::handle maker);

}  // namespace recordmill::python
