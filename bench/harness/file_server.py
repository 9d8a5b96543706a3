"""A web server on loopback that serves a folder, with ranges, TLS, redirects, delay and faults."""

import email.utils
import html
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_BLOCK = 1 << 20


def make_certificate(folder: Path) -> tuple[Path, ssl.SSLContext]:
    """A self-signed certificate for 127.0.0.1: the file to trust, and a server's context."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=Recordmill tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


@dataclass
class Request:
    method: str
    target: str
    headers: Any
    time: float
    received: int = 0  # Bytes of the response's body, as far as the client stayed to take them.


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FileServer"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.entry = Request(self.command, self.path, self.headers, time.monotonic())
        self.server.log.append(self.entry)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.fault = self.server.fault(self.entry)
        time.sleep(self.server.delay)
        if self.fault == "stall":
            self.rfile.read()
        if self.fault in ("stall", "drop"):
            self.close_connection = True
        elif isinstance(self.fault, int):
            self.reply(self.fault)
        elif isinstance(self.fault, tuple):
            self.reply(*self.fault)
        else:
            self.route(unquote(urlsplit(self.path).path))

    do_HEAD = do_POST = do_GET

    def route(self, name: str) -> None:
        path = self.server.folder / name.lstrip("/")
        if path.is_file():
            self.send_file(path)
        elif not path.is_dir() or not self.server.listings:
            self.reply(404)
        elif not name.endswith("/"):
            self.reply(301, {"Location": quote(name) + "/"})
        else:
            names = [each.name + "/" * each.is_dir() for each in sorted(path.iterdir())]
            links = "".join(f'<a href="{quote(n)}">{html.escape(n)}</a>\n' for n in names)
            page = f'<a href="?C=N">Name</a><a href="../">Up</a>{links}'
            self.reply(200, {"Content-Type": "text/html"}, page.encode())

    def reply(
        self, status: int, headers: Mapping[str, object] | None = None, body: bytes = b""
    ) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_file(self, path: Path) -> None:
        status = path.stat()
        known = {
            "ETag": f'"{status.st_mtime_ns:x}-{status.st_size:x}"',
            "Last-Modified": email.utils.formatdate(status.st_mtime, usegmt=True),
        }
        headers = {name: known[name] for name in self.server.validators}
        begin, end = 0, status.st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        ranged = wanted is not None and self.server.ranges
        if ranged:
            begin, end = int(wanted[1]), min(end, int(wanted[2]) + 1)
            if begin >= end:
                return self.reply(416, {"Content-Range": f"bytes */{status.st_size}", **headers})
            headers["Content-Range"] = f"bytes {begin}-{end - 1}/{status.st_size}"
        if self.fault == "short":
            end -= 1
        self.reply(206 if ranged else 200, {"Content-Length": end - begin, **headers})
        if self.fault == "cut":
            end = (begin + end) // 2
            self.close_connection = True
        with path.open("rb") as file:
            file.seek(begin)
            while self.command != "HEAD" and (block := file.read(min(_BLOCK, end - file.tell()))):
                self.entry.received += len(block)
                self.wfile.write(block)


class FileServer(ThreadingHTTPServer):
    """Logs each request, waits `delay` seconds, and then does what `fault(request)` says.

    That is None to serve it, an HTTP status or a pair of status and headers to answer with that,
    "drop" to hang up, "cut" to hang up in the middle of the body, "short" to send a whole answer
    that lacks its last byte, or "stall" to stay silent.
    """

    request_queue_size = 512

    def __init__(
        self, folder: Path, tls: ssl.SSLContext | None = None, handler: type[Handler] = Handler
    ) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.folder = folder
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.delay = 0.0
        self.fault: Callable[[Request], object] = lambda request: None
        self.log: list[Request] = []
        self.ranges = True
        self.listings = True
        self.validators = ["ETag"]  # "Last-Modified" is the other.
        self._tls = tls

    def bytes_sent(self) -> int:
        return sum(request.received for request in self.log)

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # The base class would look the host's name up.
        self.server_address = self.socket.getsockname()

    def finish_request(self, request: socket.socket, client_address: Any) -> None:
        with self._tls.wrap_socket(request, server_side=True) if self._tls else request as secured:
            super().finish_request(secured, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # Clients hang up whenever they like.
            super().handle_error(request, client_address)

    def __enter__(self) -> "FileServer":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()
