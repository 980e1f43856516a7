"""Which rows and columns of the matrix an address asks for."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import nsmallest
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dashboard.services.choices import check_choice
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.common import waiting_first
from scheduling.engine import search
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.indexes.pools import pools
from scheduling.engine.matrix.columns import Column, empty_pool_columns, group_columns, most_used_first, node_columns
from scheduling.engine.matrix.rows import (
    Row,
    every_workload_row,
    held_workloads,
    listed_workloads,
    pod_row,
    workload_rows,
)
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.workloads.grouping import pods_of

# Up to these sizes every pod and every node is shown at once.
SMALL_PODS = 100
SMALL_NODES = 24
_MOST_PODS_UNFOLDED = 20
_MOST_UNFOLDED = 4


class Line(Struct):
    row: Row
    workload: str = ""  # set on a workload's first row, which unfolds it
    is_open: bool = False
    is_inner: bool = False
    hidden_pods: int = 0  # on the last pod of an unfolded workload
    parent: str = ""


class Layout:
    def __init__(self, scoped: ScopedCluster, query: dict[str, Any]) -> None:
        """The query is a MatrixForm's fields."""
        self._scoped = scoped
        self._cluster = scoped.cluster
        self._query = query
        self.taints_only: bool = query["lens"] == "taints"
        self.opened: list[str] = query["open"][-_MOST_UNFOLDED:]
        self.unfolded: list[str] = query["unfold"][-_MOST_UNFOLDED:]

    @property
    def pools(self) -> list[str]:
        return sorted({*pools(self._cluster), *growable_pools(self._cluster)})

    @cached_property
    def namespaces(self) -> list[str]:
        of_held = {standing.workload.namespace for standing in held_workloads(self._cluster).values()}
        return sorted({*self._scoped.sizes, *filter(self._scoped.scope.sees, of_held)})

    def mistakes(self) -> dict[str, str]:
        """What is wrong with each filter that cannot be applied."""
        query = self._query
        checks: dict[str, Callable[[], object]] = {
            "ns": lambda: check_choice("namespace", query["ns"], self.namespaces),
            "pool": lambda: check_choice("pool", query["pool"], self.pools),
            "node": lambda: check_choice("node", query["node"], self._cluster.objects.nodes),
            "label": lambda: parse_selector(query["label"]),
        }
        mistakes = {}
        for name, check in checks.items():
            try:
                check()
            except InputError as error:
                mistakes[name] = str(error)
        return mistakes

    @cached_property
    def shows_pods(self) -> bool:
        if self._query["workload"] is not None:
            return True
        return self._scoped.pod_count <= SMALL_PODS and not self._query["fold"]

    @property
    def shows_nodes(self) -> bool:
        return self.nodes.bit_count() <= SMALL_NODES and not self._query["fold"]

    @cached_property
    def nodes(self) -> NodeSet:
        return union(column.nodes for column in self._groups)

    @cached_property
    def _groups(self) -> list[Column]:
        nodes = nodes_matching_all(self._cluster, parse_selector(self._query["label"]))
        if self._query["node"] is not None:
            nodes &= self._cluster.bit.get(self._query["node"], NO_NODES)
        groups = [group for group in group_columns(self._cluster) if group.nodes & nodes]
        if self._query["node"] is None and not self._query["label"]:
            groups += empty_pool_columns(self._cluster)
        if pool := self._query["pool"]:
            groups = [column for column in groups if column.group.pool == pool]
        if text := self._query["taint"].lower():
            groups = [column for column in groups if _has_taint_containing(column, text)]
        return [replace(column, nodes=column.nodes & nodes) for column in groups]

    def columns(self, lines: Iterable[Line] = ()) -> list[Column]:
        """Where the groups need more than a page, the first has those that matter to these lines."""
        groups = self._groups
        if len(groups) > SMALL_NODES:
            groups = most_used_first(groups, [line.row for line in lines if not line.is_inner])
        columns = []
        for group in groups:
            if group.nodes and (self.shows_nodes or group.group_id in self.unfolded):
                columns += node_columns(self._cluster, group)
            else:
                columns.append(group)
        return columns

    def _workload_keys(self) -> list[str]:
        """Trouble first."""
        by_key = listed_workloads(self._cluster)
        if self._query["workload"] is not None:
            keys = [self._query["workload"]]
        else:
            trouble = self._scoped.trouble
            keys = list(trouble)
            if not self._query["problems"]:
                keys += [key for key in by_key if key not in trouble]
        keys = [key for key in keys if key in by_key]
        if namespace := self._query["ns"]:
            keys = [key for key in keys if by_key[key].namespace == namespace]
        if not self._scoped.scope.is_whole:
            keys = [key for key in keys if self._scoped.scope.sees(by_key[key].namespace)]
        if text := self._query["q"].strip():
            matching = search.workloads_matching(self._cluster, text)
            matching.update(search.containing(held_workloads(self._cluster), text))
            keys = [key for key in keys if key in matching]
        return keys

    def entries(self) -> list[str | Pod]:
        """Workloads by key or, where pods are shown, the pods, with the workloads that their pods do not speak for."""
        keys = self._workload_keys()
        if not self.shows_pods:
            return list(keys)
        entries: list[str | Pod] = []
        for key in keys:
            workload = listed_workloads(self._cluster)[key]
            pods = sorted(pods_of(self._cluster, workload), key=waiting_first)
            if workload.kind == "DaemonSet" or not pods or key in held_workloads(self._cluster):
                entries.append(key)
            named = set(search.containing([pod.key for pod in pods], self._query["q"]))
            entries += [pod for pod in pods if pod.key in named] if named else pods
        return entries

    def lines(self, entries: list[str | Pod], *, cut_short: bool = True) -> Iterator[Line]:
        """A page cuts short the rows and the pods of one workload, and a download does not."""
        for entry in entries:
            if isinstance(entry, Pod):
                yield Line(pod_row(self._cluster, entry, taints_only=self.taints_only))
            else:
                yield from self._workload_lines(entry, cut_short=cut_short)

    def count_unfolded_pods(self, entries: list[str | Pod]) -> int:
        by_key = listed_workloads(self._cluster)
        keys = [entry for entry in entries if isinstance(entry, str) and entry in self.opened]
        return sum(len(pods_of(self._cluster, by_key[key])) for key in keys)

    def _workload_lines(self, key: str, *, cut_short: bool) -> Iterator[Line]:
        rows_of = workload_rows if cut_short else every_workload_row
        first, *others = rows_of(self._cluster, key, taints_only=self.taints_only)
        workload = listed_workloads(self._cluster)[key]
        can_open = not self.shows_pods and workload.kind != "Pod" and bool(workload.shapes)
        is_open = key in self.opened
        yield Line(first, workload=key if can_open else "", is_open=is_open)
        if not self.shows_pods:
            yield from map(Line, others)
        if not (can_open and is_open):
            return
        pods = pods_of(self._cluster, workload)
        listed = nsmallest(_MOST_PODS_UNFOLDED if cut_short else len(pods), pods, key=waiting_first)
        for pod in listed:
            hidden_pods = len(pods) - len(listed) if pod is listed[-1] else 0
            row = pod_row(self._cluster, pod, taints_only=self.taints_only)
            yield Line(row, is_inner=True, hidden_pods=hidden_pods, parent=key)


def _has_taint_containing(column: Column, text: str) -> bool:
    return any(text in str(taint).lower() for taint in column.group.taints)
