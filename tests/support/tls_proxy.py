"""A reverse proxy on loopback that ends TLS, and serves one path prefix."""

from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.loopback import LoopbackServer, self_signed

_PER_CONNECTION = {"connection", "content-length", "transfer-encoding", "keep-alive"}


class TlsProxy(LoopbackServer):
    """Set `upstream` to podfit's own address. A request outside the prefix is kept in `strays`."""

    request_queue_size = 64

    def __init__(self, folder, prefix):
        super().__init__(_Forwarder, self_signed(folder / "proxy.pem"))
        self.prefix, self.url = prefix, f"https://localhost:{self.server_port}{prefix}"
        self.upstream, self.strays = "", []
        self.strips_prefix = False
        self.host_header = "Host"  # or X-Forwarded-Host


class _Forwarder(BaseHTTPRequestHandler):
    def handle(self):
        # Browsers open connections that they never use.
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        proxy = self.server
        if not f"{urlsplit(self.path).path}/".startswith(f"{proxy.prefix}/"):
            proxy.strays.append(self.path)
            return self.send_error(404)
        path = self.path.removeprefix(proxy.prefix) if proxy.strips_prefix else self.path
        headers = {name.title(): value for name, value in self.headers.items()}
        headers[proxy.host_header] = headers.pop("Host")
        headers["X-Forwarded-Proto"] = "https"
        headers["X-Forwarded-For"] = ", ".join([*self.headers.get_all("X-Forwarded-For", []), self.client_address[0]])
        with closing(HTTPConnection(urlsplit(proxy.upstream).netloc, timeout=120)) as upstream:
            upstream.request(self.command, path, self.rfile.read(int(headers.get("Content-Length", 0))), headers)
            response = upstream.getresponse()
            body = response.read()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in _PER_CONNECTION:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
