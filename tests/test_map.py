"""Dataset.map: columns that are computed once, and kept."""

import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import ids, write_jsonl
from json_files import CHATS, plain, rows_of
from specimens import flipped

COUNT = 95
# Logs each batch's first id. With a fourth argument it is killed at that id.
PROGRAM = """
import os, signal, sys, time
import recordmill as rm

def double(batch):
    first = int(batch["id"][0])
    if sys.argv[4:] == [str(first)]:
        os.kill(os.getpid(), signal.SIGKILL)
    with open(sys.argv[3], "a") as log:
        print(first, file=log)
    time.sleep(0.2 * (len(sys.argv) == 4))
    return {"twice": batch["id"] * 2}

data = rm.open(sys.argv[1]).map(double, sys.argv[2], batch_size=10, check=False)
assert data.take(range(len(data)))["twice"].tolist() == list(range(0, 2 * len(data), 2))
"""


def text(n):
    return "ab" * (n % 7) + "x" * 30_000 * (n > 50)


def tokenize(batch):
    return {"tokens": [[*map(ord, text[:9])] for text in batch["text"]]}


def never(batch):
    raise AssertionError("the function was called")


@pytest.fixture
def path(tmp_path):
    return write_jsonl(tmp_path / "a.jsonl", ({"id": n, "text": text(n)} for n in range(COUNT)))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "made" / "cache"


@pytest.mark.parametrize("workers", [0, 2])
def test_the_columns_are_added_once(path, cache, workers):
    data = rm.open(path)
    mapped = data.map(lambda batch: tokenize(batch), cache=cache, batch_size=10, workers=workers)
    rows = [{"id": n, "text": text(n), "tokens": [*map(ord, text(n)[:9])]} for n in range(COUNT)]
    assert [*map(plain, mapped)] == rows
    shuffled = rows_of(mapped.batches(8, shuffle=True))
    assert shuffled != rows == sorted(shuffled, key=lambda row: row["id"])
    for again in (data.map(never, cache, check=False), pickle.loads(pickle.dumps(mapped))):
        assert pa.table(again).to_pylist() == rows


def test_new_columns_replace_old_ones_and_views_work_on_both_sides(path, cache):
    def function(batch):
        assert list(batch) == ["id"]
        return {"text": batch["id"] + 0.5, "pair": np.stack([batch["id"]] * 2, axis=1)}

    mapped = rm.open(path).subset([90, 3, 60]).map(function, cache, columns=["id"], batch_size=2)
    assert mapped.schema.names == ["id", "text", "pair"]
    batch = mapped.select(["pair", "id", "text"])[1:].take([1, 0])
    assert batch["pair"].shape == (2, 2)
    assert plain(batch) == {"pair": [[60, 60], [3, 3]], "id": [60, 3], "text": [60.5, 3.5]}
    assert mapped.locate(0).record == 90


def test_only_the_cache_is_read_for_its_columns_and_the_order_stays(path, cache):
    mapped = rm.open(path).map(lambda batch: {"n": batch["id"]}, cache, batch_size=10)
    order = ids(mapped.batches(8, shuffle=True, window=1))
    path.write_bytes(b"")
    assert ids(mapped.select(["n"]).batches(8, shuffle=True, window=1), "n") == order


def test_batches_that_differ_in_type_get_a_common_one(path, cache):
    def function(batch):
        n = int(batch["id"][0])
        return {
            "late": [[] if n < 50 else [n]],
            "padded": np.ones((1, 1 + n // 50), np.int32),
            "number": [n if n < 50 else n / 2],
            "chat": [[] if n < 50 else CHATS[n % 3]["messages"]],
        }

    data = rm.open(path).subset([0, 50, 52])
    mapped = data.map(function, cache, batch_size=1).select(["late", "padded", "number", "chat"])
    assert plain(mapped.take([0, 1, 2])) == {
        "late": [[], [50], [52]],
        "padded": [[1], [1, 1], [1, 1]],
        "number": [0, 25, 26],
        "chat": [[], CHATS[2]["messages"], CHATS[1]["messages"]],
    }
    assert len(data.map(function, cache)) == 3


def test_data_with_no_rows(path, cache):
    mapped = rm.open(path)[:0].map(lambda batch: {"n": batch["id"]}, cache)
    assert (len(mapped), mapped.schema.names) == (0, ["id", "text", "n"])


def test_a_killed_run_goes_on_where_it_stopped(path, cache, tmp_path):
    call = [sys.executable, "-c", PROGRAM, path, cache, tmp_path / "log"]
    assert subprocess.run([*call, "40"]).returncode == -signal.SIGKILL
    subprocess.run([*call, "never"], check=True)
    assert (tmp_path / "log").read_text().split() == [str(n) for n in range(0, COUNT, 10)]


def test_ranks_that_start_together_share_the_work(path, cache, tmp_path):
    logs = [tmp_path / f"log-{rank}" for rank in range(2)]
    ranks = [subprocess.Popen([sys.executable, "-c", PROGRAM, path, cache, log]) for log in logs]
    assert [rank.wait(60) for rank in ranks] == [0, 0]
    shares = [log.read_text().split() for log in logs]
    assert sorted(map(int, shares[0] + shares[1])) == list(range(0, COUNT, 10))


def test_a_cache_of_other_data_or_another_function_is_refused(path, cache, tmp_path):
    data = rm.open(path)
    data.map(tokenize, cache, batch_size=10)
    assert len(data.map(tokenize, cache, batch_size=33)) == COUNT
    other = tmp_path / "b.jsonl"
    other.write_bytes(path.read_bytes().replace(b'xxx"', b'xyx"', 1))
    for unlike in (rm.open(other), data[1:], data[::-1]):
        with pytest.raises(rm.Error, match="made from other data"):
            unlike.map(tokenize, cache, check=False)
    with pytest.raises(rm.Error, match=r"other values in 'tokens'.*check=False"):
        data.map(lambda batch: {"tokens": [[1]] * len(batch["id"])}, cache)
    with pytest.raises(rm.Error, match="other columns"):
        data.map(lambda batch: tokenize(batch) | {"more": batch["id"]}, cache)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_names_its_record(path, cache, workers):
    def function(batch):
        return {"x": [1 / (n - 57) for n in batch["id"].tolist()]}

    data = rm.open(path)[10:]
    with pytest.raises(rm.Error, match=r"record 57 \(row 47 .*ZeroDivisionError") as caught:
        data.map(function, cache, batch_size=20, workers=workers)
    assert (caught.value.path, caught.value.record) == (str(path), 57)
    assert caught.value.offset == data.locate(47).offset


def test_a_worker_that_dies_is_an_error(path, cache):
    with pytest.raises(rm.Error, match="ended with status 9"):
        rm.open(path).map(lambda batch: os._exit(9), cache, workers=2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: [1], "dict of columns, not a list"),
        (lambda batch: {"x": [1]}, "rows 0 to 9: the function gave 1 rows for a batch of 10"),
        (lambda batch: {"x": [object()] * 10}, "column 'x'"),
        (lambda batch: {str(batch["id"][0]): batch["id"]}, "must always give the same"),
        (lambda batch: {"x": batch["text" if batch["id"][0] else "id"]}, "as each of: int64, "),
    ],
)
def test_a_wrong_result_is_explained(path, cache, function, message):
    with pytest.raises(rm.Error, match=message):
        rm.open(path).map(function, cache, batch_size=10)


def test_a_wrong_cache_is_explained(path, cache, tmp_path):
    data = rm.open(path)
    for folder, message in [(tmp_path, "other files"), (path, "cannot keep"), ("s3://b", "disk")]:
        with pytest.raises(rm.Error, match=message):
            data.map(tokenize, folder)
    data.map(tokenize, cache, batch_size=50)
    part = cache / "part-000001.parquet"
    part.write_bytes(flipped(part.read_bytes(), 40))
    with pytest.raises(rm.Error, match=part.name):
        data.map(tokenize, cache)[60]
    part.unlink()
    assert data.map(tokenize, cache)[60]["tokens"][0] == ord("a")
    plan = json.loads((cache / "map.json").read_text())
    (cache / "map.json").write_text(json.dumps(plan | {"version": 2}))
    with pytest.raises(rm.Error, match="later release"):
        data.map(tokenize, cache)
