"""Every field of a kubeconfig's cluster and user, and the combinations that kubectl refuses."""

from base64 import b64decode
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct, field

from scheduling.engine.errors import InputError

_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_REPLACED_PROVIDERS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


class Extension(Struct):
    name: str
    extension: Any = None


class ClusterEntry(Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []

    def check(self) -> None:
        address = urlsplit(self.server)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise InputError("its cluster has no server address that starts with https://")
        if self.uses_tls and self.insecure_skip_tls_verify and self.authority():
            raise InputError("its cluster has both a certificate authority and insecure-skip-tls-verify")

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.server).scheme == "https"

    def authority(self) -> bytes:
        return _file_or_data("certificate-authority", self.certificate_authority, self.certificate_authority_data)


class Variable(Struct):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel"):
    command: str
    api_version: str = ""
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""

    def check(self) -> None:
        if self.api_version not in _PLUGIN_VERSIONS:
            raise InputError(f"its exec entry needs the apiVersion {' or '.join(_PLUGIN_VERSIONS)}")
        if self.api_version.endswith("/v1") and not self.interactive_mode:
            raise InputError("its exec entry needs an interactiveMode: Never, IfAvailable or Always")


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}

    def check(self) -> None:
        if self.name != "oidc":
            plugin = _REPLACED_PROVIDERS.get(self.name, "its provider's credential plugin")
            raise InputError(f"kubectl has no auth-provider {self.name!r}, so it needs an exec entry for {plugin}")


class UserEntry(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    plugin: Plugin | None = field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    def check(self) -> None:
        if (self.token or self.token_file) and (self.username or self.password):
            raise InputError("its user has both a token and a username or password")
        if self.plugin and self.auth_provider:
            raise InputError("its user has both exec and auth-provider")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise InputError("its user has as-uid, as-groups or as-user-extra without as")
        if self.plugin:
            self.plugin.check()
        if self.auth_provider:
            self.auth_provider.check()

    def certificate_and_key(self) -> bytes:
        certificate = _file_or_data("client-certificate", self.client_certificate, self.client_certificate_data)
        if not certificate:
            return b""
        key = _file_or_data("client-key", self.client_key, self.client_key_data)
        if not key:
            raise InputError("its user has a client certificate without a client-key")
        return certificate + b"\n" + key


def _file_or_data(setting: str, path: str, data: str) -> bytes:
    if path and data:
        raise InputError(f"it has both {setting} and {setting}-data")
    if path:
        return Path(path).read_bytes()
    try:
        return b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InputError(f"its {setting}-data is not base64") from None
