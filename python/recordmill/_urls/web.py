"""http:// and https:// URLs.

The connections and their options are fsspec's. The requests are made here, because fsspec does not
show an answer's status or headers: it would take a whole file for a range, and a new version for
the old one.
"""

import asyncio
import atexit
import functools
import os
import re
import ssl
import weakref
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from html.parser import HTMLParser
from typing import Any, TypeVar
from urllib.parse import unquote, urljoin, urlsplit

import aiohttp
import yarl

from recordmill import _core
from recordmill._urls.failures import Failure, changed, http_time, ignores_ranges, refusal
from recordmill._urls.store import Entry, Store

_T = TypeVar("_T")
_MOST_PAUSED_DOWNLOADS = 64
_LARGEST_LISTING = 256 << 20
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")

# A session that is destroyed while Python exits can no longer be closed, and would complain.
_sessions: weakref.WeakSet[aiohttp.ClientSession] = weakref.WeakSet()
atexit.register(lambda: _core.keep_for_ever(list(_sessions)))


class _ExecutorForExit(ThreadPoolExecutor):
    """aiohttp looks up names and proxies in an executor, and Python shuts all executors down when
    the main thread ends. Other threads and exit handlers may still read, so this one then runs the
    work on the spot."""

    def submit(self, function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        try:
            return super().submit(function, *args, **kwargs)
        except RuntimeError:
            done: Future[_T] = Future()
            done.set_result(function(*args, **kwargs))
            return done


@functools.cache
def _keep_working_at_exit(loop: asyncio.AbstractEventLoop) -> None:
    loop.set_default_executor(_ExecutorForExit())


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.targets.append(target)


def _children_in(page: str, url: str) -> list[Entry]:
    """The links of a folder's page that lead directly into that folder."""
    here = urlsplit(url)
    folder = unquote(here.path).rstrip("/")
    base = here._replace(path=here.path.rstrip("/") + "/").geturl()
    children = {}
    for link in _Links(page).targets:
        target = urlsplit(urljoin(base, link))
        parent, _, quoted_name = target.path.rstrip("/").rpartition("/")
        if target.netloc != here.netloc or unquote(parent) != folder or not quoted_name:
            continue
        # The name will be part of a URL again, where these characters have a meaning.
        name = quoted_name if set(unquote(quoted_name)) & set("%?#/") else unquote(quoted_name)
        children[name] = Entry(name.encode(), is_folder=target.path.endswith("/"))
    return list(children.values())


def _with_defaults(options: Mapping[str, Any], timeout: int) -> dict[str, Any]:
    settings = dict(options)
    settings["client_kwargs"] = {
        "trust_env": True,  # The proxy variables.
        "timeout": aiohttp.ClientTimeout(total=None, sock_connect=timeout, sock_read=timeout),
        "read_bufsize": 1 << 20,
        **settings.get("client_kwargs", {}),
        # Some servers call a .gz file an encoding of the plain one. We need the stored bytes.
        "auto_decompress": False,
    }
    # Each tool reads another of these, so a machine may set one and its user another.
    bundles = set(filter(None, map(os.environ.get, _CERTIFICATE_VARIABLES)))
    if bundles and not {"ssl", "verify_ssl"} & settings.keys():
        folder = os.environ.get("SSL_CERT_DIR")
        settings["ssl"] = ssl.create_default_context(cafile=bundles.pop(), capath=folder)
        for bundle in bundles:
            settings["ssl"].load_verify_locations(bundle)
    return settings


class WebStore(Store):
    """The coroutines run on fsspec's one event loop, so the dictionaries need no lock."""

    def __init__(self, url: str, options: Mapping[str, Any], timeout: int) -> None:
        super().__init__(url, _with_defaults(options, timeout))
        self._session = self._run(self.system.set_session())
        _sessions.add(self._session)
        self.leave_open_at_exit()
        _keep_working_at_exit(self.system.loop)
        self._listings: dict[str, list[Entry]] = {}
        # Answers of servers that ignore ranges, by the URL and the offset that they have reached.
        # None stands for one that broke off there, and may be requested again.
        self._paused: dict[tuple[str, int], aiohttp.ClientResponse | None] = {}
        on_loop = self.system.loop.call_soon_threadsafe
        weakref.finalize(self, on_loop, _hang_up_all, self._paused).atexit = False

    def _run(self, coroutine: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(coroutine, self.system.loop).result()

    def stat(self, url: str) -> Entry | None:
        return self._run(self._stat(url))

    def stat_anew(self, url: str) -> Entry | None:
        return self.stat(url)

    def children(self, url: str) -> list[Entry]:
        return self._run(self._children(url))

    def read(self, call: _core.UrlCall) -> None:
        self._run(self._read(call))

    def write(self, call: _core.UrlCall) -> None:
        raise Failure("a web server can only be read", "unsupported")

    async def _get(self, url: str, offset: int = 0, size: int = 0) -> aiohttp.ClientResponse:
        """With no size it asks for all. Raises for any refusal but that of a range."""
        settings = dict(self.system.kwargs)
        headers = {**(settings.pop("headers", None) or {}), "Accept-Encoding": "identity"}
        if size:
            headers["Range"] = f"bytes={offset}-{offset + size - 1}"
        # A signed URL has to be sent exactly as it was written.
        signed = "?" in url and url.isascii() and " " not in url
        target = yarl.URL(url, encoded=True) if signed else self.system.encode_url(url)
        response: aiohttp.ClientResponse
        response = await self._session.get(target, headers=headers, **settings)
        if response.status in (200, 206, 416):
            return response
        response.release()
        raise refusal(response.status, response.reason or "", response.headers)

    def _entry_from(self, response: aiohttp.ClientResponse) -> Entry:
        headers = response.headers
        size = response.content_length
        if response.status != 200:
            total = re.search(r"/(\d+)$", headers.get("Content-Range", ""))
            size = int(total[1]) if total else None
        modified = http_time(headers.get("Last-Modified", ""))
        version = self.unknown_version
        if "ETag" in headers:
            version = "etag:" + ascii(headers["ETag"].removeprefix("W/"))
        elif modified is not None:
            version = f"modified:{modified}"
        return Entry(
            size=size,
            version=version,
            modified_ns=int(min(max(modified or 0, 0), 2**33)) * 10**9,
            reads_check_version=version != self.unknown_version,
            serves_ranges=response.status != 200,
        )

    async def _stat(self, url: str) -> Entry | None:
        if self._listings.get(url.rstrip("/")):
            return Entry(is_folder=True)
        try:
            # Unlike HEAD, this works for a signed URL, and shows whether ranges are served.
            response = await self._get(url, 0, 1)
        except Failure as failure:
            if failure.kind == "not_found":
                return None
            raise
        async with response:
            if response.content_type == "text/html":
                whole = response if response.status == 200 else None
                if await self._children(url, whole) or response.url.path.endswith("/"):
                    return Entry(is_folder=True)
            if response.status == 206:
                await response.read()  # The connection can be used again only after this.
            entry = self._entry_from(response)
            _hang_up(response)
            # Only an empty file lacks a first byte.
            return entry._replace(size=0) if response.status == 416 else entry

    async def _children(self, url: str, page: aiohttp.ClientResponse | None = None) -> list[Entry]:
        folder = url.rstrip("/")
        if folder in self._listings:
            return self._listings[folder]
        try:
            page = page or await self._get(url if "?" in url else f"{folder}/")
        except Failure as failure:
            if failure.kind == "not_found":
                return []
            raise
        text = bytearray()
        async with page:
            while page.content_type == "text/html" and (block := await page.content.readany()):
                text += block
                if len(text) > _LARGEST_LISTING:
                    raise Failure("the folder's page is larger than 256 MiB", "unsupported")
        self._listings[folder] = _children_in(text.decode(errors="replace"), str(page.url))
        return self._listings[folder]

    async def _read(self, call: _core.UrlCall) -> None:
        place = (call.url, call.offset)
        continues = place in self._paused
        response = self._paused.get(place)
        if continues:
            self._paused[place] = None
        try:
            if response is None:
                response = await self._get(call.url, call.offset, call.size)
                await self._go_to_offset(response, call, may_skip=continues)
            done = 0
            while done < call.size and not call.abandoned:
                block = await _read_some(response, call.size - done)
                call.deliver(done, block)
                done += len(block)
        except BaseException:
            if response is not None:
                _hang_up(response)
            raise
        self._paused.pop(place, None)
        if response.status == 200 and call.offset + done != call.file_size:
            self._pause(response, (call.url, call.offset + done))
        else:
            response.release()

    async def _go_to_offset(
        self, response: aiohttp.ClientResponse, call: _core.UrlCall, may_skip: bool
    ) -> None:
        """Checks that a fresh answer is of the right version, and leaves it at the wanted byte."""
        entry = self._entry_from(response)
        if entry.size is None:
            entry = entry._replace(size=call.file_size)
        if response.status == 416 or not entry.is_version_of(call):
            raise changed()
        if response.status == 206:
            if not response.headers.get("Content-Range", "").startswith(f"bytes {call.offset}-"):
                raise Failure("the server sent another range than the one that was asked for")
            return
        if call.offset > 0 and not may_skip:
            raise ignores_ranges()
        left = call.offset
        while left > 0:
            left -= len(await _read_some(response, left))

    def _pause(self, response: aiohttp.ClientResponse, place: tuple[str, int]) -> None:
        dropped = self._paused.pop(place, None)
        if len(self._paused) >= _MOST_PAUSED_DOWNLOADS:
            dropped = self._paused.pop(next(iter(self._paused)))
        if dropped is not None:
            _hang_up(dropped)
        self._paused[place] = response


def _hang_up(response: aiohttp.ClientResponse) -> None:
    """Drops any unread rest. An orderly end of TLS would fail on the data that is still coming."""
    if response.connection is not None and response.connection.transport is not None:
        response.connection.transport.abort()
    response.close()


def _hang_up_all(responses: Mapping[Any, aiohttp.ClientResponse | None]) -> None:
    for response in filter(None, responses.values()):
        _hang_up(response)


async def _read_some(response: aiohttp.ClientResponse, most: int) -> bytes:
    block: bytes = await response.content.read(most)
    if not block:
        raise Failure("the server sent fewer bytes than were asked for", transient=True)
    return block
