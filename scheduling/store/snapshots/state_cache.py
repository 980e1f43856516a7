"""The states that this process last used, within a bound on their memory."""

import gc
import threading
from collections import OrderedDict
from time import monotonic
from uuid import UUID
from weakref import WeakKeyDictionary

from django.conf import settings

from scheduling.engine.model.cluster import Cluster
from scheduling.store.snapshots.footprint import Held, bytes_of_states

_MOST_STATES_OF_A_CLUSTER = 6
# A page can compare two, however large they are.
_LEAST_STATES = 2
# A full garbage collection stops every thread, so it waits until it can free this share of the bound.
_SHARE_WORTH_COLLECTING = 0.1


class _Lineage:
    """What is held of one cluster."""

    def __init__(self) -> None:
        self.states: OrderedDict[int, Held] = OrderedDict()  # the least recently used first
        self.processed = 0  # the state that processing goes on from, which stays while any other does
        self.used_at = monotonic()

    def next_to_go(self) -> int:
        newest = max(self.states)
        return min(self.states, key=lambda state: (state == self.processed, state == newest))

    def weigh(self) -> int:
        return bytes_of_states(self.states.values())


class StateCache:
    def __init__(self) -> None:
        self._lineages: OrderedDict[UUID, _Lineage] = OrderedDict()  # the least recently used first
        self._lingering: WeakKeyDictionary[Cluster, int] = WeakKeyDictionary()  # let go, with the bytes that it keeps
        self._lock = threading.Lock()

    def get(self, lineage: UUID, state: int) -> Cluster | None:
        with self._lock:
            if lineage not in self._lineages:
                return None
            states = self._use(lineage).states
            if state not in states:
                return None
            states.move_to_end(state)
            return states[state].cluster

    def held(self, lineage: UUID) -> dict[int, Cluster]:
        """By state."""
        with self._lock:
            states = self._lineages.get(lineage, _Lineage()).states
            return {state: held.cluster for state, held in states.items()}

    def put(self, lineage: UUID, state: int, held: Held, in_place_of: int) -> None:
        with self._lock:
            own = self._use(lineage)
            own.states[state] = held
            own.states.move_to_end(state)
            if in_place_of not in (state, own.processed):
                self._drop(lineage, in_place_of)
            while len(own.states) > _MOST_STATES_OF_A_CLUSTER:
                self._drop(lineage, own.next_to_go())
        self.trim()

    def keep_for_processing(self, lineage: UUID, state: int, cluster: Cluster) -> None:
        """Keeps it although a newer one replaces it, and lets go of the one that was kept until now."""
        with self._lock:
            if state > self._lineages.get(lineage, _Lineage()).processed:
                own = self._use(lineage)
                earlier, own.processed = own.processed, state
                own.states.setdefault(state, Held(cluster, 0))
                self._drop(lineage, earlier)

    def forget_unused(self, for_seconds: float) -> None:
        with self._lock:
            for lineage, own in list(self._lineages.items()):
                if monotonic() - own.used_at >= for_seconds:
                    for state in list(own.states):
                        self._drop(lineage, state)
        self.trim()

    def weigh(self) -> int:
        with self._lock:
            return sum(own.weigh() for own in self._lineages.values())

    def trim(self) -> None:
        """Call it now and then, since cached answers grow with use."""
        with self._lock:
            self._evict_down_to(settings.PODFIT_CACHE_BYTES)
            is_worth_collecting = sum(self._lingering.values()) > settings.PODFIT_CACHE_BYTES * _SHARE_WORTH_COLLECTING
            if is_worth_collecting:
                self._lingering.clear()
        # Finished requests keep their cluster in cycles. Python seldom looks for those, as it counts no pod or node.
        if is_worth_collecting:
            gc.collect()

    def _use(self, lineage: UUID) -> _Lineage:
        own = self._lineages.setdefault(lineage, _Lineage())
        own.used_at = monotonic()
        self._lineages.move_to_end(lineage)
        return own

    def _evict_down_to(self, most_bytes: int) -> None:
        weights = {lineage: own.weigh() for lineage, own in self._lineages.items()}
        while sum(weights.values()) > most_bytes and self._count_states() > _LEAST_STATES:
            lineage, own = next(iter(self._lineages.items()))
            self._drop(lineage, own.next_to_go())
            weights[lineage] = own.weigh()

    def _count_states(self) -> int:
        return sum(len(own.states) for own in self._lineages.values())

    def _drop(self, lineage: UUID, state: int) -> None:
        own = self._lineages[lineage]
        if state not in own.states:
            return
        weight = own.weigh()
        cluster = own.states.pop(state).cluster
        if not own.states:
            del self._lineages[lineage]
        cluster.forget_evaluations()
        self._lingering[cluster] = weight - own.weigh()
