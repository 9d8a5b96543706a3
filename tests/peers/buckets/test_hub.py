"""hf:// through huggingface_hub, whose endpoint is a stand-in on loopback."""

import hashlib
import json
import re
import shutil
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from huggingface_hub import constants

import recordmill as rm
from harness.file_server import FileServer, Handler
from peers.samples import command, ids_of
from served import failure, script, write_rows

FIRST, SECOND = "1" * 40, "2" * 40
REPO = "hf://datasets/me/set"
PAGE = 2
pytestmark = pytest.mark.filterwarnings("ignore:.*are read as one data set")


class HubHandler(Handler):
    """The folder has a subfolder per commit. Files are served after a redirect, as from a CDN."""

    def route(self, name):
        found = re.fullmatch(
            r"(?:/api)?/datasets/me/set(?:/(revision|tree|paths-info|resolve)/([^/]+)/?(.*))?", name
        )
        if found is None and name.startswith("/api/"):
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        if found is None:
            return super().route(name)
        if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.reply(401, {"X-Error-Code": "RepoNotFound"})
        action, revision, path = found.groups()
        self.commit = self.server.main if revision in (None, "main") else revision
        self.root = self.server.folder / self.commit
        if not self.root.exists():
            self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        elif action == "resolve":
            self.reply(302, {"Location": f"/{self.commit}/{quote(path)}?Signature=abc"})
        elif action == "tree":
            self.send_tree(self.root / path)
        elif action == "paths-info":
            paths = [self.root / path for path in parse_qs(self.body.decode())["paths"]]
            self.send_json([self.describe(path) for path in paths if path.exists()])
        else:
            self.send_json({"id": "me/set", "sha": self.commit})

    def send_tree(self, folder):
        if not folder.is_dir():
            return self.reply(404, {"X-Error-Code": "EntryNotFound"})
        address = urlsplit(self.path)
        start = int(parse_qs(address.query).get("cursor", ["0"])[0])
        paths = sorted(folder.iterdir())
        following = f'<{self.server.url}{address.path}?cursor={start + PAGE}>; rel="next"'
        headers = {"Link": following} if start + PAGE < len(paths) else {}
        self.send_json([self.describe(path) for path in paths[start : start + PAGE]], headers)

    def describe(self, path):
        name = str(path.relative_to(self.root))
        if path.is_dir():
            return {"type": "directory", "path": name, "oid": "0" * 40}
        digest = hashlib.sha1(path.read_bytes()).hexdigest()
        return {"type": "file", "path": name, "oid": digest, "size": path.stat().st_size}

    def send_json(self, value, headers=None):
        self.reply(200, headers, json.dumps(value).encode())


@pytest.fixture
def hub(tmp_path, monkeypatch):
    write_rows(tmp_path / FIRST / "data/train.parquet", 3000, 500, shard_size=1000)
    write_rows(tmp_path / FIRST / "data/test.parquet", 10, start=5000, shard_size=10)
    with FileServer(tmp_path, handler=HubHandler) as server:
        server.main, server.token = FIRST, None
        for name, value in {"HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "0"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        # The library has read the variables already. They are for the commands.
        for name in ("HUGGINGFACE_CO_URL_TEMPLATE", "ENDPOINT"):
            here = getattr(constants, name).replace(constants.ENDPOINT, server.url)
            monkeypatch.setattr(constants, name, here)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        yield server


def commit_other_rows(hub):
    shutil.copytree(hub.folder / FIRST, hub.folder / SECOND)
    write_rows(hub.folder / SECOND / "data/test.parquet", 10, start=6000, shard_size=10)
    hub.main = SECOND


def test_a_repository_is_listed_once_and_read_by_ranges(hub):
    data = rm.open(REPO, split="train", columns=["id"])
    listings = [request.target for request in hub.log if "/tree/" in request.target]
    assert len(listings) == len(set(listings))
    hub.log.clear()
    assert ids_of(data.batches(500)) == list(range(3000))
    assert not [request for request in hub.log if "/api/" in request.target]
    assert hub.bytes_sent() < 100_000  # The other column has 1.5 MB.


def test_patterns_single_files_and_commands(hub):
    assert len(rm.open(f"{REPO}/data/train-*")) == 3000
    assert len(rm.open(f"{REPO}/**/*.parquet")) == 3010
    assert len(rm.open(f"{REPO}/data/test-00000-of-00001.parquet")) == 10
    assert command("count", REPO, "--split", "test").stdout.split() == ["10"]


def test_a_data_set_stays_at_its_commit(hub):
    data = rm.open(REPO, split="test")
    commit_other_rows(hub)
    assert data[0]["id"] == 5000
    assert rm.open(REPO, split="test")[0]["id"] == 6000
    assert rm.open(f"{REPO}@{FIRST}", split="test")[0]["id"] == 5000


def test_the_cache_outlives_commits_that_leave_a_file_alone(hub, tmp_path):
    ids_of(rm.open(REPO, split="train", cache=tmp_path / "cache").batches(500))
    commit_other_rows(hub)
    hub.log.clear()
    assert len(ids_of(rm.open(REPO, split="train", cache=tmp_path / "cache").batches(500))) == 3000
    assert hub.bytes_sent() == 0


def test_the_token_is_passed_on_and_never_shown(hub):
    hub.token = "hf_the_right_token"
    assert len(rm.open(REPO, split="test", storage_options={"token": hub.token})) == 10
    error = failure(lambda: rm.open(REPO, storage_options={"token": "hf_a_wrong_token"}))
    assert "private or gated" in str(error) and "hf_a_wrong" not in str(error)


@pytest.mark.parametrize("step", ["/revision/", "cursor=", "/resolve/"])
def test_retry_after_is_respected(hub, step):
    faults = iter([(429, {"Retry-After": "1"})])
    hub.fault = lambda request: next(faults, None) if step in request.target else None
    assert len(rm.open(f"{REPO}/data/t*[1-3].parquet")) == 3010
    refused = next(request for request in hub.log if step in request.target)
    repeats = [
        r
        for r in hub.log
        if (r.target, r.headers["Range"]) == (refused.target, refused.headers["Range"])
    ]
    assert repeats[1].time - refused.time >= 1


def test_what_is_missing(hub):
    for source in (f"{REPO}/none", f"{REPO}/none/*", "hf://datasets/me/none", f"{REPO}@none"):
        assert failure(lambda source=source: rm.open(source)).kind == "not_found"


FORKS = """
data = rm.open(url, split="train")
batches = iter(data.batches(100, shuffle=True))
for turn in range(3):
    next(batches)
    if (child := os.fork()) == 0:
        sys.exit(int(data[turn * 1000]["id"] != turn * 1000))
    assert (status := os.waitpid(child, 0)[1]) == 0, status
    assert data[turn]["id"] == turn
"""


def test_fork_and_exit(hub):
    with script(FORKS, REPO) as child:
        assert (*child.communicate(timeout=100), child.returncode) == ("", "", 0)
