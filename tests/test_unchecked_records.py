"""Records that come without checksums: from home-made writers, and from memory."""

import gzip
import io
import struct

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command, example, frame, ids, open_records
from recordio_files import fluid_record, fluid_tensor, image_record, sagemaker_entry
from run_files import VERSION_EVENT, event, losses, simple_value
from tfds_files import write_robot

UNCHECKED = {"checksums": False}
PAYLOADS = [example({"id": i, "blob": bytes([i % 256]) * 5000}) for i in range(300)]


def zeroed(payloads, length=True):
    """With zeros for the checksum of each payload, and of each length."""
    frames = [frame(payload) for payload in payloads]
    return b"".join(f[:8] + (bytes(4) if length else f[8:12]) + f[12:-4] + bytes(4) for f in frames)


@pytest.mark.parametrize("length", [True, False])
@pytest.mark.parametrize(
    ("name", "pack"), [("a", bytes), ("a.tfrecord", bytes), ("a.gz", gzip.compress)]
)
def test_zero_checksums_are_named_and_read_on_request(tmp_path, name, pack, length):
    path = tmp_path / name
    path.write_bytes(pack(zeroed(PAYLOADS, length)))
    advice = r"byte 0, record 0: .* it is zero.*options=\{\"checksums\": False\}"
    with pytest.raises(rm.Error, match=advice) as raised:
        rm.open(path)
    assert raised.value.kind == "corrupt"

    for _ in range(2):  # The second time from the cached index.
        ds = rm.open(path, options=UNCHECKED)
        assert sorted(ids(ds.batches(64, shuffle=True))) == list(range(300))
        assert ds[299]["id"] == 299
    assert ids(rm.stream(io.BytesIO(path.read_bytes()), options=UNCHECKED)) == list(range(300))
    with pytest.raises(rm.Error, match="it is zero"):
        rm.open(path)


@pytest.mark.parametrize("payloads", [[b"x"], [b"one", b"", b"three"], [b"y" * 999] * 99])
def test_raw_payloads_with_zero_checksums_are_recognised(tmp_path, payloads):
    (tmp_path / "a").write_bytes(zeroed(payloads))
    ds = rm.open(tmp_path / "a", payload="raw", options=UNCHECKED)
    assert [row["record"] for row in ds] == payloads


def test_the_advice_holds_for_logs_and_tfds_folders_too(tmp_path):
    log = tmp_path / "events.out.tfevents.1.host"
    log.write_bytes(zeroed([VERSION_EVENT, *losses([3, 4])]))
    robot = write_robot(tmp_path / "robot")
    (shard,) = robot.glob("*val*")
    shard.write_bytes(zeroed(rm.open(shard, payload="raw").take([0, 1])["record"]))
    for source, split, column, wanted in [
        (log, None, "step", [3, 4]),
        (robot, "val", "episode_id", [10, 11]),
    ]:
        with pytest.raises(rm.Error, match="it is zero"):
            rm.open(source, split=split)[0]
        assert ids(rm.open(source, split=split, options=UNCHECKED).batches(2), column) == wanted


def test_a_table_of_small_numbers_is_not_taken_for_one(tmp_path):
    (tmp_path / "a").write_bytes(struct.pack("<9q", 5, 0, 0, 3, 0, 0, 8, 1, 2))
    with pytest.raises(rm.Error, match="no record file of a known format"):
        rm.open(tmp_path / "a")


def test_a_cut_is_still_an_error(tmp_path):
    (tmp_path / "a").write_bytes(zeroed(PAYLOADS[:3])[:-9])
    with pytest.raises(rm.Error, match=r"record 2: .*cut short"):
        rm.open(tmp_path / "a", options=UNCHECKED)


def test_the_command_says_what_it_cannot_check_and_convert_mends_it(tmp_path):
    (tmp_path / "a").write_bytes(zeroed(PAYLOADS))
    unchecked = ["--option", "checksums=false", tmp_path / "a"]
    assert "--option checksums=false" in command("verify", tmp_path / "a").stdout
    verified = command("verify", *unchecked)
    assert verified.returncode == 0 and "no checksums" in verified.stdout
    assert command("convert", *unchecked, "-o", tmp_path / "b.tfrecord").returncode == 0
    assert (tmp_path / "b.tfrecord").read_bytes() == b"".join(map(frame, PAYLOADS))


@pytest.mark.parametrize("seed", range(5))
def test_decode_gives_what_a_file_of_the_records_would(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def record(i):
        row = {"id": i, "x": rng.random(3, np.float32), "words": rng.integers(0, 999, i % 4)}
        context = row | ({"name": rng.bytes(i)} if rng.random() < 0.5 else {})
        return example(context, {"steps": [[1.5]] * i} if seed % 2 else None)

    records = [record(i) for i in range(rng.integers(1, 100))]
    payload = "sequence_example" if seed % 2 else "example"
    wanted = pa.table(open_records(tmp_path / "a", records))
    assert pa.table(rm.decode(records, payload=payload, output="arrow")) == wanted


def test_decode_applies_features():
    records = [example({"a": 1, "b": -2}), bytearray(example({"a": 3}))]
    features = {"m": rm.Feature(key=["a", "b"], buckets=10, default=0), "a": rm.Feature("uint8")}
    batch = rm.decode(iter(records), features=features)
    assert (batch["m"].tolist(), batch["a"].dtype) == ([[1, 8], [3, 0]], np.uint8)
    assert rm.decode(records, columns=["b"], fill=7)["b"].tolist() == [-2, 7]
    assert rm.decode([], features=features)["m"].shape == (0, 2)
    assert rm.decode([]) == {}


@pytest.mark.parametrize(
    ("arguments", "record", "column", "value"),
    [
        ({"payload": "raw"}, b"\xff", "record", b"\xff"),
        ({"payload": "image"}, image_record(2.5, 7), "label", 2.5),
        ({"payload": "sagemaker"}, sagemaker_entry(2, "values", np.int32([4])), "label", 4),
        ({"payload": "tensors"}, fluid_record(fluid_tensor(6)), "tensor_0", 6),
        ({"payload": "scalar"}, event(3, simple_value("loss", 0.5)), "value", 0.5),
        ({"format": "ctf"}, b"|x 8\n", "x", 8),
    ],
)
def test_decode_takes_any_payload(arguments, record, column, value):
    assert rm.decode([record, record], **arguments)[column].tolist() == [value, value]


def test_decode_names_the_record_at_fault():
    sound = example({"x": 1})
    for bad, features in [(b"\x0a\xff", None), (example({"x": 300}), {"x": "uint8"})]:
        with pytest.raises(rm.Error, match="record 1") as raised:
            rm.decode([sound, bad], features=features)
        assert raised.value.record == 1
    with pytest.raises(TypeError, match=r"decode\(\[record\]\)"):
        rm.decode(sound)
    with pytest.raises(TypeError, match="record 1 is a str"):
        rm.decode([sound, "text"])
    with pytest.raises(ValueError, match=r"no payload is called 'proto'.*example"):
        rm.decode([sound], payload="proto")


@pytest.mark.parametrize("payload", ["example", "image", "sagemaker", "tensors", "scalar", "frame"])
def test_decode_survives_noise(payload):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        records = [rng.bytes(rng.integers(0, 40)) for _ in range(rng.integers(0, 3))]
        try:
            outcomes.append(len({len(values) for values in rm.decode(records, payload).values()}))
        except rm.Error as error:
            assert error.path == "<records>"
    assert set(outcomes) <= {0, 1}
