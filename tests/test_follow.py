import json
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time

import pytest

import recordmill as rm
from helpers import command, example
from run_files import VERSION_EVENT, capture_parts, losses, tfrecord, write_capture, write_events
from samples import SAMPLES


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def records(*numbers):
    return tfrecord([example({"n": [number]}) for number in numbers])


def polled(stream, column):
    values = []
    while (batch := stream.poll()) is not None:
        values += list(batch[column])
    return values


def soon(stream, column, count=1):
    """Waits for so many values: a listing that was slow puts off the next."""
    values, deadline = [], time.monotonic() + 30
    while len(values := values + polled(stream, column)) < count:
        assert time.monotonic() < deadline
    return values


def follow(path, **options):
    path.touch()
    return rm.stream(path, follow=True, **options)


# The name of a column that counts rows, and the pieces of a file: a start, then one for each row.
GROWING = {
    "tfrecord": ("n", [b"", *(records(n) for n in range(4))]),
    "tfevents": ("step", [tfrecord([event]) for event in [VERSION_EVENT, *losses(range(4))]]),
    "vor": ("frame_ms", capture_parts([{"frame_ms": n, f"late{n}": 1} for n in range(4)])),
}


@pytest.mark.parametrize("name", GROWING)
def test_a_row_comes_with_its_last_byte_and_no_sooner(tmp_path, name):
    column, pieces = GROWING[name]
    path = tmp_path / "growing"
    stream = follow(path)
    for row, piece in enumerate(pieces, -1):
        for at in range(len(piece)):
            append(path, piece[at : at + 1])
            complete = row >= 0 and at == len(piece) - 1
            assert polled(stream, column) == ([row] if complete else [])
    assert stream.position == 4


@pytest.mark.parametrize(
    "name", [name for name, s in SAMPLES.items() if s.format not in ("parquet", "arrow", "tokens")]
)
def test_every_format_grows_a_byte_at_a_time(tmp_path, name):
    sample = SAMPLES[name]
    sample.write(tmp_path, [range(9)])
    (path,) = (path for path in tmp_path.iterdir() if path.suffix not in (".idx", ".json"))
    data = path.read_bytes()
    path.write_bytes(b"")
    stream, rows = follow(path, idle_timeout=0, output="arrow", **sample.arguments), []
    for byte in data:
        append(path, bytes([byte]))
        if batch := stream.poll():
            rows += batch.to_pylist()
    # Only a last text sequence has to wait for the timeout.
    assert len(rows) == (8 if name == "ctf" else 9)
    rows += [row for batch in stream for row in batch.to_pylist()]
    assert [row[sample.number] for row in rows] == list(range(9))
    assert rows[-1] == sample.row(8)


def test_a_text_sequence_is_never_delivered_in_part(tmp_path):
    path = tmp_path / "a.ctf"
    path.write_text("0 |x 1\n0 |x 2\n1 |x 3.2")
    stream = follow(path, idle_timeout=0)

    def keys():
        return [key for batch in stream for key in batch["_key"]]

    with pytest.warns(Warning, match="unfinished"):
        assert keys() == [0]
    append(path, b"5\n")
    assert (keys(), keys()) == ([1], [])
    append(path, b"2 |x 4\n")
    assert keys() == [2]
    append(path, b"2 |x 5\n")
    with pytest.raises(rm.Error, match="went on after"):
        keys()


def test_new_columns_are_picked_up_even_when_asked_for_early(tmp_path):
    head, first, second = capture_parts([{"loss": 1}, {"loss": 2, "accuracy": 3}])
    path = tmp_path / "a.vor"
    everything, chosen = follow(path), follow(path, columns=["accuracy"])
    append(path, head + first)
    assert "accuracy" not in everything.poll()
    assert len(chosen.poll()["accuracy"]) == 1
    append(path, second)
    assert polled(everything, "accuracy") == polled(chosen, "accuracy") == [3]


def test_a_log_folder_is_followed_from_before_its_first_run(tmp_path):
    stream = rm.stream(tmp_path, follow=True)
    (tmp_path / "train.log").write_text("starting\n")
    assert stream.poll() is None
    first = write_events(tmp_path / "b", losses([0]))
    assert polled(stream, "run") == ["b"]
    write_events(tmp_path / "a" / "eval", losses([0]))
    append(first, tfrecord(losses([1])))
    assert polled(stream, "run") == ["b", "a/eval"]


@pytest.mark.parametrize("pattern", ["", "*"])
def test_shards_come_once_and_in_order_though_they_are_renamed(tmp_path, pattern):
    stream = rm.stream(tmp_path / pattern, follow=True)
    (tmp_path / "part-0.tmp").write_bytes(records(0))
    (tmp_path / "scratch").touch()
    assert polled(stream, "n") == [0]
    append(tmp_path / "part-0.tmp", records(1))
    (tmp_path / "part-0.tmp").rename(tmp_path / "part-00000-of-00009")
    (tmp_path / "scratch").unlink()
    (tmp_path / "part-00001-of-00009").write_bytes(records(2))
    assert polled(stream, "n") == [1, 2]


def test_many_files_need_no_descriptors(tmp_path):
    for n in range(100):
        (tmp_path / f"{n}.tfrecord").write_bytes(records(n))
    before = len(os.listdir("/proc/self/fd"))
    stream = rm.stream(tmp_path, follow=True)
    assert polled(stream, "n") == list(range(100))
    assert len(os.listdir("/proc/self/fd")) <= before


def replace(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


CHANGES = {
    "truncated": lambda path: os.truncate(path, 10),
    "rewritten longer": lambda path: path.write_bytes(records(7, 8, 9)),
    "replaced": lambda path: replace(path, records(0, 1, 2)),
    "removed": lambda path: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_file_is_reported_and_never_misread(tmp_path, change):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(records(0, 1))
    stream = follow(path, on_error="skip", batch_size=1)
    assert stream.poll()["n"].tolist() == [0]
    CHANGES[change](path)
    assert stream.poll()["n"].tolist() == [1]
    for _ in range(2):
        with pytest.raises(rm.Error, match=change.split()[0]) as caught:
            stream.poll()
        assert (caught.value.kind, caught.value.path) == ("changed", str(path))
    path.write_bytes(records(5))
    stream.reset()
    assert polled(stream, "n") == [5]


def test_damage_is_raised_after_the_rows_before_it_or_skipped(tmp_path):
    broken = bytearray(records(1))
    broken[-5] ^= 1
    path = tmp_path / "a.tfrecord"
    path.write_bytes(records(0) + broken + records(2))
    strict = follow(path)
    assert strict.poll()["n"].tolist() == [0]
    with pytest.raises(rm.Error, match="checksum"):
        strict.poll()
    with pytest.warns(Warning, match="checksum"):
        assert polled(follow(path, on_error="skip"), "n") == [0, 2]


def test_a_loop_gets_rows_as_they_are_written_and_ends_when_idle(tmp_path):
    path = tmp_path / "a.tfrecord"
    stream = follow(path, idle_timeout=1)
    data, rng = records(*range(300)), random.Random(1)

    def write():
        at = 0
        while at < len(data):
            append(path, data[at : (at := at + rng.randint(1, 800))])
            time.sleep(0.01)

    writer = threading.Thread(target=write)
    writer.start()
    values = [n for batch in stream for n in batch["n"]]
    assert values
    writer.join()
    # Only on a machine that stalled is anything left.
    assert values + polled(stream, "n") == list(range(300))


def test_a_partial_record_outlasts_the_timeout(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(records(0, 1)[:-3])
    stream = follow(path, idle_timeout=0.05)
    with pytest.warns(Warning, match="unfinished"):
        assert [n for batch in stream for n in batch["n"]] == [0]
    append(path, records(1)[-3:])
    assert polled(stream, "n") == [1]


def test_a_file_object_is_followed(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(records(0))
    with path.open("rb") as file:
        stream = rm.stream(file, follow=True)
        assert polled(stream, "n") == [0]
        append(path, records(1))
        assert polled(stream, "n") == [1]


def test_what_cannot_be_followed_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        rm.stream(tmp_path / "missing", follow=True)
    with pytest.raises(rm.Error, match="cannot be followed"):
        rm.stream(SAMPLES["parquet"].write(tmp_path, [range(3)]), follow=True)
    (tmp_path / "noise").write_bytes(random.Random(0).randbytes(200))
    with pytest.raises(rm.Error, match="no record file"):
        list(follow(tmp_path / "noise", idle_timeout=0))
    with pytest.raises(rm.Error, match="idle_timeout"):
        follow(tmp_path / "noise", idle_timeout=-1)


@pytest.mark.parametrize("flags", [[], ["-f", "--idle-timeout", "0"]])
def test_tail_prints_the_last_rows(tmp_path, flags):
    path = write_capture(tmp_path / "a.vor", [{"frame_ms": n} for n in range(3000)])
    for count, first in [([], 2990), (["-n", "1500"], 1500), (["--all"], 0)]:
        result = command("tail", path, "--json", *count, *flags)
        assert result.returncode == 0, result.stderr
        steps = [json.loads(line)["frame_ms"] for line in result.stdout.splitlines()]
        assert steps == list(range(first, 3000))


def test_tail_follows_through_a_pipe_until_interrupted(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(records(0))
    call = [sys.executable, "-m", "recordmill", "tail", "-f", "--json", path]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tail:
        try:
            for n in range(3):
                assert select.select([tail.stdout], [], [], 30)[0]
                assert json.loads(tail.stdout.readline()) == {"n": n}
                append(path, records(n + 1))
            tail.send_signal(signal.SIGINT)
            assert b"Traceback" not in tail.communicate(timeout=30)[1]
        finally:
            tail.kill()


EVENTS = "events.out.tfevents.1.host"


@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize("stray", ["notes.txt", "README.md", "train.log"])
def test_a_stray_file_hides_no_new_run(tmp_path, stray, pattern):
    write_events(tmp_path / "a", losses([1]))
    stream = rm.stream(tmp_path / pattern, follow=True)
    assert polled(stream, "run") == ["a"]
    (tmp_path / stray).write_text("some words" if stray == "notes.txt" else "0 |loss 0.5\n" * 9)
    write_events(tmp_path / "b", losses([2]))
    assert soon(stream, "run") == ["b"]


def test_a_link_to_a_run_does_not_repeat_it(tmp_path):
    write_events(tmp_path / "sweep/v0", losses([1]))
    stream = rm.stream(tmp_path, follow=True)
    assert polled(stream, "step") == [1]
    (tmp_path / "best").mkdir()
    (tmp_path / "best/v0").symlink_to("../sweep/v0")
    (tmp_path / "best" / EVENTS).symlink_to(f"../sweep/v0/{EVENTS}")
    write_events(tmp_path / "sweep/v1", losses([2]))
    assert soon(stream, "step") == [2]


def test_a_rotated_file_goes_on_and_its_successor_is_read(tmp_path):
    append(tmp_path / "now.tfrecord", records(0))
    stream = rm.stream(tmp_path, follow=True)
    assert polled(stream, "n") == [0]
    append(tmp_path / "now.tfrecord", records(1))
    (tmp_path / "now.tfrecord").rename(tmp_path / "old.tfrecord")
    append(tmp_path / "now.tfrecord", records(2))
    assert soon(stream, "n", 2) == [1, 2]
