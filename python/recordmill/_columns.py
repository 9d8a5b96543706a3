"""Batch columns whose rows differ in length."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recordmill._arguments import row_number, whole_number
from recordmill._errors import ArgumentError
from recordmill._tensors import as_array, beside, concatenated, is_tensor, moved, pinned, placed

# Frameworks that convert the tensors in a batch walk a dataclass field by field, which is quick.
# Other sequences they walk item by item, and rebuild by calling the class with a list.
by_fields = dataclasses.dataclass(init=False, eq=False, repr=False)


@by_fields
class _Rows(Sequence[Any]):
    """Row i is values[offsets[i]:offsets[i + 1]], or None where `mask` says it is absent."""

    __slots__ = ("mask", "offsets", "values")

    values: Any
    offsets: Any
    mask: Any

    def __init__(self, values: Any, offsets: Any = None, mask: Any = None) -> None:
        """Takes the flat `values` with their `offsets`, or else a list of the rows themselves."""
        if offsets is None:
            values, offsets, mask = _joined(list(values))
        self.values = values
        self.offsets = offsets
        self.mask = mask

    def _item(self, values: Any) -> Any:
        return values

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(*index.indices(len(self)))]
        row = row_number(index, len(self))
        if self.mask is not None and self.mask[row]:
            return None
        return self._item(self.values[int(self.offsets[row]) : int(self.offsets[row + 1])])

    def __iter__(self) -> Iterator[Any]:
        offsets = self.offsets.tolist()
        absent = [False] * len(self) if self.mask is None else self.mask.tolist()
        for start, end, missing in zip(offsets, offsets[1:], absent, strict=False):
            yield None if missing else self._item(self.values[start:end])

    def slice(self, start: int | None = None, stop: int | None = None) -> Self:
        """Returns rows `start` to `stop` as a column that shares these values."""
        rows = range(len(self))[start:stop]
        first, end = rows.start, rows.start + len(rows)
        offsets = self.offsets[first : end + 1]
        low, high = int(offsets[0]), int(offsets[-1])
        part = copy.copy(self)
        nested = isinstance(self.values, _Rows)
        part.values = self.values.slice(low, high) if nested else self.values[low:high]
        part.offsets = offsets - low
        part.mask = None if self.mask is None else self.mask[first:end]
        return part

    def to(self, device: Any, non_blocking: bool = False) -> Any:
        """Returns a copy with its tensors on that device, or its values cast to that dtype."""
        if not hasattr(self.values, "to"):
            return self
        places = (placed(part, device, non_blocking) for part in (self.offsets, self.mask))
        return type(self)(moved(self.values, device, non_blocking), *places)

    def pin_memory(self) -> Self:
        """Returns a copy with its tensors in pinned memory. Without a GPU nothing is pinned."""
        other = copy.copy(self)
        other.values, other.offsets, other.mask = pinned([self.values, self.offsets, self.mask])
        return other

    @property
    def lengths(self) -> Any:
        return self.offsets[1:] - self.offsets[:-1]


@by_fields
class Bytes(_Rows):
    """A column of `bytes`, or of `str` if `text` is true. Items are made on access."""

    __slots__ = ("text",)

    text: bool

    def __init__(
        self, values: Any, offsets: Any = None, mask: Any = None, text: bool = False
    ) -> None:
        if offsets is None:
            items = list(values)
            text = text or any(isinstance(item, str) for item in items)
            items = [item.encode() if isinstance(item, str) else item for item in items]
            values = np.frombuffer(bytearray().join(filter(None, items)), np.uint8)
            offsets, mask = _offsets_and_mask(items)
        super().__init__(values, offsets, mask)
        self.text = text

    def _item(self, values: Any) -> bytes | str:
        return str(values, "utf-8") if self.text else values.tobytes()

    def tolist(self) -> list[Any]:
        return list(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        # NumPy's own choice, a fixed-width type, would strip NUL bytes from the ends.
        return np.array(self.tolist(), dtype=dtype or object)

    def __eq__(self, other: object) -> Any:
        """Compares with one item, giving a mask; or with a sequence, giving whether all agree."""
        if isinstance(other, bytes | str):
            return np.fromiter((item == other for item in self), bool, len(self))
        return isinstance(other, Bytes | list | tuple) and self.tolist() == list(other)

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True

    def __repr__(self) -> str:
        return f"<Bytes: {len(self)} {'str' if self.text else 'bytes'} items>"


class Ragged(_Rows):
    """A column whose rows vary in length. Row i is `values[offsets[i]:offsets[i + 1]]`.

    `values` may itself be Ragged or Bytes. `padded` turns the column into a plain array.
    """

    __slots__ = ()

    def tolist(self) -> list[Any]:
        return [_plain(row) for row in self]

    def padded(self, fill: Any = 0, length: int | None = None) -> Any:
        """Returns an array of shape (rows, length, ...), with short rows padded with `fill`.

        `length` defaults to that of the longest row. Rows that are longer than it are cut.
        """
        values = self.values.padded(fill) if isinstance(self.values, Ragged) else self.values
        offsets = as_array(self.offsets)
        if is_tensor(values):
            on_host = Ragged(as_array(values), offsets).padded(fill, length)
            return beside(on_host, values).to(values.dtype)
        values = np.ma.filled(values, fill) if np.ma.isMaskedArray(values) else np.asarray(values)
        lengths = np.diff(offsets)
        longest = int(lengths.max(initial=0))
        length = longest if length is None else whole_number("length", length)
        out = np.empty((len(self), length, *values.shape[1:]), values.dtype)
        out[...] = fitted(fill, values.dtype, "the values")
        kept = np.arange(length) < lengths[:, None]
        if length >= longest:
            out[kept] = values[offsets[0] : offsets[-1]]
        else:
            out[kept] = values[(offsets[:-1, None] + np.arange(length))[kept]]
        return out

    def __repr__(self) -> str:
        return f"<Ragged: {len(self)} rows, {len(self.values)} values>"


def _offsets_and_mask(rows: list[Any]) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None]:
    absent = np.array([row is None for row in rows], bool)
    lengths = [0 if row is None else len(row) for row in rows]
    return np.cumsum([0, *lengths], dtype=np.int64), absent if absent.any() else None


def _joined(rows: list[Any]) -> tuple[Any, Any, Any]:
    """Returns the values, offsets and mask of a Ragged with these rows."""
    present = [row for row in rows if row is not None]
    if present and not any(isinstance(row, list | tuple) for row in present):
        values = concatenated(present)
    else:
        items = [item for row in present for item in row]
        sample = next((item for item in items if item is not None), 0)
        if isinstance(sample, bytes | str):
            values = Bytes(items)
        else:
            values = (
                Ragged(items) if isinstance(sample, list) or np.ndim(sample) else np.array(items)
            )
    innermost = values
    while isinstance(innermost, Ragged):
        innermost = innermost.values
    offsets, mask = _offsets_and_mask(rows)
    return values, beside(offsets, innermost), None if mask is None else beside(mask, innermost)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def fitted(fill: Any, dtype: np.dtype[Any], target: str) -> NDArray[Any]:
    """Converts `fill` to `dtype`. Raises if that would lose more than a float's precision."""
    if dtype.kind == "O":
        return np.array(fill, dtype=object)
    given = np.asarray(fill)
    if given.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            cast = given.astype(dtype)
        same = np.isfinite(cast) == np.isfinite(given) if dtype.kind == "f" else cast == given
        if same.all():
            return cast
    raise ArgumentError(f"the fill {fill!r} does not fit {target}, of type {dtype}")


def dense_dtype(kind: pa.DataType) -> np.dtype[Any] | None:
    """Returns the NumPy type of a column that becomes one plain array, and None for any other."""
    while pa.types.is_fixed_size_list(kind):
        kind = kind.value_type
    if pa.types.is_null(kind):
        return np.dtype(np.float32)
    # pyarrow's own conversions import pandas, which takes longer than the first batch.
    if pa.types.is_floating(kind):
        return np.dtype(f"float{kind.bit_width}")
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return np.dtype(str(kind))
    return None
