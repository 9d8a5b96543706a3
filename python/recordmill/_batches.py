"""Converts the core's batches to NumPy, PyTorch or Arrow."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill import _core
from recordmill._arguments import choice
from recordmill._columns import Bytes, Ragged, dense_dtype, fitted
from recordmill._display import Objects
from recordmill._errors import ArgumentError
from recordmill._json import parse_all, parse_one
from recordmill._padding import Padded, Padder
from recordmill._sparse import Sparse
from recordmill._times import python_values

Output: TypeAlias = Literal["numpy", "torch", "arrow"]
Fill: TypeAlias = float | Mapping[str, Any] | None


def _stand_in(name: str | None, fill: object) -> bytes:
    if not isinstance(fill, str | bytes | bytearray):
        raise ArgumentError(f"the fill {fill!r} does not fit column {name!r}, of bytes or text")
    return fill.encode() if isinstance(fill, str) else bytes(fill)


class Maker:
    """Builds the columns that are not plain arrays. The extension calls it for each of them."""

    ragged = Ragged
    sparse = Sparse
    json_value = staticmethod(parse_one)
    json_values = staticmethod(parse_all)

    def __init__(self, fill: Fill = None) -> None:
        self._fill = fill
        self._fitted: dict[tuple[str | None, np.dtype[Any]], NDArray[Any] | None] = {}

    def fill_for(self, name: str | None, dtype: np.dtype[Any]) -> NDArray[Any] | None:
        if (name, dtype) not in self._fitted:
            fill = self._fill.get(name or "") if isinstance(self._fill, Mapping) else self._fill
            absent = fill is None or name is None
            self._fitted[name, dtype] = None if absent else fitted(fill, dtype, f"column {name!r}")
        return self._fitted[name, dtype]

    def masked(self, name: str | None, values: NDArray[Any], masks: list[NDArray[np.bool_]]) -> Any:
        mask = masks[0]
        if values.ndim > 1:
            mask = np.zeros(values.shape, bool)
            for level in masks:
                mask[level] = True
        fill = None if self._fill is None else self.fill_for(name, values.dtype)
        if fill is not None:
            np.copyto(values, fill, where=mask)
            return values
        # Several times quicker than MaskedArray's constructor.
        masked = values.view(np.ma.MaskedArray)
        masked._mask = mask  # type: ignore[attr-defined]
        return masked

    def strings(self, name: str | None, values: Any, offsets: Any, mask: Any, text: bool) -> Bytes:
        fill = self._fill.get(name or "") if isinstance(self._fill, Mapping) else None
        if mask is None or fill is None:
            return Bytes(values, offsets, mask, text)
        stand_in = np.frombuffer(_stand_in(name, fill), np.uint8)
        places = np.repeat(offsets[:-1][mask], len(stand_in))
        values = np.insert(values, places, np.tile(stand_in, mask.sum()))
        # Not in place: after an interrupt the same batch is presented again.
        offsets = offsets + np.concatenate([[0], np.cumsum(mask)]) * len(stand_in)
        return Bytes(values, offsets, None, text)

    def other(self, name: str | None, batch: _core.Batch) -> Any:
        """Converts times, decimals, structs, maps, and columns that never have a value."""
        column = pa.record_batch(batch).column(0)
        if pa.types.is_null(column.type):
            return self.masked(
                name, np.zeros(len(column), np.float32), [np.ones(len(column), bool)]
            )
        if pa.types.is_temporal(column.type) and not pa.types.is_time(column.type):
            return column.to_numpy(zero_copy_only=False, writable=True)
        return self.objects(python_values(column))

    def objects(self, values: list[Any]) -> Objects:
        return np.fromiter(values, object, len(values)).view(Objects)

    def other_value(self, batch: _core.Batch) -> Any:
        return self.other(None, batch)[0]


def as_tensors(name: str, column: Any) -> Any:
    import torch

    if np.ma.isMaskedArray(column):
        raise ArgumentError(
            f"column {name!r} lacks values in some records, and tensors have no mask; "
            "give `fill`, or declare a default"
        )
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        return torch.from_numpy(column)
    if isinstance(column, list):  # Images of several sizes.
        return [as_tensors(name, image) for image in column]
    if isinstance(column, Ragged | Sparse):
        # Parquet statistics without a histogram of levels count empty lists among the nulls. The
        # schema must then allow null items, and they come with a mask even if none is null.
        if np.ma.isMaskedArray(column.values) and not np.ma.is_masked(column.values):
            column.values = column.values.data
        for part in ("values", "offsets", "mask", "indices", "sample_offsets"):
            if hasattr(column, part):
                setattr(column, part, as_tensors(name, getattr(column, part)))
    return column


class Presenter:
    """Converts batches to the form that `output`, `fill` and `padded` ask for."""

    def __init__(self, output: Output = "numpy", fill: Fill = None) -> None:
        choice("output", output, ("numpy", "torch", "arrow"))
        if not (fill is None or isinstance(fill, Mapping | int | float | np.number)):
            raise ArgumentError(f"fill is a number or a dict by column name, not {fill!r}")
        self._output = output
        self._fill = fill
        self._maker = Maker(fill)
        self._pad: Padder | None = None

    def check_names(self, schema: pa.Schema) -> None:
        for name in self._fill if isinstance(self._fill, Mapping) else ():
            if name not in schema.names:
                raise ArgumentError(
                    f"fill names {name!r}, but the columns are: {', '.join(schema.names)}"
                )

    def fills_for_core(self, schema: pa.Schema) -> dict[str, pa.Array]:
        """Returns the fills that a loader's threads can apply, each as an array of one number.

        Those are the fills of columns with one number per row. Arrow batches are left out, since
        they keep the schema of the data.
        """
        fills: dict[str, pa.Array] = {}
        if self._fill is None or self._output == "arrow":
            return fills
        for field in schema:
            number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
            dtype = dense_dtype(field.type) if number and field.nullable else None
            fill = None if dtype is None else self._maker.fill_for(field.name, dtype)
            if fill is not None and fill.ndim == 0:
                fills[field.name] = pa.Array.from_buffers(
                    field.type, 1, [None, pa.py_buffer(fill.tobytes())]
                )
        return fills

    def prepare(self, schema: pa.Schema, padded: Padded) -> None:
        """Prepares for batches of this schema, and raises now any error that all would raise."""
        self.check_names(schema)
        if padded is not None:
            if self._output == "arrow":
                raise ArgumentError('padded needs output="numpy" or "torch"')
            self._pad = Padder(padded, schema)
        if self._fill is None and self._output != "torch":
            return
        for field in schema:
            dtype = dense_dtype(field.type) if field.nullable else None
            unfilled = dtype is not None and self._maker.fill_for(field.name, dtype) is None
            if (
                unfilled
                and self._output == "torch"
                and not (self._pad and self._pad.pads(field.name))
            ):
                as_tensors(field.name, np.ma.masked)

    def sole_maker(self) -> Maker | None:
        """Returns the maker, if the columns that it makes are the finished batch."""
        return self._maker if self._output == "numpy" and self._pad is None else None

    def __call__(self, batch: _core.Batch) -> Any:
        if self._output == "arrow":
            arrow = pa.record_batch(batch)
            return arrow if self._fill is None else self._filled(arrow)
        columns = batch.columns(self._maker)
        if self._pad is not None:
            columns = self._pad(columns)
        if self._output == "torch":
            return {name: as_tensors(name, column) for name, column in columns.items()}
        return columns

    def _filled(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, field in enumerate(batch.schema):
            column, dtype = batch.column(place), dense_dtype(field.type)
            if not column.null_count or pa.types.is_null(field.type):
                continue
            strings = field.type in (pa.large_binary(), pa.large_string())
            by_name = self._fill if strings and isinstance(self._fill, Mapping) else {}
            fill: Any = by_name.get(field.name)
            fill = None if fill is None else _stand_in(field.name, fill)
            if dtype is not None and (fill := self._maker.fill_for(field.name, dtype)) is not None:
                kind, shape = field.type, []
                while pa.types.is_fixed_size_list(kind):
                    shape.append(kind.list_size)
                    kind = kind.value_type
                fill = np.broadcast_to(fill, shape).tolist()
            if fill is not None:
                batch = batch.set_column(
                    place, field, column.fill_null(pa.scalar(fill, field.type))
                )
        return batch
