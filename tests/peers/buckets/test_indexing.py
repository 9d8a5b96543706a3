import re
import shlex

import pytest

import recordmill as rm
from peers.samples import command, ids_of, write_ids


@pytest.fixture
def url(bucket, tmp_path):
    return bucket.upload(write_ids(tmp_path / "a.tfrecord", 60_000, shard_size=3000), "my data")


def reads_of(proxy, bucket):
    return [r for r in proxy.log if bucket.name in r.target and b"range:" in r.head.lower()]


def test_parts_make_an_index_that_opens_in_a_few_requests(url, bucket, index_bucket, proxy):
    proxy.fault = lambda r: (
        403 if r.method not in ("GET", "HEAD") and bucket.name in r.target else None
    )
    for part in (2, 0, 2, 1):
        command("index", url, "--part", f"{part}/3", "-o", f"{index_bucket.url}/index")
    assert len(reads_of(proxy, bucket)) <= 20 * 2 + 4  # No shard was indexed twice.

    proxy.fault = lambda r: 403 if r.method not in ("GET", "HEAD") else None
    proxy.log.clear()
    data = rm.open(url, index=f"{index_bucket.url}/index")
    assert len(data) == 60_000
    assert len(proxy.log) <= 8
    assert sorted(ids_of(data.batches(1000, shuffle=True))) == list(range(60_000))


def test_open_builds_what_no_part_did(url, bucket, index_bucket, proxy):
    command("index", url, "--part", "0/2", "-o", index_bucket.url)
    proxy.log.clear()
    assert len(rm.open(url, index=index_bucket.url)) == 60_000
    assert 10 <= len({request.target for request in reads_of(proxy, bucket)}) <= 11
    proxy.log.clear()
    rm.open(url, index=index_bucket.url)
    assert len(proxy.log) <= 8


@pytest.mark.parametrize("spoil", [lambda old: old[:-9], lambda old: old[::-1], lambda old: b""])
@pytest.mark.parametrize("prefix", ["catalog", "a-00003"])
def test_a_spoilt_index_costs_only_time(url, index_bucket, prefix, spoil):
    rm.open(url, index=index_bucket.url)
    (key,) = [key for key in index_bucket.objects() if key.startswith(prefix)]
    index_bucket.put(key, spoil(index_bucket.get(key)))
    assert ids_of(rm.open(url, index=index_bucket.url).batches(1000)) == list(range(60_000))


def test_a_part_that_cannot_be_stored_fails(url, index_bucket, proxy):
    proxy.fault = lambda r: 403 if r.method == "PUT" else None
    failed = command("index", url, "--part", "0/2", "-o", index_bucket.url, status=1)
    assert "access is denied" in failed.stderr


@pytest.mark.parametrize("part", ["3/3", "-1/3", "0/0", "1", "a/b", "1/2x"])
def test_wrong_parts(part):
    assert "part" in command("index", "x", f"--part={part}", status=2).stderr


def test_more_than_64_gib_unindexed_stops_at_once(url, bucket, proxy):
    def enlarge(listing):
        return re.sub(rb"<Size>\d+", b"<Size>%d" % (64 * 2**30 // 20 + 1), listing)

    proxy.fault = lambda request: enlarge if "list-type" in request.target else None
    with pytest.raises(rm.Error, match=r"64\.0 GiB.*recordmill index .* --part") as caught:
        rm.open(url)
    assert caught.value.kind == "limit"
    assert len(reads_of(proxy, bucket)) == 1


def test_the_printed_command_lifts_the_stop(url, index_bucket, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_UNINDEXED_BYTES", "1000")
    with pytest.raises(rm.Error) as caught:
        rm.open(f"{url}/a-*", payload="raw", index=index_bucket.url)
    printed = re.search("`recordmill (index .*?)`", str(caught.value))[1]
    for part in ("0/2", "1/2"):
        command(*shlex.split(printed.replace("I/N", part)))
    assert len(rm.open(f"{url}/a-*", payload="raw", index=index_bucket.url)) == 60_000


def test_verify_reads_any_amount_without_an_index(url, monkeypatch):
    monkeypatch.setenv("RECORDMILL_MAX_UNINDEXED_BYTES", "1000")
    assert "60000 records" in command("verify", url).stdout


def test_the_index_serves_declared_features(url, index_bucket, monkeypatch):
    command("index", url, "--part", "0/1", "-o", index_bucket.url)
    monkeypatch.setenv("RECORDMILL_MAX_UNINDEXED_BYTES", "10")
    data = rm.open(url, index=index_bucket.url, features={"id": rm.Feature("int32")})
    assert data[59_999]["id"] == 59_999
