"""Works out what some steps add to the taint history, and then writes it."""

from collections.abc import Container
from datetime import UTC, datetime

from scheduling.engine.audit.finding import Sightings
from scheduling.engine.history.node_memory import Memory
from scheduling.engine.history.taint_changes import ChangeFinder, NodePair, TaintDifference, is_same_node
from scheduling.engine.history.unreadable_taints import cluster_as_last_read, node_as_last_read, note_unreadable_taints
from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.models import Gap, StoredCluster, TaintChange
from scheduling.store.history import actions, consequences, evictions
from scheduling.store.history.devices import DeviceHistory
from scheduling.store.history.spans import SpanWriter
from scheduling.store.snapshots.step import Step


class HistoryMemory(Memory, omit_defaults=True):
    unexplained: list[evictions.Departure] = []
    stranded: list[str] = []  # the workloads that a change left with no node, until they have one


class HistoryWriter:
    def __init__(
        self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step], memory: HistoryMemory
    ) -> None:
        self._stored = stored
        self._before = before
        self._after = after
        self._steps = steps
        self._memory = memory
        self._changes: list[TaintChange] = []
        self._withdrawn: list[TaintDifference] = []
        self._gaps: list[Gap] = []
        self._recovered: list[str] = []
        last_read = cluster_as_last_read(memory, before)
        self._spans = SpanWriter(stored, last_read)
        self._follow_nodes(ChangeFinder(last_read, memory))
        self._departures = list(evictions.departures(before, after, steps)) if stored.head else []
        self._fit_changes = consequences.find_fit_changes(before, after, self._changes)
        self._devices = DeviceHistory(stored, before, after, steps)

    def _follow_nodes(self, finder: ChangeFinder) -> None:
        seen_at = self._stored.seen_at
        for step in self._steps:
            pairs = self._node_pairs(finder, step)
            if not (pairs or step.lists_nodes or finder.is_any_trial_over(step.at.timestamp())):
                continue
            after = _unwatched_since(step, seen_at)
            if after and (step.follows_break or step.at - after > actions.longest_poll()):
                self._gaps.append(Gap(cluster=self._stored, start=after, end=step.at))
            if seen_at is None:
                # The first sight of the cluster: its taints were there already, and are no changes.
                self._spans.follow(pairs, step.at, earliest=None)
                finder.start_from(step.delta.put.nodes)
            else:
                self._spans.follow(pairs, step.at, earliest=after or step.at)
                differences = finder.step(pairs, step.at.timestamp())
                self._changes += [self._row(difference, step.at, after) for difference in differences]
            seen_at = step.at
        self._withdrawn = finder.withdrawn

    def _node_pairs(self, finder: ChangeFinder, step: Step) -> list[NodePair]:
        nodes: dict[str, Node | None] = dict.fromkeys(step.delta.gone.get("nodes", ()))
        nodes.update(sorted(step.delta.put.nodes.items()))
        pairs: list[NodePair] = []
        for name, new in nodes.items():
            old = finder.nodes.get(name)
            self._memory.last_read.pop(name, None)
            if old and new and is_same_node(old, new):
                note_unreadable_taints(self._memory, old, new)
                new = node_as_last_read(self._memory, new)
            pairs.append((old, new))
        return pairs

    def _row(self, change: TaintDifference, at: datetime, after: datetime | None) -> TaintChange:
        if change.since is not None:
            after = datetime.fromtimestamp(change.since, UTC)
        return TaintChange(
            cluster=self._stored,
            node=change.node.name,
            node_uid=change.node.uid,
            pool=pool_of(change.node, self._before.policy).name,
            change=change.kind,
            taint=str(change.taint),
            previous=str(change.previous or ""),
            at=at,
            after=after,
            list_writer=change.node.taint_list_writer,
        )

    def first_seen(self, earlier: Sightings) -> Sightings:
        return earlier | self._spans.opened()

    def follow_stranded(self, in_trouble: Container[str]) -> None:
        turned = [fit for fit in (*self._fit_changes.workloads, *self._devices.fits) if fit.is_stranded_or_unblocked]
        waiting = set(self._memory.stranded) - {fit.workload for fit in turned}
        self._recovered = consequences.recovered(self._after, sorted(waiting), in_trouble)
        still_stranded = waiting - set(self._recovered)
        newly_stranded = {fit.workload for fit in turned if fit.after == 0}
        self._memory.stranded = sorted(still_stranded | newly_stranded)

    def write(self) -> None:
        Gap.objects.bulk_create(self._gaps)
        actions.file_changes(self._stored, self._after, self._changes, self._gaps)
        self._spans.write(self._changes)
        consequences.write(self._stored, self._changes, self._fit_changes)
        self._devices.write(self._gaps)
        departures = self._memory.unexplained + self._departures
        now = self._steps[-1].at
        consequences.write_recoveries(self._stored, self._recovered, now)
        self._memory.unexplained = evictions.write(self._stored, self._after, departures, now)
        actions.withdraw(self._stored, self._withdrawn, self._steps[0].at)


def _unwatched_since(step: Step, seen_at: datetime | None) -> datetime | None:
    """For a list, the earliest that its changes to nodes can have happened."""
    last_seen = step.last_seen or seen_at
    return min(last_seen, step.at) if last_seen and step.lists_nodes else None
