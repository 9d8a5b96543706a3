"""Any fsspec file system, as the core needs it."""

import datetime
import os
import tempfile
import uuid
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from recordmill import _core
from recordmill._urls.failures import Failure, changed, ignores_ranges

# fsspec leaves the names of these details to each file system. The first that is present is used.
_CONTENT_KEYS = ("etag", "ETag", "blob_id", "xet_hash", "generation", "CRC")
_TIME_KEYS = ("mtime", "last_modified", "LastModified", "modified", "modify", "updated", "created")
_WRITE_STEP = 8 << 20


class Entry(NamedTuple):
    """As the core's UrlEntry. A version has the form "KIND:VALUE", such as "etag:abc"."""

    name: bytes = b""
    is_folder: bool = False
    size: int | None = None
    version: str = ""
    modified_ns: int = 0
    reads_check_version: bool = False
    serves_ranges: bool = True

    def is_version_of(self, call: _core.UrlCall) -> bool:
        """A listing and a look-up may give different kinds of version. Only the size tells then."""
        kind = self.version.partition(":")[0]
        comparable = kind != "unknown" and call.version.startswith(f"{kind}:")
        return self.size == call.file_size and (not comparable or self.version == call.version)


class Store:
    """One file system. Each method makes one attempt, and any thread may call it."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        import fsspec

        # fsspec's shared instances keep their listings, and so would hide changes from a new open.
        try:
            self.system, _ = fsspec.url_to_fs(url, **{**options, "skip_instance_cache": True})
        except ValueError as error:
            raise Failure(f"fsspec cannot open it: {error}", "unsupported") from None
        # A file with no version could have changed since any earlier open. This one differs from
        # open to open, so no index or cache entry of that file is ever trusted again.
        self.unknown_version = f"unknown:{uuid.uuid4().hex}"

    def path_of(self, url: str) -> str:
        """The name that the file system has for a URL. In a chain, that is the innermost one."""
        chained = url.count("://") > 1
        path: str = self.system._strip_protocol(url.partition("::")[0] if chained else url)
        return path

    def stat(self, url: str) -> Entry | None:
        try:
            return self.entry_of(url, self.system.info(self.path_of(url)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stat_anew(self, url: str) -> Entry | None:
        self.system.invalidate_cache(self.path_of(url))
        return self.stat(url)

    def children(self, url: str) -> list[Entry]:
        folder = self.path_of(url)
        try:
            listing = self.system.ls(folder, detail=True)
        except FileNotFoundError:
            return []
        # Some file systems list the folder's own marker, and all list a file as itself.
        others = (info for info in listing if info["name"].strip("/") != folder.strip("/"))
        return [self.entry_of(url, info) for info in others]

    def entry_of(self, url: str, info: Mapping[str, Any]) -> Entry:
        name = os.fsencode(info["name"].rstrip("/").rpartition("/")[2])
        if info["type"] == "directory":
            return Entry(name, is_folder=True)
        key = next((key for key in (*_CONTENT_KEYS, *_TIME_KEYS) if info.get(key)), None)
        if key is None:
            return Entry(name, size=info.get("size"), version=self.unknown_version)
        value = info[key]
        if isinstance(value, datetime.datetime):
            value = value.timestamp()
        # The core waits out the second of a change, unless the clock is finer than that.
        coarse = key in _TIME_KEYS and isinstance(value, int | float) and value == int(value)
        modified_ns = int(value) * 10**9 if coarse and 0 < value < 2**33 else 0
        version = str(value).strip('"')
        return Entry(name, False, info.get("size"), f"{key}:{version}", modified_ns)

    def read(self, call: _core.UrlCall) -> None:
        data = self.read_range(call)
        if len(data) == call.size:
            call.deliver(0, bytes(data))
            return
        now = self.stat_anew(call.url)
        if now is None or not now.is_version_of(call):
            raise changed()
        if len(data) > call.size:
            raise ignores_ranges()
        raise Failure("the server sent fewer bytes than were asked for", transient=True)

    def read_range(self, call: _core.UrlCall) -> bytes:
        import fsspec

        path = self.path_of(call.url)
        data: bytes
        if type(self.system).cat_file is not fsspec.AbstractFileSystem.cat_file:
            data = self.system.cat_file(path, start=call.offset, end=call.offset + call.size)
            return data
        # The inherited cat_file would read several megabytes ahead, and throw them away.
        with self.system.open(path, "rb", cache_type="none") as file:
            file.seek(call.offset)
            data = file.read(call.size)
        return data

    def write(self, call: _core.UrlCall) -> None:
        """Goes through a local file, since closing a half-written remote one would publish it."""
        path = self.path_of(call.url)
        with tempfile.NamedTemporaryFile(prefix="recordmill-") as whole:
            while block := call.content(whole.tell(), _WRITE_STEP):
                whole.write(block)
            whole.flush()
            if not call.abandoned:
                self.system.makedirs(path.rpartition("/")[0], exist_ok=True)
                self.system.put_file(whole.name, path)
                self.system.invalidate_cache(path)

    def remove(self, url: str) -> None:
        self.system.rm_file(self.path_of(url))

    def leave_open_at_exit(self) -> None:
        """Keeps the file system's finalisers from closing its connections when Python exits."""
        for reference in weakref.getweakrefs(self.system):
            if isinstance(finaliser := getattr(reference, "__callback__", None), weakref.finalize):
                finaliser.atexit = False
