"""Runs a kubeconfig's credential plugin."""

import json
import os
import subprocess
import sys
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from scheduling.sources.kube.kubeconfig_entries import ClusterEntry, Plugin
from scheduling.sources.kube.target import ClusterError

_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"
_STDIN = 0
_SECONDS_FOR_A_PERSON = 600
_ADVICE = "run kubectl get nodes to see why, and sign in again."
_terminal = threading.Lock()


class PluginCredential(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, Meta(tz=True)] | None = None


class _Answer(Struct, rename="camel"):
    status: PluginCredential
    api_version: str = ""


def run_plugin(plugin: Plugin, cluster: ClusterEntry, timeout: float) -> PluginCredential:
    with _turn_at_the_terminal(plugin, timeout) as interactive:
        if plugin.interactive_mode == "Always" and not interactive:
            raise _failure(plugin, "needs a terminal (interactiveMode: Always)", "run podfit at one.")
        if interactive:
            timeout = max(timeout, _SECONDS_FOR_A_PERSON)
        printed = _run(plugin, cluster, timeout, interactive=interactive)
    try:
        answer = msgspec.json.decode(printed, type=_Answer)
    except msgspec.DecodeError, UnicodeError:
        raise _failure(plugin, "printed no credential") from None
    credential = answer.status
    if bool(credential.client_certificate_data) != bool(credential.client_key_data):
        raise _failure(plugin, "printed only one of a certificate and its key")
    if not (credential.token or credential.client_certificate_data):
        raise _failure(plugin, "printed no credential")
    if answer.api_version != plugin.api_version:
        raise _failure(plugin, f"did not answer in {plugin.api_version}")
    return credential


def _failure(plugin: Plugin, problem: str, advice: str = _ADVICE) -> ClusterError:
    """Never holds what the plugin printed: this text is stored, and shown on pages."""
    return ClusterError(f"The credential plugin {plugin.command} {problem}: {advice}")


@contextmanager
def _turn_at_the_terminal(plugin: Plugin, timeout: float) -> Iterator[bool]:
    """Whether the plugin may prompt. Those of several clusters take turns, or one would read another's password."""
    if plugin.interactive_mode == "Never" or not _has_terminal() or not _terminal.acquire(timeout=timeout):
        yield False
        return
    try:
        yield True
    finally:
        _terminal.release()


def _has_terminal() -> bool:
    """A background job has none: reading would stop all of its processes."""
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return os.isatty(_STDIN)


def _run(plugin: Plugin, cluster: ClusterEntry, timeout: float, *, interactive: bool) -> bytes:
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # A person must see "open this address to sign in". A log must not.
            stderr=None if interactive or sys.stderr.isatty() else subprocess.DEVNULL,
            timeout=timeout,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise _failure(plugin, f"did not finish within {timeout:g} s") from None
    except subprocess.CalledProcessError as error:
        raise _failure(plugin, f"failed with exit code {error.returncode}") from None
    except OSError as error:
        hint = " ".join(plugin.install_hint.split())
        raise _failure(plugin, f"could not be started ({error.strerror})", hint or _ADVICE) from None
    return done.stdout


def _cluster_info(cluster: ClusterEntry) -> dict[str, Any]:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(cluster.authority()).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((entry.extension for entry in cluster.extensions if entry.name == _CONFIG_EXTENSION), None)
    return {name: value for name, value in info.items() if value} | {"config": config}
