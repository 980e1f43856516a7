"""Listing a live cluster."""

import threading
from contextlib import suppress
from functools import cached_property, partial

from msgspec import Struct, field
from msgspec.structs import replace

from scheduling.engine.model.delta import Facts, Objects
from scheduling.sources.kube import lists
from scheduling.sources.kube.api import Api, Expired, Faulty, Forbidden, NotServed
from scheduling.sources.kube.background import in_background
from scheduling.sources.kube.lists import CacheUse, Page, pages
from scheduling.sources.kube.target import ClusterError
from scheduling.sources.wire.intake import Intake, Progress, add_or_salvage
from scheduling.sources.wire.kinds import KINDS, NODE, POD, Kind
lazy from scheduling.sources.wire.protobuf_pods import ProtobufPodReader

_LIST_RESTARTS = 2
_THREADS_BESIDE_PODS = 2
_REPORT_EVERY = 5000


class Listing(Struct):
    """Every object of one kind."""

    kind: Kind  # in the version that the cluster serves
    objects: Objects = field(default_factory=Objects)
    version: str = ""  # where a watch takes over; empty where there is nothing to watch
    unknown: str = ""


def list_kind(
    api: Api, kind: Kind, progress: Progress = lambda text: None, cache_use: CacheUse = CacheUse.ONCE_CURRENT
) -> Listing:
    try:
        for _ in range(_LIST_RESTARTS):
            # The token that the server offers in place of an expired one would give a list with holes.
            with suppress(Expired):
                return _list_once(api, kind, progress, cache_use)
        return _list_once(api, kind, progress, cache_use)
    except Faulty:
        if not kind.advisory:
            raise
        return Listing(kind, unknown="the API server failed to list them")
    except (Forbidden, NotServed) as error:
        if kind.required:
            raise
        if isinstance(error, Forbidden):
            return Listing(kind, unknown="podfit is not allowed to list them")
        if kind.older_versions:
            older = replace(kind, api_version=kind.older_versions[0], older_versions=kind.older_versions[1:])
            return list_kind(api, older, progress, cache_use)
        return Listing(kind, unknown="" if kind.add_on else "this cluster does not serve them")


def _list_once(api: Api, kind: Kind, progress: Progress, cache_use: CacheUse) -> Listing:
    reader = _PageReader(kind, progress)
    try:
        with api.explaining(kind.resource):
            for page in pages(api, kind, cache_use):
                reader.add(page)
    except ClusterError:
        # The cache may have been behind, or its answer cut off, as one is that takes over a minute.
        if reader.is_from_cache:
            return _list_once(api, kind, progress, CacheUse.NEVER)
        raise
    return Listing(kind, reader.intake.objects, reader.version)


class _PageReader:
    def __init__(self, kind: Kind, progress: Progress) -> None:
        self.intake = Intake()
        self.version = ""
        self.is_from_cache = False
        self._kind = kind
        self._progress = progress
        self._done = self._total = 0

    @cached_property
    def _pods(self) -> ProtobufPodReader:
        return ProtobufPodReader(self.intake)

    def add(self, page: Page) -> None:
        self.version = page.metadata.resource_version
        self.is_from_cache |= page.is_rest_from_cache
        if not self._total and page.metadata.remaining_item_count:
            self._total = lists.FIRST_PAGE_SIZE + page.metadata.remaining_item_count
        for raw in page.json_items:
            add_or_salvage(self.intake, self._kind, raw)
            self._count()
        for message in page.protobuf_items:
            self._pods.add(message)
            self._count()

    def _count(self) -> None:
        self._done += 1
        if self._done % _REPORT_EVERY == 0 and self._done < self._total:
            self._progress(f"Listing {self._kind.resource}: {self._done:,} of {self._total:,}")


def list_cluster(
    api: Api, context: str = "", progress: Progress = lambda text: None, cache_use: CacheUse = CacheUse.ONCE_CURRENT
) -> tuple[Objects, Facts]:
    """All or nothing: a list that fails raises, and is never taken for an empty one."""
    progress(f"Connecting to {api.server}")
    version = api.version()
    listings = [list_kind(api, NODE, progress)]
    others = [kind for kind in KINDS.values() if kind not in (NODE, POD)]
    abandoned = threading.Event()

    def list_share(first: int) -> list[Listing]:
        share = others[first::_THREADS_BESIDE_PODS]
        return [list_kind(api, kind, cache_use=cache_use) for kind in share if not abandoned.is_set()]

    coming = [in_background(partial(list_share, first)) for first in range(_THREADS_BESIDE_PODS)]
    try:
        listings.append(list_kind(api, POD, progress, cache_use))
        listings += [listing for share in coming for listing in share.result()]
    finally:
        abandoned.set()
    objects = Objects()
    for listing in listings:
        for name, table in listing.objects.tables():
            objects.table(name).update(table)
    unknown = {listing.kind.name: listing.unknown for listing in listings if listing.unknown}
    return objects, Facts(version, context, unknown)
