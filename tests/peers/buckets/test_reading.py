import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import recordmill as rm
from helpers import write_jsonl
from peers.samples import command, ids_of, write_ids


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz", "a.jsonl", "a.parquet"])
def test_order_and_state_are_those_of_a_local_copy(bucket, tmp_path, name):
    folder = write_ids(tmp_path / name, 30_000, 100, shard_size=10_000)
    local, remote = rm.open(folder), rm.open(bucket.upload(folder))
    assert pa.table(remote).equals(pa.table(local))
    assert remote[12_345]["id"] == 12_345
    assert remote.take([29_999, 3, 4])["id"].tolist() == [29_999, 3, 4]

    here, there, resumed = (data.batches(500, shuffle=True) for data in (local, remote, remote))
    batches = iter(here)
    assert ids_of([next(batches)]) == ids_of([next(iter(there))])
    assert here.state_dict() == there.state_dict()
    resumed.load_state_dict(here.state_dict())
    assert ids_of(resumed) == ids_of(batches)


@pytest.mark.parametrize("shards", [2, 12])  # Few are asked for one by one, and many by a listing.
def test_a_brace_pattern_of_tars(bucket, tmp_path, shards):
    for shard in range(shards):
        with rm.Writer(tmp_path / f"{shard:03}.tar") as writer:
            writer.write_batch({"id": range(10 * shard, 10 * shard + 10)})
    url = bucket.upload(tmp_path)
    data = rm.open(f"{url}/{{000..{shards - 1:03}}}.tar")
    assert sorted(ids_of(data.batches(7, shuffle=True))) == list(range(10 * shards))
    with pytest.raises(rm.Error, match=f"is missing: .*/{shards:03}.tar"):
        rm.open(f"{url}/{{000..{shards:03}}}.tar")


def test_single_zstd_frames_shuffle_as_a_local_copy_does(bucket, tmp_path):
    for first in (0, 1000):
        rows = ({"id": n, "text": "x" * 20_000} for n in range(first, first + 1000))
        write_jsonl(tmp_path / f"{first}.jsonl.zst", rows, "zstd")
    here, there = (
        ids_of(rm.open(source).batches(50, shuffle=True, window="12MiB"))
        for source in (tmp_path, bucket.upload(tmp_path))
    )
    assert here == there and sorted(there) == list(range(2000))


def test_every_way_to_name_objects(bucket, tmp_path):
    folder = write_ids(tmp_path / "a.tfrecord", 30, shard_size=10)
    url = bucket.upload(folder, "my data/größe=1+1")
    first = f"{url}/a-00000-of-00003.tfrecord"
    listed = [first.replace("00000", f"0000{i}") for i in range(3)]
    for source in (
        url,
        f"{url}/",
        f"{url}/a-*",
        f"{url}/a@3.tfrecord",
        f"{bucket.url}/**/*",
        listed,
    ):
        assert ids_of(rm.open(source).batches(7)) == list(range(30)), source
    assert ids_of(rm.stream(url, batch_size=7)) == list(range(30))
    assert rm.detect(first) == "tfrecord"
    assert rm.open(url).locate(0).file == first


def test_storage_options_name_the_endpoint(bucket, proxy, tmp_path, monkeypatch):
    url = bucket.upload(write_ids(tmp_path / "a.tfrecord", 5))
    monkeypatch.undo()  # The environment now names a closed port.
    assert (
        len(rm.open(url, storage_options={"endpoint_url": proxy.url, "region": "eu-west-3"})) == 5
    )
    assert all(b"/eu-west-3/s3/" in request.head for request in proxy.log)
    assert command("count", url, "--endpoint-url", proxy.url).stdout.split() == ["5"]


def test_tfds_folder(bucket, shared_data):
    folder = next(shared_data.rglob("features.json")).parent
    split = json.loads((folder / "dataset_info.json").read_text())["splits"][0]["name"]
    remote = rm.open(bucket.upload(folder), split=split)
    assert pa.table(remote).equals(pa.table(rm.open(folder, split=split)))


def test_listing_goes_past_a_thousand_objects(bucket, proxy, tmp_path):
    record = (write_ids(tmp_path / "one.tfrecord", 1) / "one.tfrecord").read_bytes()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: bucket.put(f"d/a-{i:05}-of-01100", record), range(1100)))
    assert len(rm.open(f"{bucket.url}/d/a-*")) == 1100
    assert any("continuation-token" in request.target for request in proxy.log)


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz"])
def test_ranks_together_fetch_the_data_about_once(bucket, index_bucket, proxy, tmp_path, name):
    """The window is smaller than the data, since every rank reads all of data that fits in it."""
    folder = write_ids(tmp_path / name, 60_000, 600, shard_size=30_000)
    url, size = bucket.upload(folder), sum(path.stat().st_size for path in folder.iterdir())
    command("index", url, "-o", index_bucket.url)
    proxy.log.clear()
    ids = []
    for rank in range(4):
        data = rm.open(url, index=index_bucket.url)
        ids += ids_of(data.batches(512, shuffle=True, window="32MiB", rank=rank, world_size=4))
    assert sorted(ids) == list(range(60_000))
    assert size <= sum(request.received for request in proxy.log) <= 1.25 * size


def test_reading_ahead_keeps_to_the_memory_budget(bucket, proxy, tmp_path):
    data = rm.open(bucket.upload(write_ids(tmp_path / "a.tfrecord", 40_000, 600)))
    proxy.log.clear()
    batches = iter(data.batches(16, memory=16 << 20))
    next(batches)
    assert len(data.take([0])["id"]) == 1  # Gives the fetches time to go out.
    assert len(proxy.log) > 4
    assert sum(request.received for request in proxy.log) <= 18 << 20


FORKS = """
import os, sys, recordmill as rm
data = rm.open(sys.argv[1])
batches = iter(data.batches(100, shuffle=True, window=1 << 20))
for turn in range(8):
    next(batches)  # Fetches are under way at each fork, and at the exit.
    if (child := os.fork()) == 0:
        sys.exit(int(data[turn * 1000]["id"] != turn * 1000))
    assert data[turn]["id"] == turn
    assert (status := os.waitpid(child, 0)[1]) == 0, status
"""


def test_fork_and_exit_with_requests_under_way(bucket, proxy, tmp_path):
    url = bucket.upload(write_ids(tmp_path / "a.tfrecord", 40_000, 300))
    rm.open(url)
    proxy.delay = 0.02
    done = subprocess.run([sys.executable, "-c", FORKS, url], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.decode()) == (0, "")


def test_the_cpp_command_reads_a_bucket_and_exits_cleanly(bucket, tmp_path, pytestconfig):
    url = bucket.upload(write_ids(tmp_path / "a.tfrecord", 5))
    program = pytestconfig.rootpath / "build/release/recordmill"
    done = subprocess.run([program, "count", url], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [b"5"], b"")


def test_verify_finds_damage(bucket, tmp_path):
    content = bytearray((write_ids(tmp_path / "a.tfrecord", 100) / "a.tfrecord").read_bytes())
    command("verify", bucket.put("good", content))
    content[len(content) // 2] ^= 1
    assert f"{bucket.url}/bad" in command("verify", bucket.put("bad", content), status=3).stdout


def test_an_object_that_marks_a_folder_is_not_read_in_its_place(bucket):
    bucket.put("train", b"")
    with pytest.raises(FileNotFoundError, match="no record files"):
        rm.open(f"{bucket.url}/train/")
