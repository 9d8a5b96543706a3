"""What each kind of damage costs, in every format of frames. Parquet has its own file of tests."""

import bz2
import contextlib
import gzip
import io
import lzma
import struct

import numpy as np
import pytest

import recordmill as rm
from helpers import crc32c, example, frame, masked_crc
from recordio_files import paddle_header
from specimens import EVERY_SPECIMEN, IDS, SPECIMENS, flipped, gzip_members

every_format = pytest.mark.parametrize("specimen", EVERY_SPECIMEN.values(), ids=EVERY_SPECIMEN)
CHECKSUMMED = {name: specimen for name, specimen in SPECIMENS.items() if specimen.checksums}
checksummed = pytest.mark.parametrize("specimen", CHECKSUMMED.values(), ids=CHECKSUMMED)
both_readers = pytest.mark.parametrize("how", [rm.open, rm.stream])
TFRECORD = SPECIMENS["tfrecord"]


def without(lost):
    return [n for n in IDS if n not in lost]


@pytest.mark.parametrize("specimen", SPECIMENS.values(), ids=SPECIMENS)
@both_readers
def test_any_cut_keeps_exactly_the_whole_frames(specimen, how, tmp_path):
    content, extents = specimen.content(), specimen.extents()
    boundaries = {0, len(specimen.header), *(end for _, end, _ in extents)}
    for cut in range(len(content) + 1):
        path = specimen.write(tmp_path, content[:cut])
        whole = [n for _, end, group in extents if end <= cut for n in group]
        ids, skipped = specimen.read(path, how, on_error="skip")
        if specimen.format == "ctf":  # Text that is cut can be sound text.
            assert ids[: len(whole)] == whole and len(ids) <= len(whole) + 1, cut
            continue
        if specimen.format == "jsonl" and cut + 1 in boundaries:  # It lacks only a line break.
            assert (ids, skipped) == (IDS[: len(whole) + 1], []), cut
            continue
        assert ids == whole, cut
        if cut in boundaries or specimen.open_ended:
            assert skipped == [], cut
            continue
        tail = max(at for at in boundaries if at < cut)
        assert [(d.kind, d.offset, d.size) for d in skipped] == [("truncated", tail, cut - tail)]
        with pytest.raises(rm.Error) as caught:
            specimen.read(path, how)
        assert (caught.value.kind, caught.value.offset) == ("truncated", tail)


@checksummed
@both_readers
@pytest.mark.parametrize("bits", [0x01, 0xFF])
def test_any_flip_costs_exactly_its_frame(specimen, how, bits, tmp_path):
    content = specimen.content()
    for begin, end, group in [(0, len(specimen.header), []), *specimen.extents()]:
        for offset in range(begin, end):
            path = specimen.write(tmp_path, flipped(content, offset, bits))
            ids, skipped = specimen.read(path, how, on_error="skip")
            assert ids == without(group), offset
            assert [(d.path, d.offset, d.size) for d in skipped] == [
                (str(path), begin, end - begin)
            ]
            with pytest.raises(rm.Error) as caught:
                specimen.read(path, how)
            assert (caught.value.path, caught.value.offset) == (str(path), begin), offset


@pytest.mark.parametrize("name", [name for name in SPECIMENS if name not in CHECKSUMMED])
@both_readers
def test_without_checksums_a_flip_spares_the_records_that_are_not_beside_it(name, how, tmp_path):
    specimen = SPECIMENS[name]
    content = specimen.content()
    for offset in range(len(specimen.header)):
        with contextlib.suppress(rm.Error):
            specimen.read(specimen.write(tmp_path, flipped(content, offset)), how, on_error="skip")
    for begin, end, (n,) in specimen.extents():
        for offset in range(begin, end):
            path = specimen.write(tmp_path, flipped(content, offset))
            ids, _ = specimen.read(path, how, on_error="skip")
            assert set(ids) >= set(without([n, n + 1])), offset


@every_format
@both_readers
def test_broken_deflate_data_costs_its_member_at_most(specimen, how, tmp_path):
    first, middle, last = gzip_members(specimen)
    for offset in range(len(middle)):
        path = specimen.write(tmp_path, first + flipped(middle, offset) + last)
        ids, skipped = specimen.read(path, how, on_error="skip")
        if specimen.checksums:
            assert ids in ([0, 1, 4, 5], [0, 1, 2, 4, 5], [0, 1, 3, 4, 5], IDS), offset
        else:  # Wrong values can come out before the member's checksum does.
            assert (ids[0], ids[-2:]) == (0, [4, 5]), offset
        assert skipped or ids == IDS, offset


@pytest.mark.parametrize("specimen", [s for s in SPECIMENS.values() if s.checksums])
@both_readers
def test_a_hit_start_of_a_gzip_file_costs_the_first_member(specimen, how, tmp_path):
    first, *rest = gzip_members(specimen)
    path = tmp_path / f"{specimen.name}.gz"
    for start in [*(flipped(first, offset) for offset in range(3)), bytes(len(first))]:
        path.write_bytes(b"".join([start, *rest]))
        ids, skipped = specimen.read(path, how, on_error="skip")
        assert ids == IDS[2:] and "gzip stream has no header" in skipped[0].cause
        with pytest.raises(rm.Error, match="gzip stream has no header"):
            specimen.read(path, how)


@both_readers
def test_a_plain_file_named_like_gzip_loses_only_its_hit_first_record(how, tmp_path):
    path = tmp_path / "a.tfrecord.gz"
    path.write_bytes(flipped(TFRECORD.content(), 0))
    assert TFRECORD.read(path, how, on_error="skip")[0] == IDS[1:]


@both_readers
def test_a_cut_gzip_file_keeps_a_prefix_and_says_so(how, tmp_path):
    members = gzip_members(TFRECORD)
    content = b"".join(members)
    for cut in range(len(members[0]) + 1, len(content)):
        ids, skipped = TFRECORD.read(TFRECORD.write(tmp_path, content[:cut]), how, on_error="skip")
        assert len(ids) >= 2 and ids == IDS[: len(ids)], cut
        between_members = cut == len(content) - len(members[2])
        assert [d.kind for d in skipped] == ([] if between_members else ["truncated"]), cut


def sound_header(length):
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


GARBAGE = {
    "zeros": bytes(300_000),
    "random": np.random.default_rng(7).bytes(300_000),
    "a length past the end": sound_header(10**6) + b"text",
    "a length past the limit": sound_header(2**62) + b"text",
    "false headers": sound_header(5000) * 20_000 + bytes(5004),
}


@both_readers
@pytest.mark.parametrize("garbage", GARBAGE.values(), ids=GARBAGE)
def test_the_record_after_garbage_is_found(how, garbage, tmp_path):
    before, after = TFRECORD.content(IDS[:3]), TFRECORD.content(IDS[3:])
    path = TFRECORD.write(tmp_path, before + garbage + after)
    ids, skipped = TFRECORD.read(path, how, on_error="skip")
    assert ids == IDS
    assert skipped[0].offset == len(before)
    assert sum(d.size for d in skipped) == len(garbage)
    assert {d.kind for d in skipped} == {"corrupt"}


@every_format
@pytest.mark.parametrize("kind", ["zeros", "random"])
def test_every_format_goes_on_after_garbage(specimen, kind, tmp_path):
    garbage = GARBAGE[kind][:40_000].replace(b"\n", b"?")[:-1] + b"\n"
    frames = [*specimen.frames(IDS[:4]), garbage, *specimen.frames(IDS[4:])]
    content = specimen.header + b"".join(frames) + specimen.trailer
    ids, skipped = specimen.read(specimen.write(tmp_path, content), rm.open, on_error="skip")
    assert ids == IDS and skipped


def test_a_record_inside_a_damaged_payload_is_not_taken_for_one(tmp_path):
    outer = frame(example({"id": 1, "inner": b"x" + frame(example({"id": 99}))}))
    path = TFRECORD.write(tmp_path, TFRECORD.frame(0) + flipped(outer, 20) + TFRECORD.frame(2))
    assert TFRECORD.read(path, rm.open, on_error="skip")[0] == [0, 2]


def hit(specimen, folder, *frames):
    content = specimen.content()
    for number in frames:
        content = flipped(content, specimen.extents()[number][1] - 1)
    return specimen.write(folder, content)


@checksummed
def test_each_loss_is_warned_of_once_and_max_errors_caps_them(specimen, tmp_path):
    path = hit(specimen, tmp_path, 0, 2)
    with pytest.warns(rm.DataWarning) as caught:
        loader = rm.open(path, format=specimen.format, on_error="skip", max_errors=2).batches(2)
        assert specimen.ids(loader) == specimen.ids(loader)
    assert len(caught) == len(loader.skipped) == 2
    for how in (rm.open, rm.stream):
        with pytest.raises(rm.Error, match="max_errors=1"):
            specimen.read(path, how, on_error="skip", max_errors=1)


@checksummed
def test_an_index_built_while_skipping_hides_nothing(specimen, tmp_path):
    path = hit(specimen, tmp_path, 1)
    first = specimen.read(path, rm.open, on_error="skip", index=tmp_path / "index")
    assert list((tmp_path / "index").iterdir())
    with pytest.raises(rm.Error) as caught:
        specimen.read(path, rm.open, index=tmp_path / "index")
    assert caught.value.offset == specimen.extents()[1][0]
    assert specimen.read(path, rm.open, on_error="skip", index=tmp_path / "index") == first


@checksummed
@pytest.mark.filterwarnings("ignore::recordmill.DataWarning")
def test_damage_in_mid_epoch_only_shortens_its_batches(specimen, tmp_path):
    content = specimen.content(range(60))
    path = specimen.write(tmp_path, content)
    data, strict = rm.open(path, on_error="skip"), rm.open(path)

    def loader(source=data):
        return source.batches(7, shuffle=True, seed=3)

    def steps(batches):
        return [specimen.ids([batch]) for batch in batches]

    sound = steps(loader())
    paused = loader()
    batches = iter(paused)
    next(batches), next(batches)
    state = paused.state_dict()

    place = data.locate(40)
    with path.open("r+b") as file:
        file.write(flipped(content, place.offset + place.size - 1))
    lost = range(40, 40 + specimen.per_frame)
    expected = [[n for n in step if n not in lost] for step in sound]
    damaged, resumed = loader(), loader()
    resumed.load_state_dict(state)
    assert steps(damaged) == expected and len(damaged) == len(sound)
    assert steps(resumed) == expected[2:]
    assert [(d.offset, d.records_lost) for d in damaged.skipped] == [(place.offset, len(lost))]
    with pytest.raises(rm.Error) as caught:
        steps(loader(strict))
    assert (caught.value.path, caught.value.offset) == (str(path), place.offset)


class FailingFile(io.BytesIO):
    """Gives a few bytes at a time, and fails at one read."""

    def __init__(self, content, reads):
        super().__init__(content)
        self.reads = reads

    def read(self, size):
        self.reads -= 1
        if self.reads == -1:
            raise OSError("the disk is gone")
        return super().read(min(size, 16))

    read1 = read


@every_format
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_a_failed_read_of_a_stream_is_never_skipped(specimen, wrap):
    content = wrap(specimen.content())
    for reads in range(len(content) // 16 + 1):
        with pytest.raises(OSError, match="the disk is gone"):
            specimen.read(FailingFile(content, reads), rm.stream, on_error="skip")


def test_a_paddle_chunk_with_an_empty_gzip_body(tmp_path):
    (tmp_path / "a").write_bytes(paddle_header(b"", 2, "python", "gzip"))
    with pytest.raises(rm.Error, match="no body"):
        rm.open(tmp_path / "a", format="paddle-recordio")


@every_format
def test_an_index_with_a_sound_checksum_and_wrong_findings(specimen, tmp_path):
    path = specimen.write(tmp_path)
    rm.open(path, index=tmp_path / "index")
    (stored,) = (tmp_path / "index").iterdir()
    content = bytearray(stored.read_bytes())
    (size,) = struct.unpack_from("<Q", content, 8)
    # After the prefix come the identity, the compression, a hash and the findings.
    at = 21 + content[20] + 9
    content[at + 1 : at + 1 + content[at]] = b"\xff" * content[at]
    struct.pack_into("<I", content, 16, crc32c(content[20 : 20 + size]))
    stored.write_bytes(content)
    with contextlib.suppress(rm.Error):
        assert len(rm.open(path, index=tmp_path / "index")) == len(IDS)


@pytest.mark.parametrize("name", ["vor", "tfevents"])
@both_readers
def test_a_length_past_the_end_is_no_unfinished_record_if_sound_ones_follow(name, how, tmp_path):
    specimen = SPECIMENS[name]
    start = struct.pack("<II", 10**5, 10**5) if name == "vor" else sound_header(10**5)
    before = specimen.content(IDS[:2])
    path = specimen.write(tmp_path, before + start + b"".join(specimen.frames(IDS[2:])))
    with pytest.raises(rm.Error) as caught:
        specimen.read(path, how, index=None)
    assert (caught.value.kind, caught.value.offset) == ("corrupt", len(before))
    assert specimen.read(path, how, index=None, on_error="skip")[0] == IDS


@both_readers
def test_skipping_keeps_the_kind_that_most_records_have(how, tmp_path):
    path = TFRECORD.write(tmp_path, frame(example({"id": 0.5})) + TFRECORD.content())
    assert TFRECORD.read(path, how, on_error="skip")[0] == IDS


def test_zeros_in_text_may_stand_for_any_number_of_records(tmp_path):
    ctf = SPECIMENS["ctf"]
    before = ctf.content(IDS[:3])
    _, (damage,) = ctf.read(
        ctf.write(tmp_path, before + bytes(99) + b"\n"), rm.open, on_error="skip"
    )
    assert (damage.offset, damage.size, damage.records_lost) == (len(before), 99, None)


def test_a_cause_goes_on_after_a_nul(tmp_path):
    (tmp_path / "a.ctf").write_bytes(b"\0\0\0\0end\n")
    with pytest.raises(rm.Error, match=r"\\x00end"):
        rm.open(tmp_path / "a.ctf")


@pytest.mark.parametrize(("pack", "name"), [(bz2.compress, "bzip2"), (lzma.compress, "xz")])
def test_another_compression_is_named_and_not_taken_for_damage(pack, name, tmp_path):
    with pytest.raises(rm.Error, match=f"compressed with {name}") as caught:
        rm.open(TFRECORD.write(tmp_path, pack(TFRECORD.content())))
    assert caught.value.kind == "unsupported"


@pytest.mark.filterwarnings("ignore")
def test_deflate_data_that_breaks_after_open_is_one_error(tmp_path):
    first, last = (gzip.compress(TFRECORD.content(range(n, n + 50))) for n in (0, 50))
    path = TFRECORD.write(tmp_path, first + last)
    loader = rm.open(path, on_error="skip", max_errors=1).batches(10)
    with path.open("r+b") as file:
        file.seek(len(first))
        file.write(b"?")
    assert TFRECORD.ids(loader) == list(range(50))
    assert [(damage.record, damage.records_lost) for damage in loader.skipped] == [(50, 50)]
