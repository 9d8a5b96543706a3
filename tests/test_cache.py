"""The disk cache for remote data, the bounded index cache, and `recordmill cache`."""

import json
import os
import pickle
import resource
import shutil
import time

import pytest

import recordmill as rm
from helpers import command, ids
from served import failure, script, size_of, write_rows

ROWS = 1200


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def serve(server, name="a.tfrecord", folder="data", start=0):
    """About 6 MB in three shards. Returns their URL and size."""
    write_rows(server.folder / folder / name, ROWS, 5000, start, shard_size=ROWS // 3)
    return f"{server.url}/{folder}", size_of(server.folder / folder)


def fetched_by_epoch(server, data, seed=0):
    server.log.clear()
    got = ids(data.batches(100, shuffle=True, seed=seed))
    assert sorted(got) == list(range(got[0] // ROWS * ROWS, (got[0] // ROWS + 1) * ROWS))
    return server.bytes_sent()


def entries(cache):
    return sorted(cache.glob("*.rmcache/*"))


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz", "a.tfrecord.zst", "a.parquet"])
def test_with_room_for_everything_each_byte_is_fetched_once(server, cache, name):
    url, size = serve(server, name)
    data = rm.open(url, cache=cache, cache_size=int(1.15 * size))
    opening = server.bytes_sent()
    assert opening + fetched_by_epoch(server, data) < 1.1 * size
    assert fetched_by_epoch(server, data, seed=1) == 0
    assert fetched_by_epoch(server, rm.open(url, cache=cache), seed=2) == 0


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_with_room_for_half_the_same_half_stays(server, cache, name):
    url, size = serve(server, name)
    fetched_by_epoch(server, rm.open(url, cache=cache, cache_size=size // 2))
    for seed in (1, 2):
        data = rm.open(url, cache=cache, cache_size=size // 2)
        assert fetched_by_epoch(server, data, seed) < 0.6 * size
        assert size_of(cache) <= size // 2


def test_data_that_nobody_reads_gives_way(server, cache):
    (old, size), (new, _) = serve(server), serve(server, folder="new", start=ROWS)
    options = {"cache": cache, "cache_size": int(1.2 * size)}
    in_use = rm.open(old, **options)
    fetched_by_epoch(server, rm.open(new, **options))
    assert fetched_by_epoch(server, in_use) == 0

    del in_use
    time.sleep(0.3)  # A full cache rests for a moment between its looks at the folder.
    fetched_by_epoch(server, rm.open(new, **options))
    assert fetched_by_epoch(server, rm.open(new, **options)) == 0
    assert size_of(cache) <= options["cache_size"]


def test_a_lowered_limit_shrinks_the_cache(server, cache):
    url, size = serve(server)
    rm.open(url, cache=cache)
    rm.open(url, cache=cache, cache_size=size // 2)
    assert size // 4 < size_of(cache) <= size // 2


RANK = """
data = rm.open(url, cache=sys.argv[2], cache_size=int(sys.argv[3]))
print(flush=True); input()
rank = int(sys.argv[4])
for batch in data.batches(50, shuffle=True, window=1 << 20, rank=rank, world_size=3):
    print(*batch["id"])
"""


@pytest.mark.parametrize("share", [0.5, 1.5])
def test_ranks_fill_one_folder_within_its_limit(server, cache, share):
    url, size = serve(server)
    rm.open(url)
    limit = int(share * size)
    ranks = [script(RANK, url, cache, limit, rank) for rank in range(3)]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        print(file=rank.stdin, flush=True)
    got = [int(word) for rank in ranks for word in rank.communicate(timeout=100)[0].split()]
    assert sorted(got) == list(range(ROWS)) and size_of(cache) <= limit
    again = fetched_by_epoch(server, rm.open(url, cache=cache, cache_size=limit))
    assert again <= (0.65 * size if share < 1 else 0)


def flip_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def swap_with_next(path):
    """Entries of different shards can have the same name."""
    for other in path.parent.parent.glob(f"*/{path.name}"):
        if other != path:
            shutil.copyfile(other, path)


SPOILS = {
    "flipped": flip_middle,
    "cut": lambda path: os.truncate(path, path.stat().st_size - 1),
    "deleted": os.unlink,
    "swapped": swap_with_next,
}


@pytest.mark.parametrize("spoil", SPOILS)
def test_a_spoilt_entry_costs_one_fetch(server, cache, spoil):
    for shard in range(2):  # Raw records, so that only the cache can notice the damage.
        path = server.folder / f"{shard}.jsonl"
        path.write_text("".join(f'{{"id": {i + 1000 * shard}}}\n' for i in range(1000, 2000)))
        os.utime(path, (1, 1))
    data = rm.open(f"{server.url}/*.jsonl", cache=cache)
    SPOILS[spoil](entries(cache)[0])
    for requests in (1, 0):
        server.log.clear()
        assert ids(data.batches(300)) == list(range(1000, 3000))
        assert len(server.log) == requests


def test_the_whole_folder_may_vanish_under_a_reader(server, cache):
    url, size = serve(server)
    data = rm.open(url, cache=cache)
    shutil.rmtree(cache)
    assert fetched_by_epoch(server, data) >= size
    assert fetched_by_epoch(server, data) == 0


def test_a_full_disk_is_one_warning_and_leaves_no_parts(server, cache):
    url, size = serve(server)
    data = rm.open(url, cache=cache / "unused")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        with pytest.warns(rm.DataWarning, match="cannot be written") as caught:
            data = rm.open(url, cache=cache / "full")
            assert fetched_by_epoch(server, data) > size / 2
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert len(caught) == 1 and not list(cache.rglob("*.tmp"))


def test_a_killed_process_leaves_a_usable_cache_and_its_drafts_are_swept(server, cache):
    url, size = serve(server)
    with script("rm.open(url, cache=sys.argv[2]); input()", url, cache) as child:
        while len(entries(cache)) < 2 and child.poll() is None:
            time.sleep(0.0005)
        child.kill()
    draft = cache / ".recordmill-data/0123456789abcdef.tmp"
    draft.write_bytes(bytes(size))
    os.utime(draft, (1, 1))
    entries(cache)[0].unlink()
    data = rm.open(url, cache=cache, cache_size=2 * size)
    fetched_by_epoch(server, data)
    assert fetched_by_epoch(server, data) == 0 and not draft.exists()


def test_entries_are_tied_to_the_version(server, cache):
    url, _ = serve(server)
    old = rm.open(url, cache=cache)
    serve(server, start=ROWS)
    assert ids(rm.open(url, cache=cache).batches(100)) == list(range(ROWS, 2 * ROWS))
    assert ids(old.batches(100)) == list(range(ROWS))
    shutil.rmtree(cache)
    assert failure(lambda: old[0]).kind == "changed"


def test_order_and_state_do_not_depend_on_the_cache(server, cache):
    url, size = serve(server, "a.tfrecord.zst")
    seen = []
    for options in ({}, {"cache": cache, "cache_size": size // 2}, {"cache": cache}):
        loader = rm.open(url, **options).batches(50, shuffle=True, window="2MiB")
        batches = iter(loader)
        seen.append((ids([next(batches)]), loader.state_dict(), ids(batches)))
    assert seen[0] == seen[1] == seen[2]


def test_streams_pickles_and_commands_share_the_cache(server, cache, monkeypatch):
    url, _ = serve(server)
    assert command("verify", url, "--cache", cache, "--cache-size", "1GiB").returncode == 0
    monkeypatch.chdir(cache.parent)
    pickled = pickle.dumps(rm.open(url, cache=cache.name))
    monkeypatch.chdir("/")
    assert fetched_by_epoch(server, pickle.loads(pickled)) == 0
    assert ids(rm.stream(url, batch_size=100, cache=cache)) == list(range(ROWS))
    assert server.bytes_sent() < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cache_size": 100}, "needs `cache`"),
        ({"cache": "s3://b/cache"}, "local disk"),
        ({"cache": True}, "path of a folder"),
        ({"cache": "c", "cache_size": "lots"}, "a size such as"),
    ],
)
def test_wrong_arguments(tmp_path, options, message):
    with pytest.raises(rm.Error, match=message):
        rm.open(write_rows(tmp_path / "a.tfrecord", 1), **options)


def test_the_command_shows_and_clears_both_caches_and_nothing_else(server, cache, tmp_path):
    url, size = serve(server)
    rm.open(url, cache=cache)
    (cache / "notes.txt").write_text("mine")
    shown = json.loads(command("cache", "--cache", cache, "--json").stdout)
    assert shown["index"]["files"] == 3 and shown["index"]["limit"] == 32 << 30
    assert size <= shown["data"]["bytes"] <= 1.1 * size
    assert command("cache", "--cache", cache, "--clear").stdout.count("removed") == 2
    assert os.listdir(cache) == ["notes.txt"] and not os.listdir(tmp_path / "indexes")


@pytest.fixture
def small_index_cache(tmp_path, monkeypatch):
    """It has room for five indexes."""
    monkeypatch.setenv("RECORDMILL_CACHE_DIR", str(tmp_path / "indexes"))
    monkeypatch.setenv("RECORDMILL_CACHE_SIZE", "22KiB")
    return lambda: sorted(path.name[0] for path in (tmp_path / "indexes").glob("*.rmindex"))


def test_the_index_cache_gives_up_what_was_used_longest_ago(small_index_cache, tmp_path):
    for name in "abcade":
        if not (tmp_path / name).exists():
            write_rows(tmp_path / f"{name}/{name}.tfrecord", 1)
        rm.open(tmp_path / name)
    rm.open(write_rows(tmp_path / "f/f.tfrecord", 1))
    kept = small_index_cache()
    assert "b" not in kept and {"a", "d", "e", "f"} <= set(kept)


def test_a_data_set_too_large_for_the_index_cache_keeps_its_part(small_index_cache, tmp_path):
    folder = write_rows(tmp_path / "data/a.tfrecord", 8, shard_size=1).parent
    kept = []
    for _ in range(2):
        with pytest.warns(rm.DataWarning, match="RECORDMILL_CACHE_SIZE"):
            assert ids(rm.open(folder).batches(3)) == list(range(8))
        kept.append({path.name for path in (tmp_path / "indexes").glob("*.rmindex")})
    assert len(kept[0]) in (4, 5) and kept[0] <= kept[1]
    rm.open(folder, index=tmp_path / "named")
    assert len(os.listdir(tmp_path / "named")) == 8
