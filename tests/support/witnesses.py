"""Loopback servers that note what a client sends, so that podfit's requests can be compared with kubectl's."""

import json
import select
import socket
import time
from base64 import b64decode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler
from urllib.parse import parse_qsl

import jwt

from tests.support.loopback import LoopbackServer, self_signed


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Witness(LoopbackServer):
    """Answers as /version does. `seen` has each request's path, and who it claimed to be."""

    def __init__(self, certificate=None, client_authority=None):
        super().__init__(_Witnessing, certificate, client_authority)


class _Witnessing(_Handler):
    def do_GET(self):
        names = {name.lower() for name in self.headers if name.lower().startswith(("authorization", "impersonate"))}
        request = {name: self.headers.get_all(name) for name in names} | {"path": self.path.partition("?")[0]}
        if self.server.certificate and self.connection.getpeercert():
            request["certificate"] = True
        self.server.seen.append(request)
        self.server.encoding = self.headers["Accept-Encoding"]
        self.answer(200, {"major": "1", "minor": "34", "gitVersion": "v1.34.0"})


class Webhook(LoopbackServer):
    """`seen` has each posted message."""

    def __init__(self):
        super().__init__(_Receiving)


class _Receiving(_Handler):
    def do_POST(self):
        self.server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer(200, {})


class ForwardProxy(LoopbackServer):
    """Tunnels to the port asked for, always on loopback. `seen` has each tunnel's host and `user:password`."""

    def __init__(self, scheme, certificate=None):
        super().__init__(_Socks if scheme == "socks5" else _Connect, certificate if scheme == "https" else None)
        self.login = ""
        self.url = f"{scheme}://localhost:{self.server_port}"


class _Connect(_Handler):
    def do_CONNECT(self):
        host, _, port = self.path.rpartition(":")
        login = b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        if login != self.server.login:
            return self.answer(407, {})
        self.server.seen.append((host, login))
        self.send_response(200)
        self.end_headers()
        return _relay(self.connection, int(port))


class _Socks(StreamRequestHandler):
    def handle(self):
        with suppress(OSError, IndexError):
            login = self._greet()
            is_named = self.rfile.read(4)[3] == 3
            host = self._counted().decode() if is_named else socket.inet_ntoa(self.rfile.read(4))
            port = int.from_bytes(self.rfile.read(2))
            self.server.seen.append((host, login))
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            _relay(self.connection, port)

    def _greet(self):
        self.rfile.read(1)
        if 2 not in self._counted():
            self.wfile.write(b"\5\0")
            return ""
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        login = f"{self._counted().decode()}:{self._counted().decode()}"
        self.wfile.write(b"\1\0" if login == self.server.login else b"\1\1")
        return login

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])


def _relay(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        while ready := select.select([client, server], [], [], 30)[0]:
            for source in ready:
                if not (data := source.recv(1 << 16)):
                    return
                (server if source is client else client).sendall(data)


def id_token(seconds_left):
    key = jwt.Key.load("a key that nothing here ever checks", "HS256")
    return jwt.encode({"exp": int(time.time() + seconds_left)}, key, "HS256")


class RotatingProvider(LoopbackServer):
    """An OpenID provider that takes each refresh token once. `seen` has those that it was offered."""

    def __init__(self, folder):
        super().__init__(_Refreshing, self_signed(folder / "provider.pem"))
        self.refresh_token, self.delay = "refresh", 0


class _Refreshing(_Handler):
    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        provider = self.server
        offered = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))["refresh_token"]
        provider.seen.append(offered)
        if offered != provider.refresh_token:
            return self.answer(400, {"error": "invalid_grant"})
        provider.refresh_token += "+"
        time.sleep(provider.delay)
        tokens = {"access_token": "unused", "id_token": id_token(3600), "refresh_token": provider.refresh_token}
        return self.answer(200, tokens)
