"""The package's exceptions and warnings."""

import sys
import warnings
from types import FrameType
from typing import Any, NamedTuple

from recordmill import _core


def printable(message: str) -> str:
    """Escapes control characters, since messages quote names from files and go to terminals."""
    return _core.printable(message.encode(errors="backslashreplace"))


class Error(Exception):
    """The base class of every exception that the package raises.

    Attributes:
        kind: "not_found", "invalid_argument", "out_of_range", "corrupt", "truncated", "schema",
            "changed", "io", "limit" or "unsupported".
        path: The file concerned, or None.
        offset: The byte offset within that file after decompression, or None.
        record: The record's number within that file, or None.
    """

    def __init__(
        self,
        message: str,
        kind: str = "invalid_argument",
        path: str | None = None,
        offset: int | None = None,
        record: int | None = None,
    ) -> None:
        super().__init__(printable(message))
        self.kind = kind
        self.path = path
        self.offset = offset
        self.record = record

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.args[0], self.kind, self.path, self.offset, self.record)
        return type(self), fields, self.__dict__


class NotFoundError(Error, FileNotFoundError):
    def __new__(cls, message: str, *_: object, **__: object) -> "NotFoundError":
        # OSError would take further arguments for an errno and a file name.
        return super().__new__(cls, message)


class ArgumentError(Error, ValueError):
    pass


class ArgumentTypeError(ArgumentError, TypeError):
    pass


class RangeError(Error, IndexError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class DataWarning(UserWarning):
    """Warns that data was skipped or rounded, or that reading it will be slow."""


class Damage(NamedTuple):
    """A range of a file that could not be read."""

    path: str
    offset: int | None
    size: int
    record: int | None
    records_lost: int | None
    kind: str
    cause: str


_CLASSES: dict[str, type[Error]] = {
    "not_found": NotFoundError,
    "invalid_argument": ArgumentError,
    "out_of_range": RangeError,
}


def make_error(
    message: str, kind: str, path: str | None, offset: int | None, record: int | None
) -> Error:
    return _CLASSES.get(kind, Error)(message, kind, path, offset, record)


def warn(message: str) -> None:
    """Issues a DataWarning that points to the user's line which called the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), DataWarning, stacklevel=level)
