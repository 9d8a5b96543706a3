"""Folders with conventions of their own, in a bucket."""

import pyarrow as pa
import pyarrow.parquet as pq

import recordmill as rm
from arrayrecord_files import write_arrayrecord
from arrow_files import write_arrow, write_saved_dict
from mds_files import write_index, write_shard
from peers.samples import ids_of


def test_a_saved_folder_shuffles_as_a_local_copy_does(bucket, tmp_path):
    write_saved_dict(tmp_path, train={"id": [0]}, test={"id": [-1]})
    texts = pa.array([str(n) * (n % 9) for n in range(200_000)], pa.string_view())
    table = pa.table({"id": range(200_000), "text": texts})
    write_arrow(tmp_path / "train/data-00000-of-00001.arrow", table, 150_000)
    url = bucket.upload(tmp_path)
    local = rm.open(tmp_path, split="train")
    for _ in ("listed", "from the index"):
        remote = rm.open(url, split="train")
        assert pa.table(remote).to_pydict() == table.to_pydict()
        assert remote[170_008] == local[170_008]
    here, there = (ids_of(data.batches(5000, shuffle=True)) for data in (local, remote))
    assert here == there


def test_partitions_become_columns(bucket, tmp_path):
    table = pa.table({"id": [0, 1], "day": [7, 8]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["day"])
    url = bucket.upload(tmp_path)
    assert list(rm.open(url)) == list(rm.open(f"{url}/**")) == table.to_pylist()


def test_a_merged_mds_index_shuffles_as_a_local_copy_does(bucket, tmp_path):
    rows, folder = [{"id": n} for n in range(3000)], tmp_path / "train"
    entries = [
        write_shard(folder, "1/shard.00000.mds", {"id": "int"}, rows[:1000]),
        write_shard(folder, "0/shard.00000.mds", {"id": "int"}, rows[1000:], "br", ["sha1"]),
    ]
    local = rm.open(write_index(folder, entries))
    remote = rm.open(bucket.upload(tmp_path), split="train")
    assert pa.table(remote).to_pylist() == rows
    here, there = (ids_of(data.batches(500, shuffle=True)) for data in (local, remote))
    assert here == there


def test_arrayrecord_is_read_by_its_footer(bucket, tmp_path):
    records = [b"\xff%d" % n * 99 for n in range(3000)]
    write_arrayrecord(tmp_path / "a.array_record", records, codec="zstd")
    remote = rm.open(bucket.upload(tmp_path))
    assert remote[2999]["record"] == records[2999]
    shuffled = [record for batch in remote.batches(500, shuffle=True) for record in batch["record"]]
    assert sorted(shuffled) == sorted(records)
