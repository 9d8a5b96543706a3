"""Where rows and chunks lie. Offsets and sizes count uncompressed bytes."""

import json
from typing import Any, NamedTuple


class _Place(NamedTuple):
    file: str
    offset: int
    size: int
    chunk: int


class Location(_Place):
    """A row's (file, offset, size, chunk).

    `record` is its number within the file, and `samples` its length where rows are sequences.
    """

    record: int
    samples: int | None


def make_location(fields: tuple[str, int, int, int, int, int | None]) -> Location:
    location = Location(*fields[:4])
    location.record, location.samples = fields[4:]
    return location


class FoundRow(int):
    """A row's number that also has the attributes of its Location."""

    file: str
    offset: int
    size: int
    chunk: int
    record: int
    samples: int | None


def found_row(number: int, location: Location) -> FoundRow:
    row = FoundRow(number)
    vars(row).update(location._asdict(), **vars(location))
    return row


class Chunk(NamedTuple):
    """A run of rows that is read, and shuffled, as a unit."""

    file: str
    offset: int
    size: int
    records: int
    samples: int | None


def make_metadata(format: str, payload: str, files: list[str], more: str) -> dict[str, Any]:
    """`more` is what the format adds, as JSON."""
    return {"format": format, "payload": payload, "files": files, **json.loads(more)}
