"""Joins the rows of several NumPy columns into one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordmill._columns import Bytes, Ragged
from recordmill._sparse import Sparse
from recordmill._tensors import as_array, concatenated, is_tensor


def as_column(value: Any) -> Any:
    """Converts a value to a column of a NumPy batch. Raises TypeError if it has no rows."""
    if isinstance(value, Bytes | Sparse):
        return value
    if isinstance(value, Ragged):
        mask = None if value.mask is None else as_array(value.mask)
        return Ragged(as_column(value.values), as_array(value.offsets), mask)
    if is_tensor(value):
        value = as_array(value)
    elif isinstance(value, list | tuple):
        if any(isinstance(item, bytes | str) for item in value):
            return Bytes(value)
        if len({item.shape[1:] for item in value if isinstance(item, np.ndarray)}) > 1:
            raise TypeError("holds arrays of several shapes; bring them to one size")
        lengths = {len(item) if hasattr(item, "__len__") else None for item in value}
        value = np.asarray(value) if len(lengths) <= 1 else Ragged(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "SUT":
        return Bytes(value.tolist(), text=value.dtype.kind != "S")
    if isinstance(value, Ragged) or (isinstance(value, np.ndarray) and value.ndim > 0):
        return value
    raise TypeError(f"is a {type(value).__name__}, not an array with a value for each row")


def type_of(column: Any, sizes: bool = True) -> str:
    """Describes a column's type for messages and comparison, with the sizes of axes if `sizes`."""
    axes = []
    while isinstance(column, Ragged):
        axes.append("?")
        column = column.values
    if isinstance(column, Sparse):
        return f"sparse {column.values.dtype}[?, {column.dim}]"
    if isinstance(column, Bytes):
        element = "text" if column.text else "bytes"
    else:
        element = str(column.dtype)
        axes += [str(size) if sizes else "n" for size in column.shape[1:]]
    return f"{element}[{', '.join(axes)}]" if axes else element


def interleaved(columns: Sequence[Any], places: Sequence[NDArray[np.intp]]) -> Any:
    """One column, with row i of columns[k] at places[k][i]. The places fill a range from 0."""
    assert len({type_of(column) for column in columns}) == 1
    first = columns[0]
    if len(columns) == 1:
        return first
    if isinstance(first, np.ndarray) and not any(map(np.ma.isMaskedArray, columns)):
        # The usual case, and that of images: each value is copied once.
        out = np.empty((sum(map(len, places)), *first.shape[1:]), first.dtype)
        for column, rows in zip(columns, places, strict=True):
            out[rows] = column
        return out
    return _taken(_chained(columns), np.argsort(np.concatenate(places)))


def _chained(columns: Sequence[Any]) -> Any:
    first = columns[0]
    if isinstance(first, Sparse):
        return Sparse([column for column in columns if len(column)] or [first])
    if isinstance(first, np.ndarray):
        return concatenated(columns)
    tight = [column.slice() for column in columns]
    offsets = np.concatenate([[0], *(column.lengths for column in tight)]).cumsum()
    mask = None
    if any(column.mask is not None for column in tight):
        mask = np.concatenate([np.zeros(len(c), bool) if c.mask is None else c.mask for c in tight])
    values = _chained([column.values for column in tight])
    if isinstance(first, Bytes):
        return Bytes(values, offsets, mask, first.text)
    return Ragged(values, offsets, mask)


def _taken(column: Any, rows: NDArray[np.intp]) -> Any:
    if isinstance(column, Sparse):
        return Sparse([column[row] for row in rows.tolist()])
    if isinstance(column, np.ndarray):
        return column[rows]
    starts, lengths = column.offsets[rows], column.lengths[rows]
    offsets = np.concatenate([[0], lengths.cumsum()])
    mask = None if column.mask is None else column.mask[rows]
    if isinstance(column, Bytes):
        # An index for each byte would take eight times the memory of a batch of encoded images.
        spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        data = np.concatenate([column.values[:0], *(column.values[a:b] for a, b in spans)])
        return Bytes(data, offsets, mask, column.text)
    items = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return Ragged(_taken(column.values, items), offsets, mask)
