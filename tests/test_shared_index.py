"""An index that machines share. A copy that keeps the times stands in for another mount."""

import os
import shutil

import numpy as np
import pytest

import recordmill as rm
from costs import bytes_read
from helpers import ids
from served import LONG_AGO, write_rows


def stored(index):
    return {path.name: path.stat().st_ino for path in index.glob("*.rmindex")}


def write_tokens(path):
    path.parent.mkdir()
    (np.arange(1_000_000) % 1000).astype("uint16").tofile(path)
    return {"options": {"dtype": "uint16", "separator": 999}}


def write_records(path):
    write_rows(path, 2000, 1000)
    return {}


@pytest.mark.parametrize("write", [write_records, write_tokens])
@pytest.mark.parametrize("place", ["mount", "elsewhere"])
def test_another_mount_of_the_same_files_uses_the_index(tmp_path, place, write):
    name = "a.bin" if write is write_tokens else "a.tfrecord"
    options = write(tmp_path / "mount" / name) | {"index": tmp_path / "index"}
    rows = len(rm.open(tmp_path / "mount" / name, **options))
    before = stored(tmp_path / "index")
    (tmp_path / "mount").rename(tmp_path / "first")
    shutil.copytree(tmp_path / "first", tmp_path / place)

    opened = []
    assert bytes_read(lambda: opened.append(rm.open(tmp_path / place / name, **options))) < 500_000
    assert len(opened[0]) == rows and stored(tmp_path / "index") == before != {}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("how", ["replaced", "rewritten"])
def test_a_changed_file_with_the_old_size_and_time_is_indexed_again(tmp_path, how, named):
    def lines(*texts):
        return "".join(f'{{"text": "{text}"}}\n' for text in texts)

    options = {"index": tmp_path / "index"} if named else {}
    path = tmp_path / "a.jsonl"
    # A file that is rewritten in place changes between the samples, where only its times can tell.
    before, after = ["x" * 90] * (1000 if how == "rewritten" else 0), ["x" * 90] * 4000
    path.write_text(lines(*before, "a" * 15, *after))
    os.utime(path, (LONG_AGO, LONG_AGO))
    rows = len(rm.open(path, **options))

    target = path if how == "rewritten" else tmp_path / "new"
    target.write_text(lines(*before, "b", "c", *after))
    assert target.stat().st_size == path.stat().st_size
    os.utime(target, (LONG_AGO, LONG_AGO))
    target.replace(path)
    assert len(rm.open(path, **options)) == rows + 1


def test_files_of_one_name_size_and_time_keep_their_own_indexes(tmp_path):
    for start in (1000, 2000):
        path = write_rows(tmp_path / f"{start}/a.tfrecord", 100, start=start)
        os.utime(path, (LONG_AGO, LONG_AGO))
    for _ in range(2):
        data = rm.open(f"{tmp_path}/*000/a.tfrecord", index=tmp_path / "index")
        assert ids(data.batches(64)) == [*range(1000, 1100), *range(2000, 2100)]
    assert len(stored(tmp_path / "index")) == 2
