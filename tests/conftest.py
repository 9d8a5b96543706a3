import os
import signal
from pathlib import Path

import pytest

from harness.file_server import FileServer, make_certificate

ROOT = Path(__file__).resolve().parent.parent
# Commands that the tests start import the package from this checkout too.
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "python"), str(ROOT / "tests")])
# A shell's background job ignores Ctrl-C, and would pass that on to the commands we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["RECORDMILL_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public files."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is missing")
    return folder


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def direct(monkeypatch):
    """No request goes to a proxy that the machine's environment names."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.endswith("_CA_BUNDLE"):
            monkeypatch.delenv(name)


@pytest.fixture
def server(tmp_path, certificate, direct, monkeypatch):
    """Serves the folder `server.folder` over https."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    monkeypatch.setenv("RECORDMILL_CACHE_DIR", str(tmp_path / "indexes"))
    (tmp_path / "served").mkdir()
    with FileServer(tmp_path / "served", certificate[1]) as running:
        yield running
