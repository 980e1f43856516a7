"""Works out what some steps add to the taint history, and then writes it."""

from datetime import timedelta

from django.conf import settings

from scheduling.engine.cluster import Cluster
from scheduling.engine.pools import pool_of
from scheduling.engine.taint_changes import ChangeFinder, Memory
from scheduling.models import Gap, StoredCluster, TaintChange
from scheduling.store import actions, consequences
from scheduling.store.spans import SpanWriter
from scheduling.store.update import Step

_INTERVALS_THAT_MAKE_A_GAP = 3


class HistoryWriter:
    def __init__(
        self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step], memory: Memory
    ) -> None:
        self._stored, self._before, self._after, self._steps = stored, before, after, steps
        self._changes: list[TaintChange] = []
        self._gaps: list[Gap] = []
        self._spans = SpanWriter(stored, before)
        self._follow_nodes(memory)
        self._shifts = consequences.find_shifts(before, after, self._changes)

    def _follow_nodes(self, memory: Memory) -> None:
        stored, policy = self._stored, self._before.policy
        finder, nodes, seen_at = ChangeFinder(self._before, memory), dict(self._before.objects.nodes), stored.seen_at
        for step in self._steps:
            put, gone = step.delta.put.nodes, step.delta.gone.get("nodes", [])
            is_baseline, seen_at = seen_at is None, step.last_seen or seen_at
            if step.lists_nodes and seen_at and (step.follows_break or step.at - seen_at > _longest_poll()):
                self._gaps.append(Gap(cluster=stored, start=min(seen_at, step.at), end=step.at))
            after = seen_at if step.lists_nodes else None
            for name in (*gone, *sorted(put)):
                old, new = nodes.pop(name, None), put.get(name)
                nodes.update({name: new} if new else {})
                self._spans.follow(old, new, step.at, None if is_baseline else after or step.at)
                self._changes += [
                    TaintChange(
                        cluster=stored,
                        node=name,
                        node_uid=change.node.uid,
                        pool=pool_of(change.node, policy).name,
                        change=change.kind,
                        taint=str(change.taint),
                        previous=str(change.previous or ""),
                        at=step.at,
                        after=after,
                        list_writer=change.node.taint_list_writer,
                    )
                    for change in (() if is_baseline else finder.between(old, new))
                ]
            if put or gone or step.lists_nodes:
                self._spans.settle_pools(step.at, None if is_baseline else after or step.at)
                seen_at = step.at

    def first_seen(self, earlier: dict[tuple[str, str], float]) -> dict[tuple[str, str], float]:
        return earlier | self._spans.opened()

    def write(self) -> None:
        Gap.objects.bulk_create(self._gaps)
        actions.file_changes(self._stored, self._after, self._changes)
        self._spans.write(self._changes)
        consequences.write(self._stored, self._changes, self._shifts)
        consequences.write_evictions(self._stored, self._before, self._after, self._steps)


def _longest_poll() -> timedelta:
    return timedelta(seconds=settings.PODFIT_INTERVAL * _INTERVALS_THAT_MAKE_A_GAP)
