"""The manual's examples with buckets, run on this machine. tests/peers/ray has those on Ray."""

import json

import pytest
from gcp_storage_emulator.server import create_server
from pyarrow.fs import GcsFileSystem

import recordmill as rm
from doc_examples import OBJECT_STORAGE, SCALE, blocks, commands, run_commands
from harness.s3 import free_port
from peers.samples import ids_of, write_ids


@pytest.fixture
def ours(bucket, index_bucket, tmp_path):
    """Puts our buckets into an example."""
    bucket.upload(write_ids(tmp_path / "train/a.tfrecord.gz", 320, shard_size=20), "train")
    return lambda text: text.replace("my-data", bucket.name).replace(
        "my-scratch", index_bucket.name
    )


@pytest.fixture
def public_data(tmp_path):
    """The address of a GCS emulator that holds a TFDS folder."""
    folder = write_ids(tmp_path / "set/set-train.tfrecord-00000-of-00001", 7, format="tfrecord")
    split = {"name": "train", "shardLengths": ["7"]}
    (folder / "dataset_info.json").write_text(json.dumps({"name": "set", "splits": [split]}))
    features = {"id": {"tensor": {"shape": {}, "dtype": "int32"}}}
    (folder / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    port = free_port()
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="public-data"):
        store = GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}")
        for path in folder.iterdir():
            with store.open_output_stream(f"public-data/set/1.0.0/{path.name}") as out:
                out.write(path.read_bytes())
        yield f"http://127.0.0.1:{port}"


def test_python_example(ours, public_data, index_bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The example keeps its cache in a relative folder.
    real_open, opened = rm.open, []

    def open_here(source, **options):
        if source.startswith("gs://"):
            assert options["storage_options"] == {"anonymous": True}
            options["storage_options"]["endpoint_url"] = public_data
        opened.append(real_open(source, **options))

    monkeypatch.setattr(rm, "open", open_here)
    (example,) = blocks(OBJECT_STORAGE, "python")
    exec(ours(example), {})
    shards, declared = opened
    assert ids_of(shards.batches(100)) == list(range(320))
    assert any(name.startswith("index/") for name in index_bucket.objects())
    (batch,) = declared.batches(10)
    assert (batch["id"].dtype, batch["id"].tolist()) == ("int32", list(range(7)))


def test_command_examples(ours, index_bucket, tmp_path):
    """Without --ray, each does its whole job here."""
    lines = [ours(line).replace(" --ray", "") for line in commands(SCALE)]
    assert "gs://" not in "".join(lines)
    run_commands(lines, tmp_path)
    assert ids_of(rm.open(f"{index_bucket.url}/parquet/").batches(100)) == list(range(320))
