"""Converts rows and batches, in any form that the package accepts, to Arrow."""

import contextlib
import math
import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill._columns import Bytes, Ragged
from recordmill._errors import ArgumentTypeError, Error
from recordmill._json import JsonValues, json_column
from recordmill._sparse import Sparse


def _numpy(array: Any) -> Any:
    if not hasattr(array, "detach"):
        return array
    # NumPy has no bfloat16, and float32 holds each of its values.
    tensor = array.detach().cpu()
    return (tensor.float() if tensor.dtype == sys.modules["torch"].bfloat16 else tensor).numpy()


def _offsets(offsets: Any) -> pa.Array:
    return pa.array(_numpy(offsets), pa.int64())


def _mask(mask: Any) -> pa.Array | None:
    return pa.array(_numpy(mask)) if mask is not None and mask.any() else None


def _from_ndarray(array: NDArray[Any]) -> pa.Array:
    values = np.ma.getdata(array).ravel()
    mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    if values.dtype.kind in "OSUT":
        column = _from_items(array.ravel().tolist())
    else:
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        column = pa.array(values, mask=None if mask is None else mask.ravel())
    for axis in range(array.ndim - 1, 0, -1):
        lists, size = math.prod(array.shape[:axis]), array.shape[axis]
        if size == 0:
            column = pa.LargeListArray.from_arrays(np.zeros(lists + 1, np.int64), column)
            continue
        mask = None if mask is None else np.asarray(mask.all(axis=-1))
        absent = None if mask is None else _mask(mask.ravel())
        column = pa.FixedSizeListArray.from_arrays(column, size, mask=absent)
    return column


def _widened(kind: pa.DataType) -> pa.DataType:
    """The type with 64-bit offsets, as the quick path for rows gives them."""
    if pa.types.is_list(kind):
        return pa.large_list(_widened(kind.value_type))
    return {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(kind, kind)


def _item(item: Any) -> Any:
    """None for an absent value, NumPy for a tensor, and a scalar for an array without axes."""
    item = _numpy(item)
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item[()]
    return None if item is np.ma.masked else item


def _joined(rows: list[Any]) -> pa.Array:
    """The items of all rows, end to end."""
    if all(isinstance(row, np.ndarray) and row.dtype.kind in "biuf" for row in rows):
        # numpy.array([]) is float64, which must not decide the type of the other rows.
        rows = [row for row in rows if len(row)] or rows
        kinds = {row.dtype for row in rows}
        if np.result_type(*kinds).kind == "f" and any(kind.kind in "iu" for kind in kinds):
            # NumPy would round large integers to make one type of these.
            return _from_items([part for row in rows for part in row.tolist()])
        if len({row.shape[1:] for row in rows}) == 1:
            masked = any(np.ma.isMaskedArray(row) for row in rows)
            return _from_ndarray((np.ma if masked else np).concatenate(rows))
    return _from_items([part for row in rows for part in row])


def _from_items(items: list[Any]) -> pa.Array:
    items = [_item(item) for item in items]
    present = [item for item in items if item is not None]
    if present and all(
        isinstance(item, list | tuple | np.ndarray | Ragged | Bytes) for item in present
    ):
        offsets = np.cumsum([0, *(0 if item is None else len(item) for item in items)])
        absent = _mask(np.array([item is None for item in items]))
        return pa.LargeListArray.from_arrays(offsets, _joined(present), mask=absent)
    if any(isinstance(item, Mapping) for item in present):
        keys = dict.fromkeys(key for item in present for key in item)
        members = [_from_items([(item or {}).get(key) for item in items]) for key in keys]
        absent = _mask(np.array([item is None for item in items]))
        return pa.StructArray.from_arrays(members, list(keys), mask=absent)
    past_int64 = any(isinstance(item, int) and item >= 2**63 for item in present)
    column = pa.array(items, pa.uint64() if past_int64 else None)
    if isinstance(column, pa.ChunkedArray):
        return column.cast(_widened(column.type)).combine_chunks()
    return column.cast(_widened(column.type))


def _from_column(column: Any) -> pa.Array:
    column = _numpy(column)
    if isinstance(column, np.ndarray) and column.ndim > 0:
        return _from_ndarray(column)
    if isinstance(column, Ragged):
        values = _from_column(column.values)
        return pa.LargeListArray.from_arrays(
            _offsets(column.offsets), values, mask=_mask(column.mask)
        )
    if isinstance(column, Bytes):
        mask = column.mask
        present = None if mask is None else pa.py_buffer(np.packbits(~mask, bitorder="little"))
        buffers = [present, _offsets(column.offsets).buffers()[1], pa.py_buffer(column.values)]
        kind = pa.large_string() if column.text else pa.large_binary()
        return pa.Array.from_buffers(kind, len(column), buffers)
    if isinstance(column, Sparse):
        entries = pa.StructArray.from_arrays(
            [_offsets(column.indices), _from_column(column.values)], ["index", "value"]
        )
        samples = pa.LargeListArray.from_arrays(_offsets(column.sample_offsets), entries)
        return pa.LargeListArray.from_arrays(_offsets(column.offsets), samples)
    if isinstance(column, pa.ChunkedArray):
        return column.combine_chunks()
    if hasattr(column, "__arrow_c_array__") or hasattr(column, "to_numpy"):
        return (
            _from_column(array) if isinstance(array := pa.array(column), pa.ChunkedArray) else array
        )
    if isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return _from_items(list(column))
    raise TypeError(
        f"a batch's column holds a value for each row, but this is a {type(column).__name__}"
    )


def _as_json(name: str, column: Any, wanted: bool) -> tuple[pa.Field, pa.Array] | None:
    """Python values as JSON text, if they came from that, or if it is wanted and holds them."""
    if isinstance(column, JsonValues):
        return json_column(name, column)
    if not wanted or not (isinstance(column, list | tuple) or getattr(column, "dtype", "") == "O"):
        return None
    kinds = set(map(type, column))
    if kinds - {type(None)} == {bytes} or (name == "record" and not kinds):
        return None  # Raw records stay bytes, and so do tar members that are encoded already.
    with contextlib.suppress(TypeError, ValueError):
        return json_column(name, column)
    return None


def record_batch_of(columns: Mapping[Any, Any], as_json: Container[str] = ()) -> pa.RecordBatch:
    """Converts a dict of columns. Those named in `as_json` become JSON text, of any types."""
    fields, arrays = [], []
    for name, column in columns.items():
        if not isinstance(name, str):
            raise ArgumentTypeError(f"columns are named by strings, not {name!r}")
        try:
            field, array = _as_json(name, column, name in as_json) or (None, _from_column(column))
            arrays.append(array)
            arrays[-1].validate(full=isinstance(column, Ragged | Bytes | Sparse))
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as cause:
            raise Error(f"column {name!r}: {cause}", "schema") from cause
        if len(arrays[-1]) != len(arrays[0]):
            sizes = f"{len(arrays[-1])} rows, but {next(iter(columns))!r} has {len(arrays[0])}"
            raise Error(f"column {name!r} has {sizes}", "schema")
        metadata = {"sparse_dim": str(column.dim)} if isinstance(column, Sparse) else None
        fields.append(pa.field(name, array.type, metadata=metadata) if field is None else field)
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def value_as_batch(name: Any, value: Any, as_json: Container[str] = ()) -> pa.RecordBatch:
    """One value of a row, as a batch of one row and one column."""
    value = _numpy(value)
    if isinstance(value, Sparse):
        if len(value) != 1:
            raise Error(f"column {name!r}: a row's Sparse has one row, not {len(value)}", "schema")
        return record_batch_of({name: value})
    whole = isinstance(value, np.ndarray) and value is not np.ma.masked
    return record_batch_of({name: value[None] if whole else [value]}, as_json)


def arrow_batches(batch: Any, as_json: Container[str] = ()) -> Iterator[Any]:
    """Yields objects that have `__arrow_c_array__`: at least one, so that the schema is seen."""
    pandas = sys.modules.get("pandas")
    if isinstance(batch, Mapping):
        yield record_batch_of(batch, as_json)
    elif pandas is not None and isinstance(batch, pandas.DataFrame):
        # An index with a name holds data, such as the keys of a groupby.
        named = any(name is not None for name in batch.index.names)
        yield from arrow_batches(pa.Table.from_pandas(batch, preserve_index=named))
    elif hasattr(batch, "__arrow_c_array__"):
        yield batch
    elif hasattr(batch, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(batch)
        yield pa.RecordBatch.from_pylist([], schema=reader.schema)
        yield from reader
    else:
        raise ArgumentTypeError(
            f"a batch is a dict of columns or an Arrow batch or table, not a {type(batch).__name__}"
        )
