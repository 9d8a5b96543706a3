"""URLs other than s3:// and gs://, through fsspec.

The core asks for look-ups, listings and ranges, and does the retrying and caching itself. Importing
this package starts the threads that answer it. fsspec is imported only when the first call comes.
"""

from recordmill._urls import workers
from recordmill._urls.client import Client

__all__ = ["Client"]

workers.start()
