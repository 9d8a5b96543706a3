"""Arrow IPC streams and files, and the folders that `datasets` makes of them."""

import datetime as dt
import json
import os
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from arrow_files import class_label, with_features, write_arrow, write_saved, write_saved_dict
from helpers import command
from parquet_files import random_table

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")

FORMS = {
    "stream": {},
    "legacy": {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4},
    "file": {"footer": True},
    "lz4": {"footer": True, "compression": "lz4"},
    "zstd": {"compression": "zstd"},
}


def rows_of(data):
    return pa.table(data).to_pylist()


def ids_of(source, **options):
    return pa.table(rm.open(source, **options))["id"].to_pylist()


def every_type(rows):
    types = {
        "int8": pa.int8(),
        "uint64": pa.uint64(),
        "real": pa.float64(),
        "flag": pa.bool_(),
        "text": pa.string(),
        "bytes": pa.large_binary(),
        "lists": pa.list_(pa.large_list(pa.bool_())),
        "structs": pa.list_(pa.struct({"a": pa.int16(), "b": pa.list_(pa.string())})),
    }
    table = random_table(types, rows)
    numbers = [None if n % 7 == 3 else n for n in range(rows)]

    def column(make, kind=None):
        return pa.array([None if n is None else make(n) for n in numbers], kind)

    words = column(lambda n: "word" * (n % 9))
    more = {
        "nothing": pa.nulls(rows),
        "view": words.cast(pa.string_view()),
        "coded": words.dictionary_encode(),
        "codes": column(lambda n: ["a", "bc"][: n % 3], pa.list_(pa.dictionary("int8", "string"))),
        "pair": column(lambda n: [n, None], pa.list_(pa.int32(), 2)),
        "fixed": column(lambda n: bytes([n % 256] * 3), pa.binary(3)),
        "map": column(lambda n: [("k", n)], pa.map_(pa.string(), pa.int64())),
        "price": column(lambda n: Decimal(n) / 4, pa.decimal32(7, 2)),
        "day": column(lambda n: dt.date(2020, 1, 1) + dt.timedelta(n)),
        "json": column(json.dumps).cast(pa.json_()),
    }
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **more})


@pytest.mark.parametrize("form", FORMS)
def test_every_type_reads_as_in_pyarrow_whole_and_by_row(form, tmp_path):
    table = every_type(150).slice(3)
    data = rm.open(write_arrow(tmp_path / "a.arrow", table, 41, **FORMS[form]))
    expected = table.to_pylist()
    assert rows_of(data) == expected
    pa.table(data).validate(full=True)
    picks = np.random.default_rng(7).permutation(len(expected))[:30].tolist()
    assert data.take(picks, output="arrow").to_pylist() == [expected[i] for i in picks]
    assert data[1]["view"] == expected[1]["view"]
    assert list(data.take(picks)) == table.column_names


def test_a_column_is_masked_exactly_if_it_has_a_null(tmp_path):
    columns = {"full": [1, 2], "gap": [1, None], "lists": [[], [1]], "holes": [[None], [1]]}
    batch = rm.open(write_arrow(tmp_path / "a.arrow", columns, 1)).take([1])
    arrays = [batch["full"], batch["gap"], batch["lists"].values, batch["holes"].values]
    assert [np.ma.isMaskedArray(array) for array in arrays] == [False, True, False, True]


def test_a_large_batch_is_cut_and_small_ones_are_joined(tmp_path):
    ids = np.arange(600_000)
    table = pa.table({"id": ids, "odd": pa.array(ids % 2 == 1, mask=ids % 5 == 0)})
    large = rm.open(write_arrow(tmp_path / "large.arrow", table))
    small = rm.open(write_arrow(tmp_path / "small.arrow", table, 1000))
    for data in (large, small, rm.open(tmp_path / "small.arrow")):
        assert 4 <= len(data.chunks) <= 6
        assert pa.table(data).equals(table.cast(data.schema))
        assert data[599_999] == {"id": 599_999, "odd": True}


@pytest.mark.parametrize("deltas", [False, True])
def test_each_batch_has_the_dictionary_of_its_time(deltas, tmp_path):
    dictionaries = [["a"], ["a", "b"], ["c", "a"], ["c", "a", None]]
    batches = [pa.DictionaryArray.from_arrays([len(d) - 1, 0], d) for d in dictionaries]
    table = pa.table({"id": pa.chunked_array(batches)})
    path = write_arrow(tmp_path / "a.arrow", table, emit_dictionary_deltas=deltas)
    assert ids_of(path) == ["a", "a", "b", "a", "a", "c", None, "c"]
    assert rm.open(path)[5] == {"id": "c"}


def test_string_views_that_lie_far_apart_are_read(tmp_path):
    texts = ["the first long text", "x" * 30_000, "short", "the last long text"]
    column = pa.array(texts, pa.string_view())
    validity, views, *buffers = column.buffers()
    without_second = pa.py_buffer(views.to_pybytes()[:16] + views.to_pybytes()[32:])
    column = pa.Array.from_buffers(column.type, 3, [validity, without_second, *buffers])
    assert ids_of(write_arrow(tmp_path / "a.arrow", {"id": column})) == [texts[0], *texts[2:]]


def test_what_a_null_spans_is_not_delivered(tmp_path):
    lists = pa.ListArray.from_arrays(
        [0, 1, 3, 4], [1, 2, 3, 4], mask=pa.array([0, 1, 0], "int8").cast("bool")
    )
    batch = rm.open(write_arrow(tmp_path / "a.arrow", {"x": lists})).take(range(3))
    assert batch["x"].padded(0).tolist() == [[1], [0], [4]]


def test_a_type_that_cannot_be_read_is_named_and_can_be_left_out(tmp_path):
    runs = pa.RunEndEncodedArray.from_arrays([2], ["x"])
    path = write_arrow(tmp_path / "a.arrow", {"runs": runs, "id": [4, 5]})
    with pytest.raises(rm.Error, match=r"'runs' has the type run_end_encoded.*`columns`"):
        rm.open(path)
    assert ids_of(path, columns=["id"]) == [4, 5]


@pytest.mark.parametrize("footer", [False, True])
def test_any_cut_is_an_error_and_keeps_the_whole_batches(footer, tmp_path):
    content = write_arrow(tmp_path / "a.arrow", {"id": range(6)}, 2, footer).read_bytes()
    counts = []
    for cut in range(1, len(content), 7):
        (path := tmp_path / f"{cut}.arrow").write_bytes(content[:cut])
        with pytest.raises(rm.Error, match=rf"{cut}\.arrow: byte \d+"):
            rm.open(path, format="arrow")
        with pytest.warns(rm.DataWarning):
            rows = rows_of(rm.open(path, format="arrow", on_error="skip"))
        assert rows == [{"id": n} for n in range(len(rows))]
        counts.append(len(rows))
    assert counts == sorted(counts) and set(counts) == {0, 2, 4, 6}


@pytest.mark.parametrize("form", ["stream", "lz4"])
def test_any_changed_byte_gives_sound_arrays_or_an_error(form, tmp_path):
    table = every_type(9).select(["text", "structs", "view", "coded", "pair", "map"])
    content = write_arrow(tmp_path / "a.arrow", table, 5, **FORMS[form]).read_bytes()
    rng = np.random.default_rng(7)
    refused = 0
    for at in rng.choice(len(content), 250, replace=False).tolist():
        changed = bytearray(content)
        changed[at] ^= 1 << int(rng.integers(8))
        (path := tmp_path / f"{at}.arrow").write_bytes(changed)
        try:
            pa.table(rm.open(path, format="arrow")).validate()
        except rm.Error as error:
            assert error.path == str(path)
            refused += 1
    assert 0 < refused < 250


def test_streams_laid_end_to_end_are_not_read_in_part(tmp_path):
    content = write_arrow(tmp_path / "a.arrow", {"id": [1]}).read_bytes()
    (tmp_path / "a.arrow").write_bytes(content * 2)
    with pytest.raises(rm.Error, match="laid end to end"):
        rm.open(tmp_path)


@pytest.mark.parametrize("damage", ["cut", "offset"])
@pytest.mark.parametrize("footer", [False, True])
def test_recover_keeps_the_sound_batches(footer, damage, tmp_path):
    texts = [letter * 700_001 for letter in "abc"]
    content = write_arrow(tmp_path / "a.arrow", {"id": texts}, 1, footer).read_bytes()
    at = content.index(b"b" * 99) - 1 if damage == "offset" else content.index(b"c" * 99)
    rest = b"\x7f" + content[at + 1 :] if damage == "offset" else b""
    (tmp_path / "a.arrow").write_bytes(content[:at] + rest)
    assert command("verify", tmp_path / "a.arrow").returncode != 0
    command("recover", tmp_path / "a.arrow", "-o", tmp_path / "b.arrow")
    read = pa.ipc.open_file if footer and damage == "offset" else pa.ipc.open_stream
    kept = read(tmp_path / "b.arrow").read_all()["id"].to_pylist()
    assert [text[0] for text in kept] == (["a", "b"] if damage == "cut" else ["a", "c"])


@pytest.mark.parametrize(
    "type", [pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_text_that_is_not_utf8_is_damage(type, tmp_path):
    path = write_arrow(tmp_path / "a.arrow", {"id": pa.array(["first", "second", "third"], type)})
    path.write_bytes(path.read_bytes().replace(b"second", b"sec\xffnd"))
    with pytest.raises(rm.Error, match=r"a\.arrow: byte .*column 'id': a text is not UTF-8"):
        rm.open(path).take([0, 1, 2])
    assert command("verify", path).returncode != 0


def test_a_rewritten_file_is_an_error_but_a_touched_one_is_not(tmp_path):
    data = rm.open(path := write_arrow(tmp_path / "a.arrow", {"id": [1, 2]}))
    state = data.batches(1).state_dict()
    os.utime(path)
    assert data[0] == {"id": 1}
    write_arrow(path, {"id": [3, 4]})
    with pytest.raises(rm.Error, match="changed"):
        data[1]
    with pytest.raises(rm.Error):
        rm.open(path).batches(1).load_state_dict(state)


def test_a_saved_folder_is_what_its_state_lists(tmp_path):
    write_saved(tmp_path, {"id": [0, 1]}, {"id": [2]})
    write_arrow(tmp_path / "cache-0123456789abcdef.arrow", {"indices": [2, 0, 1]})
    assert ids_of(tmp_path) == ids_of(tmp_path / "*.arrow") == [0, 1, 2]
    write_arrow(tmp_path / "other.arrow", {"id": [9]})
    (tmp_path / "log.jsonl").write_text('{"loss": 1}\n')
    assert ids_of(tmp_path) == ids_of(tmp_path, split="train") == [0, 1, 2]

    (tmp_path / "data-00000-of-00002.arrow").unlink()
    with pytest.raises(FileNotFoundError, match=r"data-00000-of-00002.*missing_shards"):
        rm.open(tmp_path)
    with pytest.warns(rm.DataWarning, match="data-00000-of-00002"):
        assert ids_of(tmp_path, missing_shards="skip") == [2]


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ('{"_data_files": [], "_indices_data_files": [{"filename": "i"}]}', "_indices_data_files"),
        ('{"_data_files": [{"filename": 1}]}', "not as `datasets` writes"),
        ('{"_data_files": [{"filename": "data-00', "not as `datasets` writes"),
    ],
)
def test_a_state_that_cannot_be_followed_is_named(state, message, tmp_path):
    (write_saved(tmp_path, {"id": [0]}) / "state.json").write_text(state)
    with pytest.raises(rm.Error, match=f"state.json: .*{message}"):
        rm.open(tmp_path)


def test_saved_splits_are_chosen_by_name(tmp_path):
    write_saved_dict(tmp_path, train={"id": [0, 1]}, test={"id": [2]})
    assert ids_of(tmp_path, split="test") == ids_of(tmp_path / "test") == [2]
    assert ids_of(tmp_path, split="test+train") == [2, 0, 1]
    for split in (None, "dev"):
        with pytest.raises(rm.Error, match="train, test"):
            rm.open(tmp_path, split=split)
    with pytest.raises(rm.Error, match="no split 'train'"):
        rm.open(tmp_path / "test", split="train")
    with pytest.raises(rm.Error, match=r"ds\[:1000\]"):
        rm.open(tmp_path, split="train[:50%]")


def test_cached_steps_are_not_joined_in_silence(tmp_path):
    for step in (1, 2):
        write_arrow(tmp_path / f"cache-{step:016x}.arrow", {"id": [step]})
    with pytest.warns(rm.DataWarning, match="different steps"):
        rm.open(tmp_path)


def test_a_cache_folder_has_its_splits_in_the_names(tmp_path):
    for name, number in {"train-00000-of-00002": 0, "train-00001-of-00002": 1, "test": 2}.items():
        write_arrow(tmp_path / f"test-set-{name}.arrow", {"id": [number]})
    (tmp_path / "dataset_info.json").write_text('{"splits": {"train": {}, "test": {}}}')
    assert ids_of(tmp_path, split="train") == [0, 1]
    assert ids_of(tmp_path, split="test") == [2]


@pytest.mark.parametrize("write", [pa.feather.write_feather, pq.write_table])
def test_class_names_and_metadata_come_through_views(write, tmp_path):
    features = {
        "label": class_label("cat", "dog"),
        "boxes": {"_type": "List", "feature": {"kind": class_label("ear")}},
    }
    table = with_features({"id": [0], "label": [1], "boxes": [[{"kind": 0}]]}, features)
    write(table, tmp_path / "a")
    data = rm.open(tmp_path / "a", features={"y": rm.Feature("int8", key="label")})
    assert pa.table(data[:1].select(["id"])).schema.metadata == table.schema.metadata
    assert data.classes("label") == data[:1].select(["y"]).classes("y") == ["cat", "dog"]
    assert data.classes("boxes/kind") == ["ear"]
    with pytest.raises(rm.Error, match=r"no class names for column 'id'.*label"):
        data.classes("id")
    with pytest.raises(rm.Error, match="no column 'label'"):
        data.select(["id"]).classes("label")
    write(with_features({"label": [0]}, {"label": class_label("dog", "cat")}), tmp_path / "b")
    with pytest.raises(rm.Error, match="not all the same"):
        rm.open(tmp_path).classes("label")


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("xturing", "xturing/data-00000-of-00001.arrow"),
        ("lerobot-videoframe/pusht/train", "lerobot-videoframe/pusht/train/data-*.arrow"),
        ("generated/dict", "generated/dict/train/data-*.arrow"),
        ("generated/with-caches", "generated/with-caches/data-*.arrow"),
        ("cache-2020/cache-12*", "cache-2020/cache-12*"),
        ("cache-2020/cache-0e*", "cache-2020/cache-0e*"),
    ],
)
def test_public_folders_give_the_rows_of_their_shards(source, file, shared_data):
    (path,) = (shared_data / "hf-arrow").glob(file)
    expected = pa.ipc.open_stream(path).read_all()
    table = pa.table(rm.open(shared_data / "hf-arrow" / source))
    assert table.to_pylist() == expected.to_pylist()
    assert table.schema.metadata == (expected.schema.metadata or None)
