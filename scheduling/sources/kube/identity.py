"""Who podfit is to an API server: the credential that kubectl would choose, and whom it impersonates."""

import math
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.sources.kube.exec_plugin import PluginCredential, run_plugin
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry, UserEntry
from scheduling.sources.kube.target import Target
lazy from scheduling.sources.kube.oidc_login import id_token

_REREAD_FILES_SECONDS = 60


class Credential(Struct):
    authorization: str = ""
    certificate_and_key: bytes = b""
    renew_at: float = math.inf  # Unix time


def credential_for(target: Target, cluster: ClusterEntry, user: UserEntry, timeout: float) -> Credential:
    in_address = basic_authorization(urlsplit(cluster.server))
    # A user's credentials never travel in the clear.
    if not cluster.uses_tls:
        return Credential(in_address)
    credential = Credential(in_address or _written_authorization(user), user.certificate_and_key())
    if user.token_file or user.client_certificate:
        credential.renew_at = time.time() + _REREAD_FILES_SECONDS
    if user.auth_provider and not credential.authorization:
        token, renew_at = id_token(target, timeout)
        return Credential(_bearer(token), credential.certificate_and_key, min(renew_at, credential.renew_at))
    if user.plugin and not (credential.authorization or credential.certificate_and_key):
        return _from_plugin(run_plugin(user.plugin, cluster, timeout))
    return credential


def basic_authorization(address: SplitResult) -> str:
    """For the `user:password@` of an address, if it has one."""
    if address.username is None:
        return ""
    return _basic(unquote(address.username), unquote(address.password or ""))


def impersonation_headers(user: UserEntry) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise InputError("its as, as-uid, as-groups or as-user-extra has a control character")
    # http.client writes Latin-1, and the API server reads UTF-8.
    return [(name, value.encode().decode("latin-1")) for name, value in headers if value]


def _written_authorization(user: UserEntry) -> str:
    if user.username:
        return _basic(user.username, user.password)
    return _bearer(_token(user))


def _token(user: UserEntry) -> str:
    """The file comes first, since it is what gets renewed."""
    if not user.token_file:
        return user.token
    if user.token:
        with suppress(OSError):
            return _read_token(user.token_file) or user.token
        return user.token
    if token := _read_token(user.token_file):
        return token
    raise InputError(f"the file {user.token_file} is empty")


def _read_token(path: str) -> str:
    return Path(path).read_text("utf-8-sig", errors="replace").strip()


def _from_plugin(given: PluginCredential) -> Credential:
    credential = Credential(_bearer(given.token))
    if given.client_certificate_data:
        credential.certificate_and_key = f"{given.client_certificate_data}\n{given.client_key_data}".encode()
    if given.expiration_timestamp:
        credential.renew_at = given.expiration_timestamp.timestamp()
    return credential


def _basic(name: str, password: str) -> str:
    return "Basic " + b64encode(f"{name}:{password}".encode()).decode()


def _bearer(token: str) -> str:
    token = token.strip()
    # http.client would quote a header that it refuses.
    if not (token.isascii() and token.isprintable()):
        raise InputError("its token has characters that no token has")
    return f"Bearer {token}" if token else ""
