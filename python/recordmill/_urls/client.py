"""Leads each call to the store for its URL."""

import threading
import weakref
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import urlsplit

from recordmill import _core
from recordmill._urls.failures import failure_from, without_secrets
from recordmill._urls.store import Entry, Store


class Client:
    """The connections of one data set, stream or writer, all made with the same options.

    Clients share nothing, so a new `open` sees neither the listings nor the versions of an old one.
    """

    _all: ClassVar[weakref.WeakSet["Client"]] = weakref.WeakSet()

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        self._lock = threading.Lock()  # Guards the stores.
        self._stores: dict[str, Store] = {}
        self._all.add(self)

    def answer(self, call: _core.UrlCall) -> None:
        try:
            call.answer(self._run(call))
        except BaseException as error:  # Whatever it is, the core is waiting to hear of it.
            failure = failure_from(error)
            cause = without_secrets(failure.cause, self._options)
            call.refuse(failure.kind, cause, failure.transient, int(1000 * failure.retry_after))

    def _run(self, call: _core.UrlCall) -> list[Entry]:
        store = self._store_for(call.url, call.timeout)
        match call.operation:
            case "stat":
                entry = store.stat(call.url)
                return [] if entry is None else [entry]
            case "list":
                return store.children(call.url)
            case "confirm":
                entry = store.stat_anew(call.url)
                return [entry] if entry is not None and entry.is_version_of(call) else []
            case "read":
                store.read(call)
            case "write":
                store.write(call)
            case "remove":
                store.remove(call.url)
        return []

    def _store_for(self, url: str, timeout: int) -> Store:
        # In a chain such as "zip://a.jsonl::https://host/b.zip", the whole URL names the store.
        server = url if url.count("://") > 1 and "::" in url else "://".join(urlsplit(url)[:2])
        with self._lock:
            if server not in self._stores:
                self._stores[server] = _connect(url, self._options, timeout)
            return self._stores[server]

    @classmethod
    def abandon_connections(cls) -> None:
        """For a forked child. Closing an inherited connection would close the parent's too."""
        for client in cls._all:
            for store in client._stores.values():
                store.leave_open_at_exit()
            _core.keep_for_ever(client._stores)
            client._lock = threading.Lock()
            client._stores = {}


def _connect(url: str, options: dict[str, Any], timeout: int) -> Store:
    scheme = url.partition("://")[0]
    if scheme in ("http", "https"):
        from recordmill._urls.web import WebStore

        return WebStore(url, options, timeout)
    if scheme == "hf":
        from recordmill._urls.hub import HubStore

        return HubStore(url, options)
    return Store(url, options)
