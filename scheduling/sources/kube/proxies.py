"""Which proxy leads to an API server, by Go's rules. Python's differ on loopback, CIDR ranges and leading dots."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

from scheduling.engine.errors import InputError
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry

_SCHEMES = ("http", "https", "socks5", "socks5h")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(cluster: ClusterEntry) -> SplitResult | None:
    if cluster.proxy_url:
        return _parsed(cluster.proxy_url, "its proxy-url")
    server = urlsplit(cluster.server)
    name = f"{server.scheme.upper()}_PROXY"
    proxy = _variable(name)
    if not proxy or _is_exempt(server):
        return None
    return _parsed(proxy if "://" in proxy else f"http://{proxy}", name)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parsed(proxy: str, source: str) -> SplitResult:
    try:
        address = urlsplit(proxy)
        if address.scheme in _SCHEMES and address.hostname and address.port != 0:
            return address
    except ValueError:
        pass
    raise InputError(f"{source} is not an http://, https:// or socks5:// address")


def _is_exempt(server: SplitResult) -> bool:
    host = server.hostname or ""
    port = server.port or _DEFAULT_PORTS[server.scheme]
    entries = [entry.strip() for entry in _variable("NO_PROXY").lower().split(",")]
    return is_loopback(host) or any(_covers(entry, host, port) for entry in entries if entry)


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    # A bare IPv6 address can end in what looks like a port.
    if entry.count(":") == 1 or "]:" in entry:
        entry = entry.removesuffix(f":{port}")
    try:
        address = ip_address(host)
    except ValueError:
        return _covers_name(entry, host)
    try:
        return address in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False


def _covers_name(entry: str, host: str) -> bool:
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return host == entry or host.endswith(f".{entry}")
