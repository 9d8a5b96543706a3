import io
import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import recordmill as rm
from tfds_files import dictionary, encode, image, photo, sequence, tensor, write_robot, write_tfds

IMAGE = "steps/observation/image"
CLASSES = "tensorflow_datasets.core.features."


@pytest.fixture
def robot(tmp_path):
    return write_robot(tmp_path / "robot" / "1.0.0")


def one_split(folder, features, *records):
    return rm.open(write_tfds(folder, dictionary(features), train=[records]))


def edit_train(folder, **members):
    info = json.loads((folder / "dataset_info.json").read_text())
    info["splits"][0].update(members)
    (folder / "dataset_info.json").write_text(json.dumps(info))


def ids(folder, split, **options):
    return pa.table(rm.open(folder, split=split, columns=["episode_id"], **options))[0].to_pylist()


def test_columns_have_their_declared_types(robot):
    row = rm.open(robot, split="train")[1]
    assert {
        name: (np.shape(v), np.asarray(v).dtype.name)
        for name, v in row.items()
        if name != "episode_id"
    } == {
        "steps/action": ((4, 7), "float32"),
        "steps/is_first": ((4,), "bool"),
        IMAGE: ((4, 4, 6, 3), "uint8"),
    }
    assert row[IMAGE][:, 0, 0].tolist() == [[1, t, 0] for t in range(4)]


def test_length_schema_and_metadata_read_no_record(robot):
    for shard in robot.glob("*.tfrecord-*"):
        shard.write_bytes(b"\xff" * shard.stat().st_size)
    ds = rm.open(robot, split="train[:70%]")
    assert (len(ds), ds.schema.field("episode_id").type) == (7, pa.int32())
    assert ds.metadata["splits"] == {"train": 10, "val": 2}
    with pytest.raises(rm.Error):
        ds[0]


def test_features_override_single_columns(robot):
    features = {IMAGE: rm.Feature("bytes"), "steps/action": rm.Feature("float64")}
    row = rm.open(robot, split="val", features=features)[0]
    assert row[IMAGE][1].startswith(b"\x89PNG")
    assert (row["steps/action"].shape, row["steps/action"].dtype) == ((2, 7), np.float64)
    assert row["steps/is_first"].tolist() == [True, False]


def test_resizing_keeps_the_declared_channels_and_type(tmp_path):
    depth = np.full((4, 6, 1), 1.5, np.float32)
    features = dictionary({"grey": image(4, 6, 1), "depth": image(4, 6, 1, dtype="float32")})
    record = {"grey": [encode(photo(4, 6)[..., 0])], "depth": [encode(depth.view(np.uint8))]}
    write_tfds(tmp_path, features, train=[[record]])
    small = {"encoding": "image", "resize": (2, 3)}
    resized = {"grey": rm.Feature("uint8", **small), "depth": rm.Feature("float32", **small)}
    row = rm.open(tmp_path, features=resized)[0]
    assert row["grey"].shape == (2, 3, 1)
    np.testing.assert_allclose(row["depth"], depth[:2, :3], rtol=1e-6)


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("train[:25%]", [0, 1]),
        ("train[:35%]", [0, 1, 2, 3]),
        ("train[4:-4]", [4, 5]),
        ("train[-1shard]", [5, 6, 7, 8, 9]),
        ("val + train[8:] + train[9:]", [10, 11, 8, 9, 9]),
        ("all", list(range(12))),
    ],
)
def test_slices(robot, split, expected):
    assert ids(robot, split) == expected


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (None, "train, val"),
        ("test", "no split 'test'.*train, val"),
        ("train[:11]", "10 records"),
        ("train[:101%]", "100%"),
        ("train[3:3]", "no records"),
        ("train[3]", "form"),
        ("train[1.5:]", "form"),
        ("train[1%:2shard]", "form"),
        ("train[", "form"),
    ],
)
def test_wrong_splits(robot, split, message):
    with pytest.raises(rm.Error, match=message):
        rm.open(robot, split=split)


def test_a_parent_opens_its_only_version(robot):
    assert ids(robot.parent, "val") == ids(robot.parent.parent, "val") == [10, 11]
    write_robot(robot.parent / "1.1.0")
    with pytest.raises(rm.Error, match=r"1\.0\.0.*1\.1\.0"):
        rm.open(robot.parent, split="val")


def test_a_missing_shard_is_named_unless_the_slice_avoids_it(robot):
    (robot / "set-train.tfrecord-00001-of-00002").unlink()
    with pytest.raises(FileNotFoundError, match=r"partial download.*00001-of-00002"):
        rm.open(robot, split="train")
    assert ids(robot, "train[:5]") == [0, 1, 2, 3, 4]


def test_a_cut_shard_is_named_at_open(robot):
    shard = robot / "set-train.tfrecord-00001-of-00002"
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(rm.Error, match=shard.name):
        rm.open(robot, split="train")


def test_slices_stay_apart_when_records_are_skipped(robot):
    shard = robot / "set-train.tfrecord-00000-of-00002"
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.warns(Warning, match=shard.name):
        assert ids(robot, "train[:70%]", on_error="skip") == [0, 1, 2, 3, 5, 6]
    assert ids(robot, "train[70%:]", on_error="skip") == [7, 8, 9]


def test_shard_lengths_are_checked_against_names_and_records(robot):
    edit_train(robot, shardLengths=["4", "6"])
    with pytest.raises(rm.Error, match="00000-of-00002"):
        ids(robot, "train")
    edit_train(robot, shardLengths=["4", "5", "1"])
    with pytest.raises(rm.Error, match="-of-00002' disagree with shardLengths"):
        rm.open(robot, split="train")


@pytest.mark.parametrize("members", [{"numBytes": "7"}, {"shardLengths": [], "numShards": "2"}])
def test_sets_with_poor_metadata_still_read(robot, members):
    edit_train(robot, **members)
    assert ids(robot, "train") == list(range(10))


def test_a_split_without_lengths_cannot_be_repeated(robot):
    edit_train(robot, shardLengths=[], numShards="2")
    with pytest.raises(rm.Error, match="cannot be repeated"):
        rm.open(robot, split="train+train")


def test_a_template_may_name_a_subfolder(robot):
    (robot / "train").mkdir()
    for i, shard in enumerate(sorted(robot.glob("set-train*"))):
        shard.rename(robot / "train" / f"{i:05}")
    edit_train(robot, filepathTemplate="{SPLIT}/{SHARD_INDEX}")
    assert ids(robot, "train") == list(range(10))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"filepathTemplate": "../1.0.0/set-train.tfrecord-{SHARD_X_OF_Y}"}, "outside"),
        ({"filepathTemplate": "/{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "{SPLIT}/{SHARD_INDEX}", "name": ".."}, "outside"),
        ({"filepathTemplate": "set-train.tfrecord-00000-of-00002"}, "two shards"),
        ({"filepathTemplate": "{SHARD"}, "unknown variable"),
        ({"shardLengths": ["-1"]}, "-1 records"),
        ({"shardLengths": "5"}, "not a list"),
    ],
)
def test_bad_info_is_refused(robot, members, message):
    edit_train(robot, **members)
    with pytest.raises(rm.Error, match=f"dataset_info.json.*{message}"):
        rm.open(robot, split="all")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"sequence": {"feature": ' * 5000 + "{}" + "}}" * 5000,
        json.dumps(dictionary({"x": tensor("int8", [2**30] * 3)})),
        json.dumps(dictionary({"x": tensor("int8", [-2])})),
        json.dumps(dictionary({"x": {"tensor": {"dtype": 3}}})),
    ],
    ids=["empty", "list", "deep", "huge", "negative", "mistyped"],
)
def test_bad_features_are_refused(robot, text):
    (robot / "features.json").write_text(text)
    with pytest.raises(rm.Error, match=r"features\.json"):
        rm.open(robot, split="val")


def test_the_older_form_and_class_names(tmp_path):
    def old(name, content, **more):
        return {"type": CLASSES + name, "content": content, **more}

    pairs = old("Tensor", {"shape": [2], "dtype": "uint8"})
    message = json.dumps(tensor("int16", [None], "zlib")["tensor"])
    features = {
        "label": old("ClassLabel", {"num_classes": 2}),
        "pairs": old("Sequence", {"feature": pairs, "length": None}),
        "packed": old("Tensor", message, proto_cls="tensorflow_datasets.TensorFeature"),
        "words": old("Text", {}),
    }
    packed = zlib.compress(np.array([-1, 2], np.int16).tobytes())
    record = {"label": [1], "pairs": [1, 2, 3, 4], "packed": [packed], "words": ["é".encode()]}
    write_tfds(tmp_path, old("FeaturesDict", features), train=[[record]])
    (tmp_path / "label.labels.txt").write_bytes(b"\xef\xbb\xbfcat\r\n\r\nsea lion\r\n")
    ds = rm.open(tmp_path)
    assert pa.table(ds).to_pylist() == [
        {"label": 1, "packed": [-1, 2], "pairs": [[1, 2], [3, 4]], "words": "é"}
    ]
    assert ds.metadata["labels"] == {"label": ["cat", "sea lion"]}


def test_what_cannot_be_decoded_comes_as_stored(tmp_path):
    custom = {"pythonClassName": "mine.Graph", "jsonFeature": {"json": "{}"}}
    record = {"graph/blob": [b"abc"], "graph/size": [3], "id": [1], "stray": [0]}
    with pytest.warns(Warning, match=r"'graph' comes as stored.*mine.Graph"):
        ds = one_split(tmp_path, {"graph": custom, "id": tensor("bool")}, record)
    assert ds[0] == {"id": True, "graph/blob": b"abc", "graph/size": 3}
    assert ds.select(["graph/size", "id"])[0] == {"graph/size": 3, "id": True}
    (tmp_path / "features.json").unlink()
    with pytest.warns(Warning, match=r"features\.json"):
        assert rm.open(tmp_path).schema.names == sorted(record)


RAGGED = sequence(sequence(tensor("int64")))
SHAPED = tensor("uint8", [None, None], "bytes")


def ragged(values, lengths):
    return {"x/ragged_flat_values": values, "x/ragged_row_lengths_0": lengths}


@pytest.mark.parametrize(
    ("feature", "good", "expected", "bad"),
    [
        (tensor("uint8"), {"x": [255]}, 255, {"x": [256]}),
        (tensor("uint64"), {"x": [-1]}, 2**64 - 1, {"y": [1]}),
        (tensor("int8", [2], optional=True), {"y": [1]}, None, {"x": [1]}),
        (sequence(tensor("int8", [2])), {"y": [1]}, [], {"x": [1, 2, 3]}),
        (tensor("int8", [2, None]), {"x": [1, 2]}, [[1], [2]], {"x": [1, 2, 300, 4]}),
        (RAGGED, ragged([5, 6, 7], [1, 0, 2]), [[5], [], [6, 7]], ragged([5], [2])),
        (RAGGED, ragged([5], [1]), [[5]], ragged([5], [2, -1])),
        (
            SHAPED,
            {"x/value": [b"ab"], "x/shape": [2, 1]},
            [[97], [98]],
            {"x/value": [b"ab"], "x/shape": [3, 1]},
        ),
        (
            SHAPED,
            {"x/value": [b""], "x/shape": [1, 0]},
            [[]],
            {"x/value": [b""], "x/shape": [2**40, 0]},
        ),
    ],
)
def test_a_record_that_does_not_fit_is_named(tmp_path, feature, good, expected, bad):
    ds = one_split(tmp_path, {"x": feature}, good, bad)
    assert pa.table(ds[:1]).to_pylist() == [{"x": expected}]
    with pytest.raises(rm.Error, match=r"record 1.*'x"):
        ds.take([0, 1])


def test_a_stream_reads_a_folder(robot):
    batches = rm.stream(robot, split="train[3:7]", batch_size=3)
    assert [batch[IMAGE].values.shape[0] for batch in batches] == [11, 5]


def test_the_public_sets(shared_data):
    bridge = rm.open(shared_data / "tfrecord/tfds/bridge")
    assert bridge[0][IMAGE].shape == (3, 480, 640, 3)
    folder, camera = shared_data / "tfrecord/tfds/bridge_dataset", "steps/observation/image_0"
    ds = rm.open(folder, split="val", features={"files": rm.Feature("bytes", key=camera)})
    assert (len(ds), len(ds.unnest("steps"))) == (25, 250)
    frames = [Image.open(io.BytesIO(file)) for file in ds[7]["files"]]
    np.testing.assert_array_equal(ds[7][camera], frames)


def test_the_policy_example_learns(shared_data):
    script = Path(__file__).parents[1] / "examples" / "robot_policy.py"
    folder = shared_data / "tfrecord/tfds/bridge_dataset/1.0.0"
    output = subprocess.check_output([sys.executable, script, folder, "--epochs=4"], text=True)
    losses = [float(line.split()[-1]) for line in output.splitlines()[1:]]
    assert losses[-1] < losses[0] / 2


def test_class_names_come_by_column(tmp_path):
    write_tfds(tmp_path, dictionary({"y": {"classLabel": {}}}), train=[[{"y": 1}]])
    (tmp_path / "y.labels.txt").write_text("cat\ndog\n")
    assert rm.open(tmp_path).classes("y") == ["cat", "dog"]


def test_one_odd_text_does_not_fail_its_batch(tmp_path):
    records = [{"x": b"caf\xe9"}, {"x": b"tea"}, {}]
    write_tfds(tmp_path, dictionary({"x": {"text": {}}}), train=[records])
    assert rm.open(tmp_path).take([0, 1])["x"][1] == "tea"
    optional = rm.open(tmp_path, features={"x": rm.Feature(optional=True)})
    assert optional.take([1, 2])["x"].tolist() == ["tea", None]
