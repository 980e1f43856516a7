"""Which rows and columns of the matrix an address asks for."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import nsmallest

from django.http import QueryDict
from msgspec import Struct
from msgspec.structs import replace

from dashboard.services.choices import check_choice
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine import matrix, search
from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.indexes.pools import pools
from scheduling.engine.matrix import Column, Row
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.workloads.grouping import pods_of, workloads

# Up to these sizes every pod and every node is shown at once.
SMALL_PODS, SMALL_NODES = 100, 24
_MOST_PODS_UNFOLDED, _MOST_UNFOLDED = 20, 4


class Line(Struct):
    row: Row
    workload: str = ""  # set on a workload's first row, which unfolds it
    is_open: bool = False
    is_inner: bool = False
    hidden_pods: int = 0  # on the last pod of an unfolded workload
    parent: str = ""


class Layout:
    def __init__(self, scoped: ScopedCluster, query: QueryDict) -> None:
        self._scoped, self._query, self._cluster = scoped, query, scoped.cluster
        self.taints_only = query.get("lens") == "taints"
        self.opened = query.getlist("open")[-_MOST_UNFOLDED:]
        self.unfolded = query.getlist("unfold")[-_MOST_UNFOLDED:]
        self.shows_pods = "workload" in query or (scoped.pod_count <= SMALL_PODS and query.get("fold") != "1")
        check_choice("pool", query.get("pool", ""), pools(scoped.cluster))
        check_choice("node", query.get("node", ""), scoped.cluster.objects.nodes)
        check_choice("namespace", query.get("ns", ""), scoped.sizes)

    @cached_property
    def _groups(self) -> list[Column]:
        nodes = nodes_matching_all(self._cluster, parse_selector(self._query.get("label", "")))
        if "node" in self._query:
            nodes &= self._cluster.bit.get(self._query.get("node", ""), 0)
        taint, pool = self._query.get("taint", "").strip().lower(), self._query.get("pool")
        return [
            replace(column, nodes=column.nodes & nodes)
            for column in matrix.group_columns(self._cluster)
            if column.nodes & nodes
            and pool in (None, "", column.group.pool)
            and (not taint or any(taint in str(each).lower() for each in column.group.taints))
        ]

    @cached_property
    def nodes(self) -> int:
        return sum(column.nodes for column in self._groups)

    @property
    def shows_nodes(self) -> bool:
        return self.nodes.bit_count() <= SMALL_NODES and self._query.get("fold") != "1"

    def columns(self, lines: Iterable[Line] = ()) -> list[Column]:
        """Where the groups need more than a page, the first has those that matter to these lines."""
        groups, columns = self._groups, []
        if len(groups) > SMALL_NODES:
            groups = matrix.most_used_first(groups, [line.row for line in lines if not line.is_inner])
        for group in groups:
            is_unfolded = self.shows_nodes or group.group_id in self.unfolded
            columns += matrix.node_columns(self._cluster, group) if is_unfolded else [group]
        return columns

    def _workload_keys(self) -> list[str]:
        """Trouble first."""
        known, query, sees = workloads(self._cluster), self._query, self._scoped.scope.sees
        if "workload" in query:
            keys = [query.get("workload", "")]
        else:
            keys = list(self._scoped.trouble)
            keys += [] if query.get("problems") else [key for key in known if key not in self._scoped.trouble]
        keys = [key for key in keys if key in known]
        if (namespace := query.get("ns")) or not self._scoped.scope.is_whole:
            keys = [key for key in keys if sees(known[key].namespace) and namespace in (None, "", known[key].namespace)]
        if text := query.get("q", "").strip():
            found = search.workloads_matching(self._cluster, text)
            keys = [key for key in keys if key in found]
        return keys

    def entries(self) -> list[str | Pod]:
        """Workloads by key or, where pods are shown, the pods, with the workloads that their pods do not speak for."""
        keys = self._workload_keys()
        if not self.shows_pods:
            return list(keys)
        entries: list[str | Pod] = []
        for key in keys:
            workload = workloads(self._cluster)[key]
            pods = sorted(pods_of(self._cluster, workload), key=_urgency)
            named = set(search.containing([pod.key for pod in pods], self._query.get("q", "")))
            entries += [key] * (workload.kind == "DaemonSet" or not pods)
            entries += [pod for pod in pods if pod.key in named or not named]
        return entries

    def lines(self, entries: list[str | Pod]) -> Iterator[Line]:
        for entry in entries:
            if isinstance(entry, Pod):
                yield Line(matrix.pod_row(self._cluster, entry, self.taints_only))
                continue
            first, *others = matrix.workload_rows(self._cluster, entry, self.taints_only)
            workload = workloads(self._cluster)[entry]
            can_open = not self.shows_pods and workload.kind != "Pod" and bool(workload.shapes)
            yield Line(first, entry if can_open else "", entry in self.opened)
            yield from map(Line, others)
            if can_open and entry in self.opened:
                pods = pods_of(self._cluster, workload)
                shown = nsmallest(_MOST_PODS_UNFOLDED, pods, key=_urgency)
                for pod in shown:
                    hidden = len(pods) - len(shown) if pod is shown[-1] else 0
                    row = matrix.pod_row(self._cluster, pod, self.taints_only)
                    yield Line(row, is_inner=True, hidden_pods=hidden, parent=entry)


def _urgency(pod: Pod) -> tuple[bool, str]:
    return bool(pod.node), pod.name
