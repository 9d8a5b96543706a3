"""Forms that the package's arguments may take."""

import pickle
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import recordmill as rm
from helpers import ids, open_records, write_ids


def test_an_index_folder_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(write_ids(tmp_path / "data", [3]))
    rm.open(".", index="~/index")
    assert any((tmp_path / "index").iterdir()) and not (tmp_path / "data/~").exists()


def test_a_pickle_means_the_same_places_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "disk/deep").mkdir(parents=True)
    write_ids(tmp_path / "disk/data", [3])
    (tmp_path / "link").symlink_to("disk/deep")
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(rm.open("link/../data", index="index"))
    monkeypatch.chdir("disk/deep")
    assert ids(pickle.loads(pickled).batches(2)) == [0, 1, 2]
    assert not any((tmp_path / "disk/deep").iterdir())


def test_mix_takes_generators(tmp_path):
    data = rm.open(write_ids(tmp_path, [8]))
    mixed = rm.mix((data[i : i + 4] for i in (0, 4)), weights=(w for w in (3, 1)), total=4)
    for mixture in (mixed, pickle.loads(pickle.dumps(mixed))):
        assert sorted(ids(mixture.batches(4))) == [0, 1, 2, 4]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ds: rm.mix([ds, ds], weights={1: 9, 2: 1}), "weights must be a list"),
        (lambda ds: ds.random_split({0.9, 0.1}), "fractions must be a list"),
        (lambda ds: ds.batches(2, shuffle="false"), "shuffle must be True or False"),
        (lambda ds: ds[[1, 2]], "take"),
        (lambda ds: ds["id"], "select"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, call, words):
    with pytest.raises(TypeError, match=words):
        call(rm.open(write_ids(tmp_path, [8])))


def test_bytes_compare_with_one_item_row_by_row(tmp_path):
    data = open_records(tmp_path / "a", [{"name": b"cat"}, {"name": b"dog"}, {"id": 1}])
    names = data.take(range(3))["name"]
    assert (names == b"dog").tolist() == [False, True, False]
    assert (names != b"dog").tolist() == [True, False, True]
    assert (names != [b"cat", b"dog", None]) is False


def test_a_number_does_not_fill_bytes(tmp_path):
    data = open_records(tmp_path / "a", [{"name": b"a"}, {"id": 1}])
    with pytest.raises(rm.Error, match="the fill 0 does not fit column 'name'"):
        data.take([0, 1], fill={"name": 0})


def test_a_temporary_file_of_text_is_refused(tmp_path):
    with (
        tempfile.NamedTemporaryFile("w+", dir=tmp_path) as file,
        pytest.raises(rm.Error, match="must be binary"),
    ):
        rm.stream(file)


def written(path, column):
    with rm.Writer(path) as writer:
        writer.write_batch({"v": column})
    return pa.table(rm.open(path)).column("v").to_pylist()


ODD = 2**53 + 1  # The first integer that float64 lacks.


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([np.array([ODD]), np.array([])], [[ODD], []]),
        ([np.array([ODD]), np.array([3], np.uint64)], [[ODD], [3]]),
        ([np.array([1]), np.array([0.5])], [[1.0], [0.5]]),
        ([np.array(ODD), np.ma.array(2, mask=True)], [ODD, None]),
    ],
)
def test_rows_of_different_numpy_types_keep_their_values(tmp_path, column, expected):
    assert written(tmp_path / "a.parquet", column) == expected


def test_an_integer_is_not_rounded_to_share_a_column_with_floats(tmp_path):
    with pytest.raises(rm.Error, match=f"column 'v'.*{ODD}"):
        written(tmp_path / "a.parquet", [np.array([ODD]), np.array([0.5])])


def test_a_pickle_keeps_the_features_that_were_given(tmp_path):
    features = {"id": "int32"}
    data = rm.open(write_ids(tmp_path, [3], more=float), features=features)
    features["more"] = "float32"
    assert pickle.loads(pickle.dumps(data)).schema.names == ["id"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: rm.open(path, split=["train", "test"]), "split must be a string"),
        (lambda path: rm.open(path).random_split([1], by=["id"]), "by must be a string"),
        (lambda path: rm.stream(path, idle_timeout="1"), "number of seconds"),
        (lambda path: rm.open(path).take([0], fill={"di": 0}), "fill names 'di'"),
        (lambda path: rm.Writer("-"), "/dev/stdout"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, call, message):
    with pytest.raises(rm.Error, match=message):
        call(write_ids(tmp_path, [1]))


def test_arrow_output_is_filled_where_numpy_output_is(tmp_path):
    rows = [{"n": 1, "name": b"a", "list": [1, 2]}, {"list": [1]}, {}]
    data, fill = open_records(tmp_path / "a", rows), {"n": 7, "name": "?", "list": 0}
    expected = {name: column.tolist() for name, column in data.take([0, 2], fill=fill).items()}
    assert expected == {"n": [1, 7], "name": [b"a", b"?"], "list": [[1, 2], None]}
    assert data.take([0, 2], fill=fill, output="arrow").to_pydict() == expected


def test_names_from_a_file_are_escaped_in_every_message(tmp_path):
    with rm.Writer(tmp_path / "a.parquet") as writer:
        writer.write({"\x1b[2Jx": 1})
    data = rm.open(tmp_path / "a.parquet")
    calls = [
        lambda: data.filter(pc.field("no") > 1),
        lambda: data.take([0], fill={"no": 1}),
        lambda: data.select(["no"]),
    ]
    for call in calls:
        with pytest.raises(rm.Error) as caught:
            call()
        assert "\\x1b[2Jx" in str(caught.value) and "\x1b" not in str(caught.value)
