"""The wheels' own copy of Arrow, in one process with whichever pyarrow the user has."""

import os
import uuid
from pathlib import Path

import pytest
from installing import MAIN_JOB, OLDEST_PYARROW, import_globally, run

from harness.s3 import Proxy, minio


def test_pip_leaves_the_users_pyarrow_and_numpy_alone(oldest, same_arrow):
    assert oldest.version_of("pyarrow") == OLDEST_PYARROW
    assert oldest.version_of("numpy").startswith("1.26.")
    assert same_arrow.version_of("pyarrow").startswith("25.0.")


def test_pip_takes_the_newest_pyarrow_if_there_is_none(newest, tmp_path):
    pip = [newest.python, "-m", "pip", "install", "--dry-run", "--upgrade", "pyarrow"]
    assert "Would install" not in run(*pip, cwd=tmp_path, online=True)


def test_no_symbol_of_ours_can_meet_one_of_pyarrows(same_arrow, tmp_path):
    def exported(pattern):
        files = list(same_arrow.packages.glob(pattern))
        assert files
        nm = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
        return set(run(*nm, *files, cwd=tmp_path).split())

    assert exported("recordmill/_core*.so") == {"PyInit__core"}
    assert exported("recordmill/lib*.so") & exported("pyarrow/lib*.so*") == set()


@pytest.mark.parametrize(
    "modules", ["pyarrow.parquet, recordmill", "recordmill, pyarrow.parquet", "recordmill"]
)
def test_it_works_under_rtld_global(venv, modules, tmp_path):
    program = import_globally(modules) + MAIN_JOB
    assert run(venv.python, "-c", program, venv.folder, cwd=tmp_path) == "done\n"


@pytest.fixture(scope="module")
def s3_over_tls(certificate, tmp_path_factory):
    """The URLs of one S3 server: through a proxy that speaks TLS, and direct."""
    peers = Path(os.environ["RECORDMILL_PEERS"])
    with minio(peers, tmp_path_factory.mktemp("s3")) as port, Proxy(port, certificate[1]) as proxy:
        yield proxy.url, f"http://127.0.0.1:{port}"


S3_JOB = """
import sys
import numpy as np, pyarrow.fs, pyarrow.parquet as pq, recordmill as rm

direct, bucket = sys.argv[1:]
theirs = pyarrow.fs.S3FileSystem(endpoint_override=direct, allow_bucket_creation=True)
theirs.create_dir(bucket)

url = f"s3://{bucket}/ids.parquet"
with rm.Writer(url) as writer:
    writer.write_batch({"id": np.arange(1000)})
print(pq.read_table(f"{bucket}/ids.parquet", filesystem=theirs).num_rows)

# Each copy of Arrow has an S3 client of its own, so ours outlives pyarrow's.
del theirs
pyarrow.fs.finalize_s3()
print(sum(batch["id"].sum() for batch in rm.open(url).batches(64, shuffle=True)))
"""

# A test may not add to the system's certificates, so it has Python name another file as those.
AS_THE_SYSTEMS = """
import ssl
paths = ssl.get_default_verify_paths()._replace(cafile={!r})
ssl.get_default_verify_paths = lambda: paths
"""


def run_s3_job(venv, preface, servers, folder, **variables):
    secure, direct = servers
    unset = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
    command = [venv.python, "-c", preface + S3_JOB, direct, f"b{uuid.uuid4().hex}"]
    return run(*command, cwd=folder, AWS_ENDPOINT_URL=secure, **unset, **variables).split()


@pytest.mark.parametrize("preface", ["", import_globally("recordmill")], ids=["local", "global"])
def test_s3_over_tls_with_a_named_certificate(venv, preface, s3_over_tls, certificate, tmp_path):
    output = run_s3_job(venv, preface, s3_over_tls, tmp_path, AWS_CA_BUNDLE=certificate[0])
    assert output == ["1000", "499500"]


def test_s3_over_tls_trusts_the_systems_certificates(venv, s3_over_tls, certificate, tmp_path):
    preface = AS_THE_SYSTEMS.format(str(certificate[0]))
    assert run_s3_job(venv, preface, s3_over_tls, tmp_path) == ["1000", "499500"]


def test_s3_over_tls_refuses_an_unknown_certificate(oldest, s3_over_tls, tmp_path):
    with pytest.raises(AssertionError, match=r"Error: s3://.*certificate"):
        run_s3_job(oldest, "", s3_over_tls, tmp_path, RECORDMILL_REMOTE_RETRIES=0)
