"""Kubeconfig files, merged as kubectl merges them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from scheduling.sources.config_files import read_config

ADVICE = "Check it with kubectl config view."
Settings = dict[str, Any]

_PATH_SETTINGS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    name: str
    context: Context = field(default_factory=Context)
    cluster: Settings = {}
    user: Settings = {}


class _File(Struct, rename="kebab"):
    current_context: str = ""
    contexts: list[_Entry] = []
    clusters: list[_Entry] = []
    users: list[_Entry] = []


class Kubeconfig(Struct):
    current_context: str = ""
    contexts: dict[str, Context] = {}
    clusters: dict[str, Settings] = {}
    users: dict[str, Settings] = {}


def read_kubeconfig(paths: Iterable[Path]) -> Kubeconfig:
    """The first file to give a name or a current context decides it. Files that do not exist are passed over."""
    merged = Kubeconfig()
    for path in filter(os.path.exists, paths):
        folder = path.absolute().parent
        for file in read_config(path, _File, "kubeconfig", ADVICE):
            merged.current_context = merged.current_context or file.current_context
            for entry in file.contexts:
                merged.contexts.setdefault(entry.name, entry.context)
            for entry in file.clusters:
                merged.clusters.setdefault(entry.name, _anchored(entry.cluster, folder))
            for entry in file.users:
                merged.users.setdefault(entry.name, _anchored(entry.user, folder))
    return merged


def _anchored(settings: Settings, folder: Path) -> Settings:
    """Without its empty settings, and with relative paths taken from the folder of the file that holds them."""
    present = {name: value for name, value in settings.items() if value != ""}
    plugin = present.get("exec")
    # A command with no slash is looked for on PATH.
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        present["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
    return present | {name: str(folder / str(present[name])) for name in _PATH_SETTINGS if name in present}
