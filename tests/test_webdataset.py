"""Reading WebDataset: dialects of tar, samples and fields, and folders of shards."""

import bz2
import gzip
import io
import json
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from arrow_files import write_arrow
from helpers import command
from tar_files import END_MARK, archive, member, members_of, npy, write_tar
from tfds_files import encode, photo

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")
DIALECTS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


@pytest.fixture
def open_tar(tmp_path):
    return lambda members, **options: rm.open(write_tar(tmp_path / "a.tar", members), **options)


def rows(data):
    return pa.table(data).to_pylist()


def column(field, values):
    return [(f"{n}.{field}", value) for n, value in enumerate(values)]


def with_checksum(header):
    header[148:156] = b" " * 8
    header[148:155] = b"%06o\0" % sum(header[:512])
    return bytes(header)


@pytest.mark.parametrize(
    ("name", "samples", "columns"),
    [
        ("webdataset/sample.tgz", 90, {"cls", "png"}),
        ("webdataset/compressed.tar", 3, {"txt.gz"}),
        ("webdataset/mpdata.tar", 100, {"mp"}),
        ("lm_dataformat/testtarfile.tar", 4, {"txt"}),
        ("generated/tarwriter-pax.tar", 4, {"cls", "json", "npy", "txt"}),
    ],
)
def test_public_files_hold_what_tarfile_finds(name, samples, columns, shared_data):
    path = shared_data / "webdataset" / name
    data = rm.open(path)
    assert (rm.detect(path), len(data)) == ("webdataset", samples)
    assert set(data.schema.names) == columns | {"_key"}
    decoders = {
        "cls": int,
        "txt": bytes.decode,
        "txt.gz": lambda stored: gzip.decompress(stored).decode(),
        "json": json.loads,
        "npy": lambda stored: np.load(io.BytesIO(stored)),
    }
    stored = dict(members_of(path))
    for row in (data[n] for n in range(samples)):
        for field in columns:
            value = stored.pop(f"{row['_key']}.{field}", None)
            expected = None if value is None else decoders.get(field, bytes)(value)
            np.testing.assert_equal(row[field], expected)
    assert not stored
    assert command("verify", path).returncode == 0


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_long_and_foreign_names_in_every_dialect(dialect, compression, tmp_path):
    keys = ["short", "d" * 90 + "/" + "k" * 90, "k" * 96, "фото/猫"]
    keys += [] if dialect == tarfile.USTAR_FORMAT else ["k" * 700]
    members = [
        (f"{key}.{field}", b"%d" % n) for n, key in enumerate(keys) for field in ("cls", "x")
    ]
    path = write_tar(tmp_path / "a", members, compression, dialect=dialect)
    expected = [{"cls": n, "x": b"%d" % n, "_key": key} for n, key in enumerate(keys)]
    assert rows(rm.open(path)) == expected
    assert next(iter(rm.stream(path, output="arrow"))).to_pylist() == expected


def test_bzip2_is_told_by_the_name(tmp_path):
    (path := tmp_path / "a.tar.bz2").write_bytes(bz2.compress(archive(column("cls", [b"4", b"5"]))))
    assert rm.open(tmp_path).take([1, 0])["cls"].tolist() == [5, 4]
    assert next(iter(rm.stream(path)))["cls"].tolist() == [4, 5]


def test_rare_forms_of_a_header(open_tar):
    binary_size = bytearray(member("1.txt", b"one", tarfile.GNU_FORMAT))
    binary_size[124:136] = b"\x80" + (3).to_bytes(11, "big")
    pax_size = member("2.txt", pax_headers={"size": "3"}) + b"two".ljust(512, b"\0")
    no_magic = bytearray(member("3.txt", b"three", type=tarfile.AREGTYPE))
    no_magic[257:265] = bytes(8)
    signed_sum = bytearray(member("é.txt", b"four", tarfile.GNU_FORMAT))
    signed_sum[148:155] = b"%06o\0" % (int(signed_sum[148:154], 8) - 512)
    commit = tarfile.TarInfo.create_pax_global_header({"comment": "from git archive"})
    members = [commit, with_checksum(binary_size), pax_size, with_checksum(no_magic)]
    data = open_tar([*members, bytes(signed_sum)])
    assert [row["txt"] for row in rows(data)] == ["one", "two", "three", "four"]


@pytest.mark.parametrize("first", ["PAR1.bin", "ARROW1.bin", '{"a":1}.bin', "|a 1.bin", "x^.bin"])
def test_the_first_name_is_not_taken_for_another_format(first, tmp_path):
    assert rm.detect(write_tar(tmp_path / "a", [(first, b"x")])) == "webdataset"


def test_a_name_is_cut_at_the_first_dot_of_its_last_part(open_tar):
    names = ["a/b.c/0001.seg.PNG", "./x.JPG", "Track 2.0.mp3", "caf\udce9.jpg"]
    data = open_tar([(name, b"?") for name in names])
    assert data.schema.names == ["seg.png", "jpg", "0.mp3", "_key"]
    assert [row["_key"] for row in rows(data)] == ["a/b.c/0001", "./x", "Track 2", r"caf\xe9"]


def test_other_members_do_not_split_a_sample(open_tar):
    others = [
        member("d", type=tarfile.DIRTYPE),
        member("d.old/", type=tarfile.AREGTYPE),
        member("d/pipe.txt", type=tarfile.FIFOTYPE),
        ("d/._1.txt", b"\0\5\26\7"),
        ("._d", b"\0\5\26\7"),
        ("d/.DS_Store", b"?"),
        ("README", b"?"),
        ("__meta__/a.txt", b"?"),
    ]
    members = [*others, ("d/1.cls", b"1"), *others, ("d/1.txt", b"a"), *others, ("d/2.cls", b"2")]
    assert rows(open_tar(members + others)) == [
        {"cls": 1, "txt": "a", "_key": "d/1"},
        {"cls": 2, "txt": None, "_key": "d/2"},
    ]


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_links_are_left_out_with_a_warning(kind, open_tar):
    link = member("2.jpg", type=kind, linkname="l" * 200, dialect=tarfile.GNU_FORMAT)
    with pytest.warns(rm.DataWarning, match="links such as '2.jpg'.*--dereference"):
        data = open_tar([("1.cls", b"1"), ("1.jpg", b"?"), ("2.cls", b"2"), link])
    assert [row["jpg"] for row in rows(data)] == [b"?", None]


def test_an_archive_without_samples(open_tar):
    assert len(open_tar([])) == 0
    with pytest.warns(rm.DataWarning, match="2 files, such as 'a', but no sample"):
        assert len(open_tar([("a", b"1"), ("b", b"2")])) == 0


def test_absent_is_not_empty_and_a_late_field_is_a_column(tmp_path):
    write_tar(tmp_path / "0.tar", [("1.txt", b""), ("1.bin", b"")])
    write_tar(tmp_path / "1.tar", [("1.cls", b"5"), ("1.npy", npy([1, 2])), ("1.json", b"[3]")])
    data = rm.open(tmp_path)
    assert rows(data) == [
        {"txt": "", "bin": b"", "cls": None, "npy": None, "json": None, "_key": "1"},
        {"txt": None, "bin": None, "cls": 5, "npy": [1, 2], "json": [3], "_key": "1"},
    ]
    assert data.take([0, 1])["cls"].tolist() == [None, 5]


def test_integers_as_people_write_them(open_tar):
    data = open_tar(column("cls", [b"7\n", b" -3\r\n", b"+4", b"\xef\xbb\xbf007"]))
    assert data.take(range(4))["cls"].tolist() == [7, -3, 4, 7]


@pytest.mark.parametrize(
    "values",
    [
        [{"a": 1, "b": ["x"]}, {"a": 2, "b": []}],
        [{"a": 1}, {"b": {"c": None}}, {}],
        [[1, 2], []],
        ["text", 1.5, True, None, [{}]],
        [2**63, 1],
        ['}"{', "\\"],
    ],
)
def test_json_of_any_kind_comes_as_it_was_written(values, open_tar):
    texts = [b"\xef\xbb\xbf" + json.dumps(value, indent=2).encode() + b"\r\n" for value in values]
    data = open_tar(column("json", texts))
    got = data.take(range(len(values)))["json"].tolist()
    assert got == values


def test_members_of_json(open_tar):
    docs = [b'{"size": {"w": 4}, "tags": [{"t": "a"}]}', b'{"size": {"w": 5}, "more": 1}']
    members = [*column("json", docs), ("2.m.json.gz", gzip.compress(b'{"k": true}'))]
    expected = [
        {"json/size/w": 4, "m.json.gz/k": None, "json/tags/t": ["a"]},
        {"json/size/w": 5, "m.json.gz/k": None, "json/tags/t": None},
        {"json/size/w": None, "m.json.gz/k": True, "json/tags/t": None},
    ]
    names = list(expected[0])
    assert rows(open_tar(members, columns=names)) == expected
    assert rows(open_tar(members).select(names)) == expected
    data = open_tar(members, features={"w": rm.Feature(key="json/size/w", default=0)})
    assert data.take(range(3))["w"].tolist() == [4, 5, 0]
    with pytest.raises(rm.Error, match="json/nothing"):
        open_tar(members, columns=["json/nothing"])


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("arrays", "dtype", "shape"),
    [
        *(([CUBE.astype(t)] * 2, t, (2, 3, 4)) for t in ("?", "i1", "u8", "f2", "f4", "f8")),
        ([CUBE.astype(">i4"), np.asfortranarray(CUBE, "<i4")], "i4", (2, 3, 4)),
        ([np.float32(1.5), np.float32(2)], "f4", ()),
        ([CUBE.astype("u1"), -CUBE.astype("i1")], "i2", (2, 3, 4)),
        ([CUBE, CUBE[:1], CUBE[:0]], "i8", None),
        ([CUBE, CUBE[:, :2, :1], CUBE[:, :0]], "i8", None),
        ([np.array([]), np.array([2**60])], "i8", None),
    ],
)
def test_arrays_keep_their_values(arrays, dtype, shape, open_tar):
    data = open_tar(column("npy", map(npy, arrays)))
    assert [row["npy"] for row in rows(data)] == [array.tolist() for array in arrays]
    kind = data.schema.field("npy").type
    while kind.num_fields:
        kind = kind.value_type
    assert kind == pa.from_numpy_dtype(dtype)
    if shape is not None:
        assert data.take([0, 1])["npy"].shape == (2, *shape)


@pytest.mark.parametrize(
    "other",
    [
        np.array([{"a": 1}]),
        np.array(["text"]),
        np.zeros(1, [("shape", "i4"), ("descr", "f4")]),
        np.zeros((1, 1), int),
        np.array([0.5]),
        np.empty((10**9, 0)),
    ],
)
def test_arrays_without_one_type_stay_bytes(other, open_tar):
    files = [npy([2**60]), npy(other)]
    with pytest.warns(rm.DataWarning, match="'npy' comes as the bytes"):
        assert open_tar(column("npy", files)).take([0, 1])["npy"] == files
    assert open_tar(column("npy", files), options={"bytes": "npy"}).take([0, 1])["npy"] == files


def test_pickles_stay_bytes(open_tar):
    stored = pickle.dumps({"a": 1})
    fields = ["pkl", "pickle", "pyd", "pth", "npz", "mp"]
    data = open_tar([(f"1.{field}", stored) for field in fields])
    assert rows(data) == [dict.fromkeys(fields, stored) | {"_key": "1"}]


def test_options_choose_what_a_field_holds(open_tar):
    packed = gzip.compress(b"x")
    members = [("1.id", b"n0144"), ("1.meta", b"[1]"), ("1.txt", b"\xff"), ("1.a.gz", packed)]
    options = {"text": "id", "json": "meta", "bytes": "txt,a.gz"}
    assert open_tar(members, options=options)[0] == {
        "id": "n0144",
        "meta": [1],
        "txt": b"\xff",
        "a.gz": packed,
        "_key": "1",
    }
    with pytest.raises(rm.Error, match="no sample has it; the fields are: bin"):
        open_tar([("1.bin", b"")], options={"text": "bni"})
    with pytest.raises(rm.Error, match="more than one"):
        open_tar([("1.bin", b"")], options={"text": "bin", "json": "bin"})


def test_raw_records_are_the_members_of_a_sample(open_tar):
    first = member("1.cls", b"no number") + member("1.txt", b"a")
    data = open_tar([first, ("2.cls", b"2")], payload="raw")
    assert data.take([0, 1])["record"] == [first, member("2.cls", b"2")]


def test_a_key_may_come_back_as_another_sample(open_tar):
    members = [(f"{key}.{field}", b"1") for key in "abab" for field in ("cls", "txt")]
    assert [row["_key"] for row in rows(open_tar(members))] == list("abab")


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 333))

    read1 = read


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_pipe_gives_whole_samples(wrap):
    members = [(f"{n}.{field}", b"%d" % n) for n in range(9) for field in ("cls", "id", "txt")]
    content = wrap(archive(members, mtime=0.5))
    got = [
        row
        for b in rm.stream(Trickle(content), batch_size=2, output="arrow")
        for row in b.to_pylist()
    ]
    assert got == [{"cls": n, "id": n, "txt": str(n), "_key": str(n)} for n in range(9)]
    assert command("count", "-", stdin=content).stdout.split()[0] == "9"


def test_following_gives_a_sample_once_it_is_whole(tmp_path):
    path = tmp_path / "a.tar"
    path.write_bytes(member("1.cls", b"1") + member("1.txt", b"a") + member("2.cls", b"2"))
    batches = iter(rm.stream(path, follow=True, idle_timeout=5, batch_size=1, output="arrow"))
    assert next(batches).to_pylist() == [{"cls": 1, "txt": "a", "_key": "1"}]
    with path.open("ab") as file:
        file.write(member("2.txt", b"b") + END_MARK)
    assert next(batches).to_pylist() == [{"cls": 2, "txt": "b", "_key": "2"}]


@pytest.mark.parametrize("how", [rm.open, rm.stream, rm.detect, rm.Writer])
def test_a_command_is_never_run(how, tmp_path):
    with pytest.raises(rm.Error, match="never run as a command") as caught:
        list(how(f"pipe:touch {tmp_path}/ran-{{0..1}}.tar"))
    assert caught.value.kind == "unsupported"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("layout", ["data/{}-0000.tar", "{}/0000.tar", "photos-{}-0000.tar"])
def test_a_hub_folder_of_tars_has_splits(layout, tmp_path):
    (tmp_path / "README.md").write_text("# Photos\n")
    (tmp_path / "_info.json").write_text('{"splits": {}}')
    for split, label in [("train", b"1"), ("validation", b"2")]:
        path = tmp_path / layout.format(split)
        path.parent.mkdir(exist_ok=True)
        write_tar(path, [("0.cls", label)])
    assert rows(rm.open(tmp_path, split="validation")) == [{"cls": 2, "_key": "0"}]
    assert len(rm.open(tmp_path, split="train+validation")) == 2


def test_an_img2dataset_folder_is_parquet_unless_the_format_is_named(tmp_path):
    write_tar(tmp_path / "00000.tar", [("002.jpg", b"b"), ("000.jpg", b"a")])
    attempts = pa.table({"key": ["000", "001", "002"], "url": ["u0", "u1", "u2"]})
    pq.write_table(attempts, tmp_path / "00000.parquet")
    (tmp_path / "00000_stats.json").write_text('{\n "count": 3\n}')
    with pytest.warns(rm.DataWarning, match='format="webdataset"'):
        table = rm.open(tmp_path)
    assert table.schema.names == ["key", "url"]
    joined = rm.open(tmp_path, format="webdataset").join(table, on=("_key", "key"))
    assert [(row["jpg"], row["url"]) for row in rows(joined)] == [(b"b", "u2"), (b"a", "u0")]


def test_a_tar_does_not_take_a_folder_from_another_format(tmp_path):
    for folder in ("flat", "hive"):
        (tmp_path / folder).mkdir()
        write_tar(tmp_path / folder / "copy.tar", [("0.cls", b"1")])
    write_arrow(tmp_path / "flat/a.arrow", pa.table({"x": [1]}), 1)
    pq.write_to_dataset(pa.table({"x": [1], "y": [2]}), tmp_path / "hive", partition_cols=["y"])
    with pytest.warns(rm.DataWarning, match='format="webdataset"'):
        assert rm.open(tmp_path / "flat").schema.names == ["x"]
    assert rm.open(tmp_path / "hive").schema.names == ["x", "y"]


def test_info_and_the_report_show_images(tmp_path):
    members = [*column("jpg", [encode(photo(9, 8), "JPEG")] * 3), ("2.cls", b"1")]
    path = write_tar(tmp_path / "a.tar", members)
    shown = command("info", path).stdout
    assert "webdataset" in shown and "JPEG" in shown
    assert command("report", path, "-o", tmp_path / "a.html").returncode == 0
    assert (tmp_path / "a.html").read_text().count("data:image/") >= 3
