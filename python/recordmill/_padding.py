"""The option `padded`: columns of varying length as plain arrays with masks."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill._columns import Ragged, dense_dtype, fitted
from recordmill._errors import ArgumentError

Padded: TypeAlias = float | Mapping[str, float] | None


def _list_of_numbers(kind: pa.DataType) -> tuple[np.dtype[Any] | None, bool]:
    """Returns the number type of a list column, if it has one, and whether any axis varies."""
    axes = []
    while isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        axes.append(not pa.types.is_fixed_size_list(kind))
        kind = kind.value_type
    return dense_dtype(kind) if axes else None, any(axes)


def _fills(padded: Padded, schema: pa.Schema) -> dict[str, Any]:
    kinds = {field.name: _list_of_numbers(field.type) for field in schema}
    lists = {name: dtype for name, (dtype, _) in kinds.items() if dtype is not None}
    if isinstance(padded, Mapping):
        fills = dict(padded)
    else:
        fills = {name: padded for name in lists if kinds[name][1]}  # type: ignore[misc]
    for name, fill in fills.items():
        if name not in lists:
            raise ArgumentError(
                f"padded names {name!r}, but the columns that hold lists of numbers are: "
                f"{', '.join(lists) or 'none'}"
            )
        fitted(fill, lists[name], f"column {name!r}")
        if f"{name}_mask" in schema.names:
            raise ArgumentError(
                f"padded adds the column '{name}_mask', which the data has already; leave that out "
                f"with select(), or give padded a dict without {name!r}"
            )
    return fills


def _present(values: NDArray[Any], axes: int) -> NDArray[np.bool_]:
    """Returns a mask over the first `axes` axes that is true where there is any value."""
    if not np.ma.isMaskedArray(values):
        return np.ones(values.shape[:axes], bool)
    return np.asarray(~np.ma.getmaskarray(values).all(axis=tuple(range(axes, values.ndim))))


def _presence(column: Any) -> Any:
    if isinstance(column, Ragged):
        return Ragged(_presence(column.values), column.offsets)
    return _present(column, 1)


def _nested_lists(images: Any) -> Any:
    """Images of several sizes, each as a list of its rows, since Ragged joins only equal widths."""
    if isinstance(images, list) or (images is not None and images.ndim > 2):
        return [_nested_lists(item) for item in images]
    return images


class Padder:
    """Pads the columns of NumPy batches. Wrong arguments raise when it is made."""

    def __init__(self, padded: Padded, schema: pa.Schema) -> None:
        if isinstance(padded, bool) or not isinstance(padded, Mapping | int | float | np.number):
            raise ArgumentError(
                f"padded is the number to pad with, or a dict of them by column, not {padded!r}"
            )
        self._fills = _fills(padded, schema)

    def pads(self, name: str) -> bool:
        return name in self._fills

    def __call__(self, columns: dict[str, Any]) -> dict[str, Any]:
        out = {}
        for name, column in columns.items():
            if name in self._fills and isinstance(column, list):
                column = Ragged(_nested_lists(column))
            if name not in self._fills:
                out[name] = column
            elif isinstance(column, Ragged):
                out[name] = column.padded(self._fills[name])
                out[f"{name}_mask"] = _presence(column).padded(False)
            else:
                # Named in a dict, though its rows happen to have one length in these files.
                out[name] = np.ma.filled(column, self._fills[name])
                out[f"{name}_mask"] = _present(column, 2)
        return out
