"""Nested values with times that `datetime` cannot hold."""

from typing import Any

import numpy as np
import pyarrow as pa


def python_values(column: pa.Array) -> list[Any]:
    """As `to_pylist`, but a time beyond Python's range is a NumPy `datetime64` or `timedelta64`."""
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):
        return [_python_value(scalar) for scalar in column]


def _python_value(scalar: pa.Scalar) -> Any:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(kind):
        return {field.name: _python_value(scalar[place]) for place, field in enumerate(kind)}
    if pa.types.is_map(kind):
        return [(_python_value(entry[0]), _python_value(entry[1])) for entry in scalar.values]
    if pa.types.is_nested(kind):
        return python_values(scalar.values)
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        if not pa.types.is_temporal(kind):
            raise
    if pa.types.is_date(kind):
        return np.datetime64(scalar.value, "D" if pa.types.is_date32(kind) else "ms")
    make: Any = np.datetime64 if pa.types.is_timestamp(kind) else np.timedelta64
    return make(scalar.value, kind.unit)
