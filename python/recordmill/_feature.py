"""Features, which declare how columns are read."""

import dataclasses
from collections.abc import Iterable, Sequence, Set
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill import _core
from recordmill._arguments import choice, flag, names, optional_number, text, whole_number
from recordmill._errors import ArgumentError, ArgumentTypeError

_ENCODINGS = (None, "raw", "zlib", "tensor", "image", "json")
# The Arrow types whose names NumPy does not know, or takes for another type.
_ARROW_TYPES = {
    pa.float16(): "float16",
    pa.float32(): "float32",
    pa.large_binary(): "bytes",
    pa.large_string(): "str",
}


def arrow_type(dtype: Any) -> pa.DataType | None:
    if dtype is None:
        return None
    if isinstance(dtype, pa.DataType):
        dtype = _ARROW_TYPES.get(dtype, str(dtype))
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
    """Declares how to read one column, as in `open(path, features={"x": Feature("uint8")})`.

    Args:
        dtype: A NumPy number type, "bool", "bytes" or "str". By default the stored type is kept.
            A value that does not fit raises an error that names its record.
        shape: The shape of one row's value. `()` is a single value, and None marks an axis whose
            length varies. By default the stored shape is kept.
        default: Replaces an absent value. It is one element, or an array of the whole shape.
        optional: Whether an absent value is masked. Without this or `default`, it is an error.
        key: The column's name in the file, if that differs; "a/b" is a member of a struct. A list
            of names, or a pattern such as "I*", puts columns of single values side by side in one
            matrix.
        encoding: How to decode a stored bytes value into an array: "raw" (little-endian numbers),
            "zlib" (the same, compressed), "tensor" (from `tf.io.serialize_tensor`) or "image".
            "json" parses text into Python values.
        resize: The (height, width) to which to scale an image. Needs `encoding="image"`.
        sparse: Whether the column holds index and value pairs, which come as `Sparse`. The last
            axis of `shape` is then the dimension.
        buckets: Maps each value to a number below this: an integer to its remainder, and bytes or
            text to the remainder of its hash.
        exif_transpose: Whether to turn each image upright by its EXIF orientation, as Hugging
            Face's `datasets` does. Needs `encoding="image"`.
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
    exif_transpose: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.key, Iterable) and not isinstance(self.key, str | bytes):
            if isinstance(self.key, Set) or not (keys := tuple(names(self.key))):
                raise ArgumentError(f"key lists one column or more, in order, not {self.key!r}")
            object.__setattr__(self, "key", keys)
        self._to_core()

    def _to_core(self) -> _core.Feature:
        dtype = arrow_type(self.dtype)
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
        if self.exif_transpose and self.encoding != "image":
            raise ArgumentError('exif_transpose needs encoding="image"')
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
            exif_transpose=flag("exif_transpose", self.exif_transpose),
        )
