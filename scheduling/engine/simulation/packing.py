"""An estimate of whether displaced pods fit elsewhere together: largest first, each on the first node with room."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scheduling.engine.indexes.node_index import label_values, nodes_by_label_value
from scheduling.engine.indexes.pod_index import term_matches
from scheduling.engine.indexes.room import free
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation


def unplaced_pods(
    cluster: Cluster, batches: list[tuple[Evaluation, list[Pod]]], gone: Sequence[Pod] = ()
) -> Iterator[Pod]:
    """The pods that find no place. Each batch is of alike pods, with an evaluation that speaks for them."""
    freed = {node: cluster.held_by(pods) for node, pods in by_node(gone).items() if node in cluster.bit}
    rooms: dict[str, dict[str, int]] = {}
    # Nodes found full, by rough size of request: they are not tried again for a request of about that size.
    full: dict[object, NodeSet] = defaultdict(int)
    for evaluation, pods in sorted(batches, key=lambda batch: _size(batch[0]), reverse=True):
        needs = {"pods": 1} | evaluation.incoming.shape.requests
        for resource in needs.keys() - rooms.keys():
            rooms[resource] = dict(free(cluster, resource, None).amounts)
            for node, held in freed.items():
                rooms[resource][node] += held.get(resource, 0)
        size = tuple((resource, _roughly(amount)) for resource, amount in needs.items())
        exclusive = _exclusive_keys(evaluation)
        waiting, options = len(pods), evaluation.fits & ~full[size]
        while waiting and options:
            node = cluster.names[options.bit_length() - 1]
            capacity = min(rooms[resource][node] // amount for resource, amount in needs.items())
            placed = max(0, min(capacity, 1 if exclusive else waiting))
            for resource, amount in needs.items():
                rooms[resource][node] -= placed * amount
            waiting -= placed
            options ^= cluster.bit[node]
            if placed >= capacity:
                full[size] |= cluster.bit[node]
            for key in exclusive if placed else ():
                options &= ~nodes_by_label_value(cluster, key).get(label_values(cluster, key).get(node, ""), 0)
        yield from pods[:waiting]


def _size(evaluation: Evaluation) -> tuple[int, int]:
    requests = evaluation.incoming.shape.requests
    return requests.get("cpu", 0), requests.get("memory", 0)


def _roughly(amount: int) -> int:
    shift = max(0, amount.bit_length() - 3)
    return amount >> shift << shift


def _exclusive_keys(evaluation: Evaluation) -> list[str]:
    """The topology keys under which no two of these pods can be together ("" stands for the node itself)."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    namespace, labels = incoming.pod.namespace, incoming.labels
    keys = [t.topology_key for t in incoming.shape.anti_affinity if term_matches(cluster, t, namespace, labels)]
    return [*keys, ""] if incoming.shape.ports else keys
