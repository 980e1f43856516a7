"""How many pods each topology domain has."""

from collections import Counter
from collections.abc import Iterable
from copy import copy

from scheduling.engine.indexes.node_index import label_values, nodes_by_label_value
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import Pod


class DomainCounts:
    """Domains with the same count are kept together, so that no question goes through them all."""

    def __init__(self, cluster: Cluster, topology_key: str | None, pods: Iterable[Pod] = ()) -> None:
        """With no key, each node is a domain of its own."""
        self._domain_of = _own_names(cluster) if topology_key is None else label_values(cluster, topology_key)
        self._nodes_of = cluster.bit if topology_key is None else nodes_by_label_value(cluster, topology_key)
        # Neither has the domains with no pod.
        self.by_domain = Counter([self._domain_of[pod.node] for pod in pods if pod.node in self._domain_of])
        self.nodes_by_count: dict[int, NodeSet] = {}
        for domain, count in self.by_domain.items():
            self.nodes_by_count[count] = self.nodes_by_count.get(count, NO_NODES) | self._nodes_of[domain]

    @property
    def occupied(self) -> NodeSet:
        return union(self.nodes_by_count.values())

    def above(self, count: int) -> NodeSet:
        return union(nodes for pods, nodes in self.nodes_by_count.items() if pods > count)

    def change(self, node: str, by: int) -> None:
        """In the domain of this node, if it has one."""
        domain = self._domain_of.get(node)
        if domain is None:
            return
        nodes = self._nodes_of[domain]
        before = self.by_domain.pop(domain, 0)
        if before and (others := self.nodes_by_count.pop(before) ^ nodes):
            self.nodes_by_count[before] = others
        if after := before + by:
            self.by_domain[domain] = after
            self.nodes_by_count[after] = self.nodes_by_count.get(after, NO_NODES) | nodes

    def copy(self) -> DomainCounts:
        counts = copy(self)
        counts.by_domain = self.by_domain.copy()
        counts.nodes_by_count = self.nodes_by_count.copy()
        return counts

    def without(self, pods: list[Pod]) -> DomainCounts:
        """Each of these pods must have been counted."""
        if not pods:
            return self
        counts = self.copy()
        for pod in pods:
            counts.change(pod.node, -1)
        return counts


@derived()
def _own_names(cluster: Cluster) -> dict[str, str]:
    return {name: name for name in cluster.names}
