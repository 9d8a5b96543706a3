"""A real S3 server on loopback, and a proxy in front of it that adds delay and faults."""

import asyncio
import os
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.offline import INSTALLER_ENVIRONMENT

ROOT = Path(__file__).resolve().parents[2]
_BLOCK = 1 << 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def minio(peers: Path, folder: Path) -> Iterator[int]:
    """Gives the server's port. It takes the dummy keys of `offline`."""
    install = [ROOT / "scripts" / "conda-env.sh", peers / "minio", "minio-server=2025.01.20"]
    subprocess.run(install, check=True, env=INSTALLER_ENVIRONMENT)
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    settings = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CI_CD": "on",  # Starts with less memory, and accepts a folder on the root disk.
    }
    command = [peers / "minio/bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{port}"]
    with subprocess.Popen([*command, folder / "objects"], env=settings) as server:
        try:
            deadline = time.monotonic() + 60
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/minio/health/cluster").close()
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError("the S3 server did not start")
            yield port
        finally:
            server.kill()


@dataclass
class Request:
    method: str
    target: str
    head: bytes
    received: int = 0  # Bytes of the response's body, as far as the client stayed to take them.


def _header(head: bytes, name: bytes) -> bytes:
    return head.lower().partition(b"\r\n" + name + b":")[2].partition(b"\r\n")[0].strip()


async def _body(reader: asyncio.StreamReader, head: bytes) -> bytes:
    if _header(head, b"transfer-encoding") != b"chunked":
        return await reader.readexactly(int(_header(head, b"content-length") or 0))
    parts = []
    while size := int((line := await reader.readline()).split(b";")[0], 16):
        parts += [line, await reader.readexactly(size + 2)]
    return b"".join([*parts, line, await reader.readline()])


def _refusal(request: Request, status: int, name: str = "") -> bytes:
    """Quotes the request's Authorization header, as some servers do."""
    code = name.encode() or {400: b"BadRequest", 403: b"AccessDenied"}.get(status, b"SlowDown")
    quoted = _header(request.head, b"authorization")
    body = b"<Error><Code>%b</Code><Message>%b</Message></Error>" % (code, quoted)
    body = b"" if request.method == "HEAD" else body
    head = b"HTTP/1.1 %d No\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body)) + body


class Proxy:
    """Logs each request, waits `delay` seconds, and then does what `fault(request)` says.

    That is None to pass it on, an HTTP status or a pair of status and error code to refuse it,
    "drop" to hang up, "cut" to hang up in the middle of the body, "stall" to stay silent, or a
    function that rewrites the response's body. With `tls` the proxy serves https.
    """

    def __init__(self, upstream_port: int, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self.delay = 0.0
        self.fault: Callable[[Request], object] = lambda request: None
        self.log: list[Request] = []
        self._upstream_port = upstream_port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://127.0.0.1:{self._listener.getsockname()[1]}"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._listen()), daemon=True)

    def __enter__(self) -> "Proxy":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()

    async def _listen(self) -> None:
        server = await asyncio.start_server(
            self._serve, sock=self._listener, limit=1 << 22, ssl=self._tls
        )
        await asyncio.to_thread(self._stop.wait)
        server.close()

    async def _serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        # Without this, a small response waits 40 ms for an acknowledgement.
        to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server, to_server = await asyncio.open_connection(
            "127.0.0.1", self._upstream_port, limit=1 << 22
        )
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while await self._relay(client, to_client, server, to_server):
                await to_client.drain()
        to_client.close()
        to_server.close()

    async def _relay(
        self,
        client: asyncio.StreamReader,
        to_client: asyncio.StreamWriter,
        server: asyncio.StreamReader,
        to_server: asyncio.StreamWriter,
    ) -> bool:
        """One request. Gives whether the connection stays open."""
        head = await client.readuntil(b"\r\n\r\n")
        if _header(head, b"expect"):
            to_client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await _body(client, head)
        request = Request(*head.decode().split(" ", 2)[:2], head)
        self.log.append(request)
        fault = self.fault(request)
        await asyncio.sleep(self.delay)
        if fault == "stall":
            await client.read()
        if fault in ("stall", "drop"):
            return False
        if isinstance(fault, int | tuple):
            to_client.write(_refusal(request, *(fault if isinstance(fault, tuple) else [fault])))
            return False  # An unused connection would block a server that has only one thread.

        to_server.write(head + body)
        while (head := await server.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 100"):
            pass
        body = b"" if request.method == "HEAD" else await _body(server, head)
        if callable(fault):
            old, body = len(body), fault(body)
            head = head.replace(b"Length: %d\r" % old, b"Length: %d\r" % len(body))
        to_client.write(head)
        sent = memoryview(body)[: len(body) // 2 if fault == "cut" else None]
        for start in range(0, len(sent), _BLOCK):
            request.received = min(start + _BLOCK, len(sent))
            to_client.write(sent[start : start + _BLOCK])
            await to_client.drain()
        closes = _header(head, b"connection") == b"close" or head.startswith(b"HTTP/1.0")
        return fault != "cut" and not closes
