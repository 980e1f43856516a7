"""From a kubeconfig, or a pod's service account, to all that a request needs."""

from pathlib import Path
from urllib.parse import urlsplit

import urllib3
from msgspec import Struct
from msgspec.structs import replace
lazy from kubernetes.config import ConfigException
lazy from kubernetes.config.incluster_config import InClusterConfigLoader

from scheduling.engine.errors import InputError
from scheduling.sources.kube.identity import credential_for, impersonation_headers
from scheduling.sources.kube.kubeconfig import ADVICE
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry, UserEntry
from scheduling.sources.kube.proxies import is_loopback, proxy_for
from scheduling.sources.kube.target import Target
from scheduling.sources.kube.transport import pool_for

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Connection(Struct):
    target: Target  # names its context, so that it stays the same when the current one changes
    url: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    renew_at: float  # Unix time
    is_proxied: bool
    impersonated: str


def connect(target: Target, timeout: float) -> Connection:
    target = replace(target, context=target.required_context())
    config = target.read()
    if target.context not in config.contexts:
        return _from_inside(target, timeout)
    try:
        return _open(target, config.cluster_of(target.context), config.user_of(target.context), timeout)
    except InputError as error:
        cause = str(error)
    except FileNotFoundError as error:
        cause = f"the file {error.filename} does not exist"
    except OSError as error:
        cause = f"the file {error.filename} cannot be read ({error.strerror})"
    except ValueError, urllib3.exceptions.HTTPError:
        # Their own text can quote an address, password and all.
        cause = "its cluster or user entry is not valid"
    raise InputError(f"Context {target.context} cannot be used: {cause}. {ADVICE}")


def _from_inside(target: Target, timeout: float) -> Connection:
    # Outside a pod the client is of no use: it reads a kubeconfig by other rules than kubectl.
    token_file = str(SERVICE_ACCOUNT / "token")
    loader = InClusterConfigLoader(token_file, str(SERVICE_ACCOUNT / "ca.crt"))
    try:
        loader.load_and_set()
        cluster = ClusterEntry(loader.host, certificate_authority=loader.ssl_ca_cert)
        return _open(target, cluster, UserEntry(token_file=token_file), timeout)
    except ConfigException, OSError:
        problem = "This pod has no service account token: set automountServiceAccountToken, or pass --kubeconfig."
    except (InputError, ValueError) as error:
        problem = f"This pod's own cluster cannot be used: {error}."
    raise InputError(problem)


def _open(target: Target, cluster: ClusterEntry, user: UserEntry, timeout: float) -> Connection:
    cluster.check()
    user.check()
    address = urlsplit(cluster.server)
    proxy = proxy_for(cluster)
    headers = urllib3.HTTPHeaderDict(impersonation_headers(user))
    if proxy and proxy.scheme.startswith("http") and not cluster.uses_tls and len(headers.items()) > len(headers):
        # urllib3 would join the repeated headers, into the name of one group.
        raise InputError("podfit cannot send several as-groups or extras through a proxy to an http:// server")
    credential = credential_for(target, cluster, user, timeout)
    if credential.authorization:
        headers["Authorization"] = credential.authorization
    # Compression pays on a network, and only costs the server time on loopback.
    if not cluster.disable_compression and (proxy or not is_loopback(address.hostname or "")):
        headers["Accept-Encoding"] = "gzip"
    return Connection(
        target=target,
        url=f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}",
        pool=pool_for(cluster, proxy, credential.certificate_and_key),
        headers=headers,
        renew_at=credential.renew_at,
        is_proxied=bool(proxy),
        impersonated=user.as_user,
    )
