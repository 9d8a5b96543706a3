import json
import struct

import pyarrow as pa
import pytest

import recordmill as rm
from helpers import sized, varint, write_tfrecord
from run_files import VERSION_EVENT, event, losses, plugin, simple_value, tfrecord, write_events

RUNS = ["restart", "tf1_keras", "tf2_katib", "tf2_mixed", "torch_duplicate_steps", "torch_plain"]


def columns_of(source, *names, **options):
    table = pa.table(rm.open(source, **options))
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


def tensor(tag, dtype, content, metadata=b""):
    return sized(1, tag.encode()) + sized(8, b"\x08" + varint(dtype) + content) + metadata


def test_the_public_logs_give_what_tensorboard_reads(shared_data):
    folder = shared_data / "tfevents"
    expected = {}
    for run in RUNS:
        files = json.loads((folder / run / "expected.json").read_text())["files"]
        for name in sorted(files):
            assert rm.detect(folder / run / name) == "tfevents"
            for tag, rows in files[name]["scalars"].items():
                series = expected.setdefault((run, tag), [])
                series += [(step, time, str(float(value))) for step, time, value in rows]
    got = {}
    for run, tag, step, time, value in columns_of(
        folder, "run", "tag", "step", "wall_time", "value"
    ):
        got.setdefault((run, tag), []).append((step, time, str(value)))
    assert got == expected
    assert rm.open(folder).metadata["runs"] == RUNS


def test_every_form_of_scalar_is_read_and_nothing_else(tmp_path):
    scalars, content = plugin("scalars"), lambda code, x: sized(4, struct.pack(code, x))
    values = [
        (simple_value("simple", 0), 0),
        (sized(7, b"node") + b"\x15" + struct.pack("<f", 1), 1),
        (tensor("tf2", 1, sized(2, b"") + content("<f", 2), scalars), 2),
        (tensor("list", 1, b"\x2d" + struct.pack("<f", 3), scalars), 3),
        (tensor("double", 2, sized(6, struct.pack("<d", 0.1)), scalars), 0.1),
        (tensor("int", 9, b"\x50" + varint(2**64 - 5), scalars), -5),
        (tensor("half", 19, content("<e", 1.5), scalars), 1.5),
        (tensor("bfloat", 14, b"\x68" + varint(0x4020), scalars), 2.5),
        (tensor("class", 1, content("<f", 6), sized(9, b"\x20\x01")), 6),
        (tensor("tf2", 1, content("<f", 7)), 7),
        (tensor("begun in an earlier file", 1, content("<f", 8)), 8),
        (tensor("other", 1, content("<f", 9), plugin("hparams")), None),
        (tensor("other", 1, content("<f", 9)), None),
        (sized(1, b"announced") + plugin("custom"), None),
        (tensor("announced", 1, content("<f", 9)), None),
        (tensor("text", 7, sized(8, b"hi"), plugin("text")), None),
        (tensor("vector", 1, sized(2, sized(2, b"\x08\x01")) + content("<f", 9), scalars), None),
        (sized(1, b"image") + sized(4, b"\x08\x01"), None),
    ]
    expected = [(number,) for _, number in values if number is not None]
    apart = write_events(tmp_path / "apart", [event(1, value) for value, _ in values])
    together = write_events(tmp_path / "together", [event(1, *(value for value, _ in values))])
    assert columns_of(apart, "value") == columns_of(together, "value") == expected
    ds = rm.open(together)
    assert ds[1]["tag"] == "node"
    assert ds.take([9, 2, 9])["value"].tolist() == [7, 2, 7]


def test_a_log_folder_names_runs_by_their_path_and_keeps_restarts(tmp_path):
    write_events(tmp_path, losses([9]))
    write_events(tmp_path / "a" / "train", losses([1, 2]), "events.out.tfevents.2.host")
    write_events(tmp_path / "a" / "train", losses([0, 1, 2**40]), "events.out.tfevents.1.host")
    write_events(tmp_path / "b", losses([-1]))
    (tmp_path / "b" / "events.out.tfevents.3.profile-empty").write_text("not events")
    (tmp_path / "b" / "events.out.tfevents.4.just-created").touch()
    (tmp_path / "b" / "model.ckpt").write_text("weights")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    train = [("a/train", step) for step in (0, 1, 2**40, 1, 2)]
    assert columns_of(tmp_path, "run", "step") == [(".", 9), *train, ("b", -1)]


def test_runs_that_are_named_one_by_one_stay_apart(tmp_path):
    files = [write_events(tmp_path / name / "train", losses([0])) for name in "ab"]
    expected = [("a/train",), ("b/train",)]
    assert columns_of(files, "run") == expected
    assert columns_of([tmp_path / "a", tmp_path / "b"], "run") == expected
    assert columns_of(f"{tmp_path}/*/train/events*", "run") == expected
    assert columns_of(files[0], "run") == [(".",)]


def test_records_beside_a_log_are_not_taken_for_it(tmp_path):
    write_events(tmp_path / "logs", losses([0]))
    (tmp_path / "train.tfrecord").write_bytes(tfrecord([b"a", b"b"]))
    assert len(rm.open(tmp_path, payload="raw")) == 2
    assert len(rm.open(tmp_path, format="tfevents")) == 1


def test_a_file_with_no_scalars_is_an_empty_table(tmp_path):
    table = pa.table(rm.open(write_events(tmp_path, [])))
    assert table.num_rows == 0
    assert table.column_names == ["run", "tag", "step", "wall_time", "value"]


def test_a_cut_tail_is_a_warning_and_a_flipped_bit_an_error(tmp_path):
    data = bytearray(tfrecord([VERSION_EVENT, *losses(range(3))]))
    (tmp_path / "cut").write_bytes(data[:-1])
    with pytest.warns(Warning, match="cut short"):
        assert columns_of(tmp_path / "cut", "step") == [(0,), (1,)]
    data[-6] ^= 1
    (tmp_path / "flipped").write_bytes(data)
    with pytest.raises(rm.Error, match="checksum"):
        rm.open(tmp_path / "flipped")


EVENTS = "events.out.tfevents.1.host"


def test_a_pattern_may_match_runs_beside_files(tmp_path):
    write_events(tmp_path / "a", losses([1]))
    (tmp_path / "notes.txt").write_text("some words")
    with pytest.warns(rm.DataWarning, match="left out.*notes.txt"):
        assert columns_of(tmp_path / "*", "run") == [("a",)]
    (tmp_path / "notes.txt").unlink()
    write_events(tmp_path, losses([2]))
    for pattern in ("*", "**/*"):
        assert sorted(columns_of(tmp_path / pattern, "run", "step")) == [(".", 2), ("a", 1)]


def test_what_is_left_out_beside_the_data_is_named(tmp_path):
    write_events(tmp_path / "logs", losses([1]))
    write_tfrecord(tmp_path / "a.tfrecord", [{"id": 1}])
    with pytest.warns(rm.DataWarning, match="left out.*logs"):
        assert columns_of(tmp_path / "*", "id") == [(1,)]
    write_events(tmp_path, losses([2]))
    with pytest.warns(rm.DataWarning, match="left out those of the format tfrecord"):
        assert len(rm.open(tmp_path)) == 2


def test_a_run_is_not_named_after_a_link_of_the_same_name(tmp_path):
    write_events(tmp_path / "sweep/v0", losses([1]))
    (tmp_path / "best").mkdir()
    (tmp_path / "best/v0").symlink_to("../sweep/v0")
    assert columns_of(tmp_path, "run") == [("sweep/v0",)]
