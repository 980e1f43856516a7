"""Following one kind: a list, then a watch, and a list again whenever the watch cannot go on."""

import random
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from scheduling.engine.model.delta import Objects
from scheduling.sources.kube.api import WATCH_SECONDS, Api, Expired, Forbidden
from scheduling.sources.kube.lists import CacheUse
from scheduling.sources.kube.live import Listing, list_kind
from scheduling.sources.kube.target import ClusterError
from scheduling.sources.wire.common import Object
from scheduling.sources.wire.intake import Intake, add_or_salvage
from scheduling.sources.wire.kinds import NODE, POD, Kind

_POLLS_BEFORE_RETRYING_UNREADABLE = 5
_FIRST_PAUSE_SECONDS = 1.0
# An event does not say when it happened. A watch that ends on time proves that its events were not held up for
# longer than it lasted, so those whose times go into the history are short.
_TIMED_PATHS = (NODE.path, POD.path)
_TIMED_WATCH_SECONDS = 5
_OVERDUE_SECONDS = _TIMED_WATCH_SECONDS + 3


class Listed(Struct):
    began: datetime
    at: datetime
    listing: Listing
    follows_break: bool  # false where the kind is only polled


class Changed(Struct):
    at: datetime
    kind: Kind
    objects: Objects
    deleted: str = ""  # the key, where the object is gone
    after: datetime | None = None  # where it was held up: it happened between this and `at`


class Alive(Struct):
    """Nothing has changed, and the watch is known to be working."""

    at: datetime
    kind: Kind


WatchUpdate = Listed | Changed | Alive


def follow_kind(
    api: Api,
    kind: Kind,
    stop: threading.Event,
    poll_seconds: float,
    relist_seconds: float,
    cache_use: CacheUse = CacheUse.ONCE_CURRENT,
) -> Iterator[WatchUpdate]:
    """Raises only where a list fails. `cache_use` is for the first list."""
    follows_break = True
    pause = _FIRST_PAUSE_SECONDS
    while not stop.is_set():
        began = datetime.now(UTC)
        listing = list_kind(api, kind, cache_use=cache_use)
        cache_use = CacheUse.ONCE_CURRENT
        yield Listed(began, datetime.now(UTC), listing, follows_break)
        if not listing.version:
            stop.wait(poll_seconds * _POLLS_BEFORE_RETRYING_UNREADABLE)
            continue
        # Spread out, so that the kinds do not all heal their drift at once.
        deadline = time.monotonic() + relist_seconds * random.uniform(0.8, 1)
        follows_break = False
        try:
            for update in _watch(api, listing.kind, listing.version, stop, deadline):
                follows_break = True
                pause = _FIRST_PAUSE_SECONDS
                yield update
        except Forbidden:
            # Someone who may list but not watch still gets a list every interval.
            stop.wait(poll_seconds)
        except ClusterError:
            stop.wait(min(pause, poll_seconds))
            follows_break = True
            pause = min(pause * 2, poll_seconds)


def _watch(api: Api, kind: Kind, version: str, stop: threading.Event, deadline: float) -> Iterator[WatchUpdate]:
    seconds = _TIMED_WATCH_SECONDS if kind.path in _TIMED_PATHS else WATCH_SECONDS
    behind_since: datetime | None = None
    while not stop.is_set() and time.monotonic() < deadline:
        opened = time.monotonic()
        opened_at = datetime.now(UTC)
        for event in api.watch(kind, version, seconds):
            now = datetime.now(UTC)
            if stop.is_set():
                return
            if _is_overdue(kind, opened):
                behind_since = behind_since or opened_at
            if behind_since and kind is NODE:
                # A backlog would give a brief taint the wrong time and length. A list says "between".
                raise Expired("The watch of nodes was held up.")
            if event.type == "BOOKMARK":
                version = msgspec.json.decode(event.object, type=Object).metadata.resource_version
                continue
            intake = Intake()
            meta = add_or_salvage(intake, kind, event.object)
            version = meta.resource_version
            # An edit can also turn an object into one that podfit does not keep.
            is_gone = event.type == "DELETED" or not intake.objects.table(kind.table)
            yield Changed(now, kind, intake.objects, kind.key(meta) if is_gone else "", behind_since)
        if _is_overdue(kind, opened):
            # What happened since the server ended this watch comes late, in the next.
            behind_since = behind_since or opened_at
        else:
            behind_since = None
            yield Alive(datetime.now(UTC), kind)
        # A proxy that ends every watch at once must not make this a busy loop.
        stop.wait(opened + 0.5 - time.monotonic())


def _is_overdue(kind: Kind, opened: float) -> bool:
    return kind.path in _TIMED_PATHS and time.monotonic() - opened > _OVERDUE_SECONDS
