"""Dumps: files, folders, archives and streams, as people bring them."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nlargest
from operator import itemgetter
from pathlib import PurePath
from typing import IO, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.unreadable import describe_unreadable, unreadable_among
from scheduling.engine.model.delta import Facts, Objects
from scheduling.engine.model.records import Flaw
from scheduling.engine.wording import count, listing
from scheduling.sources.files.archives import check_unpacked, files_in_archive, is_archive
from scheduling.sources.files.documents import Document, UnrenderedTemplate, documents
from scheduling.sources.files.own_dumps import is_own_dump, read_own_dump
from scheduling.sources.files.provenance import is_hand_written, type_of
from scheduling.sources.files.streams import (
    as_text,
    blaming,
    is_named_as_data,
    open_paths,
    peek,
    read_bytes,
    read_unzipped,
)
from scheduling.sources.limits import LARGEST_FILE
from scheduling.sources.wire.common import Object
from scheduling.sources.wire.decoding import UNDECODABLE, describe
from scheduling.sources.wire.intake import Intake, Progress, decode, read_in_part
from scheduling.sources.wire.kinds import KINDS, NAMESPACE, NODE, POD, Kind, kind_meant
from scheduling.sources.wire.nodes import Node, heartbeat
from scheduling.sources.wire.pods import Pod

DUMP_COMMAND = (
    "kubectl get nodes,pods,ns,deploy,rs,sts,ds,jobs,cj,pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,"
    "volumeattachments,runtimeclasses,mutatingwebhookconfigurations,quota,limits,pc,svc,pdb,events"
    " -A -o json > dump.json"
)
_OBJECT_KEY = rb"""(apiVersion|kind|items|metadata)["']?\s*+:"""
_MENTIONS_OBJECTS = re.compile(_OBJECT_KEY)
_STARTS_WITH_OBJECTS = re.compile(rb"""(#[^\n]*+|[-\s\[{"'])*+""" + _OBJECT_KEY)
_NAMED_AS_LOG = re.compile(r"(^|\.)logs?(\.|$)")
_NAMED_AS_ESSENTIAL = re.compile(r"(.*_)?(nodes|pods)\.\w+(\.gz)?")
_OBJECTS_BETWEEN_REPORTS = 10_000
_COUNTED_APART = ("nodes", "pods", "shapes")
_MOST_POD_VERSIONS = 500
_NO_NAME = "it has no name"
_NO_CONTAINERS = "it has no containers"
# Versions are padded with zeros to this length, so that they compare as numbers do.
_VERSION_DIGITS = 20
_NUMERIC_VERSION = re.compile(f"[0-9]{{{_VERSION_DIGITS}}}")


class Advice(NamedTuple):
    """What to do next, in the terms of the place where the files were handed over."""

    for_no_dump: str
    for_a_manifest: str


_AT_A_TERMINAL = Advice(f"Make a dump with podfit dump, or with: {DUMP_COMMAND}", "judge a manifest with explain -f")


class Dump:
    """Gathers the objects of any number of files into one cluster."""

    def __init__(
        self, limit: int = LARGEST_FILE, progress: Progress = lambda text: None, advice: Advice = _AT_A_TERMINAL
    ) -> None:
        self._limit = limit
        self._progress = progress
        self._advice = advice
        self._found_bytes = 0  # read from the files of folders and archives, once unzipped
        self._intake = Intake()
        self._heartbeat = 0
        self._own_facts: Facts | None = None  # where one of the files is from podfit dump
        self._sources: list[str] = []
        self._listed: set[str] = set()
        self._versions: dict[str, dict[str, str]] = {name: {} for name in KINDS}
        self._pod_lists = 0
        self._is_from_cluster_info = False
        self._other_kinds: Counter[str] = Counter()
        self._hand_written: dict[str, bytes] = {}  # by name, the files of a folder that no API server wrote
        self._has_served_nodes = False
        self._likely_kind: Kind | None = None  # that of the item before
        self._last_flaw: Flaw | None = None
        self._files_read = 0
        self._files_passed_over = 0

    @property
    def objects(self) -> Objects:
        return self._intake.objects

    def versions(self) -> dict[str, int]:
        """The resourceVersions that tell an older dump from this one: each node's, and the newest pods'."""
        pods = nlargest(_MOST_POD_VERSIONS, self._versions[POD.name].items(), key=itemgetter(1))
        versions = [*self._versions[NODE.name].items(), *pods]
        numbers = {key: int(padded) for key, padded in versions if _NUMERIC_VERSION.fullmatch(padded)}
        return {key: number for key, number in numbers.items() if number}

    def add_paths(self, paths: Iterable[str]) -> Dump:
        for path in paths:
            for name, stream, in_folder in open_paths([path]):
                self.add_file(name, stream, in_folder=in_folder)
            # A file has been noted by now, and a folder has not.
            if path != "-" and self._sources[-1:] != [path]:
                self._sources.append(path)
        self._settle_hand_written()
        return self

    def add_files(self, files: Iterable[tuple[str, IO[bytes]]]) -> Dump:
        for name, stream in files:
            self.add_file(name, stream)
        self._settle_hand_written()
        return self

    def _settle_hand_written(self) -> None:
        """Beside a real dump such files are manifests, of things that need not exist. Alone, they are the dump."""
        if self._has_served_nodes:
            return
        for name, data in self._hand_written.items():
            with blaming(name, self._advice.for_no_dump):
                self._count_file(is_dump=self._add_text(data))
        self._hand_written.clear()

    def add_file(self, name: str, stream: IO[bytes], *, in_folder: bool = False) -> None:
        """In a folder, files that are plainly something else are passed over. A broken dump never is."""
        self._progress(f"Reading {name}")
        with blaming(name, self._advice.for_no_dump):
            if in_folder:
                self._add_found_file(name, stream)
                return
            data, zipped_size = read_unzipped(stream, self._limit)
            self._sources.append(name)
            if not is_archive(data):
                data = as_text(data)
                self._add_named_file(data)
                return
        for path, contents in self._files_in_archive(name, data, zipped_size):
            self.add_file(path, io.BytesIO(contents), in_folder=True)

    def _files_in_archive(self, name: str, data: bytes, zipped_size: int) -> Iterator[tuple[str, bytes]]:
        found_before = self._found_bytes
        with blaming(name, self._advice.for_no_dump):
            for path, contents in files_in_archive(data, zipped_size, self._limit):
                yield f"{name}/{path}", contents
                # Its files may be gzipped in turn.
                check_unpacked(self._found_bytes - found_before, zipped_size, self._limit)

    def _add_named_file(self, data: bytes) -> None:
        if is_own_dump(data):
            self._add_own_dump(data)
        elif not self._add_text(data):
            raise InputError("it holds no Kubernetes objects")
        self._count_file(is_dump=True)

    def _add_text(self, data: bytes) -> bool:
        try:
            return self._add_documents(documents(data), data)
        except UnrenderedTemplate as error:
            # Rendering it would not make it a dump.
            raise InputError("it is a Helm template that has not been rendered") from error

    def _add_found_file(self, name: str, stream: IO[bytes]) -> None:
        data = self._read_if_dump(name, stream)
        if data is None:
            self._count_file(is_dump=False)
            return
        if is_own_dump(data):
            self._add_own_dump(data)
            self._count_file(is_dump=True)
            return
        try:
            file_documents = list(documents(data))
            is_manifest = is_hand_written(file_documents)
        except UnrenderedTemplate:
            self._hand_written[name] = data
            return
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(describe(error)) from error
        if is_manifest:
            self._hand_written[name] = data
        else:
            self._count_file(is_dump=self._add_documents(file_documents, data))

    def _add_own_dump(self, data: bytes) -> None:
        if self._own_facts:
            raise InputError("it is a second file from podfit dump, and each holds a whole cluster: use one")
        objects, self._own_facts = read_own_dump(data)
        self._has_served_nodes = True
        # What other files hold goes on top of it, whichever came first.
        for name, table in objects.tables():
            held = self.objects.table(name)
            held.update(table | held)

    def _count_file(self, *, is_dump: bool) -> None:
        if is_dump:
            self._files_read += 1
        else:
            self._files_passed_over += 1

    def _read_if_dump(self, name: str, stream: IO[bytes]) -> bytes | None:
        path = PurePath(name)
        if is_named_as_data(name):
            data = self._read_found_file(stream)
            return data if _NAMED_AS_ESSENTIAL.fullmatch(path.name) or _MENTIONS_OBJECTS.search(data) else None
        # Logs can hold objects, whole or not. Sonobuoy names its own after the container.
        is_log = _NAMED_AS_LOG.search(path.name) or "podlogs" in path.parts
        if is_log or not _STARTS_WITH_OBJECTS.match(peek(stream)):
            return None
        return self._read_found_file(stream)

    def _read_found_file(self, stream: IO[bytes]) -> bytes:
        data = read_bytes(stream, self._limit)
        self._found_bytes += len(data)
        return data

    def _add_documents(self, file_documents: Iterable[Document], data: bytes) -> bool:
        """False where none is Kubernetes' at all."""
        is_dump = False
        last_flaw = None
        for document in file_documents:
            self._last_flaw = None
            is_dump |= self._add_document(document)
            last_flaw = self._last_flaw if document.ends_open else None
        # YAML stays valid when it is cut. The signs are a last object that lacks essentials, or a bad last line.
        if last_flaw and (last_flaw.problem in (_NO_NAME, _NO_CONTAINERS) or not data.endswith(b"\n")):
            raise InputError(f"it may be cut short, as its last object cannot be read: {last_flaw.problem}")
        return is_dump

    def _add_document(self, document: Document) -> bool:
        """False where it is not Kubernetes' at all."""
        listed_kind = kind_meant(document.item_kind, document.api_version)
        if listed_kind:
            self._note_list(listed_kind, document)
        elif document.item_kind:
            self._other_kinds[document.item_kind] += len(document.items)
            return True
        has_objects = False
        self._likely_kind = None
        for position, raw in enumerate(document.items):
            if (position + 1) % _OBJECTS_BETWEEN_REPORTS == 0:
                self._progress(f"Reading objects: {position + 1:,} of {len(document.items):,}")
            self._last_flaw = None
            try:
                if listed_kind:
                    self._add_object(listed_kind, raw)
                    has_objects = True
                elif self._add_item_of_any_kind(raw):
                    has_objects = True
            except UNDECODABLE as error:
                raise InputError(f"in {document.place_of(position)}, {describe(error)}") from error
        return has_objects or not document.items

    def _note_list(self, kind: Kind, document: Document) -> None:
        self._listed.add(kind.name)
        if kind is POD:
            self._pod_lists += 1
        # Nothing else writes an empty list of these.
        if kind.name == "ReplicationController" and not document.items:
            self._is_from_cluster_info = True

    def _add_item_of_any_kind(self, raw: Raw) -> bool:
        """False where it is no Kubernetes object."""
        if self._likely_kind and (item := _decode_if_of_kind(self._likely_kind, raw)):
            self._add_object(self._likely_kind, raw, item)
            return True
        kind_name, api_version = type_of(raw)
        self._likely_kind = kind_meant(kind_name, api_version)
        if self._likely_kind:
            self._add_object(self._likely_kind, raw)
        elif kind_name:
            self._other_kinds[kind_name] += 1
        return bool(kind_name)

    def _add_object(self, kind: Kind, raw: Raw, item: Object | None = None) -> None:
        """Text that is not UTF-8 is the file's fault. Anything else is this object's alone."""
        try:
            item = item or decode(kind, raw)
            # One that has not been applied yet is no part of the cluster.
            if not item.metadata.name and item.metadata.generate_name:
                self._other_kinds[f"unnamed {kind.name}"] += 1
                return
            if not item.metadata.name:
                raise InputError(_NO_NAME)
            if isinstance(item, Pod) and not item.spec.containers:
                raise InputError(_NO_CONTAINERS)
            if self._is_latest(kind, item):
                self._intake.add(kind, item)
        except (InputError, msgspec.ValidationError) as error:
            item, flaw = read_in_part(kind, raw, describe(error))
            if isinstance(item, Pod) and not item.spec.containers:
                flaw = Flaw(flaw.problem, (*flaw.lost, "spec.containers"))
            if self._is_latest(kind, item):
                self._intake.add_stand_in(kind, item, flaw)
            self._last_flaw = flaw
        self._listed.add(kind.name)
        if isinstance(item, Node):
            self._heartbeat = max(self._heartbeat, heartbeat(item))
            self._has_served_nodes |= bool(item.metadata.uid or item.metadata.resource_version)

    def _is_latest(self, kind: Kind, item: Object) -> bool:
        """Of two copies of an object, the later version counts, whichever file came first."""
        versions = self._versions[kind.name]
        key = kind.key(item.metadata)
        version = item.metadata.resource_version.zfill(_VERSION_DIGITS)
        if version < versions.get(key, ""):
            return False
        versions[key] = version
        return True

    def facts(self) -> Facts:
        """Checks that the files came to a cluster, and says what they leave unknown."""
        if not self.objects.nodes:
            files = listing(self._sources) or "that folder"
            raise InputError(f"There are no nodes in {files}, so there is nothing to judge. {self._advice.for_no_dump}")
        if own := self._own_facts:
            return replace(own, unknown={name: why for name, why in own.unknown.items() if name not in self._listed})
        unknown = {name: "the dump has none" for name in KINDS if name not in self._listed}
        return Facts(unknown=unknown, partial_pods=self._why_pods_are_missing(), made_at=self._made_at())

    def _why_pods_are_missing(self) -> str:
        if POD.name not in self._listed:
            return "the dump has no pods"
        namespaces = {shape.namespace for shape in self.objects.shapes.values()}
        if len(namespaces) == 1:
            return "the dump has pods of one namespace only"
        # It writes a list for each namespace that it takes. With all of them, it has kube-public's empty one.
        if self._is_from_cluster_info and self._pod_lists == len(namespaces) and NAMESPACE.name not in self._listed:
            return "cluster-info dump took only some namespaces, as it does without --all-namespaces"
        return ""

    def _made_at(self) -> int:
        """Without a heartbeat, the newest time in a dump may be that of the very taint that has been stuck since."""
        if not self._heartbeat:
            return 0
        nodes, pods = self.objects.nodes.values(), self.objects.pods.values()
        times = [time for node in nodes for time in (node.created, *node.tainted_at.values())]
        times += [pod.refusal.since if pod.refusal else pod.created for pod in pods]
        return max(self._heartbeat, *times)

    def summary(self) -> str:
        read = [count(len(self.objects.nodes), "node"), count(len(self.objects.pods), "pod")]
        others = sum(len(self._versions[name]) for name in KINDS if name not in (NODE.name, POD.name))
        if self._own_facts:
            others = sum(len(table) for name, table in self.objects.tables() if name not in _COUNTED_APART)
        if others:
            read.append(count(others, "other object"))
        passed = [count(self._files_passed_over, "other file")] if self._files_passed_over else []
        if kinds := [kind[:63] for kind, number in self._other_kinds.most_common() if number]:
            passed.append(f"{count(self._other_kinds.total(), 'object')} that podfit does not read ({listing(kinds)})")
        sentences = [f"Read {listing(read)} from {count(self._files_read, 'file')}."]
        if passed:
            sentences.append(f"Passed over {listing(passed)}.")
        if names := [PurePath(name).name for name in self._hand_written]:
            files = f"{count(len(names), 'hand-written file')} ({listing(names)})"
            sentences.append(f"Passed over {files}: {self._advice.for_a_manifest}.")
        return " ".join(sentences + describe_unreadable(unreadable_among(self.objects)))


def _decode_if_of_kind(likely: Kind, raw: Raw) -> Object | None:
    """Most objects are of the same kind as the one before, and then one pass over their bytes is enough."""
    try:
        item = decode(likely, raw)
    except msgspec.ValidationError:
        return None
    return item if item.kind == likely.name and likely.is_served_as(item.api_version) else None
