"""Keeps the life of each taint on each node and pool, which the timeline draws."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import cached_property

from scheduling.engine.audit.finding import Sightings
from scheduling.engine.history.taint_changes import NodePair, is_same_node
from scheduling.engine.indexes.pools import node_groups, pool_of, without_timestamp
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.models import StoredCluster, TaintChange, TaintSpan

_Key = tuple[str, str, str]  # a pool or else a node, and a taint
_BATCH = 500


class SpanWriter:
    def __init__(self, stored: StoredCluster, before: Cluster) -> None:
        self._stored, self._before = stored, before
        self._new: list[TaintSpan] = []
        self._open: dict[_Key, TaintSpan] = {}  # of the new ones
        self._ended: dict[_Key, datetime] = {}  # of those stored earlier
        self._moved: dict[str, str] = {}  # the new pool of each tainted node that was relabelled

    @cached_property
    def _carriers(self) -> Counter[_Key]:
        """How many nodes of each pool carry each taint."""
        carriers: Counter[_Key] = Counter()
        for group in node_groups(self._before):
            carriers.update({(group.pool, "", str(taint)): group.nodes.bit_count() for taint in group.taints})
        return carriers

    def follow(self, pairs: list[NodePair], at: datetime, earliest: datetime | None) -> None:
        moves: Counter[_Key] = Counter()
        for old, new in pairs:
            was, now = self._keys(old), self._keys(new)
            kept = was.keys() & now.keys() if is_same_node(old, new) else set()
            for key in was.keys() - kept:
                self._end(key, at)
            for key in now.keys() - kept:
                self._start(key, now[key][0], at, earliest)
            self._moved.update({key[1]: now[key][0] for key in kept if was[key] != now[key]})
            moves.subtract(was.values())
            moves.update(now.values())
        # Pools come last, so that one node's going and another's coming do not break a pool's bar.
        for key, move in moves.items():
            had = self._carriers[key]
            self._carriers[key] += move
            if had and not self._carriers[key]:
                self._end(key, at)
            elif self._carriers[key] and not had:
                self._start(key, key[0], at, earliest)

    def _keys(self, node: Node | None) -> dict[_Key, _Key]:
        """Each of the node's spans, and the pool's span that it counts towards."""
        if not (node and node.taints):
            return {}
        pool = pool_of(node, self._before.policy).name
        return {("", node.name, str(t)): (pool, "", str(without_timestamp(self._before, t))) for t in node.taints}

    def _start(self, key: _Key, pool: str, at: datetime, earliest: datetime | None) -> None:
        _, node, taint = key
        span = TaintSpan(cluster=self._stored, pool=pool, node=node, taint=taint, start=at, earliest_start=earliest)
        self._open[key] = span
        self._new.append(span)

    def _end(self, key: _Key, at: datetime) -> None:
        if key in self._open:
            self._open.pop(key).end = at
        else:
            self._ended[key] = at

    def opened(self) -> Sightings:
        return {key[1:]: (span.start.timestamp(), span.earliest_start is None) for key, span in self._open.items()}

    def write(self, changes: list[TaintChange]) -> None:
        ending = defaultdict(list)
        for (pool, node, taint), at in self._ended.items():
            ending[taint, at, pool].append(node)
        for (taint, at, pool), nodes in ending.items():
            spans = TaintSpan.objects.filter(
                cluster=self._stored, end=None, taint=taint, **({"pool": pool} if pool else {})
            )
            for first in range(0, len(nodes), _BATCH):
                spans.filter(node__in=nodes[first : first + _BATCH]).update(end=at)
        causes = {(each.node, each.taint, each.at): each.action for each in changes}
        for span in self._new:
            span.action = causes.get((span.node, span.taint, span.start))
        TaintSpan.objects.bulk_create(self._new, _BATCH)
        for node, pool in self._moved.items():
            TaintSpan.objects.filter(cluster=self._stored, node=node, end=None).update(pool=pool)
