"""Kubeconfig files, merged as kubectl merges them."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from scheduling.engine.errors import InputError
from scheduling.sources.files.config_files import read_config
from scheduling.sources.kube.kubeconfig_entries import ClusterEntry, UserEntry
from scheduling.sources.wire.decoding import describe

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
    files: list[Path] = []
    user_files: dict[str, Path] = {}

    def cluster_of(self, context: str) -> ClusterEntry:
        return _typed(self.clusters.get(self.contexts[context].cluster, {}), ClusterEntry, "cluster")

    def user_of(self, context: str) -> UserEntry:
        name = self.contexts[context].user
        if name and name not in self.users and self.cluster_of(context).uses_tls:
            raise InputError(f"the kubeconfig has no user {name}")
        return _typed(self.users.get(name, {}), UserEntry, "user")


def _typed[T](settings: Settings, shape: type[T], title: str) -> T:
    """An entry is read only when it is used, so that a broken one spoils no other context."""
    try:
        return msgspec.convert(settings, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"in its {title} entry, {describe(error)}") from None


def read_kubeconfig(paths: Iterable[Path]) -> Kubeconfig:
    """The first file to give a name or a current context decides it. Files that do not exist are passed over."""
    merged = Kubeconfig()
    existing = [path.absolute() for path in paths if os.path.exists(path)]  # noqa: PTH110
    for path in dict.fromkeys(existing):
        merged.files.append(path)
        folder = path.parent
        for file in read_config(path, _File, "kubeconfig", ADVICE):
            _refuse_repeated_names(file, path)
            merged.current_context = merged.current_context or file.current_context
            for entry in file.contexts:
                merged.contexts.setdefault(entry.name, entry.context)
            for entry in file.clusters:
                merged.clusters.setdefault(entry.name, _anchored(entry.cluster, folder))
            for entry in file.users:
                merged.users.setdefault(entry.name, _anchored(entry.user, folder))
                merged.user_files.setdefault(entry.name, path)
    return merged


def _refuse_repeated_names(file: _File, path: Path) -> None:
    for section, entries in (("contexts", file.contexts), ("clusters", file.clusters), ("users", file.users)):
        for name, count in Counter(entry.name for entry in entries).items():
            if count > 1:
                raise InputError(f"The kubeconfig {path} has {count} {section} named {name}: keep one.")


def _anchored(settings: Settings, folder: Path) -> Settings:
    """Without its empty settings, and with relative paths taken from the folder of the file that holds them."""
    present = {name: value for name, value in settings.items() if value != ""}
    plugin = present.get("exec")
    # A command with no slash is looked for on PATH.
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        present["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
    return present | {name: str(folder / str(present[name])) for name in _PATH_SETTINGS if name in present}
