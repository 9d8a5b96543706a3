"""What a stream says of its runs, and what `tail` does about restarts and absent columns."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading

import pytest

import recordmill as rm
from helpers import command
from run_files import capture_parts, losses, vor_header, write_capture, write_events
from samples import SAMPLES


def frames(*losses):
    return [{"loss": loss} for loss in losses]


@pytest.fixture
def runs(tmp_path):
    for folder, rows in {"a": frames(1, 2), "b": frames(3)}.items():
        (tmp_path / folder).mkdir()
        write_capture(tmp_path / folder / "run.vor", rows)
    return tmp_path / "*/run.vor"


@pytest.mark.parametrize("follow", [False, True])
def test_rows_of_several_captures_name_their_run(runs, follow):
    def read(source, **options):
        (batch,) = rm.stream(source, follow=follow, idle_timeout=0, **options)
        return batch

    assert read(runs)["_run"] == ["a/run.vor", "a/run.vor", "b/run.vor"]
    assert read(runs)["loss"].tolist() == [1, 2, 3]
    assert list(read(runs, columns=["_run", "loss"])) == ["_run", "loss"]
    assert list(read(runs, columns=["loss"])) == ["loss"]
    assert "_run" not in read(runs.parents[1] / "a/run.vor")


def test_a_followed_folder_names_its_first_run_too(tmp_path):
    stream = rm.stream(tmp_path, follow=True, idle_timeout=30)
    for name in ("first.vor", "second.vor"):
        write_capture(tmp_path / name, frames(1))
        assert next(stream)["_run"] == [name]


@pytest.mark.parametrize("flags", [[], ["-f", "--idle-timeout", "0"]])
@pytest.mark.parametrize("columns", ["loss", "_run,loss"])
def test_tail_names_the_run_whatever_the_columns(runs, flags, columns):
    result = command("tail", runs, "-n", "2", "--columns", columns, *flags)
    assert result.stdout.splitlines() == [
        '1  _run="a/run.vor"  loss=2.0',
        '2  _run="b/run.vor"  loss=3.0',
    ]
    assert result.stderr == ""


def test_a_pipe_has_a_schema_as_soon_as_its_header():
    reader, writer = os.pipe()
    with open(reader, "rb") as source, open(writer, "wb", buffering=0) as sink:
        stream = rm.stream(source, follow=True, idle_timeout=0.05)
        assert stream.schema is None and stream.metadata is None
        header = vor_header(flame=True)
        sink.write(header[:-3])
        with pytest.warns(rm.DataWarning, match="unfinished"):
            assert stream.metadata is None
        sink.write(header[-3:])
        assert stream.schema.names == ["frame_ms", "memory_mb", "_flame"]
        assert stream.schema.field("frame_ms").metadata == {b"unit": b"ms"}
        about = stream.metadata
        assert (about["format"], about["flame_enabled"], about["user_columns"]) == ("vor", True, [])

        sink.write(capture_parts(frames(0.5), {"loss": "nats"})[1])
        about = stream.metadata
        assert (about["user_columns"], about["units"]["loss"]) == (["loss"], "nats")
        assert stream.position == 0 and next(stream)["loss"].tolist() == [0.5]


def test_metadata_waits_for_the_header(tmp_path):
    stream = rm.stream(tmp_path, follow=True)
    writer = threading.Timer(0.1, write_capture, [tmp_path / "a.vor", []])
    writer.start()
    assert stream.metadata["system_columns"] == ["frame_ms", "memory_mb"]
    writer.join()


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_schema_of_its_batches(tmp_path, name):
    sample = SAMPLES[name]
    source = sample.write(tmp_path, [range(6)])
    stream = rm.stream(source, output="arrow", **sample.arguments)
    schema, about = stream.schema, stream.metadata
    (batch,) = stream
    assert (batch.schema, len(batch)) == (schema, 6) and stream.schema == schema
    whole = rm.open(source, **sample.arguments).metadata
    assert all(about[key] == whole[key] for key in ("format", "payload", "files"))


def test_a_broken_header_raises_from_the_schema(tmp_path):
    (tmp_path / "a.vor").write_bytes(vor_header(version=9))
    with pytest.raises(rm.Error, match="version"):
        assert rm.stream(tmp_path / "a.vor").schema


@contextlib.contextmanager
def running_tail(*arguments):
    """Gives a function that waits for the next line of stdout or stderr."""
    call = [sys.executable, "-m", "recordmill", "tail", "--json", *arguments]
    lines = queue.Queue()
    with subprocess.Popen(
        call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as tail:
        reader = threading.Thread(target=lambda: [*map(lines.put, tail.stdout)])
        reader.start()
        try:
            yield lambda: lines.get(timeout=60)
        finally:
            tail.kill()
            reader.join()


def test_tail_waits_for_a_file_and_goes_on_after_restarts(tmp_path):
    path = tmp_path / "later" / "run.vor"
    with running_tail("-F", "--columns", "loss", path) as line:

        def expect(*losses):
            assert [json.loads(line()) for _ in losses] == frames(*losses)

        assert "waiting for it" in line()
        path.parent.mkdir()
        write_capture(path, frames(1, 2, 3))
        expect(1, 2, 3)
        write_capture(path, frames(4))
        assert "truncated" in line()
        expect(4)
        write_capture(tmp_path / "new", frames(5, 6)).rename(path)
        assert "replaced" in line()
        expect(5, 6)
        path.unlink()
        assert "removed" in line()
        write_capture(path, frames(7))
        expect(7)


def test_a_restart_repeats_no_other_run(tmp_path):
    write_events(tmp_path / "a", losses([1]))
    write_events(tmp_path / "b", losses([2, 3]))
    with running_tail("-F", tmp_path) as line:
        assert [json.loads(line())["step"] for _ in range(3)] == [1, 2, 3]
        write_events(tmp_path / "b", losses([4]))
        assert "starting again" in line()
        assert [json.loads(line())[key] for key in ["step"]] == [4]


def test_waiting_ends_at_the_idle_timeout(tmp_path):
    result = command("tail", "-F", "--idle-timeout", "0.1", tmp_path / "never.vor")
    assert (result.returncode, result.stdout) == (0, "")
    assert command("tail", "-f", tmp_path / "never.vor").returncode == 1


def test_a_column_that_never_appears_is_warned_of(tmp_path):
    path = write_capture(tmp_path / "a.vor", frames(1))
    result = command("tail", "-f", "--idle-timeout", "0", "--columns", "loss,lsos", path)
    (warning,) = result.stderr.splitlines()
    assert result.returncode == 0 and "no column 'lsos'" in warning and "loss" in warning
    with running_tail("-f", "--columns", "lsos", path) as line:
        assert json.loads(line()) == {"lsos": None}
        assert "no column 'lsos'" in line()
