"""Prepares pyarrow for object stores. The extension imports this when it first sees a URL."""

import atexit
import os

import pyarrow.fs  # Importing it tells Arrow where the TLS certificates are.

# pyarrow shuts S3 down at exit by joining threads, and a forked child does not have those threads.
os.register_at_fork(after_in_child=lambda: atexit.unregister(pyarrow.fs.ensure_s3_finalized))
