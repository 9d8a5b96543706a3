"""Tars from the `webdataset` package and from GNU tar, and ours in their readers."""

import os
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import webdataset as wds
from braceexpand import braceexpand

import recordmill as rm
from helpers import write_jsonl

pytestmark = pytest.mark.filterwarnings("error::recordmill.DataWarning")


def sample(n):
    key = ["{}", "a.b/{}", "é{}", "k" * 150 + "{}"][n % 4].format(n)
    values = {
        "__key__": key,
        "cls": n,
        "seg.png": bytes([n]) * n,
        "json": {"n": n, "list": [0.5] * (n % 3), f"key{n % 2}": None},
        "npy": np.arange(6 * n + 6, dtype="f4").reshape(-1, 3),
        "note.txt.gz": "zipped " * n,
    }
    return values | ({"txt": f"é {n}"} if n % 5 else {})


SAMPLES = [sample(n) for n in range(30)]


def ours(source):
    data = rm.open(source)
    rows = (data[n] for n in range(len(data)))
    return [
        {"__key__" if name == "_key" else name: v for name, v in row.items() if v is not None}
        for row in rows
    ]


def theirs(source):
    samples = wds.WebDataset(str(source), shardshuffle=False).decode()
    origin = ("__url__", "__local_path__")
    return [{name: v for name, v in each.items() if name not in origin} for each in samples]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_we_read_what_tarwriter_wrote(name, tmp_path):
    with wds.TarWriter(str(tmp_path / name)) as writer:
        for each in SAMPLES:
            writer.write(each)
    np.testing.assert_equal(ours(tmp_path / name), SAMPLES)


def test_shards_come_in_the_order_of_the_original_reader(tmp_path):
    with wds.ShardWriter(str(tmp_path / "s-%06d.tar"), maxcount=3, verbose=0) as writer:
        for each in SAMPLES:
            writer.write(each)
    source = f"{tmp_path}/s-{{000009..000002}}.tar::{tmp_path}/s-00000{{0,1}}.tar"
    assert len(ours(source)) == len(SAMPLES)
    np.testing.assert_equal(ours(source), theirs(source))


def test_their_pickles_and_tensors_stay_bytes(tmp_path):
    with wds.TarWriter(str(tmp_path / "a.tar")) as writer:
        writer.write({"__key__": "1", "pyd": {"a": 1}, "ten": [np.ones(2, "f4")]})
    (row,) = ours(tmp_path / "a.tar")
    assert pickle.loads(row["pyd"]) == {"a": 1}
    assert wds.tenbin.decode_buffer(row["ten"])[0].tolist() == [1, 1]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_the_original_reader_reads_all_that_we_flush_and_append(name, tmp_path):
    for part in (SAMPLES[:20], SAMPLES[20:]):
        with rm.Writer(tmp_path / name, append=True) as writer:
            for each in part:
                writer.write(each)
                writer.flush()
    np.testing.assert_equal(theirs(tmp_path / name), SAMPLES)

    (tmp_path / "out").mkdir()
    done = subprocess.run(["tar", "-xf", name, "-C", "out"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    for each in SAMPLES:
        assert (tmp_path / f"out/{each['__key__']}.seg.png").read_bytes() == each["seg.png"]


def tar(folder, *flags):
    command = ["tar", "--sort=name", *flags, "-cf", folder / "a.tar", "-C", folder / "files", "."]
    subprocess.run(command, check=True)
    return folder / "a.tar"


def write_files(folder, keys):
    for n, key in enumerate(keys):
        (folder / "files" / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"files/{key}.cls").write_text(f"{n}\n")
        (folder / f"files/{key}.BIN").write_bytes(bytes(511 + n))


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--format={name}" for name in ("v7", "oldgnu", "gnu", "ustar", "pax")),
        "--gzip",
        "--blocking-factor=1",
        "--blocking-factor=128",
        "--label=a.label",
        "--incremental",
        "--format=pax --pax-option=comment=global",
    ],
)
def test_we_read_gnu_tar_as_the_original_reader_does(flags, tmp_path):
    keys = ["1", "2", "d.d/é", "d.d/sub/with space"]
    keys += [] if "v7" in flags else ["d" * 80 + "/" + "k" * 80]
    keys += [] if "v7" in flags or "ustar" in flags else ["k" * 200]
    write_files(tmp_path, keys)
    path = tar(tmp_path, *flags.split())
    assert sorted(row["__key__"] for row in ours(path)) == sorted(f"./{key}" for key in keys)
    # Python's tarfile takes the times in an incremental archive's headers for a folder's name.
    if "incremental" not in flags:
        assert ours(path) == theirs(path)


def test_archives_that_gnu_tar_joined(tmp_path):
    write_files(tmp_path, ["1"])
    first = shutil.copy(tar(tmp_path), tmp_path / "first.tar")
    shutil.rmtree(tmp_path / "files")
    write_files(tmp_path, ["2"])
    subprocess.run(["tar", "--concatenate", "-f", first, tar(tmp_path)], check=True)
    assert [row["__key__"] for row in ours(first)] == ["./1", "./2"]


def test_hard_links_are_warned_of_and_the_advice_works(tmp_path):
    write_files(tmp_path, ["1"])
    os.link(tmp_path / "files/1.cls", tmp_path / "files/2.cls")
    with pytest.warns(rm.DataWarning, match="--dereference --hard-dereference"):
        assert len(rm.open(tar(tmp_path))) == 1
    assert len(rm.open(tar(tmp_path, "--dereference", "--hard-dereference"))) == 2


@pytest.mark.parametrize(
    "flags", ["--format=gnu", *(f"--sparse-version={v}" for v in (0.0, 0.1, 1.0))]
)
def test_a_sparse_file_is_refused_and_costs_only_its_sample(flags, tmp_path):
    write_files(tmp_path, ["1", "2", "3"])
    with (tmp_path / "files/2.BIN").open("wb") as file:
        for part in range(40):  # More than one header can list.
            file.seek(part << 16)
            file.write(b"data")
    path = tar(tmp_path, "--format=pax", "--sparse", "--hole-detection=raw", flags)
    if path.stat().st_size > 1 << 20:
        pytest.skip("this file system has no holes")
    with pytest.raises(rm.Error, match=r"'./2.BIN' is stored as a sparse file"):
        rm.open(path)
    with pytest.warns(rm.DataWarning, match="skipped"):
        assert rm.open(path, on_error="skip").take([0, 1])["_key"] == ["./1", "./3"]


@pytest.mark.parametrize(
    "pattern",
    [
        "{0..10}",
        "{00..3}",
        "{1..010..4}",
        "{12..08}",
        "{b,a{1..2},}x{X..Z}",
        "{a}{1,2}",
        "{7..1..3}",
    ],
)
def test_braces_expand_as_in_the_original_reader(pattern, tmp_path):
    names = list(braceexpand(pattern))
    for name in names:
        write_jsonl(tmp_path / name, [{"name": name}])
    assert rm.open(tmp_path / pattern).take(range(len(names)))["name"] == names
