"""The examples on Ray of docs/scale.md, with folders in place of buckets."""

import pytest

import recordmill as rm
from doc_examples import SCALE, blocks, commands, run_commands


@pytest.fixture
def local(tmp_path):
    """Puts our folders into an example."""
    for name in ("my-data/train", "my-scratch/parquet"):
        (tmp_path / name).mkdir(parents=True)
    with rm.Writer(tmp_path / "my-data/train/a.tfrecord.gz", shard_size=80) as writer:
        writer.write_batch({"label": range(320), "tokens": [[1, 2]] * 320, "other": range(320)})
    return lambda text: text.replace("s3://", f"{tmp_path}/")


def labels(folder):
    return sorted(row["label"] for row in rm.open(folder))


def test_python_example(local, tmp_path):
    (example,) = [block for block in blocks(SCALE, "python") if "recordmill.ray" in block]
    exec(local(example), {})
    assert labels(tmp_path / "my-scratch/small") == list(range(320))
    assert rm.open(tmp_path / "my-scratch/small").schema.names == ["label", "tokens"]


def test_command_examples(local, tmp_path):
    run_commands([local(line) for line in commands(SCALE) if "--ray" in line], tmp_path)
    assert labels(tmp_path / "my-scratch/parquet") == list(range(320))
