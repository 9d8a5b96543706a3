import re

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from peers.samples import command, ids_of, write_ids

LARGE = [np.random.default_rng(i).bytes(1 << 20) for i in range(25)]  # Several upload parts.


def write_large(url):
    with rm.Writer(url) as writer:
        for record in LARGE:
            writer.write(record)


@pytest.mark.parametrize("name", ["a.tfrecord.gz", "a.parquet"])
def test_shards_appear_on_close(bucket, name):
    with rm.Writer(f"{bucket.url}/out/{name}", shard_size=40) as writer:
        writer.write_batch({"id": np.arange(100)})
        assert bucket.objects() == []
    assert bucket.objects() == [f"out/a-0000{i}-of-00003{name[1:]}" for i in range(3)]
    assert ids_of(rm.open(f"{bucket.url}/out").batches(30)) == list(range(100))


def test_flush_and_append(bucket):
    with rm.Writer(f"{bucket.url}/a.tfrecord", shard_size=2) as writer:
        writer.write_batch({"id": np.arange(3)})
        writer.flush()
        assert bucket.objects() == ["a-00000.tfrecord", "a-00001.tfrecord"]
    assert bucket.objects() == ["a-00000-of-00002.tfrecord", "a-00001-of-00002.tfrecord"]
    with rm.Writer(f"{bucket.url}/a-00001-of-00002.tfrecord", append=True) as writer:
        writer.write({"id": 3})
    assert ids_of(rm.open(bucket.url).batches(4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("fault", [503, "drop"])
def test_an_upload_outlasts_passing_faults(bucket, proxy, fault):
    def step(request):
        return request.method, re.sub("uploadId=[^&]*", "", request.target)

    proxy.fault = lambda r: fault if list(map(step, proxy.log)).count(step(r)) == 1 else None
    write_large(f"{bucket.url}/a.tfrecord")
    proxy.fault = lambda request: None
    assert pa.table(rm.open(f"{bucket.url}/a.tfrecord"))["record"].to_pylist() == LARGE


@pytest.mark.parametrize(("part", "abort"), [(2, None), (2, 403), (3, None)])
def test_a_failed_upload_leaves_the_old_object(bucket, proxy, part, abort):
    url = bucket.put("a.tfrecord", b"old")
    proxy.fault = lambda r: (
        403 if f"partNumber={part}" in r.target else abort if r.method == "DELETE" else None
    )
    with pytest.raises(rm.Error, match="access is denied"):
        write_large(url)
    assert bucket.get("a.tfrecord") == b"old"
    assert part == 3 or "DELETE" in [request.method for request in proxy.log]


def test_convert_from_bucket_to_bucket(bucket, tmp_path):
    url = bucket.upload(write_ids(tmp_path / "a.tfrecord", 1000))
    command("convert", url, "-o", f"{bucket.url}/out/a.parquet", "--shards", 2)
    assert ids_of(rm.open(f"{bucket.url}/out").batches(100)) == list(range(1000))
    failed = command("convert", url, "-o", f"{url}/a.tfrecord", status=2)
    assert "overwrite" in failed.stderr


@pytest.mark.parametrize("options", [{}, {"shard_size": 5}])
def test_a_folder_is_no_output(bucket, options):
    url = f"{bucket.url}/out/"
    with pytest.raises(rm.Error, match="not a folder"), rm.Writer(url, **options) as writer:
        writer.write({"id": 1})
    assert bucket.objects() == []
