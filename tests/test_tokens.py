"""Token files: Megatron, llm.c, datatrove, NumPy, and flat arrays."""

import json
import os
import struct
import warnings

import numpy as np
import pytest

import recordmill as rm
from helpers import command, write_jsonl, write_tfrecord
from token_files import (
    bytes_read,
    documents_of,
    joined,
    llmc,
    numbered,
    write_datatrove,
    write_dolma,
    write_megatron,
)

DOCUMENTS = [[5, 6, 7], [], [8], [9, 100, 101, 102]]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint16", "int32", "int64"])
def test_megatron_has_the_type_of_its_index(tmp_path, dtype):
    data = rm.open(write_megatron(tmp_path / "a", DOCUMENTS, dtype))
    assert documents_of(data) == DOCUMENTS
    assert data[0]["input_ids"].dtype == dtype
    assert data.metadata.items() >= {"format": "tokens", "dtype": dtype, "tokens": 8}.items()


def test_a_pair_is_named_in_any_way_and_comes_once(tmp_path):
    write_megatron(tmp_path / "a.v1_text_document", DOCUMENTS)
    bin_, idx = (tmp_path / f"a.v1_text_document.{ending}" for ending in ("bin", "idx"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for source in (bin_.with_suffix(""), bin_, idx, [bin_, idx], tmp_path, tmp_path / "a*"):
            assert documents_of(rm.open(source)) == DOCUMENTS
    assert rm.detect(bin_) == rm.detect(idx) == "tokens"
    bin_.unlink()
    with pytest.raises(rm.Error, match=r"text_document\.bin: no such file"):
        rm.open(idx)


def test_sentences_come_as_whole_documents(tmp_path):
    data = rm.open(write_megatron(tmp_path / "a", DOCUMENTS, firsts=[0, 0, 3, 4, 4]))
    assert documents_of(data) == [[], [5, 6, 7, 8], [9, 100, 101, 102], []]
    assert documents_of(rm.open(write_megatron(tmp_path / "b", DOCUMENTS, firsts=[0]))) == DOCUMENTS


def test_tokens_that_look_like_another_format_are_still_tokens(tmp_path):
    start = list(write_tfrecord(tmp_path / "a", [b"x"]).read_bytes())
    assert documents_of(rm.open(write_megatron(tmp_path / "b", [start], "uint8"))) == [start]


@pytest.mark.parametrize(("dtype", "start"), [("uint16", 50256), ("uint32", 128000)])
def test_llmc_has_its_separator_before_each_document(tmp_path, dtype, start):
    documents = [[1, 2], [start, 3], [start], [start, 4, 5]]
    (tmp_path / "a.bin").write_bytes(llmc(joined(documents, dtype), dtype))
    assert documents_of(rm.open(tmp_path / "a.bin")) == documents


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
@pytest.mark.parametrize(("write", "name"), [(write_datatrove, "a.ds"), (write_dolma, "a.npy")])
def test_a_list_of_documents_gives_the_width_too(tmp_path, write, name, dtype):
    write(tmp_path / name, DOCUMENTS, dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for source in (tmp_path / name, tmp_path, sorted(tmp_path.iterdir())):
            data = rm.open(source)
            assert documents_of(data) == DOCUMENTS
            assert data.metadata["dtype"] == dtype
    other = {"uint16": "uint32", "uint32": "uint16"}[dtype]
    with pytest.raises(rm.Error, match=r"left after the last document|said to span"):
        rm.open(tmp_path / name, options={"dtype": other})


def test_the_zeros_of_an_interrupted_dolma_run_are_no_tokens(tmp_path):
    path = write_dolma(tmp_path / "a.npy", DOCUMENTS, zeros=11)
    with pytest.raises(rm.Error, match="'dtype'"):
        rm.open(path)
    assert documents_of(rm.open(path, options={"dtype": "uint16"})) == DOCUMENTS


def test_numpy_arrays(tmp_path):
    def opened(array, **options):
        np.save(tmp_path / "a.npy", array)
        return documents_of(rm.open(tmp_path / "a.npy", options=options))

    matrix = np.arange(6, dtype=np.int64).reshape(2, 3)
    assert opened(matrix) == matrix.tolist()
    assert opened(matrix.ravel().astype(np.uint16)) == [[0, 1, 2, 3, 4, 5]]
    assert opened(matrix, separator=1) == [[0, 1], [2, 3, 4, 5]]
    assert opened(matrix[:0]) == []
    refused = {
        "not little-endian integers": matrix.astype(">u2"),
        "'<f4'": matrix.astype(np.float32),
        "ascontiguousarray": matrix.T,
        "3 axes": matrix[None],
    }
    for cause, array in refused.items():
        with pytest.raises(rm.Error, match=cause):
            opened(array)
    with pytest.raises(rm.Error, match="int64, but the option 'dtype' says uint16"):
        opened(matrix, dtype="uint16")


@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
@pytest.mark.parametrize("name", ["train.bin", "part-0.npy"])
def test_the_width_of_a_flat_file_is_never_guessed(tmp_path, name, dtype):
    for seed in range(20):
        tokens = np.random.default_rng(seed).integers(0, 50000, 500).astype(dtype)
        tokens.tofile(tmp_path / name)
        for format in (None, "tokens"):
            with pytest.raises(rm.Error, match=f'options={{"dtype": "{dtype}"}}'):
                rm.open(tmp_path / name, format=format)
    data = rm.open(tmp_path / name, options={"dtype": getattr(np, dtype)})
    assert documents_of(data) == [tokens.tolist()]


def test_flat_files_with_a_separator_and_with_wrong_options(tmp_path):
    def opened(**options):
        return documents_of(rm.open(tmp_path / "a.bin", options=options))

    documents = [[300] * 40 + [9], [9], [400, 500]]
    joined(documents, "uint32").tofile(tmp_path / "a.bin")
    assert opened(dtype="uint32", separator=9) == documents
    assert opened(dtype="uint32", separator=9) == documents  # From the cache.
    assert opened(dtype="uint32", separator=400) == [[300] * 40 + [9, 9, 400], [500]]
    with pytest.warns(rm.DataWarning, match="never occurs"):
        assert len(opened(dtype="uint32", separator=8)) == 1
    with pytest.warns(rm.DataWarning, match="as if it held uint32"):
        opened(dtype="uint16")
    with pytest.raises(rm.Error, match="does not fit its uint8"):
        opened(dtype="uint8", separator=256)
    with pytest.raises(rm.Error, match="type of integers"):
        opened(dtype="float32")
    os.truncate(tmp_path / "a.bin", 7)
    with pytest.raises(rm.Error, match="byte 4, record 1: 3 bytes are left"):
        opened(dtype="uint32")


@pytest.mark.parametrize("family", ["megatron", "datatrove"])
def test_opening_and_planning_read_no_tokens(tmp_path, family):
    documents = numbered([5000] * 400)
    if family == "megatron":
        path = write_megatron(tmp_path / "a", documents)
    else:
        path = write_datatrove(tmp_path / "a.ds", documents, "uint32")
    before = bytes_read()
    data = rm.open(path)
    data.pack(4096, method="best_fit")
    assert bytes_read() - before < 400_000  # Of 8 MB; the first 64 KiB are read to tell the format.
    assert len(data.chunks) == 8
    assert data.take([399, 0, 1, 200])["input_ids"].tolist() == [
        documents[i] for i in (399, 0, 1, 200)
    ]


def test_shards_must_agree_in_width(tmp_path):
    write_megatron(tmp_path / "a", DOCUMENTS, "uint16")
    write_megatron(tmp_path / "b", DOCUMENTS, "int32")
    with pytest.raises(rm.Error, match=r"b\.bin: .*int32.*a\.bin are uint16.*mix\(\)"):
        rm.open(tmp_path)


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
@pytest.mark.parametrize("name", ["a.bin", "a.idx", "b.ds", "b.ds.index", "c.bin"])
def test_any_cut_raises_or_keeps_whole_documents(tmp_path, name):
    documents = [[50256, *tokens] for tokens in DOCUMENTS]
    write_megatron(tmp_path / "a", documents)
    write_datatrove(tmp_path / "b.ds", documents)
    (tmp_path / "b.ds.metadata").write_text("gpt2|2\n12\n")
    (tmp_path / "c.bin").write_bytes(llmc(joined(documents, "uint16")))
    source = tmp_path / {"a": "a.bin", "b": "b.ds", "c": "c.bin"}[name[0]]
    whole = (tmp_path / name).read_bytes()
    for cut in range(1000 if name == "c.bin" else 0, len(whole)):
        (tmp_path / name).write_bytes(whole[:cut])
        with pytest.raises(rm.Error) as error:
            rm.open(source, format="tokens", index=False)
        assert error.value.kind in ("truncated", "corrupt")
        data = rm.open(source, format="tokens", index=False, on_error="skip")
        assert documents_of(data) == documents[: len(data)]
        assert len(data) < len(documents)
        assert len(data.skipped) == 1


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_no_changed_byte_of_an_index_gives_other_tokens(tmp_path):
    write_megatron(tmp_path / "a", DOCUMENTS, "uint16")
    whole = (tmp_path / "a.idx").read_bytes()
    for at in range(len(whole)):
        changed = bytearray(whole)
        changed[at] ^= 0x90
        (tmp_path / "a.idx").write_bytes(changed)
        with pytest.raises(rm.Error):
            rm.open(tmp_path / "a.bin", index=False)


def test_an_offset_that_overflowed_is_named(tmp_path):
    write_megatron(tmp_path / "a", DOCUMENTS)
    with open(tmp_path / "a.idx", "r+b") as index:
        index.seek(34 + 4 * 4 + 3 * 8)
        index.write(struct.pack("<q", -16))
    with pytest.raises(rm.Error, match=r"a\.bin: byte 16, record 3: sequence 3 .* -16.*a\.idx"):
        rm.open(tmp_path / "a")
    with pytest.warns(rm.DataWarning):
        assert documents_of(rm.open(tmp_path / "a", on_error="skip")) == DOCUMENTS[:3]


def test_a_file_that_changes_is_noticed(tmp_path):
    data = rm.open(write_megatron(tmp_path / "a", [[1, 2], [3]]))
    write_megatron(tmp_path / "a", [[1], [2, 3]])
    with pytest.raises(rm.Error, match="has changed"):
        data[0]
    assert documents_of(rm.open(tmp_path / "a")) == [[1], [2, 3]]


def test_a_damaged_cache_is_built_again(tmp_path):
    def opened():
        options = {"dtype": "uint16", "separator": 0}
        return documents_of(rm.open(tmp_path / "a.bin", options=options, index=tmp_path / "index"))

    joined([[1, 0], [2, 3, 0]], "uint16").tofile(tmp_path / "a.bin")
    opened()
    (entry,) = (tmp_path / "index").iterdir()
    whole = entry.read_bytes()
    for at in range(12):
        entry.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert opened() == [[1, 0], [2, 3, 0]]


@pytest.mark.parametrize("write", [write_tfrecord, write_jsonl])
def test_token_files_beside_other_data_are_left_out(tmp_path, write):
    write(tmp_path / "data", [{"id": 1}])
    np.save(tmp_path / "labels.npy", np.arange(3))
    write_megatron(tmp_path / "tokens", DOCUMENTS)
    with pytest.warns(rm.DataWarning, match="labels.npy"):
        assert rm.open(tmp_path).schema.names == ["id"]


def test_verify_says_that_there_are_no_checksums(tmp_path):
    write_megatron(tmp_path / "a", DOCUMENTS)
    assert "no checksums" in command("verify", tmp_path / "a").stdout
    os.truncate(tmp_path / "a.bin", 20)
    done = command("verify", "--json", tmp_path / "a")
    assert done.returncode != 0
    assert json.loads(done.stdout).items() >= {"checksums": False, "records": 3}.items()


U16 = {"dtype": "uint16"}
PUBLIC = [
    ("megatron-lm/fim/fim_text_document", {}, 1000, 7600, 324_097_800),
    ("olmo/sample-tokens.npy", U16, 1, 131_072, 8_319_493),
    ("nanogpt-bpe/tiny_shakespeare_val.bin", U16, 1, 8539, 32_408_030),
]


@pytest.mark.parametrize(("name", "options", "documents", "tokens", "total"), PUBLIC)
def test_public_files(shared_data, name, options, documents, tokens, total):
    data = rm.open(shared_data / "tokens" / name, options=options)
    found = documents_of(data)
    assert (len(found), sum(map(len, found)), sum(map(sum, found))) == (documents, tokens, total)
    assert sum(int(row["input_ids"].sum()) for row in data.pack(128)) == total
    if options:
        with pytest.raises(rm.Error, match='"dtype": "uint16"'):
            rm.open(shared_data / "tokens" / name)


def test_files_of_numpy_and_datatrove(shared_data):
    folder = shared_data / "tokens"
    true_array = folder / "olmo/minimal_data.npy"
    assert documents_of(rm.open(true_array)) == np.load(true_array).tolist()
    text = np.fromfile(folder / "nanogpt-bpe/tiny_shakespeare_val.bin", np.uint16).tolist()
    expected = [[*text[begin:end], 50256] for begin, end in ((0, 100), (100, 103), (103, 1000))]
    for width in (2, 4):
        data = rm.open(folder / f"generated/{width}bytes_00000_unshuffled.ds")
        assert documents_of(data) == expected
        assert data[0]["input_ids"].itemsize == width
