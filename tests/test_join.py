import pickle

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from recordio_files import fluid_record, fluid_tensor, image_record, paddle_chunk, write_rec


@pytest.fixture
def text(tmp_path):
    def open_text(name, keys, **arguments):
        """One stream, `name`, that holds each row's number."""
        path = tmp_path / f"{name}.ctf"
        path.write_text("".join(f"{key} |{name} {row}\n" for row, key in enumerate(keys)))
        return rm.open(path, **arguments)

    return open_text


def columns(data):
    return pa.table(data).to_pydict()


def paddle_table(path, keys, per_chunk=2, padding=0):
    def record(key):
        tensors = np.int32(key), np.float32(key / 2), np.zeros(padding, np.uint8)
        return fluid_record(*map(fluid_tensor, tensors))

    with path.open("wb") as out:
        for at in range(0, len(keys), per_chunk):
            out.write(paddle_chunk(list(map(record, keys[at : at + per_chunk])), "go", "gzip"))
    return path


def test_the_left_side_sets_the_order_and_may_repeat_keys(text):
    joined = text("a", [3, 1, 3, 2]).join(text("b", [1, 9, 2, 3]))
    expected = {"a": [0, 1, 2, 3], "_key": [3, 1, 3, 2], "b": [3, 0, 3, 2]}
    assert columns(joined) == columns(pickle.loads(pickle.dumps(joined))) == expected
    assert joined[3] == {"a": 3, "_key": 2, "b": 2}
    assert columns(joined.select(["b", "a"])[1:3]) == {"b": [0, 3], "a": [1, 2]}
    assert columns(joined.join(text("c", [2, 3, 1])).select(["c"])) == {"c": [1, 2, 1, 0]}
    assert (joined.find(3), joined.locate(1).offset) == (0, 7)


def test_a_missing_key_raises_unless_dropped(text):
    left, right = text("a", [1, 5, 2]), text("b", [2, 1])
    with pytest.raises(rm.Error, match=r"a\.ctf: byte 7, record 1: the key 5 is missing"):
        left.join(right)
    assert columns(left.join(right, missing="drop")) == {"a": [0, 2], "_key": [1, 2], "b": [1, 0]}
    assert len(left.join(right[:0], missing="drop")) == 0


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_a_repeated_key_on_the_right_always_raises(text, missing):
    with pytest.raises(rm.Error, match=r"b\.ctf.*key 7 is repeated.*rows 1 and 3"):
        text("a", [1]).join(text("b", [1, 7, 2, 7]), missing=missing)


def test_numbers_match_by_value_whatever_their_type(text, tmp_path):
    images = rm.open(write_rec(tmp_path / "a.rec", [image_record(n % 2 - 1, n) for n in range(4)]))
    classes = rm.open(paddle_table(tmp_path / "b", [0, 5, -1]))
    assert columns(images.join(classes, on=("label", "tensor_0")))["tensor_1"] == [-0.5, 0] * 2
    assert len(text("c", [2**64 - 1]).join(classes, on=("_key", "tensor_0"), missing="drop")) == 0


def test_null_keys_match_nothing(tmp_path):
    (tmp_path / "a.ctf").write_text("|id 1 |a 1\n|a 2\n")
    (tmp_path / "b.ctf").write_text("|b 3\n|b 4\n|id 1 |b 5\n")
    left, right = rm.open(tmp_path / "a.ctf"), rm.open(tmp_path / "b.ctf")
    assert columns(left.join(right, on="id", missing="drop")) == {
        "id": [1],
        "a": [1],
        "_key": [0],
        "b": [5],
    }
    with pytest.raises(rm.Error, match="key null is missing"):
        left.join(right, on="id")


def test_wrong_calls_say_what_is_wrong(text, tmp_path):
    numbers, tensors = text("a", [1]), rm.open(paddle_table(tmp_path / "b", [1]))
    for other, arguments, cause in [
        (text("b", ["one"]), {}, "only the left holds numbers"),
        (numbers, {}, "both sides .* a"),
        (tensors, {}, "no column '_key'"),
        (tensors, {"on": ("a", "tensor_2")}, "a key is one number"),
        (numbers, {"missing": "ignore"}, "'raise', 'drop'"),
    ]:
        with pytest.raises(rm.Error, match=cause):
            numbers.join(other, **arguments)


def test_find_gives_the_first_row_with_a_key(text):
    data = text("a", ["cat", "7", "dog", "cat"])
    assert [data.find(key) for key in ("cat", "7", b"dog")] == [0, 1, 2]
    assert data[2:].find("cat") == 1
    assert text("b", [5, 2**64 - 1]).find(np.uint64(2**64 - 1)) == 1
    for absent in ("cow", 7):
        with pytest.raises(KeyError, match="no row has the key"):
            data.find(absent)


def test_a_state_belongs_to_its_pairing(text):
    left = text("a", range(8))
    state = left.join(text("b", range(8))).batches(2).state_dict()
    with pytest.raises(rm.Error, match="data"):
        left.join(text("c", range(7, -1, -1))).batches(2).load_state_dict(state)


@pytest.mark.filterwarnings("ignore:skipped")
def test_damage_on_the_right_is_placed_there_and_costs_only_its_rows(text, tmp_path):
    path = write_rec(
        tmp_path / "b.rec", [image_record(label, 1) for label in (4, 0.5, 6)], range(3)
    )
    right = rm.open(path, payload="insightface").select(["label", "_key"])
    with pytest.raises(rm.Error, match=r"b\.rec: byte 40, record 1"):
        columns(text("a", [2, 1, 0]).join(right))
    assert columns(text("a", [2, 1, 0], on_error="skip").join(right))["label"] == [6, 4]


@pytest.mark.filterwarnings("ignore:.*chunks")
@pytest.mark.parametrize("chunk_size", [40, 1 << 20], ids=["held by chunks", "read by batches"])
def test_a_right_side_too_large_to_keep(text, tmp_path, chunk_size):
    keys = list(range(144))
    right = rm.open(paddle_table(tmp_path / "b", keys, padding=1 << 20))
    joined = text("a", keys[::-1], options={"chunk_size": chunk_size}).join(
        right, on=("_key", "tensor_0")
    )
    batches = joined.select(["_key", "tensor_1"]).batches(16, shuffle=True, output="arrow")
    rows = pa.Table.from_batches(batches).to_pydict()
    assert sorted(rows["_key"]) == keys
    assert rows["tensor_1"] == [key / 2 for key in rows["_key"]]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_what_the_right_side_skipped_is_listed(text, tmp_path):
    left = text("x", [1, 2])
    (tmp_path / "cut.ctf").write_text("1 |y 1\n2 |y")
    right = rm.open(tmp_path / "cut.ctf", on_error="skip")
    with pytest.raises(rm.Error, match="where damage was skipped"):
        left.join(right)
    joined = left.join(right, missing="drop")[:1]
    assert joined.skipped == joined.batches(1).skipped == right.skipped != []
