"""Entries for labels, cordons, and nodes that join and leave, with whom they hurt or helped."""

from collections.abc import Collection
from datetime import timedelta

from scheduling.engine.history.node_blame import NodeBlame, Turn, minds_missing_nodes, nodes_for
from scheduling.engine.history.node_changes import NodeDifference, displaced_pods, node_differences
from scheduling.engine.history.taint_changes import LONGEST_START_UP_SECONDS
from scheduling.engine.indexes.node_index import label_values
from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.node_sets import is_subset
from scheduling.engine.workloads.grouping import workload_key, workloads
from scheduling.models import Consequence, Entry, Impact, NodeChange
from scheduling.store.history.entries.folding import Folder
from scheduling.store.history.entries.moment import BATCH, Moment

_KINDS = {
    "joined": Entry.Kind.NODES,
    "left": Entry.Kind.NODES,
    "cordoned": Entry.Kind.CORDON,
    "uncordoned": Entry.Kind.UNCORDON,
    "labelled": Entry.Kind.LABEL,
}


class NodeEntries:
    def __init__(self, moment: Moment, before: Cluster, after: Cluster, delta: Delta) -> None:
        self._moment = moment
        self._before = before
        self._after = after
        self._starting = self._still_starting(delta.put.nodes)
        self._differences = [each for each in node_differences(before, after, delta) if not self._is_start_up(each)]
        self._displaced = list(displaced_pods(before, after, self._differences)) if delta else []
        self._stranded: list[Turn] = []
        self._unblocked: list[Turn] = []
        self._started_for: dict[str, tuple[NodeChange, int]] = {}  # by workload, with how many nodes it fits

    def _still_starting(self, names: Collection[str]) -> dict[str, NodeChange]:
        """Of these nodes, those whose last news is that they have just joined."""
        since = self._moment.earliest - timedelta(seconds=LONGEST_START_UP_SECONDS)
        recent = NodeChange.objects.filter(cluster=self._moment.stored, node__in=names, at__gte=since)
        latest = {change.node: change for change in recent.select_related("entry").order_by("at", "pk")}
        return {name: change for name, change in latest.items() if change.change == "joined"}

    def _is_start_up(self, difference: NodeDifference) -> bool:
        """Controllers give a new node some of its labels only after it has joined."""
        name = difference.node.name
        if difference.kind != "labelled" or difference.previous is not None or name not in self._starting:
            return False
        return not self._before.objects.nodes[name].ready or bool(label_values(self._before, difference.label))

    def blame(self, newly_nowhere: Collection[str], no_longer_nowhere: Collection[str]) -> None:
        blame = NodeBlame(self._before, self._after, self._differences)
        self._stranded = list(blame.stranded(newly_nowhere))
        self._unblocked = list(blame.unblocked(no_longer_nowhere))
        if self._starting:
            self._credit_start_ups(set(no_longer_nowhere) - {turn.workload for turn in self._unblocked})

    def _credit_start_ups(self, keys: set[str]) -> None:
        """A node is of use only once its start-up taints have gone, which is no news by itself."""
        starting = self._after.node_set(self._starting)
        for key in sorted(keys):
            fitted = nodes_for(self._after, key)
            if fitted and is_subset(fitted, starting) and minds_missing_nodes(workloads(self._after)[key]):
                self._started_for[key] = self._starting[self._after.first_in(fitted).name], fitted.bit_count()

    def write(self, explained: Collection[str]) -> list[Impact]:
        """`explained` are the workloads that their own template stranded or unblocked."""
        entries = self._file()
        impacts: dict[tuple[int, str], Impact] = {}
        for kind, turns in ((Impact.Kind.STRANDED, self._stranded), (Impact.Kind.UNBLOCKED, self._unblocked)):
            for turn in turns:
                entry, node = entries[turn.difference], turn.difference.node.name
                impact = self._when(turn.difference).impact(entry, kind, turn.workload, node=node, fitted=turn.fitted)
                impacts.setdefault((entry.pk, turn.workload), impact)
        rows = [*impacts.values(), *self._start_up_impacts(explained)]
        Impact.objects.bulk_create([*rows, *self._displacements()], BATCH)
        return rows

    def _file(self) -> dict[NodeDifference, Entry]:
        if not self._differences:
            return {}
        folder = Folder(self._moment, {each.node.name for each in self._differences})
        harmful = {turn.difference for turn in self._stranded}
        entries = {}
        for each in sorted(self._differences, key=lambda each: (self._when(each).at, each not in harmful)):
            pools = [self._pool_of(each)]
            label = {"label": each.label, "value": each.value, "previous": each.previous}
            fresh = self._when(each).entry(_KINDS[each.kind], pools=pools, **label)
            entries[each] = folder.file(fresh, each.node.name, each.kind, is_harmful=each in harmful)
        folder.save()
        return entries

    def _when(self, difference: NodeDifference) -> Moment:
        return self._moment.when("nodes", difference.node.name, difference.is_shown_by)

    def _pool_of(self, difference: NodeDifference) -> str:
        """The label that goes may be the one that named the pool."""
        has_lost_a_label = difference.kind == "labelled" and difference.value is None
        node = self._before.objects.nodes[difference.node.name] if has_lost_a_label else difference.node
        return pool_of(node, self._after.policy).name

    def _start_up_impacts(self, explained: Collection[str]) -> list[Impact]:
        moment = self._moment
        by_taints = Consequence.objects.filter(
            cluster=moment.stored,
            workload__in=self._started_for,
            kind=Consequence.Kind.UNBLOCKED,
            action__isnull=False,
            at__gte=moment.earliest - timedelta(minutes=1),
        )
        explained = {*explained, *by_taints.values_list("workload", flat=True)}
        return [
            moment.impact(joined.entry, Impact.Kind.UNBLOCKED, key, node=joined.node, fitted=fitted)
            for key, (joined, fitted) in self._started_for.items()
            if key not in explained
        ]

    def _displacements(self) -> list[Impact]:
        """Each goes under its node's cordon or leaving. A cordon from before the history has no entry."""
        nodes = {pod.node for pod in self._displaced}
        changes = NodeChange.objects.filter(
            cluster=self._moment.stored, node__in=nodes, change__in=("cordoned", "left")
        )
        entries = {change.node: change.entry for change in changes.select_related("entry").order_by("at", "pk")}
        impacts = []
        for pod in self._displaced:
            if entry := entries.get(pod.node):
                key = workload_key(self._before, pod, self._before.shape_of(pod))
                impacts.append(self._moment.impact(entry, Impact.Kind.DISPLACED, key, pod=pod.name, node=pod.node))
        return impacts
