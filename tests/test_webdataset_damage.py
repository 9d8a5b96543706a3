"""What damage to a tar costs. A sample comes whole or not at all, and every loss is reported."""

import gzip
import json
import tarfile
import warnings
from itertools import accumulate

import pyarrow as pa
import pytest

import recordmill as rm
from helpers import command
from specimens import flipped
from tar_files import END_MARK, archive, member, members_of, npy, write_tar

both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])
IDS = list(range(5))
FIELDS = ("cls", "id", "txt")
STYLES = {
    "ustar": ("{}", {}),
    "pax": ("é{}", {}),
    "gnu-names": ("k" * 120 + "{}", {"dialect": tarfile.GNU_FORMAT}),
}
every_style = pytest.mark.parametrize("style", STYLES)


class Archive:
    """Five samples of three members."""

    def __init__(self, style="ustar", ids=IDS):
        self.key, options = STYLES[style]
        self.members = [
            member(f"{self.key.format(n)}.{field}", b"%d" % n, **options)
            for n in ids
            for field in FIELDS
        ]
        self.starts = [0, *accumulate(map(len, self.members))]
        self.content = b"".join(self.members) + END_MARK

    def read(self, path, how=rm.open, **options):
        """The numbers of the samples, each of which must be whole, and what was skipped."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options |= {"format": "webdataset", "index": False}
            data = how(path, **options, **({"output": "arrow"} if how is rm.stream else {}))
            batches = data if how is rm.stream else [pa.table(data)]
            rows = [row for batch in batches for row in batch.to_pylist()]
        ids = [row.get("cls") for row in rows]
        assert rows == [{"cls": n, "id": n, "txt": str(n), "_key": self.key.format(n)} for n in ids]
        return ids, data.skipped


def saved(folder, content):
    (folder / "a.tar").write_bytes(content)
    return folder / "a.tar"


@every_style
@both_readers
def test_any_cut_is_reported_and_keeps_whole_samples(style, how, tmp_path):
    tar = Archive(style)
    sample_size = tar.starts[3]
    for block in range(0, len(tar.content), 512):
        for cut in (block, block + 300):
            path = saved(tmp_path, tar.content[:cut])
            ids, skipped = tar.read(path, how, on_error="skip")
            whole = IDS[: cut // sample_size]
            # Only a later sample can show which fields the first should have.
            assert ids == whole or (whole == [0] and ids == []), cut
            assert [damage.kind for damage in skipped] == ["truncated"], cut
            with pytest.raises(rm.Error) as caught:
                tar.read(path, how)
            assert (caught.value.kind, caught.value.path) == ("truncated", str(path)), cut


def test_a_cut_within_the_last_padding_loses_nothing(tmp_path):
    tar = Archive()
    for extra in (0, 1, 512, 3000):
        assert tar.read(saved(tmp_path, tar.content + bytes(extra))) == (IDS, [])


@every_style
@both_readers
def test_a_damaged_header_costs_its_sample(style, how, tmp_path):
    tar = Archive(style)
    for number, (start, end) in enumerate(zip(tar.starts, tar.starts[1:], strict=False)):
        hit = number // 3
        # The key, field, size and type, in the first header and in the member's own.
        for offset in {h + at for h in (start, end - 1024) for at in (0, 2, 134, 156)}:
            path = saved(tmp_path, flipped(tar.content, offset, 0x04))
            ids, skipped = tar.read(path, how, on_error="skip")
            neighbours = {0, 1} if hit < 2 else {hit}
            assert set(IDS) - set(ids) <= neighbours and ids == sorted(set(ids)), offset
            assert [damage.kind for damage in skipped] == ["corrupt"], offset
            assert skipped[0].offset <= offset < skipped[0].offset + skipped[0].size
            with pytest.raises(rm.Error, match="tar header is damaged"):
                tar.read(path, how)


@both_readers
@pytest.mark.parametrize("blocks", [1, 3, 4, 8])
def test_lost_disk_blocks_are_no_end_mark(how, blocks, tmp_path):
    tar = Archive()
    for start in tar.starts[6:-5]:
        content = bytearray(tar.content)
        content[start : start + 512 * blocks] = bytes(512 * blocks)
        if (start + 512 * blocks) % tarfile.RECORDSIZE == 0:
            continue  # Exactly what `cat` makes of two archives, and warned of as that.
        ids, skipped = tar.read(saved(tmp_path, content), how, on_error="skip")
        assert len(ids) >= 3 and [damage.kind for damage in skipped] == ["corrupt"], start


def test_a_zeroed_member_within_a_sample_is_no_end_mark(tmp_path):
    tar = Archive()
    content = tar.content[: tar.starts[7]] + END_MARK + tar.content[tar.starts[8] :]
    ids, skipped = tar.read(saved(tmp_path, content), on_error="skip")
    assert ids == [0, 1, 3, 4] and len(skipped) == 1


def test_an_unfinished_download_that_ends_in_zeros_is_reported(tmp_path):
    tar = Archive()
    content = tar.content[: tar.starts[7]].ljust(5 * tarfile.RECORDSIZE, b"\0")
    ids, skipped = tar.read(saved(tmp_path, content), on_error="skip")
    assert ids == [0, 1] and "zeros where a tar header should be" in skipped[0].cause


@both_readers
@pytest.mark.parametrize("record", [512, tarfile.RECORDSIZE, 1 << 20])
def test_concatenated_archives_are_all_read(how, record, tmp_path):
    parts = [Archive(ids=ids).content for ids in ([0, 1], [2], [3, 4])]
    path = saved(tmp_path, b"".join(part + bytes(-len(part) % record) for part in parts))
    assert Archive().read(path, how) == (IDS, [])
    with pytest.warns(rm.DataWarning, match="ends before '2.cls', and another") as caught:
        list(how(path) if how is rm.stream else how(path).batches(2))
    assert len(caught) == 1


def test_garbage_after_the_end_mark_is_reported(tmp_path):
    tar = Archive()
    ids, skipped = tar.read(saved(tmp_path, tar.content + b"?" * 600), on_error="skip")
    assert (ids, [(d.offset, d.size) for d in skipped]) == (IDS, [(len(tar.content), 600)])


@both_readers
def test_an_unsorted_archive_is_warned_of(how, tmp_path):
    path = write_tar(tmp_path / "a.tar", [(f"{n}.{f}", b"1") for f in FIELDS for n in IDS])
    for _ in range(2):  # The second open finds the index.
        with pytest.warns(rm.DataWarning, match="unsorted.*'0'.*--sort=name") as caught:
            list(how(path) if how is rm.stream else how(path).batches(2))
        assert len(caught) == 1
    assert "unsorted" in command("verify", path).stderr


@pytest.mark.parametrize(
    ("bad", "kind", "cause"),
    [
        (("1.cls", b"cat"), "corrupt", """'1.cls': 'cat' is no integer.*{"text": "cls"}"""),
        (("1.cls", b"%d" % 2**63), "corrupt", "no integer"),
        (("1.txt", b"caf\xe9"), "corrupt", """not UTF-8.*{"bytes": "txt"}"""),
        (("1.txt.gz", gzip.compress(b"x")[:-1]), "truncated", "'1.txt.gz'"),
        (("1.json", b""), "corrupt", "'1.json'.*empty"),
        (("1.json", b"{'a': 1}"), "corrupt", "'1.json'.*not valid JSON"),
        (("1.json", b'1, "other": 2'), "corrupt", "more follows"),
        (("1.json", b'{"a": 1}\n{"a": 2}'), "corrupt", "more follows"),
        (("1.json", b"[" * 100 + b"]" * 100), "limit", "RECORDMILL_MAX_NESTING"),
        (("1.npy", npy([1, 2])[:-1]), "corrupt", "calls for 16 bytes"),
        (("1.npy", b"text"), "corrupt", "NumPy file"),
        (("1.ID", b"1"), "corrupt", "two members of the field 'id'"),
        (("1._key", b"1"), "corrupt", "named like its key"),
        (member("1.bin", b"x", type=tarfile.GNUTYPE_SPARSE), "unsupported", "--sparse"),
    ],
)
@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_bad_member_costs_its_sample_and_leaves_no_column(bad, kind, cause, tmp_path):
    members = [("0.id", b"0"), ("1.id", b"1"), ("1.new.json", b"1"), bad, ("2.id", b"2")]
    path = write_tar(tmp_path / "a.tar", members)
    with pytest.raises(rm.Error, match=cause.replace("'1.json'", "1.*json'")) as caught:
        rm.open(path)
    assert (caught.value.kind, caught.value.offset, caught.value.record) == (kind, 1024, 1)
    data = rm.open(path, on_error="skip")
    assert pa.table(data).to_pylist() == [{"id": 0, "_key": "0"}, {"id": 2, "_key": "2"}]


@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_a_tar_inside_a_damaged_member_gives_no_samples(tmp_path):
    inner = archive([(f"inner{n}.tar", b"?") for n in range(4)])
    members = [member(f"{n}.tar", inner) for n in range(4)]
    members[2] = flipped(members[2], 140)
    data = rm.open(write_tar(tmp_path / "a.tar", members), on_error="skip")
    assert data.take(range(len(data)))["_key"] == ["0", "1", "3"]
    cut = rm.open(saved(tmp_path, b"".join(members[:2])[:-512]), on_error="skip")
    assert cut.take(range(len(cut)))["_key"] == ["0"]


@pytest.mark.parametrize("output", ["b.tar", "b.tar.gz"])
def test_recover_writes_one_sound_archive(output, tmp_path):
    tar, more = Archive(), Archive(ids=[5, 6])
    path = saved(tmp_path, flipped(tar.content, tar.starts[7]) + more.content[: more.starts[4]])
    found = json.loads(command("verify", "--json", path).stdout)
    assert [damage["kind"] for damage in found["damage"]] == ["corrupt", "truncated"]
    assert command("recover", path, "-o", tmp_path / output).returncode == 3
    kept = [0, 1, 3, 4, 5]
    assert tar.read(tmp_path / output) == (kept, [])
    assert members_of(tmp_path / output) == [(f"{n}.{f}", b"%d" % n) for n in kept for f in FIELDS]


def test_a_header_that_is_damaged_after_indexing_is_seen(tmp_path):
    tar = Archive()
    data = rm.open(path := saved(tmp_path, tar.content))
    with path.open("r+b") as file:
        file.write(flipped(tar.content, tar.starts[7] + 140))
    with pytest.raises(rm.Error):
        data[2]


def test_a_size_past_the_limit_or_the_file_takes_no_memory(tmp_path, monkeypatch):
    huge = member("1.bin", pax_headers={"size": str(2**50)})
    with pytest.raises(rm.Error, match="cut short"):
        rm.open(saved(tmp_path, huge + END_MARK))
    monkeypatch.setenv("RECORDMILL_MAX_RECORD_BYTES", "3000")
    with pytest.raises(rm.Error, match="RECORDMILL_MAX_RECORD_BYTES"):
        rm.open(saved(tmp_path, Archive().content))
    monkeypatch.delenv("RECORDMILL_MAX_RECORD_BYTES")
    monkeypatch.setenv("RECORDMILL_MAX_COLUMNS", "2")
    with pytest.raises(rm.Error, match="RECORDMILL_MAX_COLUMNS"):
        rm.open(saved(tmp_path, Archive().content))
