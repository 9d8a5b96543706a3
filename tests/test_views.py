"""Random access and views."""

import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import recordmill as rm
from helpers import ids, open_records, write_ids


@pytest.fixture(scope="module", params=[None, "gzip"])
def data(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ids")
    return rm.open(
        write_ids(folder, [40, 0, 25, 35], request.param, user=lambda i: b"u%d" % (i % 10))
    )


def test_rows_by_number(data):
    assert (data[41], data[-1]["id"]) == ({"id": 41, "user": b"u1"}, 99)
    assert ids([data.take([70, 3, 70, -2])]) == [70, 3, 70, 98]
    assert ids([data.take([])]) == []
    assert [row["id"] for row in data] == list(range(100))
    file, offset, size, chunk = data.locate(41)
    assert (file[-14:], offset, chunk) == ("00002-of-00004", size, 1)
    with pytest.raises(IndexError):
        data[100]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda d: d[30:70][5:-5], range(35, 65)),
        (lambda d: d[::-7], range(99, -1, -7)),
        (lambda d: d[60:10], []),
        (lambda d: d.subset([90, 2, 2, 50])[1:], [2, 2, 50]),
        (lambda d: d.subset(range(0, 100, 9)).subset([3, 1]), [27, 9]),
        (lambda d: d.filter(pc.field("user") == b"u3").select(["id"]), range(3, 100, 10)),
    ],
)
def test_views(data, make, expected):
    view, expected = make(data), list(expected)
    assert pa.table(view)["id"].to_pylist() == [view[i]["id"] for i in range(len(view))] == expected
    assert sorted(ids(view.batches(3, shuffle=True))) == sorted(expected)
    assert ids(pickle.loads(pickle.dumps(view)).batches(4)) == expected


def test_a_scattered_subset_still_shuffles_chunk_by_chunk(data):
    view = data.subset(np.random.default_rng(0).permutation(100))
    chunks = [data.locate(i).chunk for i in ids(view.batches(10, shuffle=True, window=1))]
    assert len(list(itertools.groupby(chunks))) == 3


def test_random_split(data):
    parts = [ids(part.batches(99)) for part in data.random_split([0.8, 0.2], seed=1)]
    assert [len(part) for part in parts] == [80, 20] and sorted(parts[0] + parts[1]) == list(
        range(100)
    )
    assert parts[1] != ids(data.random_split([0.8, 0.2], seed=2)[1].batches(99))
    users = [{i % 10 for i in ids(p.batches(99))} for p in data.random_split([0.7, 0.3], by="user")]
    assert [len(part) for part in users] == [7, 3] and not users[0] & users[1]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_filter_may_name_columns_by_position(data):
    assert ids(data.filter((pc.field(0) > 97) & pc.field("user").is_valid()).batches(5)) == [98, 99]


def test_both_zeros_are_one_group(tmp_path):
    data = open_records(tmp_path / "a", [{"id": i, "x": x} for i, x in enumerate([0.0, -0.0])])
    assert sorted(map(len, data.random_split([0.5, 0.5], by="x"))) == [0, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.batches(0), "batch_size must be at least 1"),
        (lambda d: d.batches(2.5), "whole number"),
        (lambda d: d.batches(1, rank=2, world_size=2), "rank must be from 0 to 1"),
        (lambda d: d.batches(1, world_size=2), "needs `rank`"),
        (lambda d: d.batches(1, last="skip"), "'keep', 'drop', 'pad'"),
        (lambda d: d.batches(1, window="big"), "512MiB"),
        (lambda d: d.batches(1, shufle=True), "no argument 'shufle'"),
        (lambda d: d.subset(np.ones(100, bool)), "boolean mask"),
        (lambda d: d.subset([0.5]), "whole numbers"),
        (lambda d: d.filter(pc.field("nope") > 1), "the columns are: id, user"),
        (lambda d: d.filter(pc.field("id") + 1), "not booleans"),
        (lambda d: d.random_split([80, 20]), "add up to 1"),
        (lambda d: rm.mix([d, d], weights=[1]), "1 weights for 2"),
    ],
)
def test_wrong_arguments_fail_at_the_call(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)


def test_a_filter_decodes_only_the_columns_that_it_refers_to(tmp_path):
    """The other columns fail to decode, and their names occur in the expression's text."""
    names = ["a", "e", "FieldPath(", *(f"c{i}" for i in range(200))]
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write_batch({name: [1, 1000] for name in names} | {"name": ["x", "FieldPath("]})
    too_small = {name: rm.Feature("uint8") for name in names if name != "c150"}
    data = rm.open(tmp_path / "a.parquet", features=too_small)
    kept = data.filter((pc.field("name") == "FieldPath(") & (pc.field("c150") > 1))
    assert kept.select(["c150"])[0] == {"c150": 1000}
    with pytest.raises(rm.Error, match="'a'"):
        data.filter(pc.field("a") > 1)
