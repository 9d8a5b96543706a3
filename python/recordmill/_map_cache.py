"""The folder in which `Dataset.map` keeps its columns.

    map.json               the Plan
    part-000000.parquet    the columns of `part_rows` rows; it appears whole or not at all
    complete               says that all parts are there, and have one schema

A process holds a lock on `.NAME.lock` while it makes NAME. The system frees a lock whose process
has died, so whatever is missing and not locked is there to be taken.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from recordmill._errors import ArgumentError, Error
from recordmill._json import is_json_text, json_column

_PLAN = "map.json"
_COMPLETE = "complete"
# Parts are single batches, until there would be more than this many; they then grow, to a point.
_MOST_PARTS = 4096
_MOST_BATCHES_PER_PART = 64


@dataclass(frozen=True)
class Plan:
    """How the rows are divided into parts. The first run fixes this for all later ones."""

    fingerprint: str
    rows: int
    batch_size: int
    part_rows: int
    version: int = 1

    @staticmethod
    def make(fingerprint: int, rows: int, batch_size: int) -> "Plan":
        batches = min(rows // (batch_size * _MOST_PARTS) + 1, _MOST_BATCHES_PER_PART)
        return Plan(f"{fingerprint:016x}", rows, batch_size, batches * batch_size)

    @property
    def parts(self) -> range:
        """The numbers of the parts. Empty data has one part too, which holds the schema."""
        return range(max(1, -(-self.rows // self.part_rows)))

    def rows_of(self, part: int) -> range:
        return range(self.rows)[part * self.part_rows : (part + 1) * self.part_rows]


def common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """The types that hold what the function gave for several batches."""
    names = schemas[0].names
    for schema in schemas:
        if set(schema.names) != set(names):
            raise Error(
                f"the function gave the columns {names} for some rows and {schema.names} for "
                "others; it must always give the same",
                "schema",
            )
    fields = []
    for name in names:
        each = [schema.field(name) for schema in schemas]
        try:
            if as_json := [field for field in each if is_json_text(field)]:
                fields.append(as_json[0])
            else:
                alone = [pa.schema([field]) for field in each]
                fields.append(pa.unify_schemas(alone, promote_options="permissive")[0])
        except pa.ArrowException as cause:
            kinds = ", ".join(sorted({str(field.type) for field in each}))
            raise Error(
                f"the function gave column {name!r} as each of: {kinds}", "schema"
            ) from cause
    return pa.schema(fields)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Casts the table to `schema`, which is the `common_schema` of its own and others."""
    columns = []
    for field in schema:
        column = table[field.name]
        try:
            if is_json_text(field) and not is_json_text(table.field(field.name)):
                column = json_column(field.name, column.to_pylist())[1]
            columns.append(column.cast(field.type))
        except (pa.ArrowException, TypeError, ValueError) as cause:
            raise Error(f"column {field.name!r}: {cause}", "schema") from cause
    return pa.Table.from_arrays(columns, schema=schema)


class MapCache:
    def __init__(self, folder: Path, wanted: Plan) -> None:
        """Takes the folder's plan, or else stores `wanted`. Refuses a plan for other data."""
        self.folder = folder
        if not self.is_begun(folder):
            self._start(wanted)
        try:
            self.plan = Plan(**json.loads((folder / _PLAN).read_text()))
        except (ValueError, TypeError) as cause:
            raise self.refusal(f"its {_PLAN} is damaged", "corrupt") from cause
        if self.plan.version != wanted.version:
            raise self.refusal("it is from a later release", "unsupported")
        if (self.plan.fingerprint, self.plan.rows) != (wanted.fingerprint, wanted.rows):
            raise self.refusal(
                f"it was made from other data ({self.plan.rows} rows with the fingerprint "
                f"{self.plan.fingerprint}, not {wanted.rows} with {wanted.fingerprint})"
            )

    @staticmethod
    def is_begun(folder: Path) -> bool:
        return (folder / _PLAN).exists()

    def refusal(self, cause: str, kind: str = "changed") -> Error:
        message = (
            f"{self.folder}: cannot use this cache: {cause}; delete it, or name another folder"
        )
        return Error(message, kind, str(self.folder))

    def path(self, part: int) -> Path:
        return self.folder / f"part-{part:06}.parquet"

    def finished_parts(self) -> list[int]:
        names = set(os.listdir(self.folder))
        return [part for part in self.plan.parts if self.path(part).name in names]

    def is_complete(self) -> bool:
        whole = len(self.finished_parts()) == len(self.plan.parts)
        return whole and (self.folder / _COMPLETE).exists()

    @contextlib.contextmanager
    def claim(self, path: Path, wait: bool) -> Iterator[bool]:
        """Yields whether the caller should make `path`: it is missing, and nobody is making it."""
        if path.exists():
            yield False
            return
        lock = self.folder / f".{path.name}.lock"
        with lock.open("w") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                yield False
                return
            try:
                yield not path.exists()
            finally:
                # Closing is not enough, since a process that the function forked shares the lock.
                fcntl.flock(held, fcntl.LOCK_UN)
        # Whoever still gets this lock, or a new one of its name, finds the file and leaves it.
        if path.exists():
            lock.unlink(missing_ok=True)

    def read(self, part: int) -> pa.Table:
        with self._opened(part) as file:
            return file.read(use_threads=False)

    def schema(self, part: int) -> pa.Schema:
        with self._opened(part) as file:
            return file.schema_arrow

    @contextlib.contextmanager
    def _opened(self, part: int) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.path(part), page_checksum_verification=True) as file:
                yield file
        except (pa.ArrowException, OSError) as cause:
            path = str(self.path(part))
            raise Error(
                f"{path}: {cause}; delete it, and it is made again", "corrupt", path
            ) from cause

    def write(self, part: int, table: pa.Table, groups: list[int]) -> None:
        """Stores one part. `groups` gives the number of rows in each of its row groups."""
        (self.folder / _COMPLETE).unlink(missing_ok=True)
        with (
            self._publishing(self.path(part)) as file,
            pq.ParquetWriter(file, table.schema, write_page_checksum=True) as writer,
        ):
            for rows in groups:
                writer.write_table(table.slice(0, rows))
                table = table.slice(rows)

    def complete(self) -> None:
        """Gives all parts one schema. They must all be there."""
        with self.claim(self.folder / _COMPLETE, wait=True) as mine:
            if not mine:
                return
            schemas = [self.schema(part) for part in self.plan.parts]
            common = common_schema(schemas)
            for part, schema in enumerate(schemas):
                if not schema.equals(common, check_metadata=True):
                    footer = pq.read_metadata(self.path(part))
                    groups = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
                    self.write(part, conformed(self.read(part), common), groups)
            (self.folder / _COMPLETE).touch()

    def _start(self, plan: Plan) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        names = [name for name in os.listdir(self.folder) if not name.startswith(".")]
        if names and not self.is_begun(self.folder):
            raise ArgumentError(
                f"{self.folder} holds other files, such as {min(names)}; "
                "`cache` must be a new or empty folder, or one that map() has filled"
            )
        with self.claim(self.folder / _PLAN, wait=True) as mine:
            if mine:
                with self._publishing(self.folder / _PLAN) as file:
                    file.write(json.dumps(asdict(plan)).encode())

    @contextlib.contextmanager
    def _publishing(self, path: Path) -> Iterator[BinaryIO]:
        """Yields a temporary file, and then renames it to `path`. The caller holds its lock."""
        partial = self.folder / f".{path.name}.partial"
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
