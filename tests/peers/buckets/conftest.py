import os
import uuid
from pathlib import Path

import pyarrow.fs
import pytest

from harness.s3 import Proxy, minio


class Bucket:
    """A new bucket. Its own methods go round the proxy."""

    def __init__(self, port):
        self.direct = pyarrow.fs.S3FileSystem(
            endpoint_override=f"http://127.0.0.1:{port}", allow_bucket_creation=True
        )
        self.name = f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.direct.create_dir(self.name)

    def put(self, key, content):
        with self.direct.open_output_stream(f"{self.name}/{key}", compression=None) as out:
            out.write(content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.direct.open_input_file(f"{self.name}/{key}").read()

    def upload(self, folder, prefix="data"):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.url}/{prefix}"

    def objects(self):
        found = self.direct.get_file_info(pyarrow.fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)


@pytest.fixture(scope="session")
def server_port(tmp_path_factory):
    with minio(Path(os.environ["RECORDMILL_PEERS"]), tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def proxy(server_port, monkeypatch):
    """All that Recordmill sends goes through this, from commands too."""
    with Proxy(server_port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def bucket(server_port, proxy):
    return Bucket(server_port)


@pytest.fixture(scope="module")
def module_bucket(server_port):
    return Bucket(server_port)


@pytest.fixture
def index_bucket(server_port, proxy):
    return Bucket(server_port)
