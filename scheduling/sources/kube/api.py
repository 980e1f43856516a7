"""Read-only calls to a Kubernetes API server: GET is the only method here."""

import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import msgspec
import urllib3
from msgspec import Raw, Struct

from scheduling.engine.errors import InputError
from scheduling.sources.kube.connection import Connection, connect
from scheduling.sources.kube.target import ClusterError, Target
from scheduling.sources.wire.decoding import decode_at_any_depth
from scheduling.sources.wire.kinds import Kind

_CONNECT_SECONDS = 10
WATCH_SECONDS = 20
_CHECK_PROXY = "check proxy-url, or else HTTPS_PROXY and NO_PROXY."
METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"


class Forbidden(ClusterError):
    pass


class NotServed(ClusterError):
    pass


class Faulty(ClusterError):
    """The server answered, but with an error of its own."""


class Expired(ClusterError):
    """The server no longer has the version that a continue token or a watch asked for."""


class WatchEvent(Struct):
    type: str
    object: Raw


class _Version(Struct, rename="camel"):
    git_version: str


class Api:
    def __init__(self, target: Target, timeout: float = 60) -> None:
        self._timeout = timeout
        self._lock = threading.Lock()
        self._connection = connect(target, timeout)
        self._is_unused = True
        self._renewal_failure: Exception | None = None

    @property
    def server(self) -> str:
        return urlsplit(self._connection.url).netloc

    def version(self) -> str:
        """Empty where it may not be read."""
        with self.explaining("its version"):
            try:
                answer = self.get("/version", "its version", timeout=min(self._timeout, _CONNECT_SECONDS * 2))
            except Forbidden:
                return ""
            return msgspec.json.decode(answer.data, type=_Version).git_version

    def watch(self, kind: Kind, version: str, longest_seconds: int = WATCH_SECONDS) -> Iterator[WatchEvent]:
        """Ends cleanly after a short while, so that silence can be told from a dead connection."""
        seconds = max(1, min(longest_seconds, int(self._timeout)))
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
            "fieldSelector": kind.field_selector,
        }
        with self.explaining(kind.resource):
            accept = METADATA_ONLY.format("") if kind.metadata_only else ""
            response = self.get(kind.path, kind.resource, query, accept, seconds + min(self._timeout, _CONNECT_SECONDS))
            try:
                for line in response:
                    event = decode_at_any_depth(line, WatchEvent)
                    if event.type == "ERROR":
                        raise Expired(f"The watch of {kind.resource} was ended by the API server.")
                    yield event
            except BaseException:
                response.close()
                raise

    def get(
        self, path: str, what: str, query: dict[str, str] | None = None, accept: str = "", timeout: float = 0
    ) -> urllib3.BaseHTTPResponse:
        connection = self._connection
        # What was only just issued is tried once, whatever the clocks say: renewing can mean a prompt.
        if time.time() >= connection.renew_at and not self._is_unused:
            # A file may be half written just now. If the old credential has run out, the 401 brings the error back.
            with suppress(InputError):
                connection = self._renewed(connection)
        self._is_unused = False
        response = self._send(connection, path, query or {}, accept, timeout or self._timeout)
        if response.status == 401:
            # Tokens expire: a token file or a plugin may have a newer one.
            response.drain_conn()
            response = self._send(self._renewed(connection), path, query or {}, accept, timeout or self._timeout)
        if response.status != 200:
            response.drain_conn()
            raise self._refusal(response.status, what)
        return response

    def _renewed(self, stale: Connection) -> Connection:
        """Of the threads that find a credential stale together, one renews it, and all share the outcome."""
        earlier_failure = self._renewal_failure
        with self._lock:
            if self._renewal_failure and self._renewal_failure is not earlier_failure:
                raise self._renewal_failure
            if self._connection is stale:
                try:
                    self._connection = _reconnect(stale, self._timeout)
                except (ClusterError, InputError) as error:
                    self._renewal_failure = error
                    raise
            return self._connection

    def _send(
        self, connection: Connection, path: str, query: dict[str, str], accept: str, timeout: float
    ) -> urllib3.BaseHTTPResponse:
        headers = connection.headers | {"Accept": accept or "application/json", "User-Agent": "podfit"}
        retries = urllib3.Retry(
            total=6,
            connect=1,
            read=False,
            other=0,
            redirect=False,
            status_forcelist=(429,),
            backoff_factor=0.25,
            raise_on_status=False,
            retry_after_max=int(self._timeout),
        )
        response: urllib3.BaseHTTPResponse = connection.pool.request(
            "GET",
            connection.url + path,
            fields={name: value for name, value in query.items() if value},
            headers=headers,
            timeout=urllib3.Timeout(connect=min(timeout, _CONNECT_SECONDS), read=timeout),
            retries=retries,
            redirect=False,
            preload_content=False,
        )
        return response

    def _refusal(self, status: int, what: str) -> ClusterError:
        server = f"The API server at {self.server}"
        impersonated = self._connection.impersonated
        match status:
            case 301 | 302 | 303 | 307 | 308:
                return ClusterError(f"{server} redirects ({status}), which podfit does not follow: check its address.")
            case 401 if self._connection.url.startswith("http://"):
                return ClusterError(f"{server} wants credentials (401), which are never sent to http://: use https://.")
            case 403 if impersonated:
                return Forbidden(
                    f"{server} forbids reading {what} as {impersonated} (403): "
                    "grant impersonate to the kubeconfig's user, and list and watch to that one."
                )
            case 407:
                return ClusterError(f"The proxy for {self.server} refused its credentials (407): {_CHECK_PROXY}")
            case 401:
                return ClusterError(f"{server} refused the credentials (401): they may have expired, so sign in again.")
            case 403:
                return Forbidden(
                    f"{server} forbids reading {what} (403): grant list and watch on them, in all namespaces."
                )
            case 404:
                return NotServed(f"{server} does not serve {what} (404): check the server address in the kubeconfig.")
            case 410:
                return Expired(f"{server} kept expiring the list of {what} (410): try again when it is less busy.")
            case 429:
                return ClusterError(f"{server} is overloaded (429), and stayed so through several tries: try later.")
        return Faulty(f"{server} answered {status} when asked for {what}: check its health, and try again.")

    @contextmanager
    def explaining(self, what: str) -> Iterator[None]:
        server = f"the API server at {self.server}"
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ClusterError(_network_problem(error, server, what, is_proxied=self._connection.is_proxied)) from error
        except (msgspec.DecodeError, UnicodeError) as error:
            problem = f"The answer of {server} for {what} was cut short or is not Kubernetes': check any proxy between."
            raise ClusterError(problem) from error


def _reconnect(stale: Connection, timeout: float) -> Connection:
    fresh = connect(stale.target, timeout)
    # A list or a watch must not go on in what may be another cluster.
    if fresh.url != stale.url:
        raise ClusterError(f"Context {stale.target.context} was moved to another server: try again.")
    return fresh


def _network_problem(error: BaseException, server: str, what: str, *, is_proxied: bool) -> str:
    errors = urllib3.exceptions
    match error.reason if isinstance(error, errors.MaxRetryError) else error:
        case errors.SSLError(args=(ssl.SSLCertVerificationError() as cause,)):
            return (
                f"Cannot trust the certificate of {server} ({cause.verify_message.rstrip('.')}): "
                "check the kubeconfig's server and certificate authority."
            )
        case errors.SSLError():
            return f"Cannot set up TLS with {server}: check the kubeconfig's server, certificates and key."
        case errors.ReadTimeoutError():
            return f"No answer in time from {server} when asked for {what}: check its health."
        case errors.ProtocolError() | errors.DecodeError():
            return f"The connection to {server} broke while reading {what}: check the network, and try again."
        # http.client tells the status of a refused tunnel only in words. A test pins them, with a real proxy.
        case errors.ProxyError() if "failed: 407" in str(error):
            return f"Cannot reach {server}, as the proxy refused its credentials (407): {_CHECK_PROXY}"
        case _ if is_proxied:
            return f"Cannot reach {server} through the proxy: {_CHECK_PROXY}"
        case errors.NameResolutionError():
            return f"Cannot reach {server}, whose name does not resolve: check the kubeconfig, and your DNS or VPN."
    return f"Cannot reach {server}: check that it is up, and your network or VPN."
