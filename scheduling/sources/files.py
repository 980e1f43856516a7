"""Dumps: files, folders and streams, as people bring them."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Raw

from scheduling.engine.delta import Facts, Objects
from scheduling.engine.errors import InputError
from scheduling.engine.wording import count, listing
from scheduling.sources.documents import Document, documents, read_bytes
from scheduling.sources.intake import Intake, Progress, decode
from scheduling.sources.kinds import KINDS, NODE, POD, Kind
from scheduling.sources.limits import LARGEST_FILE
from scheduling.sources.wire.common import Object

DUMP_COMMAND = "kubectl get nodes,pods,ns,deploy,sts,ds,pvc,pv,sc,csinodes,volumeattachments -A -o json > dump.json"
_IS_LOG = re.compile(r"(^|\.)logs?(\.|$)")
_MENTIONS_OBJECTS = re.compile(rb'(^|[{,])\s*"?(apiVersion|kind|items|metadata)"?\s*:', re.MULTILINE)
_DATA_SUFFIXES = {".json", ".yaml", ".yml"}


@contextmanager
def blaming(name: str, advice: str = "") -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except InputError as error:
        raise InputError(f"Cannot use {name}: {error}. {advice}".strip()) from error


def open_paths(paths: Iterable[str]) -> Iterator[tuple[str, IO[bytes], bool]]:
    """Each file's name and stream, and whether it was only found in a folder."""
    for path in paths:
        if path == "-":
            yield "standard input", sys.stdin.buffer, False
            continue
        root = Path(path)
        found = sorted(each for each in root.rglob("*") if each.is_file()) if root.is_dir() else [root]
        for file in found:
            with blaming(str(file)):
                stream = file.open("rb")
            with stream:
                yield str(file), stream, root.is_dir()


class Dump:
    """Gathers the objects of any number of files into one cluster."""

    def __init__(self, limit: int = LARGEST_FILE, progress: Progress = lambda text: None) -> None:
        self._limit, self._progress = limit, progress
        self._intake = Intake()
        self._names: list[str] = []
        self._listed: set[str] = set()
        self._versions: dict[str, dict[str, str]] = {name: {} for name in KINDS}
        self._passed_over: Counter[str] = Counter()
        self._skipped_files = 0

    @property
    def objects(self) -> Objects:
        return self._intake.objects

    def add_paths(self, paths: Iterable[str]) -> "Dump":
        for name, stream, in_folder in open_paths(paths):
            self.add_file(name, stream, in_folder)
        return self

    def add_file(self, name: str, stream: IO[bytes], in_folder: bool = False) -> None:
        """In a folder, files that are plainly something else are passed over. A broken dump never is."""
        path = Path(name)
        if in_folder and _IS_LOG.search(path.name) and not _DATA_SUFFIXES.intersection(path.suffixes):
            self._skipped_files += 1
            return
        with blaming(name, f"Make a dump with: {DUMP_COMMAND}"):
            data = read_bytes(stream, self._limit)
            if in_folder and not _MENTIONS_OBJECTS.search(data, 0, 4096):
                self._skipped_files += 1
                return
            found = [self._add_document(document) for document in documents(data)]
            if not (in_folder or any(found)):
                raise InputError("it holds no Kubernetes objects")
        self._names.append(name)

    def _add_document(self, document: Document) -> bool:
        listed = KINDS.get(document.item_kind)
        if listed and listed.is_served_as(document.api_version):
            self._listed.add(listed.name)
        elif document.item_kind:
            self._passed_over[document.item_kind] += len(document.items)
            return True
        found, kind = bool(listed), listed
        for position, raw in enumerate(document.items):
            if position % 10_000 == 0:
                self._progress(f"Reading objects: {position:,} of {len(document.items):,}")
            try:
                kind, item = self._identify(raw, listed, kind)
                if kind and item:
                    self._add_object(kind, item)
                    found = True
            except (msgspec.ValidationError, InputError) as error:
                place = f"the document at line {document.line}" if document.line else "the list"
                raise InputError(f"object {position + 1} of {place} is not valid: {error}") from error
        return found or bool(self._passed_over)

    def _identify(self, raw: Raw, listed: Kind | None, likely: Kind | None) -> tuple[Kind | None, Object | None]:
        """Most objects are of the same kind as the one before, and then one pass over their bytes is enough."""
        if listed:
            return listed, decode(listed, raw)
        try:
            if likely and (item := decode(likely, raw)).kind == likely.name and likely.is_served_as(item.api_version):
                return likely, item
        except msgspec.ValidationError:
            pass
        kind = self._kind_of(raw)
        return kind, kind and decode(kind, raw)

    def _kind_of(self, raw: Raw) -> Kind | None:
        header = msgspec.json.decode(raw)
        if not isinstance(header, dict):
            return None
        name = str(header.get("kind") or _kind_by_shape(header))
        kind = KINDS.get(name)
        if kind and kind.is_served_as(str(header.get("apiVersion") or "")):
            return kind
        self._passed_over[name] += bool(name)
        return None

    def _add_object(self, kind: Kind, item: Object) -> None:
        meta, versions = item.metadata, self._versions[kind.name]
        if not meta.name:
            raise InputError(f"this {kind.name} has no name, so the file may be cut short")
        if kind is POD and not item.spec.containers:  # type: ignore[attr-defined]
            raise InputError(f"the pod {meta.key} has no containers, so the file may be cut short")
        self._listed.add(kind.name)
        # Of two copies of an object, the later version counts, whichever file came first.
        key, version = kind.key(meta), meta.resource_version.zfill(20)
        if version >= versions.get(key, ""):
            versions[key] = version
            self._intake.add(kind, item)

    def facts(self) -> Facts:
        """Checks that the files came to a cluster, and says what they leave unknown."""
        if not self.objects.nodes:
            files = listing(self._names) or "that folder"
            raise InputError(
                f"There are no nodes in {files}, so there is nothing to judge. Make a dump with: {DUMP_COMMAND}"
            )
        namespaces = {profile.namespace for profile in self.objects.profiles.values()}
        partial = ""
        if POD.name not in self._listed:
            partial = "the dump has no pods"
        elif len(namespaces) == 1:
            partial = f"the dump has pods of namespace {namespaces.pop()} only"
        unknown = {name: "the dump has none" for name in KINDS if name not in self._listed}
        return Facts(unknown=unknown, partial_pods=partial)

    def summary(self) -> str:
        others = sum(len(self._versions[name]) for name in KINDS if name not in (NODE.name, POD.name))
        read = [count(len(self.objects.nodes), "node"), count(len(self.objects.pods), "pod")]
        text = f"Read {listing(read + [count(others, 'other object')] * bool(others))} from {count(len(self._names), 'file')}."
        passed = [f"{number:,} {kind}" for kind, number in self._passed_over.most_common() if number]
        passed[:0] = [count(self._skipped_files, "other file")] * bool(self._skipped_files)
        return f"{text} Passed over {listing(passed, 6)}." if passed else text


def _kind_by_shape(item: dict[str, Any]) -> str:
    """Some collectors write objects that say nowhere what they are."""
    spec, status = item.get("spec"), item.get("status")
    if isinstance(spec, dict) and "containers" in spec:
        return POD.name
    return NODE.name if isinstance(status, dict) and "nodeInfo" in status else ""
