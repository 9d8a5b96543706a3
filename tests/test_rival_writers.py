"""A writer that returns from close() has published its records, whoever else wrote the file."""

import multiprocessing
import os

import pytest

import recordmill as rm
from helpers import ids

NAMES = ["a.tfrecord", "a.tfrecord.gz", "a.recordio", "a.rec", "a.ctf", "a.parquet"]
every_format = pytest.mark.parametrize("name", NAMES)


def write(path, *numbers, **settings):
    with rm.Writer(path, **settings) as writer:
        writer.write_batch({"label": numbers})


def read(path):
    data = rm.open(path, index=False)
    return ids(data.batches(1000), "label" if "label" in data.schema.names else "tensor_0")


def refused(call, path):
    with pytest.raises(rm.Error, match="something else has written") as caught:
        call()
    return caught.value.kind == "changed" and caught.value.path.startswith(str(path.parent))


@every_format
@pytest.mark.parametrize("before", [None, [], [0]], ids=["no file", "empty file", "one record"])
@pytest.mark.parametrize("second", [1, 2], ids=["same record", "other record"])
def test_the_second_of_two_appenders_is_refused(name, before, second, tmp_path):
    path = tmp_path / name
    if before is not None:
        write(path, *before) if before else path.touch()
    one, other = rm.Writer(path, append=True), rm.Writer(path, append=True)
    one.write({"label": 1})
    other.write({"label": second})
    one.close()
    assert refused(other.close, path)
    assert read(path) == [*(before or []), 1]
    assert not list(tmp_path.glob(".*"))


def rewrite_in_place(path, *numbers):
    other = path.parent / "other" / path.name
    other.parent.mkdir()
    write(other, *numbers)
    path.write_bytes(other.read_bytes())


@every_format
@pytest.mark.parametrize("replace", [write, rewrite_in_place])
@pytest.mark.parametrize("more", [False, True])
def test_a_flushed_file_that_is_replaced_is_left_alone(name, replace, more, tmp_path):
    path = tmp_path / name
    writer = rm.Writer(path)
    writer.write({"label": 3})
    writer.flush()
    replace(path, 7)
    if more:
        writer.write({"label": 4})
    assert refused(writer.close, path)
    assert read(path) == [7]


def test_a_change_far_from_the_end_of_a_flushed_file_is_noticed(tmp_path):
    path = tmp_path / "a.tfrecord"
    writer = rm.Writer(path)
    writer.write_batch({"label": [3, *range(5000)]})
    writer.flush()
    write(path, 7, *range(5000))
    assert refused(writer.close, path)


@every_format
def test_records_appended_between_two_flushes_are_kept(name, tmp_path):
    path = tmp_path / name
    writer = rm.Writer(path)
    writer.write({"label": 1})
    writer.flush()
    write(path, 2, append=True)
    writer.write({"label": 3})
    assert refused(writer.close, path)
    assert read(path) == [1, 2]


def test_a_flushed_file_that_is_removed_is_written_anew_or_refused(tmp_path):
    whole, growing = rm.Writer(tmp_path / "a.parquet"), rm.Writer(tmp_path / "a.tfrecord")
    for writer in (whole, growing):
        writer.write({"label": 1})
        writer.flush()
        os.unlink(writer.paths[0])
        writer.write({"label": 2})
    whole.close()
    assert read(tmp_path / "a.parquet") == [1, 2]
    assert refused(growing.close, tmp_path / "a.tfrecord")


@every_format
def test_a_full_shard_that_is_replaced_before_close_is_noticed(name, tmp_path):
    writer = rm.Writer(tmp_path / name, shard_size=1)
    writer.write_batch({"label": [1, 2]})
    writer.flush()
    write(writer.paths[0], 7)
    assert refused(writer.close, tmp_path / name)


@every_format
def test_new_permissions_times_and_links_do_not_stop_a_writer(name, tmp_path):
    path = tmp_path / name
    write(path, 0)
    with rm.Writer(path, append=True) as writer:
        for number in (1, 2):
            path.chmod(0o640)
            os.utime(path, (number, number))
            os.link(path, tmp_path / f"link-{number}")
            writer.write({"label": number})
            writer.flush()
    assert read(path) == [0, 1, 2]


def append_until_accepted(path, numbers):
    for number in numbers:
        while True:
            try:
                write(path, number, append=True)
                break
            except rm.Error as error:
                # A file that another appender is growing right now can look cut short.
                assert error.kind in ("changed", "truncated"), error


@pytest.mark.parametrize("name", ["a.tfrecord", "a.parquet"])
def test_appenders_that_race_and_retry_get_each_record_in_once(name, tmp_path):
    path, context = tmp_path / name, multiprocessing.get_context("spawn")
    shares = [range(first, 120, 3) for first in range(3)]
    racers = [context.Process(target=append_until_accepted, args=(path, s)) for s in shares]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 3
    assert sorted(read(path)) == list(range(120))
