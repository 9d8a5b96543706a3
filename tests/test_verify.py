import gzip
import json
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill as rm
from helpers import example, frame, sized, write_tfrecord
from parquet_files import EVERY_TYPE, random_table
from recordio_files import image_record, write_rec
from recordmill import _core
from specimens import IDS, SPECIMENS, flipped

every_format = pytest.mark.parametrize("specimen", SPECIMENS.values(), ids=SPECIMENS)
TFRECORD = SPECIMENS["tfrecord"]


@pytest.fixture
def run(capfd):
    """Runs the command in this process, checks its status, and gives its output."""

    def run(status, *words):
        got = _core.main([os.fsencode(word) for word in words])
        out, err = capfd.readouterr()
        assert got == status, out + err
        return json.loads(out) if "--json" in words and out else out + err

    return run


def broken(specimen):
    """The content with one frame spoilt, the ids lost, and that frame's extent."""
    begin, end, group = specimen.extents()[1]
    at = begin + (len(b"1 |id ") if specimen.format == "ctf" else 3)
    return flipped(specimen.content(), at), group, (begin, end)


@every_format
def test_a_sound_file_passes_and_is_copied_exactly(specimen, run, tmp_path):
    path = specimen.write(tmp_path)
    assert run(0, "verify", path, "--json") == {
        "format": specimen.format,
        "checksums": specimen.checksums,
        "files": 1,
        "bytes": len(specimen.content()),
        "records": len(IDS),
        "ok": True,
        "damage": [],
    }
    assert ("no checksums" in run(0, "verify", path)) != specimen.checksums
    assert "6 records written" in run(0, "recover", path, "-o", tmp_path / "copy.gz")
    assert gzip.decompress((tmp_path / "copy.gz").read_bytes()) == specimen.content()
    assert run(0, "verify", tmp_path / "copy.gz", "--json")["checksums"]


@every_format
def test_damage_is_placed_and_the_rest_recovered(specimen, run, tmp_path):
    content, lost, (begin, end) = broken(specimen)
    path, out = specimen.write(tmp_path, content), tmp_path / "out"
    found = run(3, "verify", path, "--json")
    assert not found["ok"] and found["damage"]
    for damage in found["damage"]:
        assert damage["file"] == str(path) and damage["kind"] != "truncated"
        assert begin <= damage["offset"] < end and damage["cause"][:30] in run(3, "verify", path)

    done = run(3, "recover", path, "-o", out, "--json")
    kept = [n for n in IDS if n not in lost]
    assert (done["records"], done["damage"]) == (len(kept), found["damage"])
    assert out.read_bytes() == content[:begin] + content[end:]
    assert path.read_bytes() == content
    assert run(0, "verify", out, "--json")["records"] == len(kept)


@pytest.mark.parametrize("name", [name for name in SPECIMENS if name != "ctf"])
def test_a_cut_tail_is_told_from_damage(name, run, tmp_path):
    specimen = SPECIMENS[name]
    begin, end, _ = specimen.extents()[-1]
    path = specimen.write(tmp_path, specimen.content()[:-3])
    (damage,) = run(3, "verify", path, "--json")["damage"]
    assert (damage["kind"], damage["offset"], damage["size"]) == (
        "truncated",
        begin,
        end - begin - 3,
    )
    assert run(3, "verify", path).count("1 cut tail") == 1
    run(3, "recover", path, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == specimen.content()[:begin]


def test_payloads_are_checked_too(run, tmp_path):
    records = [{"id": 0}, example({"id": 1})[:-1], {"id": b"two"}, {"id": 3}]
    path = write_tfrecord(tmp_path / "a.tfrecord", records)
    found = run(3, "verify", path, "--json")
    assert [(d["kind"], d["records_lost"]) for d in found["damage"]] == [
        ("corrupt", 1),
        ("schema", 1),
    ]
    assert found["records"] == 2
    run(0, "verify", path, "--payload", "raw")
    run(3, "recover", path, "-o", tmp_path / "b.tfrecord")
    assert (tmp_path / "b.tfrecord").read_bytes() == TFRECORD.content([0, 3])


@pytest.mark.parametrize("before", [0, 40])
def test_an_overlong_varint_is_found_without_decoding(before, run, tmp_path):
    values = sized(3, sized(1, b"\x01" * before + b"\x80" * 10 + b"\x01"))
    overlong = sized(1, sized(1, sized(1, b"id") + sized(2, values)))
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"id": 0}, overlong, {"id": [1, 2]}])
    found = run(3, "verify", path, "--json")
    assert found["records"] == 2
    assert "longer than 10 bytes" in found["damage"][0]["cause"]


def test_a_huge_row_group_is_lost_as_one(run, tmp_path):
    path = tmp_path / "a.parquet"
    table = pa.table({"id": pa.array(range(600_000), pa.int32())})
    pq.write_table(table, path, row_group_size=500_000, write_page_checksum=True)
    path.write_bytes(flipped(path.read_bytes(), 1000))
    found = run(3, "verify", path, "--json")
    assert [damage["records_lost"] for damage in found["damage"]] == [500_000]
    assert found["records"] == 100_000


def filler(n, inner=b""):
    """A record of 64 KiB."""
    return frame(example({"id": n, "bulk": (inner or b".") * (65536 // max(len(inner), 1))}))


@pytest.mark.parametrize("inner", [b"", TFRECORD.frame(7)], ids=["plain", "records in payloads"])
def test_a_large_file_is_judged_as_a_whole_though_the_cores_share_it(inner, run, tmp_path):
    frames = [filler(n, inner) for n in range(301)]
    path = TFRECORD.write(tmp_path, b"".join(frames))
    found = run(0, "verify", path, "--json")
    assert (found["files"], found["records"], found["checksums"]) == (1, 301, True)

    for hit in (0, 150, 151, 300):
        offset = sum(map(len, frames[:hit]))
        for spoilt in (flipped(frames[hit], 20), frame(example({"id": b"text"}))):
            path.write_bytes(b"".join([*frames[:hit], spoilt, *frames[hit + 1 :]]))
            found = run(3, "verify", path, "--json")
            assert found["records"] == 300
            assert [(d["offset"], d["record"]) for d in found["damage"]] == [(offset, hit)]


def test_a_large_paddle_file_is_counted_whole(run, tmp_path):
    with rm.Writer(tmp_path / "a.recordio") as writer:
        writer.write_batch({"x": np.zeros((5000, 1024), np.float32)})
    assert run(0, "verify", tmp_path / "a.recordio", "--json")["records"] == 5000


def test_no_index_is_read_or_left(run, tmp_path):
    run(0, "verify", TFRECORD.write(tmp_path), "--index", tmp_path / "index")
    assert not (tmp_path / "index").exists()


def test_every_shard_is_checked(run, tmp_path):
    for shard, content in enumerate([b"\xff" * 50, TFRECORD.content(), broken(TFRECORD)[0]]):
        (tmp_path / f"part-{shard}").write_bytes(content)
    found = run(3, "verify", tmp_path, "--json")
    assert (found["files"], found["records"]) == (3, 11)
    assert [(d["file"][-1], d["records_lost"]) for d in found["damage"]] == [("0", None), ("2", 1)]
    assert "one by one" in run(2, "recover", tmp_path, "-o", tmp_path / "out")


def test_a_bad_gzip_trailer_costs_no_record(run, tmp_path):
    first, second = (gzip.compress(TFRECORD.content(ids)) for ids in (IDS[:3], IDS[3:]))
    path = TFRECORD.write(tmp_path, flipped(first, len(first) - 6) + second)
    assert run(3, "recover", path, "-o", tmp_path / "out", "--json")["records"] == len(IDS)


def test_recover_never_writes_over_its_input(run, tmp_path):
    path = TFRECORD.write(tmp_path, broken(TFRECORD)[0])
    (tmp_path / "link").symlink_to(path)
    for out in (path, tmp_path / "link", f"{tmp_path}/./{path.name}"):
        assert "refusing" in run(2, "recover", path, "-o", out)
    os.link(path, tmp_path / "twin")
    run(3, "recover", path, "-o", tmp_path / "twin")
    assert path.read_bytes() == broken(TFRECORD)[0]


def test_recovered_records_keep_their_keys(run, tmp_path):
    path = write_rec(tmp_path / "a.rec", [image_record(0, n) for n in IDS], "abcdef")
    path.write_bytes(flipped(path.read_bytes(), rm.open(path).locate(2).offset))
    run(3, "recover", path, "-o", tmp_path / "b.rec")
    rows = pa.table(rm.open(tmp_path / "b.rec")).to_pydict()
    assert dict(zip(rows["_key"], rows["id"], strict=True)) == dict(a=0, b=1, d=3, e=4, f=5)
    assert "a.idx" in run(2, "recover", path, "-o", tmp_path / "a.rec.gz")


@pytest.mark.parametrize("checksums", [False, True])
def test_parquet_says_whether_it_has_checksums(checksums, run, tmp_path):
    pq.write_table(pa.table({"id": IDS}), tmp_path / "a", write_page_checksum=checksums)
    assert run(0, "verify", tmp_path / "a", "--json")["checksums"] == checksums
    assert ("no checksums" in run(0, "verify", tmp_path / "a")) != checksums
    # Neither rows nor files that have checksums hide those that lack them.
    with rm.Writer(tmp_path / "a", format="parquet", append=True) as writer:
        writer.write({"id": 9})
    pq.write_table(pa.table({"id": IDS}), tmp_path / "b", write_page_checksum=True)
    assert run(0, "verify", tmp_path / "b", tmp_path / "a", "--json")["checksums"] == checksums


def test_parquet_loses_a_row_group_or_with_its_footer_all(run, tmp_path):
    path, out = tmp_path / "a.parquet", tmp_path / "b.parquet"
    table = pa.table({"id": IDS, "text": list("abcdef")})
    pq.write_table(table, path, row_group_size=2, write_page_checksum=True)
    content, group = path.read_bytes(), rm.open(path).chunks[1]
    path.write_bytes(flipped(content, group.offset + group.size - 1))
    found = run(3, "verify", path, "--json")
    assert (found["records"], [d["records_lost"] for d in found["damage"]]) == (4, [2])
    run(3, "recover", path, "-o", out)
    assert pq.read_table(out).to_pydict() == table.take([0, 1, 4, 5]).to_pydict()

    path.write_bytes(content[:-9])
    assert [d["kind"] for d in run(3, "verify", path, "--json")["damage"]] == ["truncated"]
    assert run(3, "recover", path, "-o", out, "--json")["records"] == 0


def test_a_parquet_file_with_no_row_left_keeps_its_types(run, tmp_path):
    path, out = tmp_path / "a.parquet", tmp_path / "b.parquet"
    table = random_table(EVERY_TYPE, 6).replace_schema_metadata({"huggingface": "{}"})
    pq.write_table(table, path, write_page_checksum=True)
    wanted = pq.read_schema(path)
    (group,) = rm.open(path).chunks
    path.write_bytes(flipped(path.read_bytes(), group.offset + group.size - 1))
    assert run(3, "recover", path, "-o", out, "--json")["records"] == 0
    assert pq.read_table(out).equals(wanted.empty_table(), check_metadata=True)


@pytest.mark.parametrize("lost", range(3))
def test_a_recovered_parquet_file_matches_the_shards_beside_it(lost, run, tmp_path):
    path, out = tmp_path / "a.parquet", tmp_path / "b.parquet"
    table = random_table(EVERY_TYPE, 6).replace_schema_metadata({"huggingface": "{}"})
    settings = {"compression": "zstd", "write_page_checksum": True, "write_page_index": True}
    pq.write_table(table, path, row_group_size=2, **settings)
    wanted = pq.ParquetFile(path).read_row_groups([n for n in range(3) if n != lost])
    group = rm.open(path).chunks[lost]
    path.write_bytes(flipped(path.read_bytes(), group.offset + group.size - 1))
    assert run(3, "recover", path, "-o", out, "--json")["records"] == 4
    assert pq.read_table(out, page_checksum_verification=True).equals(wanted, check_metadata=True)
    assert pq.read_metadata(out).row_group(0).column(0).compression == "ZSTD"
    assert run(0, "verify", out, "--json")["records"] == 4
    assert rm.open(out).take([3])["int64"].tolist() == wanted["int64"].to_pylist()[3:]

    # The damage is in the last column, so the others are whole.
    assert run(0, "recover", path, "--columns", "int8", "-o", out, "--json")["records"] == 6
    assert pq.read_table(out).to_pydict() == table.select(["int8"]).to_pydict()


def test_whatever_byte_of_a_parquet_file_is_hit_the_recovered_one_is_sound(capfd, run, tmp_path):
    path, out = tmp_path / "a.parquet", tmp_path / "b.parquet"
    settings = {"write_page_checksum": True, "store_schema": False, "use_dictionary": False}
    pq.write_table(pa.table({"id": IDS}), path, row_group_size=3, **settings)
    content = path.read_bytes()
    for offset in range(len(content)):
        path.write_bytes(flipped(content, offset))
        out.unlink(missing_ok=True)
        status = _core.main([os.fsencode(word) for word in ["recover", path, "-o", out, "--json"]])
        report = capfd.readouterr().out
        assert out.exists() == (status != 1), offset
        if out.exists():
            kept = json.loads(report)["records"]
            assert run(0, "verify", out, "--json")["records"] == kept, offset
            assert out.read_bytes().startswith(b"PAR1"), offset


def test_recover_keeps_the_sound_runs_of_a_large_row_group(run, tmp_path):
    path, out = tmp_path / "a.parquet", tmp_path / "b.parquet"
    ids = np.arange(9_000_000)
    settings = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}
    table = pa.table({"id": ids})
    pq.write_table(table, path, row_group_size=len(ids), write_page_checksum=True, **settings)
    content, first = path.read_bytes(), rm.open(path).chunks[0]
    path.write_bytes(flipped(content, first.offset + first.size - 1))
    kept = run(3, "recover", path, "-o", out, "--json")["records"]
    assert len(ids) / 2 < kept < len(ids)
    assert np.array_equal(pq.read_table(out)["id"], ids[:kept])


def test_odd_paths_and_control_characters_stay_text(run, tmp_path):
    folder = tmp_path / "my data [1] {a,b} данные 数据"
    folder.mkdir()
    path = folder / os.fsdecode(b"\x1b]0;title\x07\xff\n.tfrecord")
    rows = [{"\x1b[2Jkey": b"\x1b[31m\x9b\xff", "x": [value]} for value in (float("nan"), 1e999)]
    path.write_bytes(b"".join(frame(example(row)) for row in rows) + b"cut")
    for source in (folder, path):
        for verb in ("verify", "info", "head", "cat", "count", "index"):
            text = run(3, verb, source, "--on-error", "skip")
            assert text.replace("\n", "").isprintable(), text
        assert run(1, "cat", source).replace("\n", "").isprintable()
        assert run(3, "verify", source, "--json")["records"] == 2
    assert run(3, "recover", path, "-o", f"{path}2", "--json")["records"] == 2
    assert run(0, "info", f"{path}2", "--json")["records"] == 2
    lines = run(0, "cat", f"{path}2", "--json", "--rows", "0")
    assert lines["x"] == "NaN" and "\x1b[2Jkey" in lines


def test_parts_cover_the_files_once(run, tmp_path):
    for shard in range(3):
        (tmp_path / f"part-{shard}").write_bytes(TFRECORD.content())
    parts = [run(0, "verify", tmp_path, "--json", f"--part={i}/5") for i in range(5)]
    assert [sum(part[key] for part in parts) for key in ("files", "records")] == [3, 18]


def test_recover_keeps_the_keys_beside_a_bad_idx_line(run, tmp_path):
    path = write_rec(tmp_path / "a.rec", [image_record(0, n) for n in IDS], range(100, 106))
    idx = tmp_path / "a.idx"
    idx.write_text(idx.read_text().replace("102\t", "102?"))
    with pytest.warns(rm.DataWarning, match="line 3"):
        skipping = pa.table(rm.open(path, on_error="skip"))
    assert skipping["_key"].to_pylist() == [100, 101, None, 103, 104, 105]
    assert "no key for 1 of" in run(3, "recover", path, "-o", tmp_path / "b.rec")
    assert pa.table(rm.open(tmp_path / "b.rec"))["_key"].to_pylist() == [
        100,
        101,
        -1,
        103,
        104,
        105,
    ]

    idx.unlink()
    assert "keys of other data" in run(2, "recover", path, "-o", tmp_path / "b.rec")


def test_recover_says_what_dropping_a_sequence_costs(run, tmp_path):
    path, out = tmp_path / "a.ctf", tmp_path / "b.ctf"
    path.write_text("1 |x 1\n1 |x zz\n2 |x 3\n")
    (damage,) = run(3, "recover", path, "-o", out, "--json")["damage"]
    assert (damage["offset"], damage["size"], damage["records_lost"]) == (0, 15, 1)
    assert "warning" not in run(3, "recover", path, "-o", out)
    path.write_text("1 |x 1\n2 |x zz\n1 |x 3\n")
    assert "reads as 1 records, not 2" in run(3, "recover", path, "-o", out)

    path.write_bytes(gzip.compress(b"|x 1234\n", 0).replace(b"1234", b"1934"))
    assert "may hold wrong values" in run(3, "recover", path, "-o", out)


@pytest.mark.parametrize("name", ["-", os.devnull, "b.parquet"])
def test_recover_refuses_an_output_that_it_cannot_make(name, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = TFRECORD.write(tmp_path)
    assert name in run(2, "recover", path, "-o", name)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("flags", [[], ["--option", "strict=true"]])
def test_recover_blames_a_line_without_a_sample_on_its_own_sequence(flags, run, tmp_path):
    (tmp_path / "a.ctf").write_text("0 |a 1\n1\n2 |a 2\n")
    run(3, "recover", tmp_path / "a.ctf", "-o", tmp_path / "b.ctf", *flags)
    assert (tmp_path / "b.ctf").read_text() == "0 |a 1\n2 |a 2\n"
