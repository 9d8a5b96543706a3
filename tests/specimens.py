"""A tiny file of each format, with the place of every record, for tests that damage it."""

import gzip
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import recordmill as rm
from helpers import example, frame
from recordio_files import fluid_record, fluid_tensor, image_record, paddle_chunk, rec_record
from run_files import VERSION_EVENT, event, simple_value, vor_frame, vor_header
from tar_files import END_MARK, member

IDS = list(range(6))


@dataclass(frozen=True)
class Specimen:
    format: str
    name: str
    # The bytes of one frame that holds these ids.
    frame: Callable
    column: str = "id"
    per_frame: int = 1
    header: bytes = b""
    trailer: bytes = b""
    checksums: bool = True
    # Whether a cut tail is only a warning.
    open_ended: bool = False
    # Declared where a damaged record could change what is inferred for the others.
    features: dict | None = None
    payload: str | None = None

    def groups(self, ids=IDS):
        return [list(ids[at : at + self.per_frame]) for at in range(0, len(ids), self.per_frame)]

    def frames(self, ids=IDS):
        return [self.frame(*group) for group in self.groups(ids)]

    def content(self, ids=IDS):
        return self.header + b"".join(self.frames(ids)) + self.trailer

    def extents(self):
        """(begin, end, ids) for each frame."""
        ends = accumulate(map(len, self.frames()), initial=len(self.header))
        return [(*span, group) for span, group in zip(pairwise(ends), self.groups(), strict=True)]

    def write(self, folder, content=None):
        (folder / self.name).write_bytes(self.content() if content is None else content)
        return folder / self.name

    def ids(self, batches):
        return [value for batch in batches for value in batch[self.column].tolist()]

    def read(self, path, how, **options):
        """The ids that `open` or `stream` gives, and what it skipped."""
        declared = {"format": self.format, "features": self.features, "payload": self.payload}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = how(path, **declared | {"index": False} | options)
            batches = data if how is rm.stream else [data.take(range(len(data)))]
            return self.ids(batch for batch in batches if self.column in batch), data.skipped


def _paddle(dialect, codec):
    def chunk(*ids):
        return paddle_chunk([fluid_record(fluid_tensor(n)) for n in ids], dialect, codec)

    return Specimen("paddle-recordio", "a.recordio", chunk, "tensor_0", per_frame=2)


SPECIMENS = {
    "tfrecord": Specimen("tfrecord", "a.tfrecord", lambda n: frame(example({"id": n}))),
    "tfevents": Specimen(
        "tfevents",
        "events.out.tfevents.1.host",
        lambda n: frame(event(n, simple_value("loss", 1))),
        "step",
        header=frame(VERSION_EVENT),
        open_ended=True,
    ),
    "paddle-fluid": _paddle("fluid", "snappy"),
    "paddle-go": _paddle("go", "gzip"),
    "paddle-python": _paddle("python", "none"),
    "mxnet": Specimen(
        "mxnet-recordio",
        "a.rec",
        lambda n: rec_record(image_record(0, n)),
        checksums=False,
        payload="image",
    ),
    "ctf": Specimen(
        "ctf",
        "a.ctf",
        lambda n: b"%d |id %d |x 3:1\n" % (n, n),
        checksums=False,
        features={"id": rm.Feature("float32", shape=())},
    ),
    "jsonl": Specimen(
        "jsonl", "a.jsonl", lambda n: b'{"id": %d, "x": ["y"]}\n' % n, checksums=False
    ),
    "vor": Specimen(
        "vor",
        "a.vor",
        lambda n: vor_frame((n, 2.0)),
        "frame_ms",
        header=vor_header(),
        checksums=False,
        open_ended=True,
    ),
}

# Damage to a tar can cost the sample beside it too, and test_webdataset_damage.py says when. So it
# joins only the tests that do not take each frame to stand alone.
TAR = Specimen(
    "webdataset",
    "a.tar",
    lambda n: member(f"{n}.id", b"%d" % n),
    trailer=END_MARK,
    checksums=False,
)
EVERY_SPECIMEN = SPECIMENS | {"webdataset": TAR}


def flipped(content, offset, bits=0xFF):
    return content[:offset] + bytes([content[offset] ^ bits]) + content[offset + 1 :]


def gzip_members(specimen):
    """Three members, of two records each."""
    parts = [b"".join(specimen.frames(IDS[at : at + 2])) for at in (0, 2, 4)]
    parts = [specimen.header + parts[0], parts[1], parts[2] + specimen.trailer]
    return [gzip.compress(part, mtime=0) for part in parts]
