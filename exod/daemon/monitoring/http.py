"""The HTTP side: /metrics, /healthz and /readyz."""

import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from threading import Thread
from time import monotonic
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from exod.daemon.transport.addresses import Address
from exod.errors import ExodError
from exod.storage.store import Store

STUCK_SECONDS = 60.0


class Health:
    """The serving loop's sign of life."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.ready = False
        self.stopping = False
        self.beat = monotonic()

    def alive(self) -> bool:
        serving = self.ready and not self.stopping
        return not serving or monotonic() - self.beat < STUCK_SECONDS

    def unready(self) -> str | None:
        """Why steps would not be answered now."""
        if not self.ready or self.stopping or not self.alive():
            return "not ready"
        try:
            self._store.try_writing()
        except OSError as error:
            return f"cannot write to the state folder: {error.strerror}"
        return None


class Monitor(ThreadingHTTPServer):
    def __init__(self, address: Address, health: Health) -> None:
        self.health = health
        self.registry = CollectorRegistry(auto_describe=False)
        ProcessCollector(namespace="exod", registry=self.registry)
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            super().__init__((address.host, address.port), Pages)
        except OSError as error:
            raise ExodError(f"cannot serve metrics on {address}: {error.strerror}") from None
        self.address = address._replace(port=self.server_address[1])
        Thread(target=self.serve_forever, args=[0.1], name="http", daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer's own looks up the host's name, which can take seconds.
        TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A scraper that hangs up is not worth a traceback."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Pages(BaseHTTPRequestHandler):
    server: Monitor
    timeout = 5

    def do_GET(self) -> None:
        health = self.server.health
        match self.path.partition("?")[0]:
            case "/metrics" | "/":
                self._send(HTTPStatus.OK, generate_latest(self.server.registry))
            case "/healthz":
                self._verdict(None if health.alive() else "stuck")
            case "/readyz":
                self._verdict(health.unready())
            case _:
                self._send(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")

    def log_message(self, format: str, *arguments: Any) -> None:
        """Scrapes and probes are not events."""

    def _verdict(self, complaint: str | None) -> None:
        status = HTTPStatus.SERVICE_UNAVAILABLE if complaint else HTTPStatus.OK
        self._send(status, f"{complaint or 'ok'}\n".encode())

    def _send(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
