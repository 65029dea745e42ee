"""A real HTTP server on loopback, for tests.

with MockServer({"/a": "<h1>A</h1>", "/gone": Reply(status=404), "/slow": Reply(delay=60)}) as server:
    download(server.url("/a"))
    assert server.requests[0].headers["User-Agent"] == "emodels-pipeline"
"""

import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import trustme

# It is too long for a DNS query, so looking it up fails without one.
UNKNOWN_HOST = ".".join(["a" * 60] * 5) + ".invalid"


@dataclass(frozen=True)
class Request:
    """`target` is as the client sent it: with its query, and a whole URL if the server is used as a proxy."""

    method: str
    target: str
    headers: Message
    body: bytes
    time: float

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query)


@dataclass(frozen=True)
class Reply:
    """`body` is text, bytes, or an iterable of bytes that is sent piece by piece. `delay` comes before the answer."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0


class MockServer:
    """Serves `routes`, which may be changed while it runs.

    A key is a path, with or without its query, or "*" for all others. A value is text, bytes, a `Reply`, or a
    function from the `Request` to one of these. `tls` is an `ssl.SSLContext`.
    """

    def __init__(self, routes=None, host="127.0.0.1", tls=None):
        self.host = host
        self.tls = tls
        self.routes = dict(routes or {})
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        self._server = _Server((self.host, 0), _Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self._server.mock = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="/"):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}{path}"

    def answer(self, request):
        self.requests.append(request)
        keys = (key for key in (request.target, request.path, "*") if key in self.routes)
        route = self.routes.get(next(keys, None), Reply("<h1>Not found</h1>", 404))
        reply = route(request) if callable(route) else route
        return reply if isinstance(reply, Reply) else Reply(reply)


def in_turn(*replies):
    """Return a route that gives these replies one after another, and the last one from then on."""
    waiting = list(replies)

    def route(request):
        reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return reply(request) if callable(reply) else reply

    return route


def untrusted_tls():
    """Return a context whose certificate no client trusts."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock = self.server.mock
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = mock.answer(Request(self.command, self.path, self.headers, sent, time.monotonic()))
        if mock.closing.wait(reply.delay):
            return
        headers = {"Content-Type": "text/html; charset=utf-8" if isinstance(reply.body, str) else "text/html"}
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        if isinstance(body, bytes):
            headers["Content-Length"] = len(body)
            body = [body]
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for piece in [] if self.command == "HEAD" else body:
                if mock.closing.is_set():
                    return
                self.wfile.write(piece)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
