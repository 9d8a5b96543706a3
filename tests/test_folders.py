"""Which files a folder stands for: splits, partitions, leftovers, and other formats."""

import shutil
import warnings
import zipfile

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from PIL import Image

import recordmill as rm
from arrow_files import write_saved
from helpers import command, write_ids, write_tfrecord
from run_files import write_events
from samples import SAMPLES
from tfds_files import dictionary, tensor, write_tfds

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


def put(folder, *names):
    """A Parquet file for each name, whose one row has the name's place as its id."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": [number]}), folder / name)
    return folder


def ids_of(source, **options):
    return pa.table(rm.open(source, **options))["id"].to_pylist()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["data/train-00000-of-00001-a1.parquet", "data/hard_cases-00000-of-00001.parquet"],
            {"train": [0], "hard_cases": [1]},
        ),
        (
            ["training/test.parquet", "val/a/0.parquet", "x.parquet"],
            {"train": [0], "validation": [1]},
        ),
        (
            ["c4-dev.parquet", "my_train2.parquet", "latest.parquet"],
            {"train": [1], "validation": [0]},
        ),
        (["split=test/0.parquet", "split=train/0.parquet"], {"test": [0], "train": [1]}),
        (["a.parquet", "b/c.parquet"], {"train": [0, 1]}),
    ],
)
def test_names_tell_the_splits(names, expected, tmp_path):
    put(tmp_path, *names)
    assert {split: ids_of(tmp_path, split=split) for split in expected} == expected
    with pytest.raises(rm.Error, match="no split 'other'; the splits are: train"):
        rm.open(tmp_path, split="other")


@pytest.mark.parametrize("source", ["", "data", "data/*.parquet"])
def test_several_splits_open_whole_with_a_warning(source, tmp_path):
    put(tmp_path, "data/test-00000-of-00001.parquet", "data/train-00000-of-00001.parquet")
    with pytest.warns(rm.DataWarning, match=r'splits train, test .* split="train"'):
        assert ids_of(tmp_path / source) == [0, 1]
    assert ids_of(tmp_path / source, split="train") == [1]


CARD = """---
license: mit
configs:
- config_name: en
  default: true
  data_files:
  - split: train
    path: ["en/b*", "./en/a.parquet"]
  - {split: holdout, path: en/c.parquet}
- config_name: "fr"  # One split, which is called train.
  data_files: fr/*.parquet
- config_name: de
  data_dir: de
---
# Words
"""


@pytest.mark.parametrize(
    "saved", [CARD, "\ufeff" + CARD.replace("\n", "\r\n"), CARD.replace("\n", "\r")]
)
def test_a_card_tells_the_splits_of_each_configuration(saved, tmp_path):
    put(tmp_path, "en/a.parquet", "en/b.parquet", "en/c.parquet", "fr/test.parquet", "de/dev.pq")
    (tmp_path / "README.md").write_bytes(saved.encode())
    expected = {"train": [1, 0], "en/holdout": [2], "fr/train": [3], "de/validation": [4]}
    assert {split: ids_of(tmp_path, split=split) for split in expected} == expected
    with pytest.warns(rm.DataWarning, match="splits train, holdout"):
        assert ids_of(tmp_path) == [1, 0, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  default: true\n", "", "split='en/train'; there are: en, fr, de"),
        ('["en/b*"', '["../b*"', "not inside the folder"),
        ('["en/b*"', '["en/z*"', "no file matches 'en/z.*missing_shards"),
        ('a.parquet"]', 'a.parquet"', r"README.md: line \d+: its head is not YAML"),
    ],
)
def test_a_card_that_cannot_be_followed_says_why(old, new, message, tmp_path):
    put(tmp_path, "en/a.parquet", "en/b.parquet")
    (tmp_path / "README.md").write_text(CARD.replace(old, new))
    with pytest.raises(rm.Error, match=message):
        rm.open(tmp_path, split="train")


@pytest.mark.parametrize("pattern", ["", "**", "*/*/*.parquet", "n=*/*"])
def test_partitions_become_columns_as_in_pyarrow(pattern, tmp_path):
    names = ["a b/c", None, "é=%", "7"]
    table = pa.table({"id": range(12), "n": [-1, 2, 10] * 4, "name": names * 3})
    pq.write_to_dataset(table, tmp_path, partition_cols=["n", "name"])
    data = rm.open(tmp_path / pattern)
    assert data.schema.types == [pa.int64(), pa.int32(), pa.large_string()]
    assert [field.nullable for field in data.schema] == [False, False, True]
    assert pa.table(data).sort_by("id").to_pylist() == table.to_pylist()
    (batch,) = data.select(["name", "id"]).batches(12, shuffle=True)
    assert batch["name"].tolist() == [names[i % 4] for i in batch["id"]]
    assert sorted(data.select(["n"]).take(range(12))["n"]) == sorted([-1, 2, 10] * 4)


def test_a_partition_that_files_hold_keeps_their_type(tmp_path):
    put(tmp_path, "n=1/a.parquet", "n=2/a.parquet")
    pq.write_table(pa.table({"id": [0], "n": [1]}), tmp_path / "n=1/a.parquet")
    assert pa.table(rm.open(tmp_path))["n"].equals(pa.chunked_array([[1, 2]], pa.int64()))
    assert rm.open(tmp_path / "n=2").schema.names == ["id"]


def test_partitions_of_records_survive_streams_and_converting(tmp_path):
    for day in (1, 2):
        write_ids(tmp_path / f"day={day}", [1], first=day * 10)
    expected = [{"id": 10, "day": 1}, {"id": 20, "day": 2}]
    assert next(rm.stream(tmp_path, output="arrow")).to_pylist() == expected
    assert command("convert", tmp_path, "-o", tmp_path / "all.tfrecord").returncode == 0
    assert list(rm.open(tmp_path / "all.tfrecord")) == expected


@pytest.mark.parametrize("pattern", ["", "*", "**"])
def test_leftovers_are_passed_over_in_silence(pattern, tmp_path):
    copies = ["_a.parquet", ".a.parquet", "a.parquet.bak", "a.parquet~", "b.parquet.crdownload"]
    copies += ["_temporary/0/a.parquet", "_index/a.parquet", "x.incomplete/a.parquet"]
    put(tmp_path, "a.parquet", *copies)
    for name in ("_started_17", "DONE"):
        (tmp_path / name).touch()
    for name in ("_committed_17", "a.parquet.sha256", "MD5SUMS"):
        (tmp_path / name).write_text('{"added": []}')
    assert ids_of(tmp_path / pattern) == [0]


def test_what_was_asked_for_is_no_leftover(tmp_path):
    put(tmp_path, "a.parquet", "a.parquet.bak", "_old/a.parquet", "b.parquet.gzip")
    assert ids_of(tmp_path) == [0, 3]
    assert ids_of(tmp_path / "*.bak") == [1]
    assert ids_of(tmp_path / "_old") == ids_of(tmp_path / "_*/*") == [2]
    write_tfrecord(tmp_path / "_old/_x9.tfrecord", [{"id": 4}])
    write_tfrecord(tmp_path / "_old/y1.tfrecord", [{"id": 5}])
    assert ids_of(tmp_path / "_old/*.tfrecord") == [4, 5]


def test_an_unknown_ending_after_a_shards_name_is_left_out_aloud(tmp_path):
    put(tmp_path, "a.parquet", "a.parquet.before-fix", "b.parquet.6eF1aB")
    with pytest.warns(rm.DataWarning, match=r"left out.*before-fix.*6eF1aB"):
        assert ids_of(tmp_path) == [0]


def test_data_below_and_repeats_are_warned_of(tmp_path):
    put(tmp_path, "a.parquet", "y=1/z=2/a.parquet")
    with pytest.warns(rm.DataWarning, match=r"left out, such as in \S*y=1/z=2; \S*\*\*"):
        assert ids_of(tmp_path) == [0]
    shutil.rmtree(tmp_path / "y=1")
    (tmp_path / "latest.parquet").symlink_to("a.parquet")
    with pytest.warns(rm.DataWarning, match="are the same file"):
        rm.open(tmp_path)
    (tmp_path / "latest.parquet").unlink()
    shutil.copy(tmp_path / "a.parquet", tmp_path / "a (1).parquet")
    with pytest.warns(rm.DataWarning, match="seems to be a copy"):
        assert ids_of(tmp_path) == [0, 0]


@pytest.mark.parametrize(
    ("marker", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
@pytest.mark.parametrize("source", ["", "**/*.parquet"])
def test_tables_whose_log_is_not_read_are_named(marker, kind, source, tmp_path):
    put(tmp_path, "data/a.parquet", marker)
    with pytest.warns(rm.DataWarning, match=f"{kind} table"):
        assert ids_of(tmp_path / source) == [0]


# The formats by precedence. Any other comes after them all.
EARLIER = ["parquet", "tfevents", "jsonl"]


@pytest.mark.parametrize(
    "name", [n for n in SAMPLES if SAMPLES[n].format in [*EARLIER, "arrow"] and "zstd" not in n]
)
def test_a_format_that_came_later_never_takes_a_folder(name, tmp_path):
    sample = SAMPLES[name]
    sample.write(tmp_path, [range(3)])
    winners = EARLIER[: EARLIER.index(sample.format)] if sample.format in EARLIER else EARLIER
    for winner in reversed(winners):
        (tmp_path / "own").mkdir(exist_ok=True)
        SAMPLES[winner].write(tmp_path / "own", [range(2)])
        (file,) = (tmp_path / "own").iterdir()
        file.rename(tmp_path / f"other{file.suffix}")
        (tmp_path / "own").rmdir()
        with pytest.warns(rm.DataWarning, match=f'format="{sample.format}"'):
            data = rm.open(tmp_path / "*")
        assert (data.metadata["format"], len(data)) == (winner, 2)
    with warnings.catch_warnings(action="ignore"):
        assert len(rm.open(tmp_path, format=sample.format, **sample.arguments)) == 3


def test_metadata_of_a_later_format_does_not_take_a_folder_either(tmp_path):
    put(write_saved(tmp_path, {"id": [7]}), "export.parquet")
    with pytest.warns(rm.DataWarning, match='format="arrow"'):
        assert ids_of(tmp_path) == [0]
    assert ids_of(tmp_path, format="arrow") == [7]


def test_a_blank_event_file_does_not_take_a_folder(tmp_path):
    write_events(write_ids(tmp_path, [2]), [])
    with pytest.warns(rm.DataWarning, match='format="tfevents"'):
        assert ids_of(tmp_path) == [0, 1]


@pytest.mark.parametrize("source", ["", "part*", "part@3"])
def test_a_partial_download_is_read_on_request(source, tmp_path):
    (write_ids(tmp_path, [1, 1, 1]) / "part-00001-of-00003").unlink()
    with pytest.raises(FileNotFoundError, match=r'00001-of-00003.*missing_shards="skip"'):
        rm.open(tmp_path / source, on_error="skip")
    with pytest.warns(rm.DataWarning, match="00001-of-00003"):
        assert ids_of(tmp_path / source, missing_shards="skip") == [0, 2]
    assert command("count", tmp_path / source, "--missing-shards", "skip").stdout.split()[0] == "2"


def test_a_slice_of_a_partial_tfds_download_keeps_its_own_rows(tmp_path):
    shards = [[{"id": n}, {"id": n + 1}] for n in (0, 2, 4)]
    write_tfds(tmp_path, dictionary({"id": tensor("int64")}), train=shards)
    (tmp_path / "set-train.tfrecord-00001-of-00003").unlink()
    with pytest.raises(FileNotFoundError, match="missing_shards"):
        rm.open(tmp_path)
    with pytest.warns(rm.DataWarning, match="1 of the 3 shards"):
        assert ids_of(tmp_path, split="train[1:5]", missing_shards="skip") == [1, 4]


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a", "b")


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (lambda path: path.write_bytes(b'\xef\xbb\xbfid,text\r\n1,"a, [b]"\r\n\r\n'), "CSV"),
        (lambda path: path.write_bytes(b"ORCID\tn\n1\t2"), "CSV"),
        (lambda path: path.write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99)), "HDF5"),
        (lambda path: path.write_bytes(b"Obj\x01\x04\x14avro.codec" + bytes(99)), "Avro"),
        (lambda path: path.write_bytes(bytes(range(99)) + b"LANC"), "Lance"),
        (lambda path: pa.orc.write_table(pa.table({"id": [1]}), path), "ORC"),
        (write_zip, "zip"),
        (lambda path: path.write_bytes(bytes(16) + b"\xde\xc0\xef\xbe" + bytes(99)), "LMDB"),
        (lambda path: Image.new("RGB", (9, 9)).save(path, "JPEG"), "JPEG"),
        (lambda path: Image.new("RGB", (9, 9)).save(path, "PNG"), "PNG"),
        (lambda path: Image.new("RGB", (9, 9)).save(path, "WEBP"), "WebP"),
        (lambda path: path.write_bytes(b"RIFF\x24\0\0\0WAVEfmt " + bytes(99)), "WAV"),
        (lambda path: path.write_bytes(b"\0\0\0\x18ftypmp42" + bytes(99)), "MP4"),
    ],
)
@pytest.mark.parametrize("file", ["nameless", "a.parquet", "a.tfrecord", "a.jsonl", "a.arrow"])
def test_a_common_format_is_named_whatever_the_file_is_called(write, name, file, tmp_path):
    write(tmp_path / file)
    for source in (tmp_path / file, tmp_path):
        with pytest.raises(rm.Error, match=name) as caught:
            rm.open(source)
        assert caught.value.kind == "unsupported"


def test_a_lance_folder_is_named(tmp_path):
    for name in ("_versions", "data"):
        (tmp_path / name).mkdir()
    with pytest.raises(rm.Error, match="a Lance data set"):
        rm.open(tmp_path)
