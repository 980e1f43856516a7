"""The pool of connections to one API server: its TLS, and any proxy."""

import re
import ssl
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import SplitResult

import urllib3
lazy from urllib3.contrib.socks import SOCKSProxyManager

from scheduling.engine.errors import InputError
from scheduling.sources.kube.identity import basic_authorization
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry

_CONNECTIONS = 32
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


def pool_for(cluster: ClusterEntry, proxy: SplitResult | None, certificate_and_key: bytes) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": _CONNECTIONS}
    if cluster.uses_tls:
        options["ssl_context"] = _server_context(cluster, certificate_and_key)
        options["server_hostname"] = cluster.tls_server_name or None
    if cluster.insecure_skip_tls_verify:
        options["cert_reqs"] = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if not proxy:
        return urllib3.PoolManager(**options)
    if proxy.scheme.startswith("socks5"):
        # With the h, the proxy resolves the server's name, as it does for kubectl.
        return SOCKSProxyManager(f"socks5h://{proxy.netloc}", **options)
    if authorization := basic_authorization(proxy):
        options["proxy_headers"] = {"Proxy-Authorization": authorization}
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = _trusting(cluster)
        options["proxy_ssl_context"].load_default_certs()
    return urllib3.ProxyManager(f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}", **options)


def _server_context(cluster: ClusterEntry, certificate_and_key: bytes) -> ssl.SSLContext:
    context = _trusting(cluster)
    if certificate_and_key:
        # OpenSSL takes a key only from a file. This one is private, and gone at once.
        with NamedTemporaryFile() as file:
            file.write(certificate_and_key)
            file.flush()
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError:
                raise InputError("its client certificate and key are not a matching, unencrypted PEM pair") from None
    return context


def _trusting(cluster: ClusterEntry) -> ssl.SSLContext:
    """The cluster's authority alone, or else the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go, an authority need not be a root, and a common name is not a host name.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif cluster.certificate_authority or cluster.certificate_authority_data:
        # A bundle's comments may have letters that the ssl module refuses.
        certificates = b"\n".join(_CERTIFICATE.findall(cluster.authority()))
        try:
            context.load_verify_locations(cadata=certificates.decode())
        except ssl.SSLError, ValueError:
            raise InputError("its certificate authority is not a PEM certificate") from None
    else:
        context.load_default_certs()
    return context
