"""Adds nodes that are like others, with all that a node gets before the scheduler fills it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.devices.inventory import slices_like
from scheduling.engine.indexes.node_index import HOSTNAME, is_lasting
from scheduling.engine.indexes.pools import is_most_of_pool
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Owner
from scheduling.engine.simulation.daemons import Daemon, daemons, start_daemons
from scheduling.engine.simulation.simulator import Simulator


class NewNode(Struct, frozen=True):
    node: Node
    like: str  # the node whose drivers and static pods it has


def typical_nodes(cluster: Cluster, among: NodeSet) -> list[Node]:
    """One for each zone, the fullest zone first, without what only a few of these nodes have."""
    nodes = cluster.nodes_in(among)
    keys = Counter(key for node in nodes for key in node.labels)
    taints = Counter(taint for node in nodes for taint in node.taints if is_lasting(cluster, taint))
    by_zone = defaultdict(list)
    for node in nodes:
        by_zone[node.labels.get(ZONE, "")].append(node)
    typical = []
    for members in sorted(by_zone.values(), key=len, reverse=True):
        node = _of_usual_size(members)
        labels = {key: value for key, value in node.labels.items() if is_most_of_pool(keys[key], len(nodes))}
        usual = tuple(taint for taint, carriers in taints.items() if is_most_of_pool(carriers, len(nodes)))
        typical.append(replace(node, labels=labels, taints=usual))
    return typical


def _of_usual_size(nodes: list[Node]) -> Node:
    sound = [node for node in nodes if node.ready and not node.flaw] or nodes
    sizes = Counter(node.allocatable.get("cpu") for node in sound)
    return max(sound, key=lambda node: sizes[node.allocatable.get("cpu")])


def unused_names(cluster: Cluster, pool: str) -> Iterator[str]:
    names = (f"{pool}-new-{number}" for number in count(1))
    return (name for name in names if name not in cluster.bit)


def copy_of(node: Node, name: str) -> NewNode:
    """Healthy, and with its own name in each label that names a node, such as a local volume driver's."""
    own_names = (node.name, node.labels.get(HOSTNAME))
    labels = {key: name if value in own_names else value for key, value in node.labels.items()}
    new = replace(node, name=name, uid="", labels=labels, tainted_at={}, unschedulable=False, ready=True, problems={})
    return NewNode(new, like=node.name)


def add_nodes(simulator: Simulator, cluster: Cluster, new: Sequence[NewNode]) -> None:
    """`cluster` is what the simulator began with. The pods that wait have not had their turn yet."""
    fork = simulator.fork
    simulator.put_nodes(each.node for each in new)
    drivers = cluster.objects.csi_nodes
    fork.put("csi_nodes", {each.node.name: drivers[each.like] for each in new if each.like in drivers})
    if slices := {name: copy for each in new for name, copy in slices_like(cluster, each.like, each.node.name).items()}:
        fork.put("resource_slices", slices)
    pods = [pod for each in new for pod in static_pods(cluster, each)]
    for daemon in daemons(cluster):
        wanted = daemon.wanted_nodes(fork)
        names = [each.node.name for each in new if _may_follow(cluster, daemon, each)]
        pods += [daemon.pod_for(name) for name in names if fork.bit[name] & wanted]
    start_daemons(simulator, pods)


def _may_follow(cluster: Cluster, daemon: Daemon, new: NewNode) -> bool:
    """Its pods do not keep its node affinity, so without its template only they can show where it goes."""
    return daemon.is_template_known or bool(daemon.pods_on(cluster, new.like))


def static_pods(cluster: Cluster, new: NewNode) -> Iterator[IncomingPod]:
    name = new.node.name
    for pod in cluster.pods_on(new.like):
        if pod.static:
            copy = replace(pod, name=f"{pod.name.removesuffix(f'-{new.like}')}-{name}")
            yield IncomingPod(copy, replace(cluster.shape_of(pod), owner=Owner("Node", name)), node_name=name)
