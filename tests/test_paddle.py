import hashlib
import itertools
import json
import pickle
import struct
import zlib

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from recordio_files import PADDLE_FORMS, fluid_record, fluid_tensor, paddle_chunk, paddle_header


def records_of(data):
    return pa.table(data)["record"].to_pylist()


def written(tmp_path, *chunks, name="data"):
    (tmp_path / name).write_bytes(b"".join(chunks))
    return tmp_path / name


def public_files(shared_data):
    found = sorted((shared_data / "paddle-recordio").glob("*.expected.json"))
    assert len(found) >= 26
    return [
        (p.parent / p.name.removesuffix(".expected.json"), json.loads(p.read_text())) for p in found
    ]


def test_public_files_give_their_records_and_chunks(shared_data):
    for path, expected in public_files(shared_data):
        assert rm.detect(path) == "paddle-recordio"
        data = rm.open(path, payload="raw" if "tensors" in expected else None)
        records = records_of(data)
        assert [len(record) for record in records] == expected["record_lengths"], path
        assert hashlib.sha256(b"".join(records)).hexdigest() == expected["records_sha256"], path
        assert [(c.offset, c.size, c.records) for c in data.chunks] == [
            (c["offset"], 20 + c["body_bytes"], c["records"]) for c in expected["chunks"]
        ]
        first = {"dialect": expected["dialect"], "codec": expected["chunks"][0]["codec"]}
        assert first.items() <= rm.open(path).metadata.items()


def test_public_tensors_keep_type_shape_and_lod(shared_data):
    with_tensors = [(p, e["tensors"]) for p, e in public_files(shared_data) if "tensors" in e]
    assert len(with_tensors) == 3
    for path, records in with_tensors:
        data = rm.open(path)
        for row, tensors in zip(pa.table(data).to_pylist(), records, strict=False):
            for position, tensor in enumerate(tensors):
                name = f"tensor_{position}"
                if name not in row:
                    name += f"_{tensor['dtype']}_{len(tensor['dims'])}d"
                element = data.schema.field(name).type.value_type.value_type
                assert element == pa.from_numpy_dtype(tensor["dtype"])
                assert row[name] == np.reshape(tensor["values"], tensor["dims"]).tolist()
                assert row.get(f"{name}_lod", []) == tensor["lod"]


def test_one_file_may_mix_every_dialect_and_codec(tmp_path):
    records = [b"", b"x", b"ab" * 20_000, b""]
    path = written(tmp_path, *(paddle_chunk(records, *form) for form in PADDLE_FORMS))
    assert records_of(rm.open(path)) == records * len(PADDLE_FORMS)


@pytest.mark.parametrize("form", PADDLE_FORMS)
@pytest.mark.parametrize("count", [2, 4, 2**32 - 1])
def test_a_wrong_count_is_damage_that_costs_its_chunk(tmp_path, form, count):
    sound = paddle_chunk([b"a", b"b"], *form)
    path = written(tmp_path, sound, paddle_chunk([b"c", b"", b""], *form, count=count), sound)
    with pytest.raises(rm.Error, match=f"{count} records|limit") as error:
        records_of(rm.open(path))
    assert error.value.offset == len(sound)
    with pytest.warns(Warning, match="skipped"):
        assert records_of(rm.open(path, on_error="skip")) == [b"a", b"b"] * 2


def test_a_decompression_bomb_is_refused_at_its_first_surplus(tmp_path):
    packer = zlib.compressobj(1, wbits=31)
    start = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    body = start + more * 2048
    with pytest.raises(rm.Error, match="goes on after the 1 records"):
        rm.open(written(tmp_path, paddle_header(body, 1, "go", "gzip"), body))


def test_pickles_stay_bytes(tmp_path):
    class Trap:
        def __reduce__(self):
            return (open, (str(tmp_path / "sprung"), "w"))

    record = pickle.dumps(Trap())
    assert rm.open(written(tmp_path, paddle_chunk([record], "go", "snappy")))[0] == {
        "record": record
    }
    assert not (tmp_path / "sprung").exists()


def test_an_axis_is_fixed_only_if_every_file_agrees(tmp_path):
    def shard(name, rows):
        tensors = fluid_tensor(np.ones((rows, 3), np.float32)), fluid_tensor(np.int64(rows))
        return written(tmp_path, paddle_chunk([fluid_record(*tensors)] * 2), name=name)

    assert rm.open(shard("a", 4)).take([0, 1])["tensor_0"].shape == (2, 4, 3)
    batch = rm.open([shard("a", 4), shard("b", 0), shard("c", 1)]).take([0, 2, 4])
    assert [batch["tensor_0"][i].shape for i in range(3)] == [(4, 3), (0, 3), (1, 3)]
    assert batch["tensor_1"].tolist() == [4, 0, 1]


def test_tensors_are_renamed_and_cast_by_features(tmp_path):
    path = written(tmp_path, paddle_chunk([fluid_record(fluid_tensor(np.int64([[1], [2]])))]))
    label = rm.Feature("uint8", shape=(None,), key="tensor_0")
    got = rm.open(path, features={"label": label})[0]["label"]
    assert (got.dtype, got.tolist()) == (np.uint8, [1, 2])


def test_a_record_that_is_no_tensor_list_makes_the_set_raw(tmp_path):
    good = fluid_record(fluid_tensor(np.int32([1, 2])))
    huge = fluid_record(fluid_tensor(np.zeros((2**40, 0), np.uint8)))
    many = fluid_record(*[fluid_tensor(np.zeros((2**16, 0), np.uint8))] * 100)
    others = [good + b"\0", good[:-1], struct.pack("<I", 0), huge, many]
    for number, other in zip(itertools.count(), others):
        path = written(tmp_path, paddle_chunk([good, other]), name=str(number))
        assert records_of(rm.open(path)) == [good, other]
        with pytest.raises(rm.Error, match="record 1: not a Fluid tensor list"):
            rm.open(path, payload="tensors")
