"""Works out which taints some steps changed, and then writes that. It is quick: no workload is judged."""

from datetime import UTC, datetime

from scheduling.engine.history.node_memory import Memory
from scheduling.engine.history.taint_changes import ChangeFinder, NodePair, TaintDifference, is_same_node
from scheduling.engine.history.unreadable_taints import cluster_as_last_read, node_as_last_read, note_unreadable_taints
from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.models import Gap, Report, StoredCluster, TaintChange
from scheduling.store import codec
from scheduling.store.history import actions, evictions, node_pools
from scheduling.store.history.spans import SpanWriter
from scheduling.store.snapshots.step import Step


class HistoryMemory(Memory, omit_defaults=True):
    # Release 0.1.0 kept its loose ends here.
    unexplained: list[evictions.Departure] = []
    stranded: list[str] = []


def stored_memory(stored: StoredCluster) -> HistoryMemory:
    body = Report.objects.filter(cluster=stored).values_list("memory", flat=True).first()
    return codec.decode(body, HistoryMemory) if body else HistoryMemory()


class HistoryWriter:
    def __init__(self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step]) -> None:
        self._stored = stored
        self._before = before
        self._after = after
        self._steps = steps
        self._memory = stored_memory(stored)
        self._changes: list[TaintChange] = []
        self._gaps: list[Gap] = []
        self.withdrawn: list[TaintDifference] = []
        last_read = cluster_as_last_read(self._memory, before)
        self._spans = SpanWriter(stored, last_read)
        self._follow_nodes(ChangeFinder(last_read, self._memory))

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
        self.withdrawn = finder.withdrawn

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

    def write(self) -> list[TaintChange]:
        Gap.objects.bulk_create(self._gaps)
        actions.file_changes(self._stored, self._after, self._changes, self._gaps)
        node_pools.write_changes(self._stored, self._before, self._steps)
        self._spans.write(self._changes)
        memory = codec.encode(self._memory)
        Report.objects.filter(cluster=self._stored).exclude(memory=memory).update(memory=memory)
        return self._changes


def _unwatched_since(step: Step, seen_at: datetime | None) -> datetime | None:
    """For a list, the earliest that its changes to nodes can have happened."""
    last_seen = step.last_seen or seen_at
    return min(last_seen, step.at) if last_seen and step.lists_nodes else None
