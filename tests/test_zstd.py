"""zstd around a file: its frames, its damage, and what a shuffle of single frames costs."""

import itertools
import json
import os
import re
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest

import recordmill as rm
from helpers import command, ids, write_ids, write_jsonl, write_tfrecord, zstd
from specimens import EVERY_SPECIMEN, IDS, SPECIMENS, flipped

every_format = pytest.mark.parametrize("specimen", EVERY_SPECIMEN.values(), ids=EVERY_SPECIMEN)
both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])
TFRECORD = SPECIMENS["tfrecord"]
SKIPPABLE = struct.pack("<II", 0x184D2A5E, 3) + b"abc"
FILES, ROWS = 8, 700


def with_window(frame, log):
    """A larger window than a frame needs leaves it sound."""
    return frame[:5] + bytes([(log - 10) << 3]) + frame[6:]


@every_format
@both_readers
def test_every_format_is_read_in_one_frame_or_many(specimen, how, tmp_path):
    content = specimen.content()
    many = SKIPPABLE.join(zstd(content[at : at + 11]) for at in range(0, len(content) + 11, 11))
    for packed in (zstd(content), SKIPPABLE + many + bytes(5), with_window(zstd(content), 31)):
        path = specimen.write(tmp_path, packed)
        assert rm.detect(path) == specimen.format
        assert specimen.read(path, how) == (IDS, [])


@both_readers
def test_a_window_past_the_limit_is_refused(how, tmp_path):
    with pytest.raises(rm.Error, match="RECORDMILL_MAX_ZSTD_WINDOW_BYTES") as caught:
        TFRECORD.read(TFRECORD.write(tmp_path, with_window(zstd(TFRECORD.content()), 32)), how)
    assert caught.value.kind == "limit"


def test_a_format_is_told_though_its_first_block_is_large(tmp_path):
    letters = np.random.default_rng(7).integers(0, 128, 300_000, np.uint8).tobytes()
    path = write_tfrecord(tmp_path / "nameless", [{"id": 0, "blob": letters}], "zstd")
    assert rm.detect(path) == "tfrecord"
    assert ids(rm.stream(path)) == ids(rm.open(path).batches(1)) == [0]


@both_readers
def test_damage_costs_its_frame_at_most_and_a_cut_is_reported(how, tmp_path):
    first, middle, last = (zstd(TFRECORD.content(IDS[at : at + 2])) for at in (0, 2, 4))
    for at in range(len(middle)):
        path = TFRECORD.write(tmp_path, first + flipped(middle, at) + last)
        found, skipped = TFRECORD.read(path, how, on_error="skip")
        assert found[:2] + found[-2:] == [0, 1, 4, 5] and set(found) <= set(IDS), at
        assert skipped or found == IDS, at
        path = TFRECORD.write(tmp_path, first + middle[:at])
        found, skipped = TFRECORD.read(path, how, on_error="skip")
        assert found == IDS[: max(len(found), 2)], at
        assert [damage.kind for damage in skipped] == ["truncated"] * (at > 0), at


def test_the_writer_adds_checksums_and_they_are_verified(tmp_path):
    with rm.Writer(tmp_path / "a.jsonl.zst") as writer:
        writer.write({"text": "some words"})
    content = (tmp_path / "a.jsonl.zst").read_bytes()
    (tmp_path / "a.jsonl.zst").write_bytes(content.replace(b"some", b"same"))
    with pytest.raises(rm.Error, match="checksum does not match"):
        rm.open(tmp_path / "a.jsonl.zst")


def test_verify_says_whether_the_frames_have_checksums(tmp_path):
    with rm.Writer(tmp_path / "with.jsonl.zst") as writer:
        writer.write({"id": 0})
    write_jsonl(tmp_path / "without.jsonl.zst", [{"id": 0}], "zstd")
    reports = [command("verify", "--json", path).stdout for path in sorted(tmp_path.iterdir())]
    assert [json.loads(report)["checksums"] for report in reports] == [True, False]


def test_a_packed_copy_beside_plain_shards_is_left_out(tmp_path):
    (shard,) = write_ids(tmp_path, [3]).iterdir()
    Path(f"{shard}.zst").write_bytes(zstd(shard.read_bytes()))
    with pytest.warns(rm.DataWarning, match="left out"):
        assert len(rm.open(tmp_path)) == 3
    assert len(rm.open(tmp_path / "*.zst")) == 3


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Files of one frame and of five to eight chunks each."""
    folder = tmp_path_factory.mktemp("frames")
    rng = np.random.default_rng(7)
    for file in range(FILES):
        numbers = range(file * ROWS, (file + 1) * ROWS)
        texts = (rng.bytes(1000).hex() * (12 + file) for _ in numbers)
        rows = ({"id": n, "text": text} for n, text in zip(numbers, texts, strict=True))
        write_jsonl(folder / f"{file}.jsonl.zst", rows, "zstd")
    rm.open(folder)
    return folder


def passes(folder, work):
    """What `work` gives, and how many times over it has read the folder's files."""

    def bytes_read():
        return int(re.findall(r"rchar: (\d+)", Path("/proc/self/io").read_text())[0])

    before = bytes_read()
    result = work()
    return result, (bytes_read() - before) / sum(f.stat().st_size for f in folder.iterdir())


def loader(folder, **options):
    data = rm.open(folder, columns=["id"])
    return data.batches(50, **{"shuffle": True, "seed": 3, "window": "40MiB"} | options)


@pytest.mark.parametrize(
    "options",
    [{"threads": 1}, {"threads": 8}, {"window": 1}, {"window": "all"}, {"shuffle": False}],
)
def test_an_epoch_decodes_single_frames_once(frames, options):
    found, times = passes(frames, lambda: ids(loader(frames, **options)))
    assert sorted(found) == list(range(FILES * ROWS))
    assert times < 1.1


def test_ranks_with_several_files_each_decode_little_twice(frames):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ranks = [loader(frames, rank=rank, world_size=2) for rank in range(2)]
        shares, times = passes(frames, lambda: [*map(ids, ranks)])
    assert sorted(shares[0] + shares[1]) == list(range(FILES * ROWS))
    assert times < 1.3


def test_views_keep_the_single_pass(frames):
    part, _ = rm.open(frames, columns=["id"]).with_row_numbers().random_split([0.5, 0.5])
    found, times = passes(frames, lambda: ids(part.batches(50, shuffle=True, window="40MiB")))
    assert len(set(found)) == len(part) and times < 1.1


def test_a_batch_draws_from_many_files_whatever_the_threads(frames):
    order = ids(loader(frames, threads=1))
    assert ids(loader(frames, threads=4)) == order
    assert min(len({n // ROWS for n in order[at : at + 50]}) for at in range(0, 5600, 50)) >= 4


def test_too_few_files_still_give_equal_shares_with_one_warning(frames):
    data = rm.open(frames / "7.jsonl.zst", columns=["id"])
    shares = []
    for rank in range(2):
        with pytest.warns(rm.DataWarning, match="zstd frame") as caught:
            loader = data.batches(50, shuffle=True, window="4MiB", rank=rank, world_size=2)
            shares.append(ids(loader))
        assert len(caught) == 1
    assert len(shares[0]) == len(shares[1]) and len({*shares[0], *shares[1]}) == ROWS


@pytest.mark.filterwarnings("ignore:.*zstd frame")
def test_resume_is_exact_on_any_world_size(frames):
    whole, stopped = ids(loader(frames)), loader(frames)
    before = ids(itertools.islice(stopped, 70))
    state = json.loads(json.dumps(stopped.state_dict()))
    rests = []
    for rank, world_size in [(0, 1), (0, 2), (1, 2)]:
        resumed = loader(frames, rank=rank, world_size=world_size)
        resumed.load_state_dict(state)
        rests.append(ids(resumed))
    assert before + rests[0] == whole
    assert sorted(rests[1] + rests[2]) == sorted(rests[0])


def test_rows_come_in_any_order_and_after_a_fork(frames):
    data = rm.open(frames, columns=["id"])
    picks = [699, 0, 300, 5599, 650, 1]
    assert [data[n]["id"] for n in picks] == data.take(picks)["id"].tolist() == picks
    if (child := os.fork()) == 0:
        os._exit(data[500]["id"] != 500)
    assert os.waitpid(child, 0)[1] == 0


def test_the_writer_makes_frames_that_are_entered_anywhere(frames, tmp_path):
    with rm.Writer(tmp_path / "a.jsonl.zst", options={"compression_level": 1}) as writer:
        writer.write_batch(rm.open(frames / "[67].jsonl.zst"))
    data = rm.open(tmp_path)
    row, times = passes(tmp_path, lambda: data[-1])
    assert row["id"] == FILES * ROWS - 1 and times < 0.2
