"""Keeps the life of each taint on each node and pool, which the timeline draws."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from scheduling.engine.history.taint_changes import NodePair, is_same_node
from scheduling.engine.indexes.pools import node_groups, pool_of, without_timestamp
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.models import StoredCluster, TaintChange, TaintSpan

_BATCH = 500


class _Key(NamedTuple):
    """A taint on a pool, or else on a node."""

    taint: str
    pool: str = ""
    node: str = ""


class SpanWriter:
    def __init__(self, stored: StoredCluster, before: Cluster) -> None:
        self._stored = stored
        self._before = before
        self._new: list[TaintSpan] = []
        self._open: dict[_Key, TaintSpan] = {}  # of the new ones
        self._ended: dict[_Key, datetime] = {}  # of those stored earlier
        self._moved: dict[str, str] = {}  # the new pool of each tainted node that was relabelled

    @cached_property
    def _carriers(self) -> Counter[_Key]:
        """How many nodes of each pool carry each taint."""
        carriers: Counter[_Key] = Counter()
        for group in node_groups(self._before):
            for taint in set(group.taints):
                carriers[_Key(str(taint), pool=group.pool)] += group.nodes.bit_count()
        return carriers

    def follow(self, pairs: list[NodePair], at: datetime, earliest: datetime | None) -> None:
        gains: Counter[_Key] = Counter()
        for old, new in pairs:
            old_keys = self._keys(old)
            new_keys = self._keys(new)
            kept = old_keys.keys() & new_keys.keys() if is_same_node(old, new) else set()
            for key in old_keys.keys() - kept:
                self._end(key, at)
            for key in new_keys.keys() - kept:
                self._start(key, new_keys[key].pool, at, earliest)
            for key in kept:
                if old_keys[key] != new_keys[key]:
                    self._moved[key.node] = new_keys[key].pool
            gains.subtract(old_keys.values())
            gains.update(new_keys.values())
        # Pools come last, so that one node's going and another's coming do not break a pool's bar.
        self._follow_pools(gains, at, earliest)

    def _follow_pools(self, gains: Counter[_Key], at: datetime, earliest: datetime | None) -> None:
        for key, gain in gains.items():
            had_carriers = self._carriers[key] != 0
            self._carriers[key] += gain
            has_carriers = self._carriers[key] != 0
            if had_carriers and not has_carriers:
                self._end(key, at)
            elif has_carriers and not had_carriers:
                self._start(key, key.pool, at, earliest)

    def _keys(self, node: Node | None) -> dict[_Key, _Key]:
        """Each of the node's spans, and the pool's span that it counts towards."""
        if not (node and node.taints):
            return {}
        pool = pool_of(node, self._before.policy).name
        keys = {}
        for taint in node.taints:
            on_pool = without_timestamp(self._before, taint)
            keys[_Key(str(taint), node=node.name)] = _Key(str(on_pool), pool=pool)
        return keys

    def _start(self, key: _Key, pool: str, at: datetime, earliest: datetime | None) -> None:
        span = TaintSpan(
            cluster=self._stored, pool=pool, node=key.node, taint=key.taint, start=at, earliest_start=earliest
        )
        self._open[key] = span
        self._new.append(span)

    def _end(self, key: _Key, at: datetime) -> None:
        if key in self._open:
            self._open.pop(key).end = at
        else:
            self._ended[key] = at

    def write(self, changes: list[TaintChange]) -> None:
        self._write_ends()
        causes = {(change.node, change.taint, change.at): change.action for change in changes}
        for span in self._new:
            span.action = causes.get((span.node, span.taint, span.start))
        TaintSpan.objects.bulk_create(self._new, _BATCH)
        for node, pool in self._moved.items():
            TaintSpan.objects.filter(cluster=self._stored, node=node, end=None).update(pool=pool)

    def _write_ends(self) -> None:
        ending = defaultdict(list)
        for key, at in self._ended.items():
            ending[key.taint, key.pool, at].append(key.node)
        for (taint, pool, at), nodes in ending.items():
            spans = TaintSpan.objects.filter(cluster=self._stored, end=None, taint=taint)
            if pool:
                spans = spans.filter(pool=pool)
            for first in range(0, len(nodes), _BATCH):
                spans.filter(node__in=nodes[first : first + _BATCH]).update(end=at)
