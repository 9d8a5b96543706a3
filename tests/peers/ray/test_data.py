import os

import numpy as np
import pyarrow as pa
import pytest
import ray

import recordmill as rm
import recordmill.ray
from peers.samples import ids_of, write_ids


def blocks_of(data):
    return ray.get(data.to_arrow_refs())


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet", "a.recordio", "a.rec", "a.ctf"])
def test_rows_equal_those_of_open(tmp_path, name):
    with rm.Writer(tmp_path / name) as writer:
        for number in range(200):
            columns = {"id": number, "x": [0.5, number]}
            writer.write(b"%d" % number if ".rec" in name else columns)
    data = recordmill.ray.read(tmp_path / name, override_num_blocks=1)
    assert pa.concat_tables(blocks_of(data)).equals(pa.table(rm.open(tmp_path / name)))


def test_one_gzip_file_spreads_over_tasks(tmp_path):
    path = write_ids(tmp_path / "a.tfrecord.gz", 20_000, 600) / "a.tfrecord.gz"
    tasks = recordmill.ray.RecordmillDatasource(rm.open(path)).get_read_tasks(100)
    assert [task.metadata.num_rows for task in tasks] == [c.records for c in rm.open(path).chunks]
    assert len(tasks) > 4
    data = recordmill.ray.read(path, override_num_blocks=4, columns=["id"])
    assert sorted(ids_of(data.iter_batches())) == list(range(20_000))


def test_small_data_gets_a_few_blocks_for_each_cpu(tmp_path):
    write_ids(tmp_path / "a.tfrecord", 3000, shard_size=100)
    data = recordmill.ray.read(tmp_path).materialize()
    assert (data.num_blocks(), data.count()) == (8, 3000)


def test_counts_and_selections_reach_the_reader(tmp_path):
    path = write_ids(tmp_path / "a.tfrecord", 1000) / "a.tfrecord"
    # The tokens do not fit, so this works only while they are never decoded.
    features = {"id": rm.Feature("int64", shape=()), "tokens": rm.Feature("int8", shape=(8,))}
    data = recordmill.ray.read(path, features=features)
    assert (data.count(), data.schema().names) == (1000, ["id", "tokens"])
    assert sorted(ids_of(data.select_columns(["id"]).iter_batches())) == list(range(1000))
    with pytest.raises(Exception, match=r"a\.tfrecord.*record \d+"):
        data.take_all()


def test_views_and_empty_data(tmp_path):
    data = rm.open(write_ids(tmp_path / "a.tfrecord", 100))
    assert sorted(ids_of(recordmill.ray.read(data[10:20]).iter_batches())) == list(range(10, 20))
    assert recordmill.ray.read(data[:0]).take_all() == []


def test_a_retried_write_repeats_nothing(tmp_path):
    marker = tmp_path / "died"

    class DiesAfterWriting(recordmill.ray.RecordmillDatasink):
        def write(self, blocks, ctx):
            paths = super().write(blocks, ctx)
            if ctx.task_idx == 1 and not marker.exists():
                marker.touch()
                os._exit(1)
            return paths

    sink = DiesAfterWriting(str(tmp_path / "out/a.tfrecord"), None, {})
    ray.data.range(1000, override_num_blocks=4).write_datasink(sink)
    assert marker.exists() and len(sink.paths) == 4
    assert sorted(ids_of(rm.open(tmp_path / "out").batches(100))) == list(range(1000))


def test_write_round_trip_and_old_shards(tmp_path):
    source = write_ids(tmp_path / "in/a.tfrecord", 1000, shard_size=250)
    paths = recordmill.ray.write(recordmill.ray.read(source), tmp_path / "out/a.tfrecord.gz")
    assert pa.table(rm.open(paths)).sort_by("id").equals(pa.table(rm.open(source)))
    with pytest.raises(FileExistsError, match="a-00000"):
        recordmill.ray.write(ray.data.range(5), tmp_path / "out/a.tfrecord.gz")


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_arrays_are_written_alike_whether_or_not_a_block_has_one_length(tmp_path, name):
    def tokenize(row):
        tokens = np.arange([2, 2, 1, 3][row["id"]])
        return {"id": row["id"], "tokens": tokens}

    data = ray.data.range(4, override_num_blocks=2).map(tokenize)
    table = pa.table(rm.open(recordmill.ray.write(data, tmp_path / name))).sort_by("id")
    assert table.to_pydict() == {"id": [0, 1, 2, 3], "tokens": [[0, 1], [0, 1], [0], [0, 1, 2]]}


def test_tensors_keep_their_shape_both_ways(tmp_path):
    tensors = np.arange(60, dtype=np.float32).reshape(10, 2, 3)
    paths = recordmill.ray.write(ray.data.from_numpy(tensors), tmp_path / "in/a.parquet")
    assert np.array_equal(rm.open(paths).take(range(10))["data"], tensors)
    data = recordmill.ray.read(rm.open(paths)[3:], override_num_blocks=1)
    batch = data.take_batch(7)["data"]
    assert batch.dtype == np.float32 and np.array_equal(batch, tensors[3:])
    again = recordmill.ray.write(data, tmp_path / "out/a.parquet")
    assert np.array_equal(rm.open(again).take(range(7))["data"], tensors[3:])


def test_write_refuses_objects_and_folders(tmp_path):
    objects = ray.data.range(2).map(lambda row: {"path": tmp_path})
    with pytest.raises(Exception, match="'path' holds Python objects"):
        recordmill.ray.write(objects, tmp_path / "a.tfrecord")
    with pytest.raises(rm.Error, match="not a folder"):
        recordmill.ray.write(ray.data.range(2), f"{tmp_path}/")
