"""A reverse proxy on loopback that ends TLS, and serves one path prefix."""

import ssl
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PER_CONNECTION = {"connection", "content-length", "transfer-encoding", "keep-alive"}


class TlsProxy(ThreadingHTTPServer):
    """Set `upstream` to podfit's own address. A request outside the prefix is kept in `strays`."""

    request_queue_size = 64

    def __init__(self, folder, prefix):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.prefix, self.url = prefix, f"https://localhost:{self.server_port}{prefix}"
        self.upstream, self.strays = "", []
        self.strips_prefix = False
        self.host_header = "Host"  # or X-Forwarded-Host
        self.certificate = self_signed(folder / "proxy.pem")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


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


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    return path
