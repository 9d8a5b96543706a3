import hashlib
import json
import shutil
import warnings

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import recordmill as rm
from helpers import command
from recordio_files import (
    PNG,
    REC_MAGIC,
    image_record,
    rec_parts,
    rec_record,
    sagemaker_entry,
    write_rec,
)
from specimens import flipped
from tfds_files import encode, photo


def column(data, name):
    return pa.table(data)[name].to_pylist()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def public_files(shared_data, having, count):
    folder = shared_data / "mxnet-recordio"
    files = [json.loads(path.read_text()) for path in sorted(folder.glob("*.expected.json"))]
    found = [(folder / expected["file"], expected) for expected in files if having in expected]
    assert len(found) >= count
    return found


def test_public_files_give_their_records_offsets_and_keys(shared_data):
    for path, expected in public_files(shared_data, "file", 11):
        assert rm.detect(path) == "mxnet-recordio"
        data = rm.open(path, payload="raw")
        records = column(data, "record")
        assert [len(record) for record in records] == expected["record_lengths"], path
        assert sha256(b"".join(records)) == expected["records_sha256"], path
        offsets = expected.get("record_offsets", [])
        assert [data.locate(i).offset for i in range(len(offsets))] == offsets
        keys = column(rm.open(path), "_key")
        assert keys == expected.get("index_keys", list(range(len(records)))), path
        assert [data.find(key) for key in keys] == list(range(len(keys)))


def test_public_image_headers(shared_data):
    for path, expected in public_files(shared_data, "image_records", 4):
        rows = pa.table(rm.open(path)).to_pylist()
        assert [
            (np.ravel(row["label"]).tolist(), row["id"], row["id2"], sha256(row["content"]))
            for row in rows
        ] == [
            (r["labels"], r["id"], r["id2"], r["content_sha256"]) for r in expected["image_records"]
        ]


@pytest.mark.parametrize("name", ["insightface-header-last", "insightface-header-middle"])
@pytest.mark.parametrize("with_idx", [True, False])
def test_public_insightface_sets_give_only_their_images(shared_data, tmp_path, name, with_idx):
    path = shared_data / "mxnet-recordio" / f"{name}.rec"
    expected = json.loads(path.with_suffix(".rec.expected.json").read_text())
    data = rm.open(path if with_idx else shutil.copy(path, tmp_path), payload="insightface")
    assert data.schema.names == ["image", "label", "_key"]
    assert data.take([0])["label"].dtype == np.int64
    assert [(sha256(r["image"]), r["label"], r["_key"]) for r in pa.table(data).to_pylist()] == [
        (record["content_sha256"], record["labels"][0], key)
        for record, key in zip(expected["image_records"], expected["index_keys"], strict=True)
        if record["content_bytes"]
    ]
    assert (len(data), data.metadata["records_left_out"]) == (9, 4)


def test_public_sagemaker_records(shared_data):
    for path, expected in public_files(shared_data, "decoded", 2):
        batch = rm.open(path).take(range(5))
        for name in ("features", "label"):
            values = [record[name]["values"]["values"] for record in expected["decoded"]]
            assert batch[name].dtype == np.float32
            assert batch[name].reshape(5, -1).tolist() == values


def test_the_magic_survives_at_every_place(tmp_path):
    payloads = [
        b"x" * a + REC_MAGIC * n + b"y" * b for a in range(9) for n in (1, 2) for b in (0, 3)
    ]
    assert column(rm.open(write_rec(tmp_path / "a.rec", payloads)), "record") == payloads


def test_parts_are_joined_as_their_writer_cut_them(tmp_path):
    path = tmp_path / "a.rec"
    path.write_bytes(rec_parts(b"abcd", b"ef") + rec_parts(b"g", b"h"))
    with pytest.raises(rm.Error, match="option parts"):
        rm.open(path)
    assert column(rm.open(path, options={"parts": "sagemaker"}), "record") == [b"abcdef", b"gh"]

    record = sagemaker_entry(1, "values", np.float32([1, 2, 3]))
    (tmp_path / "b").write_bytes(
        rec_parts(record[:8], record[8:]) + rec_parts(record[:3], record[3:])
    )
    assert column(rm.open(tmp_path / "b"), "features") == [[1, 2, 3]] * 2


@pytest.mark.parametrize(
    ("middle", "cause"),
    [
        (rec_parts(b"abcd", b"ef")[:12], "lacks its last part"),
        (rec_parts(b"abcd", b"ef")[12:], "lacks its first part"),
        (REC_MAGIC + b"\0\0\0\x80", "unknown kind 4"),
        (b"rubbish!", "magic"),
    ],
)
def test_broken_parts_cost_one_record(tmp_path, middle, cause):
    path = tmp_path / "a.rec"
    path.write_bytes(rec_record(b"one") + middle + rec_record(b"two"))
    path.with_suffix(".idx").write_text(f"10\t0\n20\t12\n30\t{12 + len(middle)}\n")
    with pytest.raises(rm.Error, match=cause) as error:
        rm.open(path)
    assert (error.value.offset, error.value.record) == (12, 1)
    with pytest.warns(Warning, match=cause):
        rows = pa.table(rm.open(path, on_error="skip")).to_pylist()
    assert rows == [{"record": b"one", "_key": 10}, {"record": b"two", "_key": 30}]


@pytest.mark.parametrize(
    "text",
    [
        "7\t0\r\n-2\t12\r\n9\t24\r\n",
        "\ufeff7\t0\n\n-2\t12\n9\t24",
        "9\t24\n7\t0\n-2\t12\n\n",
        " 7  0\n-2 12 \n9\t24\t\n",
    ],
)
def test_an_idx_may_be_saved_in_any_way(tmp_path, text):
    path = write_rec(tmp_path / "a.rec", [b"a", b"b", b"c"])
    path.with_suffix(".idx").write_text(text, newline="")
    assert column(rm.open(path), "_key") == [7, -2, 9]
    assert [key for batch in rm.stream(path) for key in batch["_key"]] == [7, -2, 9]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"7\t0\n8\t12\n", "lists 2 records, not 3"),
        (b"7\t0\n8\t12\n9\t24\n10\t36\n", "line 4 puts the key '10' at byte 36"),
        (b"7\t0\n8\t16\n9\t24\n", "line 2 puts the key '8' at byte 16"),
        (b"7\t0\n8\t18446744073709551615\n9\t24\n", "line 2"),
        (b"7\t0\n8\t0\n9\t24\n", "repeats"),
        (b"7\t0\n8,12\n9\t24\n", "line 2: expected a key"),
        (b"7\t0\r8\t12\r9\t24\r", "lone CR"),
        ("7\t0\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_an_idx_that_does_not_match_is_reported(tmp_path, content, cause):
    path = write_rec(tmp_path / "a.rec", [b"a", b"b", b"c"])
    path.with_suffix(".idx").write_bytes(content)
    with pytest.raises(rm.Error, match=cause) as error:
        rm.open(path)
    assert error.value.path.endswith("a.idx")
    assert column(rm.open(path, options={"idx": False}), "_key") == [0, 1, 2]
    with pytest.warns(Warning, match=cause):
        assert column(rm.open(path, on_error="skip"), "record") == [b"a", b"b", b"c"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("7\t0\n8\t12\n", "lists 2 records, not 3"),
        ("7\t0\n8\t16\n9\t24\n", "line 2 puts the key '8' at byte 16"),
        ("7\t0\n8\t12\n9\t24\n10\t36\n", "line 4"),
        ("7,0\n", "expected a key"),
    ],
)
def test_verify_lists_an_idx_that_does_not_match(tmp_path, content, cause):
    path = write_rec(tmp_path / "a.rec", [b"a", b"b", b"c"])
    path.with_suffix(".idx").write_text(content)
    done = command("verify", path, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["records"]) == (3, False, 3)
    (damage,) = report["damage"]
    assert damage["file"] == str(path.with_suffix(".idx")) and cause in damage["cause"]


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_killed_writer_costs_only_the_keys_that_it_had_not_written(tmp_path):
    path = write_rec(tmp_path / "a.rec", [b"a", b"b", b"c", b"d"])
    path.write_bytes(path.read_bytes()[:-2])
    path.with_suffix(".idx").write_text("7\t0\n8\t12\n")
    data = rm.open(path, on_error="skip")
    assert (column(data, "record"), column(data, "_key")) == ([b"a", b"b", b"c"], [7, 8, None])
    assert [damage.path for damage in data.skipped] == [str(path.with_suffix(".idx")), str(path)]


@pytest.mark.parametrize("key", ["", " a", "a ", "a\tb"])
def test_a_key_that_would_read_back_as_another_is_refused(tmp_path, key):
    with pytest.raises(rm.Error, match="cannot hold the key"), rm.Writer(tmp_path / "a.rec") as out:
        out.write({"record": b"x", "_key": key})


def test_a_new_idx_counts_although_the_index_is_cached(tmp_path):
    path = write_rec(tmp_path / "a.rec", [image_record(0, 5), image_record(0, 3)])
    assert column(rm.open(path), "_key") == [5, 3]
    path.with_suffix(".idx").write_text("cat\t0\n12\t40\n")
    assert column(rm.open(path), "_key") == ["cat", "12"]


def test_headers_without_ids_are_keyed_by_number(tmp_path):
    records = [image_record([1, 3], 0, b""), image_record(4, 0), image_record([5, 1], 0)]
    data = rm.open(write_rec(tmp_path / "a.rec", records * 2), payload="insightface")
    assert (column(data, "_key"), column(data, "label")) == ([1, 2, 4, 5], [4, 5, 4, 5])


def test_a_header_with_a_dummy_image_is_left_out_on_request(tmp_path):
    records = [image_record([3, 2], 0), image_record(0, 1), image_record(1, 2)]
    path = write_rec(tmp_path / "a.rec", records, range(3))
    with pytest.warns(Warning, match="skip_header"):
        assert len(rm.open(path, payload="insightface")) == 3
    data = rm.open(path, payload="insightface", options={"skip_header": True})
    assert column(data, "_key") == [1, 2]


@pytest.mark.parametrize("label", [0.5, float("nan"), float("inf")])
def test_a_class_must_be_a_whole_number(tmp_path, label):
    path = write_rec(tmp_path / "a.rec", [image_record(1, 1), image_record(label, 2)])
    with pytest.raises(rm.Error, match=r"record 1: the label .* is not the number of a class"):
        rm.open(path, payload="insightface")[1]


def test_content_that_is_no_picture_needs_the_payload_named(tmp_path):
    path = write_rec(tmp_path / "a.rec", [image_record([1, 2], 9, b"features")])
    assert rm.open(path).schema.names == ["record", "_key"]
    assert rm.open(path, payload="image").take([0])["label"].tolist() == [[1, 2]]
    with pytest.raises(rm.Error, match=r"record 1: .* no room for an image header"):
        rm.open(write_rec(tmp_path / "b.rec", [image_record(1, 1), PNG]))


@pytest.mark.parametrize(("payload", "key"), [(None, "content"), ("insightface", "image")])
def test_pictures_are_decoded_and_resized(tmp_path, payload, key):
    pictures = [Image.fromarray(photo(40 + 8 * n, 64, n)) for n in range(2)]
    files = [encode(pictures[0]), encode(pictures[1], "JPEG", quality=98, subsampling=0), PNG]
    path = write_rec(tmp_path / "a.rec", [image_record(n, n, file) for n, file in enumerate(files)])

    def decoded(**feature):
        features = {"pixels": rm.Feature("uint8", encoding="image", key=key, **feature)}
        return rm.open(path, payload=payload, features=features)

    assert np.array_equal(decoded()[0]["pixels"], pictures[0])
    batch = decoded(resize=(20, 32)).take([0, 1])
    assert (batch["pixels"].shape, batch["label"].tolist()) == ((2, 20, 32, 3), [0, 1])
    for ours, picture in zip(batch["pixels"], pictures, strict=True):
        assert np.abs(ours - np.asarray(picture.resize((32, 20), Image.BILINEAR), float)).mean() < 3
    with pytest.raises(rm.Error) as error:
        decoded(resize=(20, 32)).take([0, 2])
    assert (error.value.path, error.value.record) == (str(path), 2)


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("how", [rm.open, rm.stream])
def test_a_damaged_first_record_spares_the_columns_of_the_rest(tmp_path, how):
    def table(first, *rest):
        data = how(write_rec(tmp_path / "a.rec", [first, *rest]), on_error="skip", index=False)
        batches = data.batches(9) if how is rm.open else data
        return next(iter(batches))

    images = [image_record(n, n) for n in range(3)]
    for at in range(len(images[0])):
        batch = table(flipped(images[0], at), *images[1:])
        assert batch["label"][-2:].tolist() == [1, 2], at
        assert len(batch["content"]) == (2 if at < 4 else 3), at

    records = [sagemaker_entry(1, "values", np.float32([n, n])) for n in range(3)]
    features = table(flipped(records[0], 1), *records[1:])["features"]
    assert (type(features), features.tolist()) == (np.ndarray, [[1, 1], [2, 2]])
    assert list(table(b"one", b"two", images[0])) == ["record", "_key"]


def test_a_damaged_first_record_is_an_error_unless_skipped(tmp_path):
    path = write_rec(tmp_path / "a.rec", [flipped(image_record(0, 1), 3), image_record(1, 2)])
    with pytest.raises(rm.Error, match=r"record 0: .* no room for an image header"):
        rm.open(path)[0]


def test_a_declared_sparse_dimension_must_hold_the_records(tmp_path):
    record = sagemaker_entry(1, "values", np.float32([5]), keys=[7], shape=[10])
    path = write_rec(tmp_path / "a.pr", [record])

    def declared(dim):
        feature = rm.Feature("float32", shape=(None, dim), sparse=True, key="features")
        return rm.open(path, features={"x": feature})

    assert declared(50).take([0])["x"].dense().shape == (1, 50)
    with pytest.raises(rm.Error, match="the dimension 5, but its records have 10"):
        declared(5)


def test_sagemaker_values_of_every_kind(tmp_path):
    first = [
        sagemaker_entry(1, "values", np.float32([5, 6]), keys=[1, 300], shape=[1000]),
        sagemaker_entry(1, "grid", np.int32([1, -2, 3, 4]), shape=[2, 2]),
        sagemaker_entry(1, "note", b"hello"),
        sagemaker_entry(2, "values", np.float32([0.5])),
    ]
    second = [
        sagemaker_entry(1, "values", np.float32([]), shape=[1000]),
        sagemaker_entry(2, "values", np.float64([0.1])),
        b"\x1a\x02id",
    ]
    data = rm.open(write_rec(tmp_path / "a.pr", [b"".join(first), b"".join(second)]))
    assert column(data, "features/grid") == [[[1, -2], [3, 4]], None]
    assert column(data, "features/note") == [b"hello", None]
    assert column(data, "label") == [0.5, 0.1]
    assert column(data, "uid") == [None, b"id"]
    sparse = data.take([0, 1])["features"]
    assert (sparse.dim, sparse.indices.tolist(), sparse.values.tolist()) == (1000, [1, 300], [5, 6])
    assert sparse.sample_offsets.tolist() == [0, 2, 2]


@pytest.mark.parametrize("fault", [{"keys": [1]}, {"keys": [1, 9], "shape": [5]}, {"shape": [3]}])
def test_a_sagemaker_tensor_must_agree_with_itself(tmp_path, fault):
    record = sagemaker_entry(1, "values", np.float32([5, 6]), **fault)
    with pytest.raises(rm.Error, match="not a sound SageMaker record"):
        rm.open(write_rec(tmp_path / "a.pr", [record]), payload="sagemaker")


def survivors(how, path, name):
    data = how(path, on_error="skip")
    batches = data if how is rm.stream else data.batches(100)
    return [value for batch in batches for value in batch[name].tolist()]


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("how", [rm.open, rm.stream])
def test_numbers_are_no_keys_after_a_range_that_cannot_be_counted(tmp_path, how):
    records = [rec_record(image_record(label, 0)) for label in range(6)]
    records[2] = rec_record(b"?")  # It has no header, but can be counted.
    records[4] = flipped(records[4], 0)
    (path := tmp_path / "a.rec").write_bytes(b"".join(records))
    with pytest.warns(rm.DataWarning, match="get negative ones"):
        *counted, last = survivors(how, path, "_key")
    assert counted == [0, 1, 3] and last < 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", [rm.open, rm.stream])
@pytest.mark.parametrize("size", [4096, 4097, 4098, 4099])
def test_records_that_garbage_has_shifted_survive(tmp_path, how, size):
    payloads = [image_record(number, number) for number in range(20)]
    write_rec(path := tmp_path / "a.rec", payloads, range(100, 120))
    content, middle = path.read_bytes(), 10 * len(rec_record(payloads[0]))
    path.write_bytes(content[:middle] + bytes(size) + content[middle:])
    assert survivors(how, path, "id") == list(range(20))
    keys = survivors(how, path, "_key")
    assert keys[:10] == list(range(100, 110))
    assert all(key is None or key < 0 for key in keys[10:])


@pytest.mark.filterwarnings("ignore")
def test_a_copy_after_a_cut_at_any_byte_survives(tmp_path):
    content = b"".join(rec_record(image_record(number, number)) for number in range(4))
    for cut in range(len(content) // 2 + 8, len(content) * 3 // 4):
        (tmp_path / "a.rec").write_bytes(content[:cut] + content)
        assert survivors(rm.open, tmp_path / "a.rec", "id") == [0, 1, 0, 1, 2, 3], cut


@pytest.mark.filterwarnings("ignore")
def test_a_record_that_holds_a_file_survives_damage_after_it(tmp_path):
    inner = b"".join(rec_record(image_record(0, 9)) for _ in range(3))
    contents = [PNG + bytes(5 - len(PNG) % 4) + inner + b"tail", PNG, PNG]
    records = [rec_record(image_record(0, *numbered)) for numbered in enumerate(contents)]
    records[1] = flipped(records[1], 0)
    (tmp_path / "a.rec").write_bytes(b"".join(records))
    assert survivors(rm.open, tmp_path / "a.rec", "id") == [0, 2]


@pytest.mark.filterwarnings("ignore:skipped")
def test_an_unaligned_magic_number_in_a_lost_record_is_no_record(tmp_path):
    inner = rec_record(image_record(0, 9))
    content = PNG + bytes(5 - len(PNG) % 4) + inner + b"tail"
    records = [rec_record(image_record(0, number, content)) for number in range(3)]
    records[1] = flipped(records[1], 0)
    (tmp_path / "a.rec").write_bytes(b"".join(records))
    assert survivors(rm.open, tmp_path / "a.rec", "id") == [0, 2]


def test_a_face_set_that_is_opened_as_images_gets_a_hint(tmp_path):
    records = [image_record([2, 3], 0, b""), image_record(0, 1), image_record([1, 2], 2, b"")]
    path = write_rec(tmp_path / "a.rec", records)
    with pytest.warns(rm.DataWarning, match='2 of its rows.*payload="insightface"'):
        assert len(rm.open(path)) == 3
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(rm.open(path, payload="image")) == 3
