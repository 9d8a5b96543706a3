"""URLs that go through fsspec: a real web server with TLS, and file systems of the tests' own."""

import email.utils
import itertools
import os
import pickle
import signal
import time
import uuid
from typing import ClassVar

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import recordmill as rm
from format_samples import SAMPLES, check_reading, write_sample
from harness.file_server import FileServer, make_certificate
from harness.tunnel import Tunnel
from helpers import command, ids
from served import failure, script, write_rows


@pytest.fixture
def url(server):
    write_rows(server.folder / "data/a.tfrecord", 3000, 1000)
    return f"{server.url}/data/a.tfrecord"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "1")


@pytest.mark.parametrize("source", ["d", "d/", "d/*", "d/**/*.tfrecord", "d/http a@3.tfrecord"])
def test_folders_patterns_and_sets_are_listed_once(server, source):
    write_rows(server.folder / "d/http a.tfrecord", 30, shard_size=10)
    assert ids(rm.open(f"{server.url}/{source}").batches(7)) == list(range(30))
    assert [request.target for request in server.log].count("/d/") <= 1


def test_a_set_needs_no_listing_and_its_gaps_are_noticed(server):
    write_rows(server.folder / "d/a.tfrecord", 30, shard_size=10)
    server.listings = False
    assert len(rm.open(f"{server.url}/d/a@3.tfrecord")) == 30
    (server.folder / "d/a-00001-of-00003.tfrecord").unlink()
    assert "a-00001-of-00003" in str(failure(lambda: rm.open(f"{server.url}/d/a@3.tfrecord")))


def test_partitions_keep_their_names(server):
    for day in (1, 2):
        write_rows(server.folder / f"d/day={day}/a.parquet", 2, start=2 * day)
    assert ids(rm.open(f"{server.url}/d").batches(9), "day") == [1, 1, 2, 2]


def test_order_and_state_are_those_of_a_local_copy(server, url):
    local, remote = (
        rm.open(source).batches(50, shuffle=True, window="1MiB")
        for source in (server.folder / "data/a.tfrecord", url)
    )
    batches = iter(local)
    next(batches)
    remote.load_state_dict(local.state_dict())
    assert ids(remote) == ids(batches)


def test_one_row_takes_one_small_range(server, url):
    data = pickle.loads(pickle.dumps(rm.open(url)))
    server.log.clear()
    assert data[2000]["id"] == 2000
    assert len(server.log) == 1 and server.bytes_sent() < 2000


def test_the_commands(url):
    assert command("count", url).stdout.split() == ["3000"]


def test_a_redirect_to_another_server_gets_no_authorization(server, url, tmp_path):
    with FileServer(tmp_path) as front:
        front.fault = lambda request: (302, {"Location": f"{url}?signature=abc"})
        options = {"headers": {"Authorization": "Bearer secret-token"}}
        assert ids(rm.open(f"{front.url}/a", storage_options=options).batches(999))[-1] == 2999
    assert {request.headers["Authorization"] for request in front.log} == {"Bearer secret-token"}
    assert {request.headers["Authorization"] for request in server.log} == {None}


def test_a_signed_url_is_sent_as_written_and_kept_out_of_the_caches(server, url, tmp_path):
    query = "?sig=a%2Fb%3d&scope=x%2Fsecret"
    assert len(rm.open(url + query, cache=tmp_path / "cache")) == 3000
    assert {request.target for request in server.log} == {"/data/a.tfrecord" + query}
    assert not [path for path in tmp_path.rglob("*") if "secret" in path.name]


@pytest.mark.parametrize("fault", [503, 429, "drop", "cut", "short", "stall"])
def test_transient_faults_are_retried(server, url, monkeypatch, fault):
    monkeypatch.setenv("RECORDMILL_REMOTE_TIMEOUT", "1")
    data = rm.open(url)
    faults = iter([fault, fault if fault != "stall" else None])
    server.fault = lambda request: next(faults, None)
    assert ids(data.batches(1000)) == list(range(3000))


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_request_to_that_server(server, url, as_date):
    data = rm.open(url)
    wait = email.utils.formatdate(time.time() + 2.5, usegmt=True) if as_date else "1"
    faults = iter([(429, {"Retry-After": wait})])
    server.fault = lambda request: next(faults, None)
    server.log.clear()
    assert data[0]["id"] == 0
    assert server.log[1].time - server.log[0].time >= (0.5 if as_date else 1)


@pytest.mark.parametrize(
    ("fault", "kind", "cause", "requests"),
    [
        (403, "io", "access is denied (HTTP status 403", 1),
        (400, "io", "HTTP status 400", 1),
        (404, "not_found", "no such file", 1),
        (503, "io", "HTTP status 503", 2),
        ((429, {"Retry-After": "86400"}), "io", "a pause of 86400 seconds", 1),
    ],
)
def test_a_final_failure_keeps_its_cause(server, url, impatient, fault, kind, cause, requests):
    data = rm.open(url, on_error="skip")
    server.fault = lambda request: fault
    server.log.clear()
    error = failure(lambda: data[0])
    assert (error.kind, error.path, len(server.log)) == (kind, url, requests)
    assert cause in str(error)


def test_a_listing_is_whole_or_fails(server, impatient):
    write_rows(server.folder / "d/a.tfrecord", 3)
    write_rows(server.folder / "d/b.tfrecord", 3)
    for fault in (503, 404):
        server.fault = lambda r, fault=fault: fault if "b.tfrecord" in r.target else None
        assert failure(lambda: rm.open(f"{server.url}/d")).path.endswith("b.tfrecord")


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_a_replaced_file_is_noticed_with_no_extra_request(server, name, validator):
    server.validators = [validator]
    write_rows(server.folder / name, 100, start=200)
    data = rm.open(f"{server.url}/{name}", on_error="skip")
    server.log.clear()
    assert data[5]["id"] == 205
    assert "bytes=0-0" not in [request.headers["Range"] for request in server.log]
    write_rows(server.folder / name, 100, start=300)
    assert failure(lambda: ids(data.batches(10))).kind == "changed"
    assert rm.open(f"{server.url}/{name}")[5]["id"] == 305


def test_a_file_with_no_version_is_never_taken_from_an_earlier_open(server, tmp_path):
    server.validators = []
    for start in (200, 300):
        write_rows(server.folder / "a.tfrecord", 100, start=start)
        data = rm.open(f"{server.url}/a.tfrecord", cache=tmp_path / "cache")
        assert ids(data.batches(30)) == list(range(start, start + 100))


def test_a_server_that_ignores_ranges_is_named_or_read_through_the_cache(server, tmp_path):
    server.ranges = False
    size = write_rows(server.folder / "a.tfrecord", 200, 100_000).stat().st_size
    url = f"{server.url}/a.tfrecord"
    assert ids(rm.stream(url, batch_size=50)) == list(range(200))
    for options in ({}, {"cache": tmp_path / "small", "cache_size": size // 2}):
        error = failure(lambda options=options: rm.open(url, **options)[150])
        assert error.kind == "unsupported" and "ignores Range" in str(error)

    data = rm.open(url, cache=tmp_path / "cache")
    server.log.clear()
    assert sorted(ids(data.batches(50, shuffle=True))) == list(range(200))
    assert len(server.log) <= 1


def test_an_unknown_certificate_is_refused_at_once(url, certificate, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(make_certificate(tmp_path)[0]))
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "1000")
    assert "certificate" in str(failure(lambda: rm.open(url)))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate[0]))
    assert len(rm.open(url)) == 3000
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", os.environ["SSL_CERT_FILE"])
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    assert len(rm.open(url)) == 3000


def test_the_proxy_variables(server, url, monkeypatch):
    with Tunnel(server.server_address[1]) as tunnel:
        monkeypatch.setenv("https_proxy", tunnel.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert len(rm.open(url)) == 3000 and not tunnel.log
        monkeypatch.delenv("no_proxy")
        assert len(rm.open(url)) == 3000 and tunnel.log


class Vault(MemoryFileSystem):
    """Memory that needs a key, and that quotes the key when it fails."""

    protocol = "vault"
    errors: ClassVar = []

    def __init__(self, key, **options):
        super().__init__(**options)
        self.key = key

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("vault://"))

    def cat_file(self, path, start=None, end=None, **options):
        if self.errors:
            raise self.errors.pop()(f"failed with {self.key}")
        return super().cat_file(path, start, end, **options)


@pytest.fixture
def vault():
    fsspec.register_implementation("vault", Vault, clobber=True)
    return f"vault://{uuid.uuid4().hex}"


def test_any_file_system_is_written_listed_and_read_with_its_options(vault):
    options = {"storage_options": {"key": "open-sesame"}}
    with rm.Writer(f"{vault}/d/a.tfrecord", shard_size=40, **options) as writer:
        writer.write_batch({"id": range(100)})
    data = rm.open(f"{vault}/d", index=f"{vault}/index", **options)
    Vault.errors[:] = [ConnectionResetError, TimeoutError]
    assert ids(data.batches(30)) == list(range(100)) and not Vault.errors
    assert len(Vault("").ls(f"{vault}/index")) == 4  # Three shards and their catalog.

    with rm.Writer(f"{vault}/d/a.tfrecord", shard_size=40, **options) as writer:
        writer.write_batch({"id": range(1, 101)})
    assert failure(lambda: data[5]).kind == "changed"


def test_storage_options_appear_in_no_error_state_or_description(vault, url):
    options = {"storage_options": {"key": "open-sesame"}}
    with rm.Writer(f"{vault}/a.tfrecord", **options) as writer:
        writer.write({"id": 0})
    data = rm.open(f"{vault}/a.tfrecord", **options)
    texts = [data, data._repr_html_(), data.metadata, data.batches(1).state_dict()]
    Vault.errors[:] = [PermissionError]
    texts.append(failure(lambda: data[0]))
    assert "access is denied (PermissionError: failed with ***)" in str(texts[-1])
    texts.append(failure(lambda: rm.open(url.replace("//", "//me:open-sesame@"))))
    assert "open-sesame" not in "".join(map(str, texts))


def test_what_cannot_work_says_why(url, tmp_path):
    assert "Protocol not known" in str(failure(lambda: rm.open("nothing://a/b")))
    assert "can only be read" in str(failure(lambda: rm.Writer(url).close()))
    with pytest.raises(ValueError, match="a key of storage_options"):
        rm.open(tmp_path, storage_options={"headers": {}})
    with script("sys.modules['fsspec'] = None\nrm.open(url)", url) as child:
        assert "install the extra recordmill[fsspec]" in child.communicate(timeout=100)[1]


FORKS = """
import atexit
atexit.register(lambda: print(data[7]["id"]))
data = rm.open(url)
def read():
    while True:
        for _ in data.batches(100, shuffle=True, window=1 << 20): pass
threading.Thread(target=read, daemon=True).start()
for turn in range(3):
    if (child := os.fork()) == 0:
        sys.exit(int(data[turn * 1000]["id"] != turn * 1000))
    assert (status := os.waitpid(child, 0)[1]) == 0, status
    assert data[turn]["id"] == turn
"""


def test_fork_and_exit_with_requests_under_way(server, url, monkeypatch):
    # A connection that a child had spoilt would otherwise be retried unnoticed.
    monkeypatch.setenv("RECORDMILL_REMOTE_RETRIES", "0")
    monkeypatch.setenv("PYTHONWARNINGS", "ignore::DeprecationWarning")
    server.delay = 0.01
    with script(FORKS, url) as child:
        assert (*child.communicate(timeout=100), child.returncode) == ("7\n" * 4, "", 0)


@pytest.mark.parametrize("fault", ["stall", (503, {"Retry-After": "500"})])
def test_ctrl_c_ends_the_wait_and_the_process(server, url, monkeypatch, fault):
    monkeypatch.setenv("RECORDMILL_REMOTE_TIMEOUT", "1000")
    server.fault = lambda request: fault
    with script("try: rm.open(url)\nexcept KeyboardInterrupt: print('stopped')", url) as child:
        while not server.log and child.poll() is None:
            time.sleep(0.02)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=60) == ("stopped\n", "")
        finally:
            child.kill()


def test_closed_data_sets_leave_no_connections(url):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))

    rm.open(url)
    before = descriptors()
    for _ in range(8):
        rm.open(url)[0]
    for _ in itertools.takewhile(lambda _: descriptors() > before + 4, range(3000)):
        time.sleep(0.01)
    assert descriptors() <= before + 4


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_over_https_and_through_the_cache(server, tmp_path, name):
    ending, options, table = write_sample(name, server.folder / "data")
    check_reading(f"{server.url}/data{ending}", options, table, server.log, tmp_path / "cache")
