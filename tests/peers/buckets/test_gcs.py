"""Anonymous only: with any other setting the client looks for real credentials."""

import pytest
from gcp_storage_emulator.server import create_server

import recordmill as rm
from harness.s3 import Proxy, free_port
from harness.tunnel import Tunnel
from peers.samples import ids_of
from served import failure


@pytest.fixture
def emulator():
    port = free_port()
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket"):
        yield port


@pytest.fixture
def gcs(emulator):
    with Proxy(emulator) as proxy:
        yield proxy


@pytest.fixture
def storage(gcs):
    return {"endpoint_url": gcs.url, "anonymous": True}


@pytest.fixture
def write(emulator):
    """Writes rows with these ids, around the proxy."""

    def write_object(key, ids, width=0, **options):
        direct = {"endpoint_url": f"http://127.0.0.1:{emulator}", "anonymous": True}
        with rm.Writer(f"gs://bucket/{key}", storage_options=direct, **options) as writer:
            writer.write_batch({"id": ids, "filler": [bytes(width)] * len(ids)})
        return f"gs://bucket/{key}"

    return write_object


def is_listing(request):
    return request.target.partition("?")[0].endswith("/o")


def test_write_index_and_read(storage, write):
    write("d/a.tfrecord", range(100), shard_size=40)
    for source in ("gs://bucket/d", "gs://bucket/d/a-*"):
        data = rm.open(source, storage_options=storage, index="gs://bucket/index")
        assert ids_of(data.batches(30)) == list(range(100))
        assert data[77]["id"] == 77


def test_missing(storage):
    for source in ("gs://bucket/none", "gs://none/*"):
        with pytest.raises(FileNotFoundError, match="gs://"):
            rm.open(source, storage_options=storage)


@pytest.mark.filterwarnings("ignore:.*left out these")
def test_listings_include_subfolders(storage, write, gcs):
    for number, key in enumerate(["a", "x/b", "x/y/c", "z/z/z/d"]):
        write(f"d/{key}.tfrecord", [number])
    write("d2/e.tfrecord", [4])
    expected = {"d/**/*.tfrecord": [0, 1, 2, 3], "d/*/*": [1], "**/[ce]*": [2, 4], "d/*.t*": [0]}
    for pattern, ids in expected.items():
        gcs.log.clear()
        data = rm.open(f"gs://bucket/{pattern}", storage_options=storage)
        assert sorted(ids_of(data.batches(9))) == ids
        listings = [request.target for request in gcs.log if is_listing(request)]
        assert not [target for target in listings if "%2Fx" in target]  # One listing tells all.


def test_partitions_in_subfolders(storage, write):
    for day in (1, 2):
        write(f"d/day={day}/a.parquet", [day])
    (batch,) = rm.open("gs://bucket/d", storage_options=storage).batches(9)
    assert list(batch["day"]) == [1, 2]


def test_an_empty_object_does_not_hide_the_folder_of_its_name(storage, write):
    write("d/train/a.tfrecord", range(5))
    rm.Writer("gs://bucket/d/train", format="tfrecord", storage_options=storage).close()
    for source in ("d/train", "d/train/*", "d/*/*", "d/*", "d/**/*"):
        assert len(rm.open(f"gs://bucket/{source}", storage_options=storage)) == 5


def test_a_glob_at_the_root_needs_no_right_to_the_bucket_itself(storage, write, gcs):
    write("a.tfrecord", range(5))
    gcs.fault = lambda r: 403 if r.target.partition("?")[0].endswith("/b/bucket") else None
    for source in ("gs://bucket/*.tfrecord", "gs://bucket"):
        assert len(rm.open(source, storage_options=storage)) == 5


@pytest.mark.parametrize(("status", "source"), [(403, "d"), (403, "d/*"), (403, "*/*"), (503, "d")])
def test_a_listing_that_fails_is_no_missing_folder(
    storage, write, gcs, monkeypatch, status, source
):
    monkeypatch.setenv("RECORDMILL_REMOTE_TIMEOUT", "1")  # The client then retries for 3 seconds.
    write("d/a.tfrecord", range(5))
    gcs.fault = lambda request: status if is_listing(request) else None
    error = failure(lambda: rm.open(f"gs://bucket/{source}", storage_options=storage))
    assert error.kind == "io" and ("denied" if status == 403 else "SlowDown") in str(error)


@pytest.mark.parametrize("fault", [503, 429, "drop", "cut"])
def test_transient_faults_are_retried(storage, write, gcs, fault):
    data = rm.open(write("a.tfrecord", range(100), 30_000), storage_options=storage)
    faults = iter([fault])
    gcs.fault = lambda request: next(faults, None)
    assert ids_of(data.batches(30)) == list(range(100))


def test_each_byte_is_sent_about_once(storage, write, gcs):
    url, size = write("a.tfrecord", range(400), 100_000), 40_000_000
    rm.open(url, storage_options=storage)
    assert sum(request.received for request in gcs.log) < 1.3 * size
    gcs.log.clear()
    assert len(ids_of(rm.open(url, storage_options=storage).batches(9, shuffle=True))) == 400
    assert sum(request.received for request in gcs.log) < 1.3 * size
    assert len(gcs.log) < 60  # The data has 40 chunks.


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_a_replaced_object(storage, write, name):
    data = rm.open(write(name, range(1000, 1100)), storage_options=storage)
    write(name, range(2000, 2100))
    assert failure(lambda: data[5]).kind == "changed"


def test_a_generation_that_is_gone_is_a_change(storage, write, gcs):
    data = rm.open(write("a.tfrecord", range(100)), storage_options=storage)
    write("a.tfrecord", range(200))
    gcs.fault = lambda r: 404 if "generation=" in r.target else None  # As the real server does.
    assert failure(lambda: data[5]).kind == "changed"


def test_proxy_variables(storage, write, gcs, monkeypatch):
    url = write("a.tfrecord", range(5))
    with Tunnel(int(gcs.url.rpartition(":")[2])) as tunnel:
        monkeypatch.setenv("http_proxy", tunnel.url)
        assert len(rm.open(url, storage_options=storage)) == 5 and tunnel.log
