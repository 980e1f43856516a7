"""Asks a podfit server. The token goes to no other address, and in the clear only within this machine."""

import os
import re
import time
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ipaddress import ip_address
from pathlib import Path
from ssl import SSLCertVerificationError
from typing import NamedTuple, cast
from urllib import request
from urllib.error import URLError
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec

from dashboard.cli.failures import ServerError
from dashboard.cli.terminal import tell
from dashboard.services.questions import protocol
from dashboard.services.questions.base import Answer, Question
from scheduling.engine.errors import InputError

_CONNECT_SECONDS = 15
# A server says nothing until it has its answer, and a rehearsal can be long.
_PATIENCE_SECONDS = 600
_TRIES_WHILE_BUSY = 12
_LONGEST_PAUSE_SECONDS = 30
_LONGEST_ECHO = 500
_NOT_PODFIT = "Check the address, and that any proxy before podfit lets /api/ through without a sign-in."


class _Refusal(msgspec.Struct, forbid_unknown_fields=True):
    error: str


class _Reply(NamedTuple):
    status: int
    body: bytes
    location: str
    retry_after: str


class _PatientConnection(HTTPConnection):
    """urllib has one timeout, and a wrong address should fail sooner than a long rehearsal."""

    def getresponse(self) -> HTTPResponse:
        self.sock.settimeout(_PATIENCE_SECONDS)
        return super().getresponse()


class _PatientTlsConnection(_PatientConnection, HTTPSConnection):
    pass


class _Handler(request.AbstractHTTPHandler):
    http_request = https_request = request.AbstractHTTPHandler.do_request_

    def http_open(self, asked: request.Request) -> HTTPResponse:
        return self.do_open(_PatientConnection, asked)

    def https_open(self, asked: request.Request) -> HTTPResponse:
        return self.do_open(_PatientTlsConnection, asked)


class Server:
    def __init__(self, address: str) -> None:
        self.address = _checked_address(address)
        self._token = _token()

    def ask[A: Answer](self, question: Question[A], cluster: str) -> A:
        body = msgspec.json.encode(question.as_sent())
        if len(body) > protocol.LARGEST_QUESTION:
            raise InputError(f"A server takes at most {protocol.LARGEST_QUESTION >> 20} MiB at once: send it in parts.")
        url = f"{self.address}/{protocol.PATH}{question.verb}?{urlencode({'cluster': cluster})}"
        reply = self._post_when_free(url, body)
        if reply.status != HTTPStatus.OK:
            raise self._failure(reply)
        try:
            answer = msgspec.json.decode(reply.body, type=question.answer_type)
        except msgspec.DecodeError, UnicodeError:
            answer = None
        if not (answer and answer.origin):
            raise ServerError(f"What {self.address} answered is not podfit's. {_NOT_PODFIT}")
        answer.origin.page = urljoin(self.address, answer.origin.page)
        return cast("A", answer)

    def _post_when_free(self, url: str, body: bytes) -> _Reply:
        for _ in range(_TRIES_WHILE_BUSY - 1):
            reply = self._post(url, body)
            if not (reply.status == HTTPStatus.TOO_MANY_REQUESTS and reply.retry_after.isdecimal()):
                return reply
            tell("The server is busy: waiting for a turn.")
            time.sleep(min(float(reply.retry_after), _LONGEST_PAUSE_SECONDS))
        return self._post(url, body)

    def _post(self, url: str, body: bytes) -> _Reply:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "podfit",
            protocol.VERSION_HEADER: protocol.own_version(),
        }
        try:
            with self._opener().open(request.Request(url, body, headers), timeout=_CONNECT_SECONDS) as response:
                header = response.headers.get
                return _Reply(response.status, response.read(), header("Location", ""), header("Retry-After", ""))
        except (OSError, HTTPException, UnicodeError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, SSLCertVerificationError):
                advice = "If it is from your own authority, name that one's file in SSL_CERT_FILE."
                raise ServerError(f"Cannot trust {self.address}: {cause.verify_message}. {advice}") from error
            problem = str(getattr(cause, "strerror", None) or cause)[:_LONGEST_ECHO].strip()
            raise ServerError(f"No answer from {self.address}: {problem}. Check the address.") from error

    def _opener(self) -> request.OpenerDirector:
        """It follows no redirect. A proxy is used only for https, where it cannot read the token."""
        opener = request.OpenerDirector()
        opener.add_handler(_Handler())
        if self.address.startswith("https:"):
            opener.add_handler(request.ProxyHandler())
        return opener

    def _failure(self, reply: _Reply) -> Exception:
        if reply.location:
            elsewhere = reply.location.partition("?")[0].partition(f"/{protocol.PATH}")[0][:_LONGEST_ECHO]
            return ServerError(
                f"{self.address} redirects to {elsewhere}, and the token was not sent there. "
                f"If that is podfit, use it as the server. Otherwise: {_NOT_PODFIT}"
            )
        try:
            text = msgspec.json.decode(reply.body, type=_Refusal).error
        except msgspec.DecodeError, UnicodeError:
            return ServerError(
                f"{self.address} answered {reply.status} with a page that is not podfit's. {_NOT_PODFIT}"
            )
        if reply.status == protocol.BAD_QUESTION:
            return InputError(text)
        if reply.status == HTTPStatus.NOT_FOUND:
            return ServerError(f"{self.address} takes no questions: its podfit is older, or the address is wrong.")
        return ServerError(f"{self.address} answered {reply.status}: {text[:_LONGEST_ECHO]}")


def _checked_address(typed: str) -> str:
    """No message repeats it, since it may have a password in it."""
    malformed = InputError(
        "The server must be the address that podfit's pages have, such as https://podfit.example.com."
    )
    try:
        url = urlsplit(typed.strip())
        has_host = url.hostname and url.port != 0
    except ValueError:
        raise malformed from None
    if url.scheme not in ("http", "https") or not has_host or url.query or url.fragment:
        raise malformed
    if "@" in url.netloc:
        raise InputError("The server's address must have no user or password: put a token in PODFIT_TOKEN.")
    if url.scheme == "http" and not _is_loopback(url.hostname or ""):
        raise InputError(f"The token would go to {url.hostname} unencrypted: use https, or a tunnel to localhost.")
    return url.geturl().rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _token() -> str:
    token, holder = os.environ.get("PODFIT_TOKEN", ""), "PODFIT_TOKEN"
    if not token and (path := os.environ.get("PODFIT_TOKEN_FILE")):
        try:
            token, holder = Path(path).expanduser().read_text("utf-8-sig", errors="replace"), path
        except OSError as error:
            raise InputError(f"PODFIT_TOKEN_FILE names {path}, which cannot be read ({error.strerror}).") from None
    elif not token:
        raise InputError(
            'A server needs a token: make one under "Tokens and links" in its account menu, '
            "and put it in PODFIT_TOKEN, or in a file that PODFIT_TOKEN_FILE names."
        )
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", token.strip()):
        raise InputError(f"{holder} must hold a token and nothing else, as plain UTF-8 text.")
    return token.strip()
