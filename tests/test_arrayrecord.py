"""ArrayRecord files. tests/peers/tensorflow/ has the same against the original writer."""

import json
import warnings

import numpy as np
import pyarrow as pa
import pytest

import recordmill as rm
from arrayrecord_files import BLOCK, CODECS, Riegeli, arrayrecord, numbers, write_arrayrecord
from helpers import command, example, frame, sized, varint
from specimens import flipped
from tfds_files import write_robot

RECORDS = [b"\xff record %d" % n for n in range(6)]
both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])


def read(path, how=rm.open, **options):
    """The records that can be read, and what was skipped."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = how(path, index=False, **options)
        batches = data if how is rm.stream else data.batches(99)
        return [record for batch in batches for record in batch["record"]], batches.skipped


@pytest.fixture
def store(tmp_path):
    def store_content(content):
        (tmp_path / "a.array_record").write_bytes(content)
        return tmp_path / "a.array_record"

    return store_content


def test_the_public_files(shared_data):
    folder = shared_data / "arrayrecord"
    assert read(folder / "array_record")[0] == [b"%d" % n for n in range(10)]
    assert read(folder / "generated/snappy.array_record")[0] == [b"rec0", b"rec1", b"rec2"]
    assert len(rm.open(folder / "generated/empty.array_record")) == 0
    for path, count in zip(sorted((folder / "maxtext").iterdir()), (125, 100), strict=True):
        data = rm.open(path)
        assert len(data) == count and "text" in data.schema.names
        records, _ = read(path, payload="raw")
        assert all(data[n]["text"] in records[n] for n in range(count))
        assert read(path, rm.stream, payload="raw")[0] == records
    for name in ("generated/transposed.array_record", "plain-riegeli/steps.riegeli"):
        for options in ({}, {"payload": "raw"}, {"on_error": "skip"}):
            with pytest.raises(rm.Error, match="transposed") as caught:
                rm.open(folder / name, **options)
            assert caught.value.kind == "unsupported"


@both_readers
@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("group_size", [1, 3])
def test_records_of_any_size_come_back(how, codec, group_size, tmp_path):
    rng = np.random.default_rng(7)
    records = [b"\xff", b"", rng.bytes(3 * BLOCK), b"", bytes(BLOCK), rng.bytes(999), b""]
    path = write_arrayrecord(tmp_path / "a", records, group_size, codec)
    assert read(path, how) == (records, [])


@both_readers
def test_a_block_header_may_interrupt_any_part_of_a_chunk(how, store):
    for size in range(BLOCK - 64 - 45 - 60, BLOCK - 64 - 45 + 2):
        records = [b"\xff" * size, b"second", b"third"]
        assert read(store(arrayrecord(records).content), how) == (records, []), size


def test_opening_reads_only_the_footer_and_each_read_verifies(store):
    file = arrayrecord(RECORDS)
    begin, end, _ = file.extents[3]
    path = store(flipped(file.content, end - 1))
    for payload in (None, "raw"):
        data = rm.open(path, payload=payload)
        assert len(data) == 6 and data[4]["record"] == RECORDS[4]
        with pytest.raises(rm.Error, match="hash of the chunk's data") as caught:
            data[3]
        assert (caught.value.offset, caught.value.record) == (begin, 3)


def test_records_may_be_examples_or_json(tmp_path):
    write_arrayrecord(tmp_path / "a", [example({"id": 1}), example({"id": 2, "late": 0.5})])
    assert list(rm.open(tmp_path / "a")) == [{"id": 1, "late": None}, {"id": 2, "late": 0.5}]
    write_arrayrecord(tmp_path / "b", [b'{"id": 1}', b'{\n"id": 2}'])
    assert list(rm.open(tmp_path / "b", payload="json")) == [{"id": 1}, {"id": 2}]


@both_readers
def test_records_that_resemble_a_footer_are_still_records(how, store):
    records = [sized(1, numbers(1, 0, 0)), sized(1, numbers(1, 1, 1)), numbers(64, 1, 2)]
    file = Riegeli()
    file.add(records[:1])
    file.add(records[1:])
    assert read(store(file.close().content), how, payload="raw") == (records, [])


@both_readers
def test_metadata_padding_and_joined_files(how, store):
    file = Riegeli()
    file.chunk(b"m", b"about", decoded_size=5)
    for record in RECORDS[:2]:
        file.add([record])
        file.pad()
    assert read(store(file.close().content), how) == (RECORDS[:2], [])
    joined = arrayrecord(RECORDS[:3]).content + arrayrecord(RECORDS[3:]).content
    assert read(store(joined), how) == (RECORDS, [])


def test_a_tfds_folder_reads_as_its_tfrecord_form_does(tmp_path):
    expected = pa.table(rm.open(write_robot(tmp_path / "a"), split="train[2:]+val"))
    folder = write_robot(tmp_path / "b")
    for path in list(folder.glob("*.tfrecord-*")):
        records = [row["record"] for row in rm.open(path, payload="raw")]
        assert b"".join(map(frame, records)) == path.read_bytes()
        write_arrayrecord(folder / path.name.replace("tfrecord", "array_record"), records)
        path.unlink()
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("tfrecord", "array_record"))
    data = rm.open(folder, split="train[2:]+val")
    assert pa.table(data) == expected
    assert command("verify", folder, "--split", "train").returncode == 0


def interesting_offsets(file):
    """All but the middle of the padding."""
    return [*range(file.footer + 160), *range(BLOCK - 2, BLOCK + 160), 2 * BLOCK - 1]


@both_readers
def test_any_cut_is_seen_and_keeps_exactly_the_whole_chunks(how, store):
    file = arrayrecord(RECORDS, 2, "zstd")
    for cut in interesting_offsets(file):
        path = store(file.content[:cut])
        records, skipped = read(path, how, on_error="skip")
        assert records == [r for _, end, group in file.extents if end <= cut for r in group], cut
        assert [damage.kind for damage in skipped] == ["truncated"], cut
        with pytest.raises(rm.Error, match="cut short"):
            read(path, how)


@both_readers
def test_any_flip_costs_exactly_its_chunk(how, store):
    file = arrayrecord(RECORDS, 2)
    for offset in interesting_offsets(file):
        path = store(flipped(file.content, offset, 0x10))
        records, skipped = read(path, how, on_error="skip", payload="raw")
        hit = [(begin, group) for begin, end, group in file.extents if begin <= offset < end]
        assert records == [r for r in RECORDS if not hit or r not in hit[0][1]], offset
        if hit:
            assert [damage.offset for damage in skipped] == [hit[0][0]], offset
        elif how is rm.stream:
            assert skipped and not any(damage.records_lost for damage in skipped), offset


@both_readers
def test_a_changed_block_header_is_seen(how, store):
    records = [b"\xff", b"\xff" * BLOCK, b"last"]
    for offset in range(BLOCK, BLOCK + 24):
        path = store(flipped(arrayrecord(records).content, offset))
        kept, (damage,) = read(path, how, on_error="skip")
        assert kept == records[::2] and f"block header at byte {BLOCK}" in damage.cause


def test_a_footer_that_lies_never_loses_a_record_in_silence(store):
    def closed_with(change):
        file = arrayrecord(RECORDS, close=False)
        entries = [(at, len(group[0]), 1) for at, _, group in file.extents]
        return store(file.close(entries=change(entries)).content)

    lies = [
        lambda entries: entries[1:],
        lambda entries: entries[:2] + entries[3:],
        lambda entries: entries[:-1],
        lambda entries: [],
        lambda entries: [*entries[:-1], (entries[-1][0], 9, 2)],
        lambda entries: [*entries[:-1], (entries[-1][0] + 1, 9, 1)],
    ]
    for number, lie in enumerate(lies):
        try:
            assert read(closed_with(lie), payload="raw")[0] == RECORDS, number
        except rm.Error as error:
            assert error.kind == "corrupt", number


@pytest.mark.parametrize("codec", [b"z", b"b", b"s"])
def test_a_chunk_that_claims_too_much_is_refused(codec, store):
    for size, kind in [(2**40, "limit"), (2**26, "corrupt")]:
        file = Riegeli()
        file.chunk(b"r", codec + b"\1\0" + varint(size) + b"bomb", 1, size)
        with pytest.raises(rm.Error) as caught:
            read(store(file.content))
        assert (caught.value.kind, caught.value.offset) == (kind, 64)


def test_an_unclosed_file_says_what_to_do_and_can_be_recovered(tmp_path):
    records = [bytes([255, n]) * 20_000 for n in range(6)]
    file = arrayrecord(records, 2, close=False)
    (tmp_path / "a").write_bytes(file.content)
    with pytest.raises(rm.Error, match=r"not closed.*recordmill recover"):
        rm.open(tmp_path / "a")
    assert read(tmp_path / "a", on_error="skip")[0] == records

    (tmp_path / "a").write_bytes(flipped(file.content, 200))
    done = command("recover", "--json", tmp_path / "a", "-o", tmp_path / "b")
    assert (done.returncode, json.loads(done.stdout)["records"]) == (3, 4)
    assert (tmp_path / "b").read_bytes() == arrayrecord(records[2:], 2).content
