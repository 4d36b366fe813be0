"""Keeps web pages away from a server that has no API key.

Any page in the user's browser can send requests to loopback. llama.cpp 9222 answers them all, and
11669 at most hides the answer. So llama-server gets a private port and a random key, and this gate
takes its address and lends that key to each request that no foreign page has made.
"""

import ipaddress
import json
import selectors
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from gemma3n_setup.inference.llama_cpp.addresses import cannot_listen, family_of

# As llama-server's own --timeout.
SILENT_SECONDS = 3600
HEAD_SECONDS = 30
PIECE_BYTES = 1 << 16
REPLACED_HEADERS = ("authorization", "x-api-key", "connection")
FOREIGN_PAGE = (
    "This server has no API key, so it answers no web page from elsewhere."
    " To allow that, serve with --api-key-file."
)


def is_loopback(address: str) -> bool:
    """Tell whether an address such as http://localhost:3000 can only mean this machine."""
    try:
        host = urlsplit(address).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_foreign_page(origin: str) -> bool:
    """Tell whether an Origin is a page from elsewhere. Any page can get the origin "null".

    Another scheme than the web's is an installed application's, such as a browser extension.
    """
    scheme, separator, _ = origin.partition("://")
    return not separator or (scheme.lower() in ("http", "https") and not is_loopback(origin))


class Gate(socketserver.ThreadingTCPServer):
    """Listens at the public address, and relays to llama-server once it knows where that is."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, host: str, port: int, key: str, relay: "type[Relay] | None" = None) -> None:
        self.address_family, self.key = family_of(host), key
        self.private_port: int | None = None
        super().__init__((host, port), relay or Relay)


@contextmanager
def gate_at(host: str, port: int, key: str, relay: "type[Relay] | None" = None) -> Iterator[Gate]:
    """Run a gate for a llama-server that has this key, or with another `relay` for its server."""
    try:
        gate = Gate(host, port, key, relay)
    except OSError as error:
        raise cannot_listen(host, port, error) from error
    with gate:
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        try:
            yield gate
        finally:
            gate.shutdown()


class Relay(BaseHTTPRequestHandler):
    """Reads one request's head, and then passes bytes both ways.

    Only that head gets the key, so a second request on the connection could do nothing.
    """

    server: Gate
    rbufsize = 0  # so that the body stays in the socket
    timeout = HEAD_SECONDS
    disable_nagle_algorithm = True
    to_foreign_page = FOREIGN_PAGE

    def handle(self) -> None:
        with suppress(OSError):  # either side has gone
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def relay(self) -> None:
        if any(map(is_foreign_page, self.headers.get_all("Origin", []))):
            self.refuse(HTTPStatus.FORBIDDEN, self.to_foreign_page)
        elif self.server.private_port is None:
            self.refuse(HTTPStatus.SERVICE_UNAVAILABLE, "Loading model")
        elif opening := self.opening():
            address = ("127.0.0.1", self.server.private_port)
            with socket.create_connection(address, SILENT_SECONDS) as private:
                private.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                private.sendall(opening)
                self.connection.settimeout(SILENT_SECONDS)
                _pass_both_ways(self.connection, private)

    do_GET = do_HEAD = do_POST = do_DELETE = do_OPTIONS = relay

    def opening(self) -> bytes:
        """Return what to send to the private server first, or b"" if the client has its answer."""
        kept = [one for one in self.headers.items() if one[0].lower() not in REPLACED_HEADERS]
        kept.append(("Connection", "close"))
        # A page whose own name leads to 127.0.0.1 sends no Origin when it only reads. Without the
        # key it gets what is public anyway, which is also all that a reverse proxy's client reads.
        is_reading = self.command in ("GET", "HEAD")
        if not is_reading or is_loopback(f"//{self.headers.get('Host', 'localhost')}"):
            kept.append(("Authorization", f"Bearer {self.server.key}"))
        lines = (self.requestline, *(f"{name}: {value}" for name, value in kept), "", "")
        return "\r\n".join(lines).encode("latin-1")

    def refuse(self, status: HTTPStatus, message: str) -> None:
        self.answer(status, {"error": {"code": status, "message": message}})

    def answer(self, status: HTTPStatus, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        # Closing with the request's body unread would reset the connection, and lose the answer.
        self.connection.shutdown(socket.SHUT_WR)
        while self.connection.recv(PIECE_BYTES):
            pass


def _pass_both_ways(one: socket.socket, other: socket.socket) -> None:
    """Copy until either side closes, so that a client that leaves also ends its answer."""
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while events := selector.select(SILENT_SECONDS):
            for source, destination in (key.data for key, _ in events):
                if not (piece := source.recv(PIECE_BYTES)):
                    return
                destination.sendall(piece)
