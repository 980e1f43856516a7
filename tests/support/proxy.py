"""A loopback proxy in front of a test's control plane, for the faults that a real API server cannot be made to show.

with Proxy(control_plane) as proxy:
    proxy.cause(throttle(seconds=1), on=lists("pods"), times=2)
    ...  # Connect through proxy.kubeconfig, then look at proxy.requests.
"""

import http.client
import json
import math
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    accept: str

    @property
    def resource(self):
        return self.path.rpartition("/")[2]

    @property
    def is_watch(self):
        return self.query.get("watch", "").lower() in ("1", "true")


def anything(_request):
    return True


def lists(resource=None):
    return lambda request: not request.is_watch and resource in (None, request.resource)


def later_pages(resource=None):
    return lambda request: lists(resource)(request) and "continue" in request.query


def watches(resource=None):
    return lambda request: request.is_watch and resource in (None, request.resource)


def hang():
    """Never answers, until the proxy is healed or closed."""
    return lambda exchange: exchange.wait()


def slow(seconds):
    def fault(exchange):
        exchange.wait(seconds)
        exchange.forward()

    return fault


def fail(code=500, reason="InternalError"):
    return lambda exchange: exchange.refuse(code, reason)


def throttle(seconds=1):
    return lambda exchange: exchange.refuse(429, "TooManyRequests", {"Retry-After": str(seconds)})


def expire():
    """What a continue token gets once etcd has compacted its revision away."""
    return fail(410, "Expired")


def cut(cleanly=False):
    """Sends half the body. Cut cleanly, the HTTP framing is whole and only the content shows the loss."""
    return lambda exchange: exchange.forward_half(cleanly)


@dataclass
class _Rule:
    fault: Callable
    applies_to: Callable
    times_left: float


class Proxy:
    """Shows its clients the API server's own certificate, and passes on the bearer token that they present."""

    def __init__(self, control_plane, token=None):
        self.requests = []
        self._control_plane = control_plane
        self._tls = ssl.create_default_context(cafile=control_plane.ca_file)
        self._lock = threading.Lock()
        self._rules = []
        self._healed = threading.Event()
        self._watch_sockets = {}
        self._server = _Server(("127.0.0.1", 0), _Exchange)
        self._server.proxy = self
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(control_plane.ca_file, control_plane.ca_file.with_suffix(".key"))
        self._server.socket = serving.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        self.kubeconfig = control_plane.kubeconfig_for(token or control_plane.token)
        config = json.loads(self.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = self.url
        self.kubeconfig.write_text(json.dumps(config))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self.heal()
        self.drop_watches()
        self._server.server_close()

    def cause(self, fault, on=anything, times=math.inf):
        """Meets the next so many requests that `on` accepts with the fault. The earliest rule that applies wins."""
        with self._lock:
            self._rules.append(_Rule(fault, on, times))

    def heal(self):
        """Ends every fault. A request that hangs is closed unanswered."""
        with self._lock:
            self._rules.clear()
            self._healed.set()
            self._healed = threading.Event()

    @property
    def open_watches(self):
        """The Requests of the watches that are streaming now."""
        with self._lock:
            return list(self._watch_sockets.values())

    def drop_watches(self, on=anything):
        """Breaks the connections of open watches, as a load balancer's idle timeout does."""
        with self._lock:
            for upstream, request in self._watch_sockets.items():
                if on(request):
                    with suppress(OSError):
                        # SSLSocket.shutdown would take the TLS state from under the thread that reads it.
                        socket.socket.shutdown(upstream, socket.SHUT_RDWR)

    def _admit(self, request):
        """Records the request, and gives its fault, if any, with the event that ends that fault."""
        with self._lock:
            self.requests.append(request)
            for rule in self._rules:
                if rule.times_left > 0 and rule.applies_to(request):
                    rule.times_left -= 1
                    return rule.fault, self._healed
            return _Exchange.forward, self._healed


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # A client opens a connection for every kind at once.


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client may go away in the middle of the handshake.
        with suppress(OSError):
            super().handle()

    def serve(self):
        address = urlsplit(self.path)
        self._request = Request(
            self.command, address.path, dict(parse_qsl(address.query)), self.headers.get("Accept", "")
        )
        self._body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault, self._healed = self.server.proxy._admit(self._request)
        self.close_connection = True
        # Either side may go away at any moment; the other then sees a broken connection, as it would for real.
        with suppress(OSError, http.client.HTTPException):
            fault(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def wait(self, seconds=None):
        self._healed.wait(seconds)

    def refuse(self, code, reason, headers=None):
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": reason, "code": code}
        body = json.dumps({**status, "message": self.responses[code][0]}).encode()
        self._send_head(code, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def forward(self):
        proxy = self.server.proxy
        with closing(self._upstream()) as upstream:
            if self._request.is_watch:
                with proxy._lock:
                    proxy._watch_sockets[upstream.sock] = self._request
            watched = upstream.sock
            try:
                response = upstream.getresponse()
                self._send_head(response.status, {**_content_headers(response), "Transfer-Encoding": "chunked"})
                while chunk := response.read1(1 << 16):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                self.wfile.write(b"0\r\n\r\n")
            finally:
                with proxy._lock:
                    proxy._watch_sockets.pop(watched, None)

    def forward_half(self, cleanly):
        with closing(self._upstream()) as upstream:
            response = upstream.getresponse()
            body = response.read()
        half = body[: len(body) // 2]
        self._send_head(
            response.status, {**_content_headers(response), "Content-Length": len(half if cleanly else body)}
        )
        self.wfile.write(half)

    def log_message(self, *_):
        pass

    def _upstream(self):
        proxy = self.server.proxy
        connection = http.client.HTTPSConnection("127.0.0.1", proxy._control_plane.port, context=proxy._tls)
        passed_on = ("Accept", "Accept-Encoding", "Authorization", "Content-Type", "User-Agent")
        headers = {name: self.headers[name] for name in passed_on if name in self.headers}
        connection.request(self.command, self.path, self._body or None, headers)
        return connection

    def _send_head(self, code, headers):
        self.send_response(code)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()


def _content_headers(response):
    names = ("Content-Type", "Content-Encoding", "Retry-After")
    return {name: response.headers[name] for name in names if name in response.headers}
