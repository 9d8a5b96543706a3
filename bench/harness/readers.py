"""The workloads as NumPy batches, through each of the other libraries."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from harness.workloads import Workload

Batch = dict[str, Any]
Pass = Callable[[], Iterable[Batch]]  # Each call starts the data anew.


class TfData:
    """One of three ways to run tf.data. Make it before TensorFlow runs anything.

    "defaults" is a serial pipeline with TensorFlow's own options. "one thread" also has a single
    intra-op and inter-op thread, and no autotuning, parallel map or injected prefetch. "AUTOTUNE"
    reads, maps and prefetches in parallel.
    """

    def __init__(self, pipeline: str) -> None:
        import tensorflow as tf

        self.parallel_calls = tf.data.AUTOTUNE if pipeline == "AUTOTUNE" else None
        self.options = tf.data.Options()
        if pipeline == "one thread":
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(1)
            self.options.autotune.enabled = False
            self.options.experimental_optimization.map_parallelization = False
            self.options.experimental_optimization.inject_prefetch = False

    def records(self, paths: list[str]) -> Any:
        import tensorflow as tf

        return tf.data.TFRecordDataset(
            paths,
            compression_type="GZIP" if paths[0].endswith(".gz") else "",
            buffer_size=1 << 18,  # The fastest size, by trial.
            num_parallel_reads=self.parallel_calls,
        )

    def parsed(self, records: Any, workload: Workload, batch_size: int) -> Any:
        """Batches first, since `parse_example` is much faster on a batch than on its records."""
        return self.finished(
            records.batch(batch_size).map(tf_parser(workload), self.parallel_calls)
        )

    def finished(self, batches: Any) -> Any:
        if self.parallel_calls:
            batches = batches.prefetch(self.parallel_calls)
        return batches.with_options(self.options)


def tf_parser(workload: Workload) -> Callable[[Any], Batch]:
    import tensorflow as tf

    spec = {}
    for name, column in workload.columns.items():
        dtype = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string}[column.kind]
        if column.length is None:
            spec[name] = tf.io.RaggedFeature(dtype)
        else:
            shape = [] if column.length == 1 else [column.length]
            spec[name] = tf.io.FixedLenFeature(shape, dtype, 0 if column.absent else None)

    def parse(payloads: Any) -> Batch:
        # Plain tensors reach NumPy faster than ragged ones.
        return {
            name: (value.values, value.row_splits) if isinstance(value, tf.RaggedTensor) else value
            for name, value in tf.io.parse_example(payloads, spec).items()
        }

    return parse


def _collate(rows: Iterable[Batch], workload: Workload) -> Iterator[Batch]:
    zeros = {"float": np.zeros(1, np.float32), "int64": np.zeros(1, np.int64)}
    rows = iter(rows)
    while group := list(itertools.islice(rows, workload.batch_size)):
        batch = {}
        for name, column in workload.columns.items():
            zero = zeros.get(column.kind)
            values = [row.get(name, zero) for row in group]
            if column.kind != "bytes" and column.length is not None:
                values = np.concatenate(values).reshape(len(group), -1)
            batch[name] = values
        yield batch


def tfrecord_package(path: str, workload: Workload, count: int) -> Pass:
    from tfrecord.reader import example_loader

    compression = "gzip" if path.endswith(".gz") else None
    return lambda: _collate(
        itertools.islice(example_loader(path, None, compression_type=compression), count), workload
    )


def rustfrecord(path: str, workload: Workload, count: int) -> Pass:
    from rustfrecord import Reader

    return lambda: _collate(
        itertools.islice(Reader(path, compressed=path.endswith(".gz")), count), workload
    )


def tfx_bsl(path: str, workload: Workload, count: int, tf_data: TfData) -> Pass:
    from tensorflow_metadata.proto.v0 import schema_pb2
    from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

    schema = schema_pb2.Schema()
    for name, column in workload.columns.items():
        schema.feature.add(name=name, type=column.kind.upper().removesuffix("64"))
    decoder = ExamplesToRecordBatchDecoder(schema.SerializeToString())
    payloads = tf_data.finished(tf_data.records([path]).take(count).batch(workload.batch_size))

    def to_numpy(lists: Any, name: str) -> Any:
        column, values = workload.columns[name], lists.values.to_numpy(zero_copy_only=False)
        if column.length is None:
            return values, lists.offsets.to_numpy()
        if column.absent:
            filled = np.zeros(len(lists), values.dtype)
            filled[lists.is_valid().to_numpy(zero_copy_only=False)] = values
            return filled
        return values if column.length == 1 else values.reshape(len(lists), -1)

    def batches() -> Iterator[Batch]:
        for group in payloads.as_numpy_iterator():
            decoded = decoder.DecodeBatch(group.tolist())
            yield {name: to_numpy(decoded[name], name) for name in workload.columns}

    return batches


def to_array_record(path: str, target: str, count: int, tf_data: TfData) -> int:
    """One record a group, as random access needs; compressed if the source is."""
    from array_record.python.array_record_module import ArrayRecordWriter

    codec = "zstd" if path.endswith(".gz") else "uncompressed"
    writer = ArrayRecordWriter(target, f"group_size:1,{codec}")
    groups = tf_data.finished(tf_data.records([path]).take(count).batch(256))
    for group in groups.as_numpy_iterator():
        for payload in group:
            writer.write(payload)
    writer.close()
    return count


def grain(array_record: str, workload: Workload) -> Pass:
    """Grain has no batch parser, so it gets TensorFlow's."""
    import grain
    import tensorflow as tf

    parse = tf.function(tf_parser(workload), input_signature=[tf.TensorSpec([None], tf.string)])
    batches = (
        grain.MapDataset.source(grain.sources.ArrayRecordDataSource(array_record))
        .shuffle(seed=7)
        .batch(workload.batch_size, batch_fn=list)
        .map(lambda group: tf.nest.map_structure(np.asarray, parse(tf.constant(group))))
    )
    return lambda: batches.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
