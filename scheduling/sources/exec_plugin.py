"""Runs a kubeconfig's credential plugin. The client's own runner has no timeout, and only logs a failure."""

import json
import os
import subprocess
import sys
from base64 import b64encode

import msgspec
from msgspec import Struct

from scheduling.sources.kubeconfig import Settings

_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class PluginFailed(Exception):
    """Never holds what the plugin printed: this text is stored, and shown on pages."""


class _Variable(Struct):
    name: str
    value: str


class _Plugin(Struct, rename="camel"):
    command: str
    api_version: str = ""
    args: list[str] = []
    env: list[_Variable] = []
    provide_cluster_info: bool = False


class _Credential(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Answer(Struct):
    status: _Credential


def run_plugin(settings: Settings, cluster: Settings, timeout: float) -> Settings:
    """The credential that it gives, as a kubeconfig's user would hold it."""
    plugin = msgspec.convert(settings, _Plugin)
    spec: Settings = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {each.name: each.value for each in plugin.env}
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # A person must see "open this address to sign in". A log must not.
            stderr=None if sys.stderr.isatty() else subprocess.DEVNULL,
            timeout=timeout,
            check=True,
        )
        if user := _as_user(msgspec.json.decode(done.stdout, type=_Answer).status):
            return user
        problem = "printed no credential"
    except subprocess.TimeoutExpired:
        problem = f"did not finish within {timeout:g} s"
    except subprocess.CalledProcessError as error:
        problem = f"failed with exit code {error.returncode}"
    except OSError as error:
        problem = f"could not be started ({error.strerror})"
    except (msgspec.DecodeError, UnicodeError):
        problem = "printed no credential"
    raise PluginFailed(f"The credential plugin {plugin.command} {problem}")


def _cluster_info(cluster: Settings) -> Settings:
    extensions = {each["name"]: each["extension"] for each in cluster.get("extensions", ())}
    info = {name: value for name, value in cluster.items() if name != "extensions"}
    return info | {"config": extensions.get(_CONFIG_EXTENSION)}


def _as_user(credential: _Credential) -> Settings:
    user = {
        "token": credential.token,
        "client-certificate-data": b64encode(credential.client_certificate_data.encode()).decode(),
        "client-key-data": b64encode(credential.client_key_data.encode()).decode(),
    }
    return {name: value for name, value in user.items() if value}
