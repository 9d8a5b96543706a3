"""What skipping damage does to batches, to `max_errors` and to the numbers of records."""

import json
import warnings

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command, ids, write_tfrecord
from parquet_files import write
from specimens import SPECIMENS, flipped

pytestmark = pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
BYTES = {"id": rm.Feature("int64"), "small": rm.Feature("uint8")}


def with_bad_rows(folder, count, bad):
    """The rows in `bad` have a value that does not fit, which shows only when they are read."""
    small = np.zeros(count, np.int64)
    small[list(bad)] = 999
    with rm.Writer(folder / "a.tfrecord") as writer:
        writer.write_batch({"id": np.arange(count), "small": small})
    return folder / "a.tfrecord"


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("ranks", [1, 3])
def test_padding_turns_skipped_rows_into_invalid_ones(shuffle, ranks, tmp_path):
    bad = {0, 13, *range(20, 45), 49}
    path = with_bad_rows(tmp_path, 50, bad)
    for rank in range(ranks):
        options = {"last": "pad", "shuffle": shuffle, "rank": rank, "world_size": ranks}
        sound = rm.open(path).batches(4, **options)
        skipping = rm.open(path, features=BYTES, on_error="skip").batches(4, **options)
        for expected, batch in zip(sound, skipping, strict=True):
            valid = expected["_valid"] & ~np.isin(expected["id"], list(bad))
            assert {column.shape for column in batch.values()} == {(4,)}
            assert batch["_valid"].tolist() == valid.tolist()
            assert batch["id"][valid].tolist() == expected["id"][valid].tolist()
            assert not bad & set(batch["id"])


def test_padding_fills_the_batches_of_a_lost_row_group(tmp_path):
    columns = {"id": range(30), "tokens": [[n] * (n % 4) for n in range(30)]}
    path = write(tmp_path, columns, row_group_size=10, write_page_checksum=True)
    first = rm.open(path).chunks[0]
    path.write_bytes(flipped(path.read_bytes(), first.offset + first.size - 1))
    batches = list(rm.open(path, on_error="skip").batches(5, last="pad", output="arrow"))
    assert [len(batch) for batch in batches] == [5] * 6
    table = pa.Table.from_batches(batches)
    assert table.filter(table["_valid"])["id"].to_pylist() == list(range(10, 30))


def test_padding_says_so_if_no_record_can_be_read(tmp_path):
    data = rm.open(with_bad_rows(tmp_path, 3, range(3)), features=BYTES, on_error="skip")
    with pytest.raises(rm.Error, match="no record can be read"):
        list(data.batches(2, last="pad"))


def steps_until_failure(loader):
    steps = 0
    with pytest.raises(rm.Error, match="error 4 of max_errors=3") as caught:
        for _ in loader:
            steps += 1
    return steps, caught.value.record


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("size", [10, 1000])
def test_max_errors_fails_at_the_batch_that_passes_it(threads, size, tmp_path):
    path = with_bad_rows(tmp_path, 20_000, range(500, 20_000, 1000))
    text = tmp_path / "a.ctf"  # Its decoder drops a bad sample and keeps the record.
    text.write_text("".join(f"|x 1 |y {'?' if n % 1000 == 500 else 1}\n" for n in range(20_000)))
    optional = {"y": rm.Feature("float32", shape=(), optional=True)}
    for _ in range(5):
        for source, features in ((path, BYTES), (text, optional)):
            data = rm.open(source, features=features, on_error="skip", max_errors=3)
            assert steps_until_failure(data.batches(size, threads=threads)) == (3500 // size, 3500)
            assert [damage.record for damage in data.skipped] == [500, 1500, 2500]


@pytest.mark.parametrize("how", ["stream", "poll", "loader", "transform"])
def test_a_warning_that_is_raised_costs_no_batch(how, tmp_path):
    bad = {15, 16, 52, 99}
    arguments = {"features": BYTES, "on_error": "skip"}
    path = with_bad_rows(tmp_path, 100, bad)
    if how in ("stream", "poll"):
        stream = rm.stream(path, batch_size=10, **arguments)
        batches = iter(stream.poll, None) if how == "poll" else stream
    else:
        transform = (lambda batch, _: batch) if how == "transform" else None
        batches = iter(rm.open(path, **arguments).batches(10, transform=transform))
    got, raised = [], 0
    with warnings.catch_warnings(action="error"):
        while True:
            try:
                got += ids([next(batches)])
            except StopIteration:
                break
            except rm.DataWarning:
                raised += 1
                assert how not in ("stream", "poll") or stream.position == len(got)
    assert (got, raised) == ([n for n in range(100) if n not in bad], len(bad))


@pytest.mark.parametrize("transform", [None, lambda batch, _: batch])
def test_an_epoch_that_has_failed_does_not_look_finished(transform, tmp_path):
    loader = rm.open(with_bad_rows(tmp_path, 9, [4]), features=BYTES).batches(
        3, transform=transform
    )
    batches = iter(loader)
    assert ids([next(batches)]) == [0, 1, 2]
    for _ in range(3):
        with pytest.raises(rm.Error, match="record 4"):
            next(batches)
    assert (loader.epoch, loader.state_dict()["position"]) == (0, 3)


def test_an_epoch_that_fails_to_start_does_not_look_finished(tmp_path):
    data = rm.open(with_bad_rows(tmp_path, 9, []))
    loader = rm.mix([data, data], total=2**62).batches(3)
    loader.set_epoch(5)
    batches = iter(loader)
    for _ in range(2):
        with pytest.raises(rm.Error, match="too large"):
            next(batches)


def test_a_transform_cannot_end_the_epoch_by_accident(tmp_path):
    loader = rm.open(with_bad_rows(tmp_path, 9, [])).batches(3, transform=lambda *_: next(iter([])))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(loader)


@pytest.mark.parametrize("name", ["tfrecord", "paddle-fluid"])
def test_lost_records_count_in_the_numbers_of_later_ones(name, tmp_path):
    specimen = SPECIMENS[name]
    frames = specimen.frames(range(12))
    for record in (2, 6, 8):
        frame = frames[record // specimen.per_frame]
        frames[record // specimen.per_frame] = flipped(frame, len(frame) - 1)
    path = specimen.write(tmp_path, b"".join(frames))
    for how in (rm.open, rm.open, rm.stream):  # The second open finds the index.
        _, skipped = specimen.read(path, how, on_error="skip", index=tmp_path / "index")
        assert [damage.record for damage in skipped] == [2, 6, 8]
    listed = json.loads(command("verify", "--json", path).stdout)["damage"]
    assert [damage["record"] for damage in listed] == [2, 6, 8]
    data = rm.open(path, on_error="skip")
    rows = range(len(data))
    assert [data.locate(row).record for row in rows] == specimen.ids([data.take(rows)])


@pytest.mark.parametrize("how", [rm.open, rm.stream])
def test_a_value_that_does_not_fit_is_numbered_past_lost_records(how, tmp_path):
    records = [{"id": n, "small": 999 * (n == 4)} for n in range(6)]
    records[1] = b"\xff"
    data = how(write_tfrecord(tmp_path / "a", records), features=BYTES, on_error="skip")
    assert ids(data if how is rm.stream else data.batches(9)) == [0, 2, 3, 5]
    assert [damage.record for damage in data.skipped] == [1, 4]
