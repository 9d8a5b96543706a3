"""Tar files for tests, from Python's tarfile."""

import io
import tarfile

import numpy as np

from helpers import COMPRESS

END_MARK = bytes(1024)


def member(name, data=b"", dialect=tarfile.PAX_FORMAT, **attributes):
    """The headers and padded data of one member. A fractional `mtime` takes a PAX header."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info.tobuf(dialect) + data + bytes(-len(data) % 512)


def archive(members, **options):
    """Members are (name, data), or what `member` gave. Ends as tarfile ends an archive."""
    parts = (each if isinstance(each, bytes) else member(*each, **options) for each in members)
    content = b"".join(parts) + END_MARK
    return content + bytes(-len(content) % tarfile.RECORDSIZE)


def write_tar(path, members, compression=None, **options):
    """Returns `path`."""
    path.write_bytes(COMPRESS[compression](archive(members, **options)))
    return path


def members_of(path):
    """(name, data) for each file, read as the `webdataset` package does: as a stream."""
    with tarfile.open(path, "r|*") as tar:
        return [(info.name, tar.extractfile(info).read()) for info in tar if info.isreg()]


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()
