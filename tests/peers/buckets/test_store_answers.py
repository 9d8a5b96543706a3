"""Answers that real S3 servers give: rare codes, short bodies, markers, TLS and proxies."""

import re
import socket

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from harness.s3 import Proxy
from harness.tunnel import Tunnel
from peers.samples import command, ids_of
from served import failure, size_of, write_rows

TRANSIENT = [
    (503, "SlowDownRead"),
    (503, "SlowDownWrite"),
    (503, "XMinioServerNotInitialized"),
    (429, "TooManyRequests"),
    (429, "SomethingNew"),
    (502, "SomethingNew"),
    (400, "RequestTimeout"),
]


@pytest.fixture
def url(bucket, tmp_path):
    return bucket.put(
        "data/a.tfrecord", write_rows(tmp_path / "a.tfrecord", 3000, 700).read_bytes()
    )


def is_read(request):
    return b"\r\nrange:" in request.head.lower()


def parquet(ids, **options):
    pq.write_table(pa.table({"id": ids}), out := pa.BufferOutputStream(), **options)
    return out.getvalue()


@pytest.mark.parametrize("fault", TRANSIENT, ids=lambda fault: f"{fault[0]}-{fault[1]}")
def test_every_transient_answer_is_retried_in_listings_reads_and_writes(bucket, proxy, fault):
    refused = set()

    def refuse_once(request):
        # The answer to HEAD has no body, so there only the status can show what is transient.
        key = (request.method, request.target, *re.findall(rb"bytes=\S+", request.head))
        if key in refused or (request.method == "HEAD" and fault[0] == 400):
            return None
        refused.add(key)
        return fault

    proxy.fault = refuse_once
    with rm.Writer(f"{bucket.url}/d/a.tfrecord") as writer:
        writer.write_batch({"id": range(100_000)})
    assert ids_of(rm.open(f"{bucket.url}/d/*").batches(9999)) == list(range(100_000))
    assert {key[0] for key in refused} >= {"GET", "PUT"}


def test_a_slow_down_repeats_one_part_of_an_upload_and_not_all(bucket, proxy):
    faults = iter([(503, "SlowDownWrite")])
    proxy.fault = lambda r: next(faults, None) if "partNumber=2" in r.target else None
    with rm.Writer(f"{bucket.url}/a.tfrecord") as writer:
        writer.write_batch({"noise": [bytes(1 << 20)] * 12})
    parts = [found[1] for r in proxy.log if (found := re.search(r"partNumber=(\d)", r.target))]
    assert sorted(parts) == ["1", "2", "2"]


@pytest.mark.parametrize("step", ["look-up", "listing", "row", "chunk"])
def test_a_final_answer_keeps_its_code(url, bucket, proxy, step):
    data = rm.open(url)
    calls = {
        "look-up": lambda: rm.open(url),
        "listing": lambda: rm.open(f"{bucket.url}/data/"),
        "row": lambda: data[0],
        "chunk": lambda: next(iter(data.batches(10))),
    }
    proxy.fault = lambda request: (400, "ExpiredToken")
    proxy.log.clear()
    message = str(failure(calls[step]))
    assert "ExpiredToken (HTTP status 400)" in message and "UNKNOWN" not in message
    assert len({request.head for request in proxy.log}) == len(proxy.log) <= 3


@pytest.mark.parametrize("missing", [1, 5000])
def test_a_short_answer_is_never_taken_for_a_whole_one(bucket, proxy, monkeypatch, missing):
    tokens = np.arange(50_000, dtype="uint16")  # Token files have no checksums.
    url = bucket.put("a.bin", tokens.tobytes())
    data, again = (rm.open(url, options={"dtype": "uint16", "separator": 49_999}) for _ in "ab")

    def shorten(body):
        return body[:-missing]

    faults = iter([shorten] * 3)
    proxy.fault = lambda request: next(faults, None) if is_read(request) else None
    assert np.array_equal(data[0]["input_ids"], tokens)
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "1")
    proxy.fault = lambda request: shorten if is_read(request) else None
    error = failure(lambda: again[0])
    assert error.kind == "io" and "fewer bytes" in str(error)


@pytest.mark.parametrize("last", [0xF6, 0xF7])
def test_data_that_ends_in_the_mark_for_short_answers_is_whole(bucket, last):
    tokens = np.array([1, 2, last << 8], "uint16")
    options = {"dtype": "uint16", "separator": last << 8}
    data = rm.open(bucket.put("a.bin", tokens.tobytes()), options=options)
    assert np.array_equal(data[0]["input_ids"], tokens)


def test_a_listing_that_breaks_off_is_never_taken_for_a_whole_one(bucket, proxy, tmp_path):
    bucket.upload(write_rows(tmp_path / "d/a.tfrecord", 5, shard_size=1).parent)
    for fault in ("cut", lambda body: body[: body.rindex(b"<Contents>")]):
        faults = iter([fault])
        proxy.fault = lambda r, faults=faults: (
            next(faults, None) if "keys=1000" in r.target else None
        )
        try:
            assert len(rm.open(f"{bucket.url}/data/*-0000[0-4]-*")) == 5
        except rm.Error as error:
            assert error.kind == "io"
        assert next(faults, None) is None


@pytest.mark.parametrize("reader", ["stream", "index"])
def test_two_versions_are_never_spliced(bucket, proxy, tmp_path, reader):
    old, new = (
        write_rows(tmp_path / f"{start}.tfrecord", 200, 100_000, start).read_bytes()
        for start in (1000, 2000)
    )
    assert len(old) == len(new)
    url = bucket.put("a.tfrecord", old)

    def replace_before_the_second_block(request):
        if re.search(rb"bytes=1[67]\d{6}-", request.head):
            bucket.put("a.tfrecord", new)

    proxy.fault = replace_before_the_second_block
    got = []
    with pytest.raises(rm.Error) as caught:
        for batch in rm.stream(url, batch_size=10) if reader == "stream" else [rm.open(url)]:
            got += ids_of([batch])
    assert caught.value.kind == "changed" and got == list(range(1000, 1000 + len(got)))


def test_an_empty_object_does_not_hide_the_folder_of_its_name(bucket, proxy, tmp_path):
    # MinIO cannot hold both, so the proxy makes the marker "traiX" appear as "train".
    bucket.put("d/traiX", b"")
    bucket.upload(write_rows(tmp_path / "d/a.tfrecord", 5).parent, "d/train")

    def add_the_marker(request):
        if request.method == "HEAD" and request.target.endswith("/d/train"):
            return 200
        return (lambda body: body.replace(b"traiX", b"train")) if "?" in request.target else None

    proxy.fault = add_the_marker
    for source in ("d/train", "d/train/*", "d/*/*", "d/*", "d/**/*"):
        assert len(rm.open(f"{bucket.url}/{source}")) == 5


def test_parquet_loads_share_their_look_ups(bucket, proxy):
    data = rm.open(bucket.put("a.parquet", parquet(range(200_000), row_group_size=1000)))
    proxy.delay = 0.02
    proxy.log.clear()
    assert len(ids_of(data.batches(1000, shuffle=True))) == 200_000
    reads = sum(map(is_read, proxy.log))
    assert reads >= 200 and 0 < len(proxy.log) - reads <= reads / 4


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_a_warm_cache_needs_no_request(bucket, index_bucket, proxy, tmp_path, name):
    folder = write_rows(tmp_path / "d" / name, 40_000, 100).parent
    url = bucket.upload(folder)
    options = {"index": index_bucket.url, "cache": tmp_path / "cache"}
    rm.open(url, index=index_bucket.url)
    proxy.log.clear()
    assert len(ids_of(rm.open(url, **options).batches(999, shuffle=True))) == 40_000
    assert sum(request.received for request in proxy.log) < 1.1 * size_of(folder)
    data = rm.open(url, **options)
    proxy.log.clear()
    assert ids_of(data.batches(999)) == list(range(40_000)) and not proxy.log


def test_the_cache_keeps_no_bytes_of_a_later_version(bucket, tmp_path):
    settings = {"compression": "none", "use_dictionary": False}
    url = bucket.put("a.parquet", parquet(range(200_000), **settings))
    data = rm.open(url, cache=tmp_path / "cache")
    before = size_of(tmp_path / "cache")
    bucket.put("a.parquet", parquet([7, *range(1, 200_000)], **settings))
    for _ in range(2):
        assert failure(lambda: data[0]).kind == "changed"
    assert size_of(tmp_path / "cache") == before
    assert rm.open(url, cache=tmp_path / "cache")[0]["id"] == 7


@pytest.fixture
def secure(server_port, certificate, monkeypatch):
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with Proxy(server_port, certificate[1]) as proxy:
        yield proxy


@pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_certificate_variables(url, secure, certificate, monkeypatch, variable):
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "0")
    options = {"storage_options": {"endpoint_url": secure.url}}
    assert "certificate" in str(failure(lambda: rm.open(url, **options)))
    monkeypatch.setenv(variable, str(certificate[0]))
    assert len(rm.open(url, **options)) == 3000


def test_proxy_variables(url, secure, certificate, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate[0]))
    options = {"storage_options": {"endpoint_url": secure.url}}
    with Tunnel(int(secure.url.rpartition(":")[2])) as tunnel:
        monkeypatch.setenv("HTTPS_PROXY", tunnel.url.replace("//", "//me:secret@"))
        monkeypatch.setenv("NO_PROXY", "example.org, 127.0.0.1")
        assert len(rm.open(url, **options)) == 3000 and not tunnel.log
        monkeypatch.setenv("NO_PROXY", "example.org,7.0.0.1")
        assert len(rm.open(url, **options)) == 3000
        assert tunnel.log[0].startswith(b"CONNECT") and b"Basic bWU6c2VjcmV0" in tunnel.log[0]


def test_a_proxy_that_is_down_is_an_error_without_its_password(url, monkeypatch):
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"me:secret@127.0.0.1:{closed.getsockname()[1]}")
        error = failure(lambda: rm.open(url))
    assert error.kind == "io" and "secret" not in str(error)


def test_upload_checksums_can_be_switched_off(url, bucket, proxy, monkeypatch):
    sent = []
    for number, setting in enumerate(["when_supported", "when_required"]):
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", setting)
        proxy.log.clear()
        command("convert", url, "-o", f"{bucket.url}/{number}.tfrecord")
        (upload,) = [request for request in proxy.log if request.method == "PUT"]
        sent.append(b"crc64nvme" in upload.head.lower())
    assert sent == [True, False]
