"""Lets pools grow in a simulation, a node at a time and no further than their limits."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from scheduling.engine.indexes.autoscaler_events import CLUSTER_AUTOSCALER
from scheduling.engine.indexes.growable import LARGEST_SIZE_NOT_KNOWN, GrowablePool, growable_pools, total_capacity
from scheduling.engine.indexes.node_index import nodes_by_label_value, nodes_with_any_taint, taints_by_key
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import is_subset
from scheduling.engine.model.objects import Node, NodePool
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.simulation.autoscaling.miniature import with_every_driver
from scheduling.engine.simulation.autoscaling.offers import Machine, choose_machine
from scheduling.engine.simulation.autoscaling.prospects import Prospect, heeding_refusal, may_get_a_node, work_out
from scheduling.engine.simulation.autoscaling.templates import with_name
from scheduling.engine.simulation.autoscaling.wishes import wishes_of
from scheduling.engine.simulation.new_nodes import NewNode, add_nodes, unused_names
from scheduling.engine.simulation.node_failure import UNREACHABLE
from scheduling.engine.simulation.simulator import Placement, Simulator
from scheduling.engine.wording import count, listing

MOST_NEW_NODES = 500
_USUAL_DOMAIN_COUNT = 3


class Growth:
    def __init__(self, simulator: Simulator, cluster: Cluster) -> None:
        """`cluster` is what the simulator began with."""
        self._simulator = simulator
        self._cluster = cluster
        self._fork = simulator.fork
        self.added: dict[str, list[str]] = {}  # the new nodes' names, by pool
        self.caveats: dict[str, list[str]] = {}  # sentences, by pool
        self.hindrances: dict[str, str] = {}  # a clause for each pool that suited a pod, and added no node for it

    def place(self, placements: Iterable[Placement]) -> list[Placement]:
        """The same placements, but on new nodes where they had none and a pool would add one."""
        by_key = {placement.pod.key: placement for placement in placements}
        alike: dict[Hashable, list[IncomingPod]] = defaultdict(list)
        for placement in by_key.values():
            if not placement.pod.node and self._asks_for_a_node(placement.incoming):
                alike[placement.incoming.pod.shape].append(placement.incoming)
        # One pod's new node can open a pool to another that must run beside it.
        progress = True
        while progress:
            progress = False
            for waiting in alike.values():
                for placement in self._place_alike(waiting):
                    by_key[placement.pod.key] = placement
                    progress = True
        return list(by_key.values())

    def add_node_for(self, waiting: list[IncomingPod]) -> str:
        """For the first of these pods, and large enough for the others if it can be. Returns its name, if any."""
        incoming = waiting[0]
        if not self._asks_for_a_node(incoming):
            return ""
        prospect = self._first_to_grow(incoming)
        if not prospect:
            return ""
        if sum(map(len, self.added.values())) >= MOST_NEW_NODES:
            self._remark(prospect, f"podfit stopped at {MOST_NEW_NODES:,} new nodes, although it could add more")
            return ""
        share = -(-len(waiting) // self._domain_count(incoming))
        machine = choose_machine(prospect.offers, incoming.shape, share, prospect.pool.headroom) or prospect.machine
        assert machine
        return self._add(prospect, machine)

    def _first_to_grow(self, incoming: IncomingPod) -> Prospect | None:
        fork = self._fork
        usable = outside_lost_zones(fork, incoming)
        hindrances = {}
        for pool in growable_pools(self._cluster).values():
            prospect = heeding_refusal(fork, work_out(fork, usable, self._as_grown(pool), self._cluster), incoming)
            if prospect.grows:
                return prospect
            if prospect.offers:
                hindrances[pool.name] = prospect.obstacle or prospect.doubt
        self.hindrances |= hindrances
        return None

    def _as_grown(self, pool: GrowablePool) -> GrowablePool:
        nodes = self._fork.objects.nodes
        added = [nodes[name] for name in self.added.get(pool.name, ()) if name in nodes]
        if not pool.limits:
            is_untrusted = bool(added) and pool.autoscaler == CLUSTER_AUTOSCALER
            return replace(pool, doubt=LARGEST_SIZE_NOT_KNOWN) if is_untrusted else pool
        used = Counter(pool.used) + total_capacity(added)
        if len(nodes) != len(self._cluster.names) + sum(map(len, self.added.values())):
            used -= total_capacity(node for node in self._cluster.nodes_in(pool.nodes) if node.name not in nodes)
        return replace(pool, used=dict(used))

    def _asks_for_a_node(self, incoming: IncomingPod) -> bool:
        if not (self._cluster.policy.pools_grow and growable_pools(self._cluster)):
            return False
        return not incoming.shape.gates and may_get_a_node(self._cluster, incoming)

    def _place_alike(self, waiting: list[IncomingPod]) -> list[Placement]:
        """Those that it places leave the list."""
        placed = []
        refused: set[Hashable] = set()
        for position, incoming in enumerate(waiting):
            placement = self._simulator.place(incoming)
            likeness = incoming.pod.claims
            if not placement.pod.node and likeness not in refused and self.add_node_for(waiting[position:]):
                placement = self._simulator.place(incoming)
            if placement.pod.node:
                placed.append(placement)
            else:
                refused.add(likeness)
        keys = {placement.pod.key for placement in placed}
        waiting[:] = [incoming for incoming in waiting if incoming.pod.key not in keys]
        return placed

    def _domain_count(self, incoming: IncomingPod) -> int:
        """Pods that are spread need several small nodes, and not one large."""
        keys = {spread.topology_key for spread in incoming.shape.spread}
        keys &= set(wishes_of(self._fork, incoming).topology_keys)
        return max((len(nodes_by_label_value(self._fork, key)) or _USUAL_DOMAIN_COUNT for key in keys), default=1)

    def _add(self, prospect: Prospect, machine: Machine) -> str:
        pool, fork = prospect.pool.name, self._fork
        name = next(unused_names(fork, pool))
        template = machine.template
        node = Node("", labels=template.labels, taints=template.taints, ready=True)
        node = with_name(replace(node, allocatable=machine.allocatable, capacity=machine.capacity), name)
        if fork.objects.csi_drivers:
            fork.put("csi_nodes", {name: with_every_driver(fork)})
        add_nodes(self._simulator, self._cluster, [NewNode(node, like=self._a_node_of(pool))])
        self.added.setdefault(pool, []).append(name)
        for caveat in prospect.caveats:
            self._remark(prospect, caveat)
        return name

    def _a_node_of(self, pool: str) -> str:
        at_first = growable_pools(self._cluster).get(pool)
        return self._cluster.first_in(at_first.nodes).name if at_first and at_first.nodes else "no node"

    def write_usage(self) -> None:
        """As Karpenter would, in each NodePool's status."""
        counted = {}
        for name, pool in growable_pools(self._cluster).items():
            grown = self._as_grown(pool)
            if isinstance(pool.definition, NodePool) and grown.used != pool.used:
                counted[name] = replace(pool.definition, used={key: grown.used.get(key, 0) for key in pool.limits})
        if counted:
            self._fork.put("node_pools", counted)

    def _remark(self, prospect: Prospect, clause: str) -> None:
        caveats = self.caveats.setdefault(prospect.pool.name, [])
        if (caveat := f"Pool {prospect.pool.name}: {clause}.") not in caveats:
            caveats.append(caveat)


def outside_lost_zones(cluster: Cluster, incoming: IncomingPod) -> IncomingPod:
    """No machine starts in a zone whose every node is down."""
    zones = nodes_by_label_value(cluster, ZONE)
    down = nodes_with_any_taint(cluster, taints_by_key(cluster).get(UNREACHABLE, ()))
    lost = tuple(zone for zone, nodes in zones.items() if is_subset(nodes, down))
    if not lost:
        return incoming
    selector = (*incoming.shape.node_selector, Requirement(ZONE, "NotIn", lost))
    return replace(incoming, shape=replace(incoming.shape, node_selector=selector))


def describe_new_nodes(by_pool: dict[str, int]) -> str:
    return listing((f"{count(nodes, 'new node')} in pool {pool}" for pool, nodes in by_pool.items()), most=5)
