"""Recordmill as a source and a sink for Ray Data. Needs the extra `recordmill[ray]`."""

import functools
import os
import pickle
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import ray.data
from ray.data.block import BlockAccessor, BlockMetadata

import recordmill as rm
from recordmill import _core
from recordmill._options import storage
from recordmill._ray_tensors import tensor_schema, with_tensors, without_tensors

__all__ = ["read", "write"]

_BLOCK_BYTES = 32 << 20
_BLOCKS_A_CPU = 4


def read(
    source: Any,
    *,
    override_num_blocks: int | None = None,
    concurrency: int | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """The rows of `recordmill.open(source, **options)`, or of an open data set, in Ray Data.

    Tasks are runs of chunks, so one large file spreads over many. On several machines, pass an
    `index` that all of them can reach; each builds its own otherwise.
    """
    if isinstance(source, rm.Dataset) and options:
        raise TypeError(f"the data set is already open, so {', '.join(options)} cannot apply")
    data = source if isinstance(source, rm.Dataset) else rm.open(source, **options)
    return ray.data.read_datasource(
        RecordmillDatasource(data),
        override_num_blocks=_blocks(data) if override_num_blocks is None else override_num_blocks,
        concurrency=concurrency,
        ray_remote_args=ray_remote_args,
    )


def _blocks(data: rm.Dataset) -> int | None:
    """Ray's own choice for small data is 200 blocks, each of which takes longer to schedule than
    to read. For large data it is left to Ray."""
    if not ray.is_initialized():
        ray.init()
    size = sum(size for _, _, size in _core.split_by_chunk(data._core, 1))
    wanted = max(_BLOCKS_A_CPU * int(ray.cluster_resources().get("CPU", 1)), size // _BLOCK_BYTES)
    if wanted >= ray.data.DataContext.get_current().read_op_min_num_blocks:
        return None
    return max(1, len(_core.split_by_chunk(data._core, max(wanted, 1))))


def write(
    data: ray.data.Dataset,
    path: str | os.PathLike[str],
    *,
    min_rows_per_file: int | None = None,
    concurrency: int | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> list[str]:
    """Writes one file per task: "train.tfrecord" becomes "train-00000.tfrecord" and so on.

    `options` are those of `recordmill.Writer`. Returns the paths. Raises FileExistsError if the
    name already has shards.
    """
    if refused := {"append", "shard_size"} & options.keys():
        raise TypeError(f"{refused.pop()} cannot apply here; see min_rows_per_file")
    path = os.fspath(path)
    sink = RecordmillDatasink(
        path if "://" in path else os.path.join(os.getcwd(), path), min_rows_per_file, options
    )
    data.write_datasink(sink, concurrency=concurrency, ray_remote_args=ray_remote_args)
    return sink.paths


@functools.lru_cache(maxsize=4)
def _reopen(pickled: bytes, job: uuid.UUID) -> rm.Dataset:
    """Opens the data set once per worker and `job`, however many tasks the worker runs."""
    data: rm.Dataset = pickle.loads(pickled)
    return data


def _read_run(
    opened: tuple[bytes, uuid.UUID], columns: list[str], begin: int, end: int, size: int
) -> Iterator[pa.Table]:
    rows = max(1, min(end - begin, (end - begin) * _BLOCK_BYTES // size))
    data = _reopen(*opened).select(columns)[begin:end]
    for batch in data.batches(rows, output="arrow", threads=1, rank=0, world_size=1):
        yield with_tensors(pa.Table.from_batches([batch]))


class RecordmillDatasource(ray.data.Datasource):  # type: ignore[misc]
    def __init__(self, data: rm.Dataset) -> None:
        super().__init__()
        self._projection_map: dict[str, str] | None = None
        self._opened = (pickle.dumps(data), uuid.uuid4())

    def supports_projection_pushdown(self) -> bool:
        return True

    def estimate_inmemory_data_size(self) -> int:
        return sum(size for _, _, size in self._runs(1))

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ray.data.ReadTask]:
        schema = _reopen(*self._opened).schema
        # Ray counts rows by selecting no column, but cannot hold rows without one.
        columns = list(self._projection_map or schema.names)
        if self._projection_map == {}:
            columns = columns[:1]
        schema = tensor_schema(_reopen(*self._opened).select(columns).schema)
        return [
            ray.data.ReadTask(
                functools.partial(_read_run, self._opened, columns, begin, end, size),
                BlockMetadata(
                    num_rows=end - begin, size_bytes=size, input_files=None, exec_stats=None
                ),
                schema=schema,
                per_task_row_limit=per_task_row_limit,
            )
            for begin, end, size in self._runs(parallelism)
        ]

    def _runs(self, count: int) -> list[tuple[int, int, int]]:
        return _core.split_by_chunk(_reopen(*self._opened)._core, count)


class RecordmillDatasink(ray.data.Datasink):  # type: ignore[misc]
    def __init__(self, path: str, min_rows: int | None, options: dict[str, Any]) -> None:
        place = os.fsencode(path)
        if old := _core.existing_shards(place, storage(options.get("storage_options"), [place])):
            raise FileExistsError(f"{path} has shards already, such as {old[0]}; remove them first")
        self._path, self._min_rows, self._options = path, min_rows, options
        self.paths: list[str] = []

    @property
    def min_rows_per_write(self) -> int | None:
        return self._min_rows

    def write(self, blocks: Iterable[Any], ctx: Any) -> list[str]:
        tables = [BlockAccessor.for_block(block).to_arrow() for block in blocks]
        if not any(map(len, tables)):
            return []
        # A retry has the same number, and a file appears whole or not at all.
        path = _core.numbered_shard(os.fsencode(self._path), ctx.task_idx)
        if "://" not in path:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with rm.Writer(path, **self._options) as writer:
            for table in filter(len, tables):
                writer.write_batch(without_tensors(table))
        return [path]

    def on_write_complete(self, write_result: Any) -> None:
        self.paths = sorted(path for paths in write_result.write_returns for path in paths)
