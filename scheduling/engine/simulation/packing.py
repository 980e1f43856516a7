"""An estimate of whether displaced pods fit elsewhere together: largest first, each on the first node with room."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scheduling.engine.indexes.node_index import label_values, nodes_by_label_value
from scheduling.engine.indexes.pod_index import term_matches
from scheduling.engine.indexes.room import free
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, Resources
from scheduling.engine.plugins.evaluation import Evaluation


class Batch(NamedTuple):
    """Pods that are alike, with an evaluation that speaks for them."""

    evaluation: Evaluation
    pods: list[Pod]


class _Room:
    """What the nodes have left, as pods are placed on them."""

    def __init__(self, cluster: Cluster, gone: Sequence[Pod]) -> None:
        self._cluster = cluster
        self._freed = {node: cluster.held_by(pods) for node, pods in by_node(gone).items() if node in cluster.bit}
        self._left: dict[str, dict[str, int]] = {}  # by resource, then node

    def start_counting(self, resources: Resources) -> None:
        for resource in resources.keys() - self._left.keys():
            self._left[resource] = dict(free(self._cluster, resource, None).amounts)
            for node, held in self._freed.items():
                self._left[resource][node] += held.get(resource, 0)

    def capacity(self, node: str, needs: Resources) -> int:
        """How many pods with these needs the node can still take."""
        return max(0, min(self._left[resource][node] // amount for resource, amount in needs.items()))

    def take(self, node: str, needs: Resources, pod_count: int) -> None:
        for resource, amount in needs.items():
            self._left[resource][node] -= pod_count * amount


# Nodes found full, by rough size of request: they are not tried again for a request of about that size.
_FullNodes = dict[tuple[tuple[str, int], ...], NodeSet]


def unplaced_pods(cluster: Cluster, batches: list[Batch], gone: Sequence[Pod] = ()) -> Iterator[Pod]:
    """The pods that find no place, once those that are `gone` have freed theirs."""
    room = _Room(cluster, gone)
    full: _FullNodes = defaultdict(int)
    for batch in sorted(batches, key=_size, reverse=True):
        left_over = _place(cluster, batch, room, full)
        yield from batch.pods[:left_over]


def _place(cluster: Cluster, batch: Batch, room: _Room, full: _FullNodes) -> int:
    """Fills one node after another, and returns how many of the pods are left over."""
    needs = {"pods": 1} | batch.evaluation.incoming.shape.requests
    room.start_counting(needs)
    rough_size = tuple((resource, _roughly(amount)) for resource, amount in needs.items())
    exclusive_keys = _exclusive_keys(batch.evaluation)
    is_one_per_node = bool(exclusive_keys or batch.evaluation.incoming.shape.ports)
    waiting = len(batch.pods)
    untried = batch.evaluation.fits & ~full[rough_size]
    while waiting and untried:
        node = cluster.names[untried.bit_length() - 1]  # the last, which is the quickest to find
        untried ^= cluster.bit[node]
        capacity = room.capacity(node, needs)
        placed = min(capacity, 1 if is_one_per_node else waiting)
        if placed == capacity:
            full[rough_size] |= cluster.bit[node]
        if placed:
            room.take(node, needs, placed)
            waiting -= placed
            for key in exclusive_keys:
                untried &= ~_topology_domain(cluster, key, node)
    return waiting


def _size(batch: Batch) -> tuple[int, int]:
    requests = batch.evaluation.incoming.shape.requests
    return requests.get("cpu", 0), requests.get("memory", 0)


def _roughly(amount: int) -> int:
    """Rounded down to its three leading bits."""
    shift = max(0, amount.bit_length() - 3)
    return amount >> shift << shift


def _exclusive_keys(evaluation: Evaluation) -> list[str]:
    """The topology keys under which no two of these pods can be together."""
    incoming = evaluation.incoming
    return [
        term.topology_key
        for term in incoming.shape.anti_affinity
        if term_matches(evaluation.cluster, term, incoming.pod.namespace, incoming.labels)
    ]


def _topology_domain(cluster: Cluster, key: str, node: str) -> NodeSet:
    """The nodes that have this node's value of the label."""
    value = label_values(cluster, key).get(node, "")
    return nodes_by_label_value(cluster, key).get(value, NO_NODES)
