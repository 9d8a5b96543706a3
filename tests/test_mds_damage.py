"""What each kind of damage costs in MDS, which has no checksum per record."""

import json
import subprocess
import sys
import time
import warnings

import pytest

import recordmill as rm
from helpers import command
from mds_files import COMPRESS, offsets_of, shard, words, write_mds
from specimens import IDS, flipped

COLUMNS = {"id": "int", "text": "bytes"}
ROWS = [{"id": n, "text": b"x" * n} for n in IDS]
CONTENT = shard(COLUMNS, ROWS)
OFFSETS = offsets_of(CONTENT)
NAME = "shard.00000.mds"
both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])


def read(source, how=rm.open, **options):
    """The ids that can be read, and what was skipped."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = how(source, index=False, **options)
        batches = data if how is rm.stream else data.batches(99)
        return [n for batch in batches for n in batch["id"].tolist()], batches.skipped


@pytest.fixture(params=["listed", "alone"])
def store(request, tmp_path):
    """Stores the shard's content, and returns what to open."""
    write_mds(tmp_path, COLUMNS, ROWS)

    def store_content(content):
        (tmp_path / NAME).write_bytes(content)
        return tmp_path if request.param == "listed" else tmp_path / NAME

    return store_content


@both_readers
def test_any_cut_is_seen_and_keeps_exactly_the_whole_records(how, store):
    for cut in range(len(CONTENT)):
        source = store(CONTENT[:cut])
        ids, skipped = read(source, how, on_error="skip")
        assert ids == [n for n in IDS if OFFSETS[n + 1] <= cut], cut
        tail = max(at for at in [0, *OFFSETS] if at <= cut)
        assert [(d.kind, d.offset) for d in skipped] == [("truncated", tail)], cut
        with pytest.raises(rm.Error, match="cut short"):
            read(source, how)


@both_readers
@pytest.mark.parametrize("bits", [0x01, 0xFF])
def test_a_changed_length_or_offset_costs_only_the_records_that_it_bounds(how, bits, store):
    lengths = [(OFFSETS[n] + byte, {n}) for n in IDS for byte in range(4)]
    offsets = [(4 + 4 * n + byte, {n - 1, n}) for n in IDS[1:] for byte in range(4)]
    for at, lost in lengths + offsets:
        source = store(flipped(CONTENT, at, bits))
        ids, skipped = read(source, how, on_error="skip")
        assert ids == [n for n in IDS if n not in lost], at
        assert sum(damage.records_lost for damage in skipped) == len(lost), at
        with pytest.raises(rm.Error, match=NAME):
            read(source, how)


def test_no_change_to_the_header_gives_wrong_values_if_there_is_an_index(tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS)
    for at in range(OFFSETS[0]):
        (tmp_path / NAME).write_bytes(flipped(CONTENT, at, 1))
        ids, skipped = read(tmp_path, on_error="skip")
        assert ids == IDS or (skipped and set(ids) < set(IDS)), at


@both_readers
def test_bytes_after_the_last_record_are_reported(how, store):
    ids, skipped = read(store(CONTENT + bytes(99)), how, on_error="skip")
    assert ids == IDS
    assert [(d.offset, d.size, d.records_lost) for d in skipped] == [(len(CONTENT), 99, 0)]


@both_readers
@pytest.mark.parametrize("compression", [None, "gz"])
def test_a_wrong_hash_costs_its_shard(how, compression, tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS[:4], ROWS[4:], compression=compression, hashes=["sha256"])
    assert json.loads(command("verify", "--json", tmp_path).stdout)["checksums"] is True
    (path,) = tmp_path.glob("shard.00000.*")
    path.write_bytes(flipped(path.read_bytes(), path.stat().st_size - 1))
    with pytest.raises(rm.Error, match=r"shard\.00000.*sha256 hash is"):
        read(tmp_path, how)
    ids, (damage,) = read(tmp_path, how, on_error="skip")
    assert (ids, damage.path, damage.records_lost) == (IDS[4:], str(path), 4)
    assert command("verify", tmp_path).returncode == 3


def test_a_cached_index_does_not_hide_a_changed_hash_or_changed_data(tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS, hashes=["sha1"])
    data, index = rm.open(tmp_path), json.loads((tmp_path / "index.json").read_text())
    index["shards"][0]["raw_data"]["hashes"]["sha1"] = "0" * 40
    (tmp_path / "index.json").write_text(json.dumps(index))
    with pytest.raises(rm.Error, match="sha1 hash is"):
        rm.open(tmp_path)
    content = (tmp_path / NAME).read_bytes()
    (tmp_path / NAME).write_bytes(flipped(content, len(content) - 1))
    with pytest.raises(rm.Error, match="changed"):
        data.take(IDS)


def test_an_unknown_hash_function_is_warned_of_and_verify_says_there_are_none(tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS)
    index = (tmp_path / "index.json").read_text()
    (tmp_path / "index.json").write_text(index.replace('"hashes": {}', '"hashes": {"new": "00"}'))
    with pytest.warns(rm.DataWarning, match="'new' are not checked"):
        assert len(rm.open(tmp_path)) == len(IDS)
    assert json.loads(command("verify", "--json", tmp_path).stdout)["checksums"] is False


@pytest.mark.parametrize("codec", COMPRESS)
def test_any_cut_of_a_compressed_shard_is_seen(codec, tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS, compression=codec)
    path = tmp_path / f"{NAME}.{codec}"
    content = path.read_bytes()
    for cut in range(len(content)):
        path.write_bytes(content[:cut])
        ids, skipped = read(path, on_error="skip")
        assert skipped and ids == IDS[: len(ids)], cut
    with pytest.raises(rm.Error, match=f"has {cut} bytes, but index.json says {len(content)}"):
        rm.open(tmp_path)


def test_sizes_in_a_header_take_no_memory_before_they_are_checked(tmp_path):
    (tmp_path / NAME).write_bytes(words(2**29, 2**31 + 200) + bytes(99))
    with pytest.raises(rm.Error, match="cut short"):
        rm.open(tmp_path / NAME)


def test_recover_writes_a_shard_of_the_sound_records(tmp_path):
    (tmp_path / NAME).write_bytes(flipped(CONTENT, OFFSETS[2])[:-1])
    assert command("recover", tmp_path / NAME, "-o", tmp_path / "b.mds").returncode == 3
    assert (tmp_path / "b.mds").read_bytes() == shard(COLUMNS, ROWS[:2] + ROWS[3:5])

    (tmp_path / NAME).write_bytes(CONTENT[:30])
    done = command("recover", tmp_path / NAME, "-o", tmp_path / "c.mds")
    assert "header" in done.stderr and not (tmp_path / "c.mds").exists()


def test_checking_hashes_does_not_disturb_pythons_own_openssl(tmp_path):
    # pyarrow exports the symbols of a third OpenSSL, and whichever is loaded first is at risk.
    write_mds(tmp_path, COLUMNS, ROWS, hashes=["sha256"])
    program = "import recordmill, hashlib, ssl, sys; ssl.create_default_context(); "
    program += "print(len(recordmill.open(sys.argv[1])), hashlib.md5().hexdigest()[:4])"
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]) == b"6 d41d\n"


def test_a_shard_without_hashes_that_is_rewritten_in_place_is_noticed(tmp_path):
    write_mds(tmp_path, COLUMNS, ROWS)
    data = rm.open(tmp_path)
    rewritten = shard(COLUMNS, ROWS[::-1])
    assert len(rewritten) == len(CONTENT)
    time.sleep(0.05)  # Until then the clock could not tell the two writes apart.
    (tmp_path / NAME).write_bytes(rewritten)
    with pytest.raises(rm.Error, match="changed"):
        data.take(IDS)
