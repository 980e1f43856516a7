"""Which change to the nodes left a workload with no node, or gave it one."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.history.node_changes import NodeChangeKind, NodeDifference, labels_read_by
from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import CORDON
from scheduling.engine.workloads.fitting import narrowest_fit
from scheduling.engine.workloads.grouping import Workload, pods_of, workloads
from scheduling.engine.workloads.incoming import shapes_of
from scheduling.engine.workloads.judging import judge


class Turn(Struct):
    workload: str
    difference: NodeDifference
    fitted: int  # nodes before a stranding, or after an unblocking


class _Alike(Struct):
    """The same change to some nodes of one pool."""

    by_node: dict[str, NodeDifference]
    nodes: NodeSet


def _grouped(cluster: Cluster, differences: list[NodeDifference]) -> list[_Alike]:
    """A zone can take thousands of nodes from thousands of workloads, so they are tried a pool at a time."""
    groups: dict[object, dict[str, NodeDifference]] = defaultdict(dict)
    for each in differences:
        pool = pool_of(each.node, cluster.policy)
        groups[each.kind, each.label, each.value, each.previous, pool][each.node.name] = each
    return [_Alike(by_node, cluster.node_set(by_node)) for by_node in groups.values()]


class NodeBlame:
    """Compares the cluster with itself under the earlier nodes, so that nothing else that changed is counted."""

    def __init__(self, before: Cluster, after: Cluster, differences: list[NodeDifference]) -> None:
        self._before = before
        self._after = after
        self._differences = differences

    def stranded(self, keys: Collection[str]) -> Iterator[Turn]:
        """Of these workloads, which fit nowhere now."""
        if not (keys and (suspects := self._of_kinds("left", "cordoned", "labelled"))):
            return
        groups = _grouped(self._undone, suspects)
        for key in keys:
            if fitted := nodes_for(self._undone, key):
                yield from self._turns(key, groups, self._undone, fitted)

    def unblocked(self, keys: Collection[str]) -> Iterator[Turn]:
        """Of these workloads, which fitted nowhere before."""
        if not (keys and (suspects := self._of_kinds("joined", "uncordoned", "labelled"))):
            return
        groups = _grouped(self._after, suspects)
        for key in keys:
            if (fitted := nodes_for(self._after, key)) and nodes_for(self._undone, key) == NO_NODES:
                yield from self._turns(key, groups, self._after, fitted)

    def _of_kinds(self, *kinds: NodeChangeKind) -> list[NodeDifference]:
        return [each for each in self._differences if each.kind in kinds]

    def _turns(self, key: str, groups: list[_Alike], cluster: Cluster, fitted: NodeSet) -> Iterator[Turn]:
        workload = workloads(self._after)[key]
        for alike in groups:
            if nodes := fitted & alike.nodes:
                difference = alike.by_node[cluster.first_in(nodes).name]
                if self._bears_on(workload, difference):
                    yield Turn(key, difference, fitted.bit_count())

    def _bears_on(self, workload: Workload, difference: NodeDifference) -> bool:
        if difference.kind in ("joined", "left"):
            return minds_missing_nodes(workload)
        if difference.kind != "labelled":
            return workload.kind != "DaemonSet"
        is_read = any(difference.label in labels_read_by(shape) for shape in shapes_of(self._after, workload))
        return is_read or any(pod.claims for pod in pods_of(self._after, workload))

    @cached_property
    def _undone(self) -> Cluster:
        nodes: dict[str, Node] = {}
        joined = {each.node.name for each in self._differences if each.kind == "joined"}
        for difference in self._differences:
            if difference.kind != "joined":
                name = difference.node.name
                nodes[name] = _undo(nodes.get(name, difference.node), difference)
        gone = sorted(joined - nodes.keys())
        # A node that comes back needs its volume drivers too.
        drivers = {name: each for name, each in self._before.objects.csi_nodes.items() if name in nodes}
        return self._after.apply(Delta(Objects(nodes=nodes, csi_nodes=drivers), {"nodes": gone} if gone else {}))


def minds_missing_nodes(workload: Workload) -> bool:
    """A pool that shrinks to nothing takes nothing from a DaemonSet, or from a workload that wants no pod."""
    return workload.kind != "DaemonSet" and bool(workload.shapes)


def nodes_for(cluster: Cluster, key: str) -> NodeSet | None:
    workload = workloads(cluster).get(key)
    return narrowest_fit(workload, judge(cluster, workload)) if workload else None


def _undo(node: Node, difference: NodeDifference) -> Node:
    """A node that left is put back as it was."""
    match difference.kind:
        case "cordoned":
            return replace(node, unschedulable=False, taints=tuple(taint for taint in node.taints if taint != CORDON))
        case "uncordoned":
            return replace(node, unschedulable=True)
        case "labelled":
            labels = {label: value for label, value in node.labels.items() if label != difference.label}
            if difference.previous is not None:
                labels[difference.label] = difference.previous
            return replace(node, labels=labels)
    return node
