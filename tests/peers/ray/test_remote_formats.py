"""Each format from a bucket, and from a web server through the cache, into Ray Data."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pytest
import ray

import recordmill.ray
from format_samples import SAMPLES, write_sample
from harness.file_server import FileServer
from harness.s3 import minio


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    return folder, {name: write_sample(name, folder / name) for name in SAMPLES}


@pytest.fixture(scope="module")
def endpoint(samples, tmp_path_factory):
    with minio(Path(os.environ["RECORDMILL_PEERS"]), tmp_path_factory.mktemp("s3")) as port:
        url = f"http://127.0.0.1:{port}"
        store = pyarrow.fs.S3FileSystem(endpoint_override=url, allow_bucket_creation=True)
        store.create_dir("data")
        pyarrow.fs.copy_files(str(samples[0]), "data", destination_filesystem=store)
        yield url


def read(source, **options):
    data = recordmill.ray.read(source, override_num_blocks=1, **options)
    return pa.concat_tables(ray.get(data.to_arrow_refs())).to_pylist()


@pytest.mark.parametrize("name", SAMPLES)
def test_from_a_bucket(samples, endpoint, name):
    ending, options, table = samples[1][name]
    storage = {"endpoint_url": endpoint}
    assert (
        read(f"s3://data/{name}{ending}", storage_options=storage, **options) == table.to_pylist()
    )


def test_workers_get_the_options_and_share_the_cache(samples, tmp_path):
    ending, options, table = samples[1]["arrow"]
    options = options | {"storage_options": {"headers": {"Key": "k"}}, "cache": tmp_path}
    with FileServer(samples[0]) as server:
        server.fault = lambda request: None if request.headers["Key"] == "k" else 403
        for _ in range(2):
            server.log.clear()
            assert read(f"{server.url}/arrow{ending}", **options) == table.to_pylist()
        assert server.bytes_sent() < 100
