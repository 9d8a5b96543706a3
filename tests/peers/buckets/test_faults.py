import itertools
import os
import pickle
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from peers.samples import command, ids_of, write_ids


@pytest.fixture
def url(bucket, tmp_path):
    return bucket.upload(write_ids(tmp_path / "a.tfrecord", 10_000, 100)) + "/a.tfrecord"


def failure(call):
    with pytest.raises(rm.Error) as caught:
        call()
    return caught.value


@pytest.mark.parametrize("fault", [503, 500, "drop", "cut", "stall"])
def test_passing_faults_are_retried(url, bucket, proxy, monkeypatch, fault):
    monkeypatch.setenv("RECORDMILL_REMOTE_TIMEOUT", "1")
    turns = itertools.cycle([fault, None, None])
    proxy.fault = lambda request: next(turns)
    assert ids_of(rm.open(f"{bucket.url}/data/*").batches(1000)) == list(range(10_000))


@pytest.mark.parametrize("rows", [[0], range(10_000)])
def test_retries_are_bounded_and_back_off(url, proxy, monkeypatch, rows):
    data = rm.open(url, on_error="skip")  # An outage is not damage.
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "3")
    proxy.log.clear()
    proxy.fault = lambda request: 503
    started = time.monotonic()
    error = failure(lambda: data.take(list(rows)))
    assert time.monotonic() - started >= 0.05 + 0.1 + 0.2
    assert (error.kind, error.path) == ("io", url)
    assert [request.head.count(b"bytes=0-") for request in proxy.log].count(1) == 4


def test_ctrl_c_ends_the_retries(url, proxy):
    proxy.fault = lambda request: 503
    script = "import sys, recordmill; recordmill.open(sys.argv[1])"
    environment = os.environ | {"RECORDMILL_REMOTE_RETRIES": "1000"}
    arguments = [sys.executable, "-c", script, url]
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE) as child:
        try:
            while len(proxy.log) < 2 and child.poll() is None:
                time.sleep(0.05)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


def test_denied(url, bucket, proxy, monkeypatch):
    for source in (url, f"{bucket.url}/data/*"):
        error = failure(lambda s=source: rm.open(s, storage_options={"anonymous": True}))
        assert error.kind == "io" and "access is denied" in str(error)
    assert len(proxy.log) == 2
    assert not any(b"authorization" in request.head.lower() for request in proxy.log)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    message = command("count", url, status=1).stderr
    assert "access is denied" in message and "a-wrong-secret" not in message


def test_denied_in_the_middle_of_a_small_read(url, proxy):
    data = rm.open(url)
    proxy.fault = lambda request: 403
    assert "access is denied" in str(failure(lambda: data[0]))


def test_missing(url, bucket):
    for source in (
        url + "x",
        f"{bucket.url}/none/*",
        "s3://no-such-bucket/a",
        "s3://no-such-bucket/*",
    ):
        error = failure(lambda s=source: rm.open(s))
        assert isinstance(error, FileNotFoundError) and source.rstrip("/*") in str(error)
    data = rm.open(url)
    bucket.direct.delete_file(url.removeprefix("s3://"))
    assert failure(lambda: data[0]).kind == "not_found"


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz", "a.parquet"])
@pytest.mark.parametrize("count", [10, 2000, 4000])
def test_changed_since_it_was_indexed(bucket, tmp_path, name, count):
    def put(count, start):
        # With ids of one width and no tokens, every record lies where an old one did.
        with rm.Writer(tmp_path / name) as writer:
            writer.write_batch({"id": list(range(start, start + count))})
        return bucket.put(name, (tmp_path / name).read_bytes())

    url = put(2000, 20_000)
    data = rm.open(url, on_error="skip")
    put(count, 30_000)
    for read in (lambda: data[1999], lambda: ids_of(data.batches(100))):
        error = failure(read)
        assert (error.kind, error.path) == ("changed", url)
    assert rm.open(url)[0]["id"] == 30_000


def test_a_replaced_parquet_object_with_the_same_size_and_end(bucket):
    def put(ids):
        out = pa.BufferOutputStream()
        pq.write_table(pa.table({"id": ids}), out, compression="none", use_dictionary=False)
        return bucket.put("a.parquet", out.getvalue())

    ids = list(range(200_000))
    data = rm.open(put(ids))
    put([*ids[:5], 7, *ids[6:]])
    assert failure(lambda: data[5]).kind == "changed"


def test_credentials_appear_nowhere(url, bucket, index_bucket, proxy):
    data = rm.open(url, index=index_bucket.url)
    texts = [str(data.batches(10).state_dict()), str(pickle.dumps(data))]
    texts += [str(index_bucket.get(key)) for key in index_bucket.objects()]
    proxy.fault = lambda request: 400 if "list-type" in request.target else None
    texts.append(str(failure(lambda: rm.open(f"{bucket.url}/data/*"))))
    assert "credential=***" in texts[-1]
    keys = "dummy-access-key:dummy-secret-key"
    texts.append(str(failure(lambda: rm.open(f"s3://{keys}@{bucket.name}/data"))))
    endpoint = {"endpoint_url": proxy.url.replace("//", f"//{keys}@")}
    texts.append(str(failure(lambda: rm.open(url, storage_options=endpoint))))
    assert not [text for text in texts if "dummy-" in text]
