"""Holds a cluster's watches under its lease, and stores changes as they come."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue

from django.conf import settings
from django.db import Error, connection
from msgspec import Struct
from msgspec.structs import replace

from scheduling import environment, liveness
from scheduling.collection import starting
from scheduling.collection.backlog import Backlog
from scheduling.collection.pulse import Frozen, Pulse
from scheduling.collection.snapshots import cache_use_for, context_for_commands, reporting_failure
from scheduling.engine.errors import Conflict, InputError
from scheduling.engine.model.delta import Facts, Objects
from scheduling.models import StoredCluster
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.live import list_kind
from scheduling.sources.kube.target import ClusterError, Target
from scheduling.sources.kube.watch import Listed, WatchUpdate, follow_kind
from scheduling.sources.wire.kinds import KINDS, NAMESPACE, Kind
from scheduling.store import recording
from scheduling.store.lease import FOLLOWER, Lease
from scheduling.store.snapshots import clusters, states

# A taint is stored almost at once. Other changes wait, the longer the more a snapshot of this cluster costs,
# here and on a worker.
_TAINT_DELAY_SECONDS = 0.25
_LEAST_DELAY_SECONDS = 2
_DELAY_PER_SECOND_OF_WORK = 15
_BUSY_WAIT_SECONDS = 0.05
_IDLE_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_HEALTHY_AFTER_SECONDS = 60
_NOTE_LIFE_EVERY = timedelta(seconds=1)
_KUBE_SYSTEM = replace(NAMESPACE, field_selector="metadata.name=kube-system")

logger = logging.getLogger(__name__)


class Host(Struct):
    """The process that a cluster is followed in."""

    pulse: Pulse
    on_stored: Callable[[], None]
    on_unreachable: Callable[[], None]


def follow(target: Target, name: str, stop: threading.Event, host: Host) -> None:
    """Runs until stopped. After any fault it lists again from what is stored, and the history marks the gap."""
    backoff = 1.0
    while not stop.is_set():
        began = time.monotonic()
        try:
            lease = Lease(clusters.named(name, StoredCluster.Source.LIVE), FOLLOWER)
            if not lease.acquire():
                stop.wait(1)
                continue
            with lease.kept(), reporting_failure(lease):
                _follow_while_held(target, lease, stop, host)
        except (ClusterError, InputError, Conflict, Error) as error:
            logger.warning("Following %s: %s", name, error)
            if isinstance(error, ClusterError | InputError):
                host.on_unreachable()
        except Exception:
            logger.exception("Following %s failed", name)
        connection.close()
        had_recovered = time.monotonic() - began > _HEALTHY_AFTER_SECONDS
        backoff = 1 if had_recovered else min(backoff * 1.5, _LONGEST_BACKOFF_SECONDS)
        stop.wait(min(backoff, settings.PODFIT_INTERVAL))


def _follow_while_held(target: Target, lease: Lease, stop: threading.Event, host: Host) -> None:
    while not stop.is_set():
        try:
            _Session(target, lease, stop, host).run()
        except Frozen as frozen:
            logger.info("Listing %s again, since %s.", lease.stored.name, frozen)
        except clusters.Recreated:
            clusters.retire(lease)
            return


class _Server(Struct):
    """Who answers at the address. A cluster can be upgraded, or replaced by another, while a watch is down."""

    version: str
    identity: Objects


class _Session:
    def __init__(self, target: Target, lease: Lease, stop: threading.Event, host: Host) -> None:
        self._lease = lease
        self._host = host
        self._stop = stop
        self._over = threading.Event()
        self._updates: SimpleQueue[WatchUpdate | _Server | Exception] = SimpleQueue()
        self._api = Api(target, environment.api_timeout())
        self._stored = lease.refreshed()
        self._context = context_for_commands(target)
        facts = Facts(context=self._context)
        self._backlog = Backlog(states.newest_state(self._stored), facts, self._stored.seen_at)
        self._take(self._server())
        self._delay: float = _LEAST_DELAY_SECONDS
        self._due_at = math.inf
        starting.await_turn(self, stop)
        self._frozen_before = host.pulse.seconds_frozen()

    def run(self) -> None:
        try:
            self._start_watches()
            while not self._stop.is_set():
                with liveness.working():
                    self._take_turn()
            self._take_updates()
            self._store()
        finally:
            self._over.set()
            starting.end_turn(self)

    def _start_watches(self) -> None:
        if self._stop.is_set():
            return
        for kind in KINDS.values():
            threading.Thread(target=self._relay, args=(kind,), daemon=True).start()

    def _take_turn(self) -> None:
        self._lease.check()
        fault = self._take_updates()
        if fault or self._is_due():
            self._store()
        if fault:
            raise fault
        self._note_life()

    def _server(self) -> _Server:
        return _Server(self._api.version(), list_kind(self._api, _KUBE_SYSTEM).objects)

    def _relay(self, kind: Kind) -> None:
        try:
            intervals = settings.PODFIT_INTERVAL, settings.PODFIT_RELIST_SECONDS
            updates = follow_kind(self._api, kind, self._over, *intervals, cache_use_for(self._stored))
            for position, update in enumerate(updates):
                self._host.pulse.check(self._frozen_before)
                is_listed_again = position > 0 and isinstance(update, Listed)
                if is_listed_again:
                    self._updates.put(self._server())
                self._updates.put(update)
        except Exception as error:
            self._updates.put(error)

    def _take_updates(self) -> Exception | None:
        patience = _BUSY_WAIT_SECONDS if self._backlog.is_urgent and self._backlog.is_complete else _IDLE_WAIT_SECONDS
        with suppress(Empty):
            for _ in range(max(1, self._updates.qsize())):
                update = self._updates.get(timeout=patience)
                if isinstance(update, Exception):
                    return update
                self._take(update)
        try:
            # After a sleep the connections are dead, and no watch would tell of it until it timed out.
            self._host.pulse.check(self._frozen_before)
        except Frozen as frozen:
            return frozen
        return None

    def _take(self, update: WatchUpdate | _Server) -> None:
        if isinstance(update, _Server):
            clusters.check_identity(self._stored, update.identity, self._context)
            self._backlog.set_version(update.version)
        else:
            self._backlog.add(update)

    def _note_life(self) -> None:
        """Moves the start of a gap that a crash would leave, and lets periodic snapshots go without a list."""
        seen_at = self._backlog.nodes_seen_at
        noted = self._stored.seen_at
        if seen_at and noted and seen_at - noted >= _NOTE_LIFE_EVERY and not self._backlog.steps:
            self._lease.row.update(seen_at=seen_at)
            self._stored.seen_at = seen_at

    def _is_due(self) -> bool:
        now = time.monotonic()
        if self._backlog.steps:
            self._due_at = min(self._due_at, now + (_TAINT_DELAY_SECONDS if self._backlog.is_urgent else self._delay))
        return now >= self._due_at

    def _store(self) -> None:
        backlog = self._backlog
        began = time.monotonic()
        if not (backlog.is_complete and backlog.steps and backlog.nodes_seen_at):
            return
        self._stored = recording.record(self._lease, backlog.steps, backlog.nodes_seen_at, defer=True)
        starting.end_turn(self)
        self._host.on_stored()
        backlog.clear()
        self._due_at = math.inf
        work = time.monotonic() - began
        cost = work + self._stored.processing_seconds
        self._delay = min(max(_LEAST_DELAY_SECONDS, cost * _DELAY_PER_SECOND_OF_WORK), settings.PODFIT_INTERVAL)
        logger.debug("Stored snapshot %s of %s in %.2f s", self._stored.head, self._stored.name, work)
