"""A forward proxy on loopback, as `https_proxy` names one."""

import re
import selectors
import socket
import socketserver
import threading
from contextlib import suppress


class _Handler(socketserver.StreamRequestHandler):
    server: "Tunnel"
    rbufsize = 0

    def handle(self) -> None:
        head = b""
        while line := self.rfile.readline():
            head += line
            if line == b"\r\n":
                break
        self.server.log.append(head)
        address = ("127.0.0.1", self.server.upstream_port)
        with suppress(OSError), socket.create_connection(address) as upstream:
            if head.startswith(b"CONNECT "):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(re.sub(rb" http://[^/]+", b" ", head, count=1))
            ends = selectors.PollSelector()
            ends.register(self.connection, selectors.EVENT_READ, (self.connection, upstream))
            ends.register(upstream, selectors.EVENT_READ, (upstream, self.connection))
            while True:
                for key, _ in ends.select():
                    source, target = key.data
                    if not (block := source.recv(1 << 16)):
                        return
                    target.sendall(block)


class Tunnel(socketserver.ThreadingTCPServer):
    """Leads every connection to one local port, whatever it asks for, and logs its first head."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = upstream_port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.log: list[bytes] = []

    def __enter__(self) -> "Tunnel":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()
