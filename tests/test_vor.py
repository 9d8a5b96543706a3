import math
import random
import struct

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from run_files import (
    capture_parts,
    vor_declaration,
    vor_frame,
    vor_header,
    vor_record,
    write_capture,
)

# Four steps, as vor-profile 0.2.1 wrote them: `loss` in each, and `acc` in the third.
REAL_CAPTURE = bytes.fromhex(
    "564f52310200000a0008006672616d655f6d7302006d7309006d656d6f72795f6d6202004d420500696f5f6d7302"
    "006d730500696f5f4d4202004d4208006770755f7574696c01002504007063696504004d422f7309006770755f70"
    "6f77657201005707006770755f6d656d02004d4208006770755f74656d700300c2b04309006770755f636c6f636b"
    "03004d487a150000000f000000f000010a0004006c6f737304006e61747316000000610000001f0001003d330100"
    "0a530060f83f000000001f00000061000000af00ecbfce4d9bf1f23f000100343301000a4a00600440000000000f"
    "0000000a000000a0010b0003006163630000250000006b000000af00b56feeaf1ef7f13f000100343302000b4a00"
    "33d03f0a0a00600c40000000001f00000061000000af0062d8614cfafbf33f000100343301000a4a006012400000"
    "0000"
)


def rows_of(source, **options):
    return pa.table(rm.open(source, **options)).to_pylist()


def test_a_real_capture_gives_its_values_units_and_metadata(tmp_path):
    path = tmp_path / "no-extension"
    path.write_bytes(REAL_CAPTURE)
    assert rm.detect(path) == "vor"
    ds = rm.open(path)
    table = pa.table(ds)
    assert table["loss"].to_pylist() == [1.5, 2.5, 3.5, 4.5]
    assert table["acc"].to_pylist() == [None, None, 0.25, None]
    assert table["_flame"].to_pylist() == [None] * 4
    assert ds[1]["frame_ms"] == pytest.approx(1.183986)
    assert ds.schema.field("loss").metadata == {b"unit": b"nats"}
    assert ds.schema.field("gpu_temp").metadata == {b"unit": "°C".encode()}
    assert ds.metadata["user_columns"] == ["loss", "acc"]
    assert ds.metadata["flame_enabled"] is False
    assert ds.schema.names == [*ds.metadata["system_columns"], "loss", "acc", "_flame"]


def test_random_access_agrees_with_what_was_written_after_late_declarations(tmp_path):
    rng = random.Random(5)
    rows = [
        {"frame_ms": float(i), "memory_mb": rng.random(), "_flame": rng.randbytes(i % 3 * 400)}
        | {f"m{k}": rng.random() for k in range(i // 600) if rng.random() < 0.5}
        for i in range(6000)
    ]
    ds = rm.open(write_capture(tmp_path / "a.vor", rows))
    assert len(ds.chunks) > 1
    assert ds.metadata["flame_enabled"] is True
    expected = [
        dict.fromkeys(ds.schema.names) | row | {"_flame": row["_flame"] or None} for row in rows
    ]
    for i in [5999, 0, *rng.sample(range(6000), 30)]:
        assert ds[i] == expected[i]
    assert pa.table(ds).to_pylist() == expected
    assert rows_of(tmp_path / "a.vor", columns=["m8", "frame_ms"])[-1] == {
        "m8": rows[-1].get("m8"),
        "frame_ms": 5999,
    }


def test_an_absent_value_is_neither_zero_nor_nan(tmp_path):
    path = write_capture(tmp_path / "a.vor", [{"x": 0.0}, {}, {"x": math.nan}])
    (batch,) = rm.open(path).batches(3)
    assert batch["x"].mask.tolist() == [False, True, False]
    assert batch["x"][0] == 0 and np.isnan(batch["x"][2])


def test_metrics_keep_apart_from_columns_of_the_same_name(tmp_path):
    path = tmp_path / "a.vor"
    names = vor_declaration(2, "frame_ms") + vor_declaration(3, "_flame")
    path.write_bytes(vor_header() + names + vor_frame((1, 2), [(2, 3), (3, 4), (3, 5)]))
    assert rows_of(path) == [
        {"frame_ms": 1, "memory_mb": 2, "user/frame_ms": 3, "user/_flame": 5, "_flame": None}
    ]


def test_captures_are_merged_by_name_not_by_id(tmp_path):
    write_capture(tmp_path / "a.vor", [{"frame_ms": 1, "x": 2, "y": 3}], {"x": "s"})
    other = vor_header([("gpu", "%")]) + vor_declaration(1, "y") + vor_frame([4], [(1, 5)])
    (tmp_path / "b.vor").write_bytes(other)
    assert rows_of(tmp_path, columns=["frame_ms", "gpu", "x", "y"]) == [
        {"frame_ms": 1, "gpu": None, "x": 2, "y": 3},
        {"frame_ms": None, "gpu": 4, "x": None, "y": 5},
    ]
    write_capture(tmp_path / "c.vor", [{"x": 2}], {"x": "ms"})
    with pytest.raises(rm.Error, match="'x' is in ms here, but in s before"):
        rm.open(tmp_path)


BAD_RECORDS = {
    "the next id is 3": vor_declaration(4, "skips"),
    "with the id 2, but": vor_declaration(2, "x"),
    "has not been declared": vor_frame(user=[(3, 1.0)]),
    "of a system column": vor_frame(user=[(1, 1.0)]),
    "kind is 2": vor_record(b"\2" + bytes(30)),
    "exceeds": vor_frame(system=[1.0]),
    "not UTF-8": vor_declaration(3, b"\xff"),
    "cannot unpack": bytes(16),
    "LZ4 block is broken": struct.pack("<II", 8, 20) + b"\x1f\0\5\0",
    # A raised length must not pass for a cut tail.
    "but ends after": struct.pack("<I", 400) + vor_frame(flame=bytes(500))[4:],
}


@pytest.mark.parametrize("cause", BAD_RECORDS)
def test_a_bad_record_is_an_error_with_its_place_and_costs_only_itself(tmp_path, cause):
    before = b"".join(capture_parts([{"x": 1.0}]))
    path = tmp_path / "a.vor"
    path.write_bytes(before + BAD_RECORDS[cause] + vor_frame(user=[(2, 7.0)]))
    with pytest.raises(rm.Error, match=cause) as caught:
        rm.open(path)
    assert (caught.value.kind, caught.value.offset) == ("corrupt", len(before))
    with pytest.warns(Warning, match=cause):
        assert [row["x"] for row in rows_of(path, on_error="skip")] == [1, 7]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "losses"), [("loss", [0.5, 99]), ("lr", [0.5])])
def test_a_second_capture_puts_no_value_in_another_column(tmp_path, name, losses):
    parts = capture_parts([{"loss": 0.5}]) + capture_parts([{name: 99.0}])
    (tmp_path / "a.vor").write_bytes(b"".join(parts))
    assert [row["loss"] for row in rows_of(tmp_path / "a.vor", on_error="skip")] == losses


def test_an_unknown_version_is_refused(tmp_path):
    (tmp_path / "a.vor").write_bytes(vor_header(version=3) + vor_frame())
    with pytest.raises(rm.Error, match="version 3") as caught:
        rm.open(tmp_path / "a.vor")
    assert caught.value.kind == "unsupported"


@pytest.mark.filterwarnings("ignore")
def test_any_cut_keeps_exactly_the_whole_frames(tmp_path):
    parts = capture_parts([{"frame_ms": 0}, {"frame_ms": 1, "x": 1}, {"frame_ms": 2, "y": 1}])
    data = b"".join(parts)
    frame_ends = np.cumsum([len(part) for part in parts])[1:]
    for cut in range(4, len(data) + 1):
        path = tmp_path / f"{cut}.vor"
        path.write_bytes(data[:cut])
        assert [row["frame_ms"] for row in rows_of(path)] == list(range(sum(frame_ends <= cut)))
