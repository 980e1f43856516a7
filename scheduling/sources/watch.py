"""Following one kind: a list, then a watch, and a list again whenever the watch cannot go on."""

import random
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from scheduling.engine.delta import Objects
from scheduling.sources.api import Api, Expired, Forbidden
from scheduling.sources.intake import Intake
from scheduling.sources.kinds import Kind
from scheduling.sources.live import Listing, list_kind, take
from scheduling.sources.wire.common import Object

_RETRY_UNREADABLE_SECONDS = 300


class Listed(Struct):
    at: datetime
    listing: Listing
    is_watched: bool


class Changed(Struct):
    at: datetime
    kind: Kind
    objects: Objects
    deleted: str = ""  # the key, where the object is gone


class Alive(Struct):
    """Nothing has changed, and the watch is known to be working."""

    at: datetime
    kind: Kind


News = Listed | Changed | Alive


def follow_kind(
    api: Api, kind: Kind, stop: threading.Event, poll_seconds: float, relist_seconds: float
) -> Iterator[News]:
    is_watched = True
    while not stop.is_set():
        started = datetime.now(UTC)
        listing = list_kind(api, kind)
        yield Listed(started, listing, is_watched)
        if not listing.version:
            stop.wait(_RETRY_UNREADABLE_SECONDS)
            continue
        try:
            # Spread out, so that the kinds do not all heal their drift at once.
            yield from _watch(
                api, kind, listing.version, stop, time.monotonic() + relist_seconds * random.uniform(0.8, 1)
            )
            is_watched = True
        except Expired:
            stop.wait(1)
        except Forbidden:
            # Someone who may list but not watch still gets a list every interval.
            is_watched = False
            stop.wait(poll_seconds)


def _watch(api: Api, kind: Kind, version: str, stop: threading.Event, deadline: float) -> Iterator[News]:
    while not stop.is_set() and time.monotonic() < deadline:
        opened = time.monotonic()
        for event in api.watch(kind, version):
            now = datetime.now(UTC)
            if stop.is_set():
                return
            if event.type == "BOOKMARK":
                version = msgspec.json.decode(event.object, type=Object).metadata.resource_version
                continue
            intake = Intake()
            meta = take(intake, kind, event.object)
            version = meta.resource_version
            yield Changed(now, kind, intake.objects, kind.key(meta) if event.type == "DELETED" else "")
        yield Alive(datetime.now(UTC), kind)
        # A proxy that ends every watch at once must not make this a busy loop.
        stop.wait(opened + 0.5 - time.monotonic())
