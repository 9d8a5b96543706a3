"""Keeps a process, and those that it starts, from contacting anything but our own servers."""

import os
import socket

_INHERITED = ("AWS_", "GOOGLE_", "GCE_", "GCS_", "CLOUDSDK_", "S3_", "AZURE_", "RAY_", "MINIO_")

# Installers alone get the settings as they were, since they may need a proxy.
INSTALLER_ENVIRONMENT = dict(os.environ)

# Bound and never listening: a client that is given no endpoint is refused here at once.
_dead_end = socket.socket()


def switch_off_the_network() -> None:
    """Call before Arrow, TensorFlow or Ray loads: they read these settings once."""
    for name in list(os.environ):
        if name.startswith(_INHERITED) or name.lower().endswith("_proxy"):
            del os.environ[name]
    if _dead_end.getsockname()[1] == 0:
        _dead_end.bind(("127.0.0.1", 0))
    nowhere = f"127.0.0.1:{_dead_end.getsockname()[1]}"
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="dummy-access-key",
        AWS_SECRET_ACCESS_KEY="dummy-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://{nowhere}",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        NO_GCE_CHECK="true",
        GCE_METADATA_HOST=nowhere,
        GCE_METADATA_IP=nowhere,
        GCE_METADATA_ROOT=nowhere,
        RAY_USAGE_STATS_ENABLED="0",
        # Despite its name, this is what keeps Ray on loopback on Linux too.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        HF_ENDPOINT=f"http://{nowhere}",
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        DO_NOT_TRACK="1",
        GLOO_SOCKET_IFNAME="lo",
        # PyTorch asks the name server what its loopback peers are called.
        RES_OPTIONS="attempts:0",
        TF_CPP_MIN_LOG_LEVEL="2",
    )
