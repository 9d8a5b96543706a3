"""Files that ArrayRecordWriter and TFDS wrote read equal to their own readers."""

import numpy as np
import pytest
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from tensorflow_datasets.core.utils import gcs_utils

import recordmill as rm
from arrayrecord_files import arrayrecord
from helpers import command, example

# TFDS would look for the metadata of a new data set in its public bucket.
gcs_utils._is_gcs_disabled = True

RNG = np.random.default_rng(0)
# Empty records, many small ones, and some that span blocks.
RECORDS = [RNG.bytes(size) for size in [9, 0, 0, *RNG.integers(0, 900, 300), 65_536, 200_000, 1]]


def write(path, records, options=""):
    writer = ArrayRecordWriter(str(path), options)
    for record in records:
        writer.write(record)
    writer.close()
    return path


def all_records(data):
    return data.take(range(len(data)))["record"].tolist()


@pytest.mark.parametrize("codec", ["uncompressed", "zstd:3", "brotli:2", "snappy"])
@pytest.mark.parametrize(
    "groups", ["group_size:1", "group_size:7", "group_size:99,pad_to_block_boundary:true"]
)
def test_every_codec_and_grouping(codec, groups, tmp_path):
    path = write(tmp_path / "a", RECORDS, f"{groups},{codec}")
    data = rm.open(path, payload="raw")
    assert all_records(data) == RECORDS
    assert [data[n]["record"] for n in (305, 1, 303, 98)] == [RECORDS[n] for n in (305, 1, 303, 98)]
    streamed = rm.stream(path, payload="raw")
    assert [record for batch in streamed for record in batch["record"]] == RECORDS
    assert command("verify", path).returncode == 0


def test_chunks_that_end_anywhere_near_a_block_header(tmp_path):
    for size in range(65_536 - 64 - 45 - 130, 65_536 - 64 - 45 + 30):
        records = [b"\xff" * size, b"second"][: 1 + size % 2]
        path = write(tmp_path / "a", records, "group_size:1,uncompressed")
        assert all_records(rm.open(path, index=False)) == records, size
        assert [r for batch in rm.stream(path) for r in batch["record"]] == records, size


def test_a_chunk_with_more_records_than_bytes_is_padded(tmp_path):
    records = [b""] * 65_480 + [b"\xff"] * 3
    path = write(tmp_path / "a", records, "group_size:65480,zstd")
    assert all_records(rm.open(path, payload="raw")) == records
    assert command("verify", path).returncode == 0


def test_transposed_files_are_refused_by_name(tmp_path):
    path = write(tmp_path / "a", [example({"id": 1})] * 9, "group_size:4,transpose:true")
    for payload in (None, "raw"):
        with pytest.raises(rm.Error, match="transposed"):
            rm.open(path, payload=payload)


@pytest.mark.parametrize("options", ["group_size:1,zstd", "group_size:7,uncompressed"])
def test_the_original_reader_opens_a_recovered_file(options, tmp_path):
    whole = write(tmp_path / "whole", RECORDS, options)
    data = rm.open(whole, payload="raw")
    hit, cut = data.locate(7), data.locate(304).offset
    content = bytearray(whole.read_bytes()[: cut + 50])
    content[hit.offset + hit.size - 1] ^= 1
    (tmp_path / "unclosed").write_bytes(content)
    command("recover", tmp_path / "unclosed", "-o", tmp_path / "mended")

    places = [data.locate(n).offset for n in range(len(RECORDS))]
    kept = [r for r, at in zip(RECORDS, places, strict=True) if at < cut and at != hit.offset]
    reader = ArrayRecordReader(str(tmp_path / "mended"))
    assert reader.read_all() == kept
    assert reader.read([len(kept) - 1, 8]) == [kept[-1], kept[8]]


def test_the_tests_own_writer_agrees_with_the_original_reader(tmp_path):
    (tmp_path / "a").write_bytes(arrayrecord(RECORDS, 5, "zstd").content)
    assert ArrayRecordReader(str(tmp_path / "a")).read_all() == RECORDS


def test_a_tfds_folder_reads_as_its_tfrecord_form_does(tmp_path):
    features = {
        "image": tfds.features.Image(shape=(4, 5, 3)),
        "label": tfds.features.ClassLabel(names=["cat", "dog"]),
        "text": tfds.features.Text(),
    }
    rows = [
        {"image": RNG.integers(0, 256, (4, 5, 3), np.uint8), "label": n % 2, "text": f"é{n}"}
        for n in range(25)
    ]

    class Pets(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            return {"train": enumerate(rows), "test": enumerate(rows[:3])}

        def _generate_examples(self):
            raise NotImplementedError

    folders = {}
    for form in ("array_record", "tfrecord"):
        builder = Pets(data_dir=tmp_path / form, file_format=form)
        config = tfds.download.DownloadConfig(num_shards=3, try_download_gcs=False)
        builder.download_and_prepare(download_config=config)
        folders[form] = builder.data_dir
    ours = rm.open(folders["array_record"], split="train")
    theirs = tfds.builder_from_directory(folders["array_record"]).as_data_source(split="train")
    assert ours.schema == rm.open(folders["tfrecord"], split="train").schema
    assert ours.classes("label") == ["cat", "dog"]
    assert ours.take(range(25))["text"].tolist() == [theirs[n]["text"].decode() for n in range(25)]
    assert len(rm.open(folders["array_record"], split="train[:20%]+test")) == 8
