"""Listing a live cluster."""

import threading
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from scheduling.engine.model.delta import Facts, Objects
from scheduling.sources.kube.api import Api, Expired, Faulty, Forbidden, NotServed
from scheduling.sources.kube.background import in_background
from scheduling.sources.wire.common import Metadata
from scheduling.sources.wire.decoding import UNDECODABLE, describe
from scheduling.sources.wire.intake import Intake, Progress, decode, read_in_part
from scheduling.sources.wire.kinds import KINDS, NODE, POD, Kind

_LIST_RESTARTS = 2
_THREADS_BESIDE_PODS = 2


class Listing(Struct):
    """Every object of one kind."""

    kind: Kind  # in the version that the cluster serves
    objects: Objects = field(default_factory=Objects)
    version: str = ""  # where a watch takes over; empty where there is nothing to watch
    unknown: str = ""


def list_kind(api: Api, kind: Kind, progress: Progress = lambda text: None) -> Listing:
    try:
        for _ in range(_LIST_RESTARTS):
            # The token that the server offers in place of an expired one would give a list with holes.
            with suppress(Expired):
                return _list_once(api, kind, progress)
        return _list_once(api, kind, progress)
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
            return list_kind(api, older, progress)
        return Listing(kind, unknown="" if kind.add_on else "this cluster does not serve them")


def _list_once(api: Api, kind: Kind, progress: Progress) -> Listing:
    intake = Intake()
    done = 0
    version = ""
    for page in api.pages(kind):
        items = page.items or []
        for raw in items:
            add_or_salvage(intake, kind, raw)
        done += len(items)
        version = page.metadata.resource_version
        if left := page.metadata.remaining_item_count:
            progress(f"Listing {kind.resource}: {done:,} of {done + left:,}")
    return Listing(kind, intake.objects, version)


def add_or_salvage(intake: Intake, kind: Kind, raw: msgspec.Raw) -> Metadata:
    try:
        item = decode(kind, raw)
        intake.add(kind, item)
    except UNDECODABLE as error:
        item, flaw = read_in_part(kind, raw, describe(error))
        intake.add_stand_in(kind, item, flaw)
    return item.metadata


def list_cluster(api: Api, context: str = "", progress: Progress = lambda text: None) -> tuple[Objects, Facts]:
    """All or nothing: a list that fails raises, and is never taken for an empty one."""
    progress(f"Connecting to {api.server}")
    version = api.version()
    listings = [list_kind(api, NODE, progress)]
    others = [kind for kind in KINDS.values() if kind not in (NODE, POD)]
    abandoned = threading.Event()

    def list_share(first: int) -> list[Listing]:
        return [list_kind(api, kind) for kind in others[first::_THREADS_BESIDE_PODS] if not abandoned.is_set()]

    coming = [in_background(partial(list_share, first)) for first in range(_THREADS_BESIDE_PODS)]
    try:
        listings.append(list_kind(api, POD, progress))
        listings += [listing for share in coming for listing in share.result()]
    finally:
        abandoned.set()
    objects = Objects()
    for listing in listings:
        for name, table in listing.objects.tables():
            objects.table(name).update(table)
    unknown = {listing.kind.name: listing.unknown for listing in listings if listing.unknown}
    return objects, Facts(version, context, unknown)
