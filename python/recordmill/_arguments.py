"""Checks of arguments, which raise errors that say what was expected."""

import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordmill._errors import ArgumentError, ArgumentTypeError, RangeError

Path: TypeAlias = str | bytes | os.PathLike[str]
Source: TypeAlias = Path | Iterable[Path]


def whole_number(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most}"
        raise ArgumentError(f"{name} must be {bound}, not {number}")
    return number


def optional_number(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int | None:
    return None if value is None else whole_number(name, value, least, most)


def text(name: str, value: object) -> str:
    """Returns a string argument. None becomes "", which the core takes for "not given"."""
    if value is not None and not isinstance(value, str):
        raise ArgumentTypeError(f"{name} must be a string, not {value!r}")
    return value or ""


def flag(name: str, value: object) -> bool:
    """Returns a boolean argument. Text is refused, since "false" would count as true."""
    if isinstance(value, str):
        raise ArgumentTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def shares(name: str, values: Iterable[float]) -> list[float]:
    if isinstance(values, Mapping | Set | str) or not isinstance(values, Iterable):
        raise ArgumentTypeError(f"{name} must be a list of numbers, not {values!r}")
    return [float(value) for value in values]


def byte_size(name: str, value: int | str | None) -> int | None:
    """Returns a size in bytes, given as a number or as text such as "512MiB" or "2 GB"."""
    if isinstance(value, str):
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])(I?))?B?", value.strip().upper())
        if match is None:
            raise ArgumentError(f"{name} must be a size such as '512MiB', not {value!r}")
        power = " KMGT".index(match[2] or " ")
        value = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    return optional_number(name, value, 1)


def choice(name: str, value: object, choices: Sequence[object]) -> int:
    """Returns the position of `value` among `choices`."""
    if value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def refuse_unknown(given: Iterable[str], options: type) -> None:
    """Raises for a keyword that the TypedDict `options` lacks."""
    known = options.__annotations__
    for name in given:
        if name not in known:
            raise ArgumentTypeError(f"there is no argument {name!r}; there are: {', '.join(known)}")


def names(columns: str | Iterable[str]) -> list[str]:
    listed = [columns] if isinstance(columns, str) else list(columns)
    if not all(isinstance(name, str) for name in listed):
        raise ArgumentTypeError(f"columns are named by strings, not {columns!r}")
    return listed


def paths(source: Source) -> list[bytes]:
    single = isinstance(source, str | bytes | os.PathLike) or not isinstance(source, Iterable)
    listed: list[Any] = [source] if single or hasattr(source, "read") else list(source)  # type: ignore[arg-type]
    for path in listed:
        if not isinstance(path, str | bytes | os.PathLike):
            hint = "; rm.stream reads file objects" if hasattr(source, "read") else ""
            raise ArgumentTypeError(f"a source is a path or a list of paths, not {path!r}{hint}")
    return [os.path.expanduser(os.fsencode(path)) for path in listed]


def row_numbers(indices: Any, size: int) -> NDArray[np.int64]:
    """Returns the indices as row numbers from 0. Negative indices count from the end."""
    rows = np.asarray(indices if hasattr(indices, "__getitem__") else list(indices))
    if rows.dtype == bool:
        raise ArgumentTypeError(
            "rows are chosen by number, not by a boolean mask; use numpy.flatnonzero(mask)"
        )
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ArgumentTypeError(
            f"rows must be a flat sequence of whole numbers, not {rows.dtype} of shape {rows.shape}"
        )
    for extreme in (rows.min(), rows.max()) if rows.size else ():
        row_number(int(extreme), size)
    rows = rows.astype(np.int64)
    rows[rows < 0] += size
    return rows


def row_number(index: Any, size: int) -> int:
    row = index if type(index) is int else whole_number("a row", index, -(2**64), 2**64)
    if not -size <= row < size:
        raise RangeError(f"row {row} is out of range for {size} rows", "out_of_range")
    return row + size if row < 0 else row
