"""Declared columns."""

import dataclasses
from collections.abc import Iterable, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill import _core
from recordmill._arguments import choice, names, optional_number, text, whole_number
from recordmill._errors import ArgumentError, ArgumentTypeError

_ENCODINGS = (None, "raw", "zlib", "tensor", "image", "json")


def _arrow_type(dtype: Any) -> pa.DataType | None:
    if dtype is None:
        return None
    if isinstance(dtype, pa.DataType):
        dtype = {"halffloat": "float16", "float": "float32"}.get(str(dtype), str(dtype))
        dtype = dtype.removeprefix("large_")
    if dtype is bytes or (isinstance(dtype, str) and dtype in ("bytes", "binary")):
        return pa.large_binary()
    if dtype is str or (isinstance(dtype, str) and dtype in ("str", "string", "text", "utf8")):
        return pa.large_string()
    try:
        numeric = np.dtype(dtype)
    except TypeError:
        numeric = np.dtype(object)
    if numeric.kind not in "biuf" or numeric.itemsize > 8 or not numeric.isnative:
        raise ArgumentTypeError(
            f"dtype must be a NumPy number type, 'bool', 'bytes' or 'str', not {dtype!r}"
        )
    return pa.from_numpy_dtype(numeric)


@dataclasses.dataclass(frozen=True)
class Feature:
    """How to read one column. Casts are range-checked.

    shape: None stands for an axis that varies; without a shape, the stored one is kept.
    default: stands in for an absent value; `optional` masks it instead.
    key: the column's name in the file, if that differs; "a/b" is a struct's member. A list of
        names, or a pattern such as "I*", puts single-valued columns side by side as one matrix.
    buckets: maps each id to a number below this, by remainder or, for bytes and text, by hash.
    encoding: "raw", "zlib", "tensor" or "image", for an array inside a bytes value; "json" for
        text that holds JSON, which then comes as Python values.
    resize: an image's (height, width).
    sparse: index and value pairs; the last axis of `shape` is the dimension.
    """

    dtype: Any = None
    shape: Sequence[int | None] | int | None = None
    _: dataclasses.KW_ONLY
    default: Any = None
    optional: bool = False
    key: str | Sequence[str] | None = None
    encoding: str | None = None
    resize: tuple[int, int] | None = None
    sparse: bool = False
    buckets: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.key, Iterable) and not isinstance(self.key, str | bytes):
            if isinstance(self.key, Set) or not (keys := tuple(names(self.key))):
                raise ArgumentError(f"key lists one column or more, in order, not {self.key!r}")
            object.__setattr__(self, "key", keys)
        self._to_core()

    def _to_core(self) -> _core.Feature:
        dtype = _arrow_type(self.dtype)
        shape = None
        if self.shape is not None:
            axes = self.shape if isinstance(self.shape, Sequence | np.ndarray) else [self.shape]
            shape = [-1 if size is None else whole_number("an axis", size, -1) for size in axes]
        resize = None
        if self.resize is not None:
            if self.encoding != "image" or np.shape(self.resize) != (2,):
                raise ArgumentError('resize is (height, width), and needs encoding="image"')
            height, width = (whole_number("resize", size, 1, 2**31 - 1) for size in self.resize)
            resize = height, width
        default = None
        if self.default is not None:
            flat = np.array(self.default, dtype=object).ravel().tolist()
            huge = any(isinstance(value, int) and value >= 2**63 for value in flat)
            default = pa.array(flat, pa.uint64() if huge else None)
        return _core.Feature(
            dtype=dtype,
            shape=shape,
            default=default,
            optional=bool(self.optional),
            key="" if isinstance(self.key, tuple) else text("key", self.key),
            encoding=choice("encoding", self.encoding, _ENCODINGS),
            resize=resize,
            sparse=bool(self.sparse),
            keys=list(self.key) if isinstance(self.key, tuple) else [],
            buckets=optional_number("buckets", self.buckets, 1) or 0,
        )
