from collections import defaultdict
from collections.abc import Hashable
from itertools import chain

from msgspec import Struct

from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import ANY_ADDRESS, HostPort, Pod, PodShape
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, is_daemon, outcome
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.wording import listing

_MOST_PORTS_NAMED = 12


class NodePorts(Plugin):
    name = "NodePorts"
    title = "A host port is taken"
    word = "port"
    meaning = "The pod's host ports must be free on the node."
    position = 50
    spec_fields = ("containers[0].ports",)
    reads = Reads.OTHER_PODS
    runs_in_kubelet = True

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        ports = _ports(cluster, incoming.shape)
        if not ports:
            return PASSES
        return outcome((PortTaken(port), _taken(cluster, incoming, port)) for port in dict.fromkeys(ports))


class PortTaken(Reason, frozen=True):
    rule = NodePorts.name
    message = "node(s) didn't have free ports for the requested pod ports"
    advice = "Change one of the two: give this workload other host ports, or disable or move the one that holds them."
    crowding = True

    port: HostPort

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"host port {self.port} is taken", _holders_on(cluster, incoming, self.port, nodes))

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        holders = holders_by_port(cluster, incoming, nodes)
        taken = describe_taken(list(holders))
        if _is_held_by_replicas(cluster, incoming, nodes):
            taken += " by its own replicas"
        if incoming.shape.host_network:
            taken = f"the pod uses the host's network, where {taken}"
        return Evidence(self.as_cause(cluster, nodes, taken), list(chain.from_iterable(holders.values())))

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        if not _is_held_by_replicas(cluster, incoming, nodes):
            return self.advice
        if is_daemon(incoming.shape):
            return "The DaemonSet's old pod must leave the node first."
        return "A node can give a host port to only one replica: add nodes, or run fewer replicas."

    def blocker(self) -> Hashable:
        """All the ports that are taken on a node are one blocker."""
        return type(self)


def describe_taken(ports: list[HostPort]) -> str:
    named = listing(map(str, ports), most=_MOST_PORTS_NAMED)
    return f"host port {named} is taken" if len(ports) == 1 else f"host ports {named} are taken"


def _holders_on(cluster: Cluster, incoming: IncomingPod, port: HostPort, nodes: NodeSet) -> list[Pod]:
    holders = _holders(cluster, port).by_node
    bound = incoming.staying(pod for node in cluster.names_in(nodes) for pod in holders.get(node, ()))
    waiting = [pod for pod in _nominated(cluster, incoming, port) if cluster.bit[pod.nominated] & nodes]
    return bound + waiting


def holders_by_port(cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> dict[HostPort, list[Pod]]:
    """Each of the pod's ports that is taken on some of these nodes."""
    holders = {port: _holders_on(cluster, incoming, port, nodes) for port in _ports(cluster, incoming.shape)}
    return {port: pods for port, pods in holders.items() if pods}


def _is_held_by_replicas(cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> bool:
    holders = chain.from_iterable(holders_by_port(cluster, incoming, nodes).values())
    shapes = [cluster.objects.shapes[digest] for digest in {pod.shape for pod in holders}]
    own = incoming.shape
    return own.owner is not None and all(
        (shape.namespace, shape.owner) == (own.namespace, own.owner) for shape in shapes
    )


def _taken(cluster: Cluster, incoming: IncomingPod, port: HostPort) -> NodeSet:
    holders = _holders(cluster, port)
    vacated = cluster.node_set(node for node in incoming.leaving if not incoming.staying(holders.by_node.get(node, ())))
    reserved = cluster.node_set(pod.nominated for pod in _nominated(cluster, incoming, port))
    return (holders.nodes & ~vacated) | reserved


def _ports(cluster: Cluster, shape: PodShape) -> tuple[HostPort, ...]:
    return (
        shape.ports + shape.sidecar_ports if features.SIDECARS_HOLD_HOST_PORTS.is_on(cluster.version) else shape.ports
    )


def _conflicts(cluster: Cluster, shape: PodShape, requested: HostPort) -> bool:
    return any(
        (held.port, held.protocol) == (requested.port, requested.protocol)
        and (held.address == requested.address or ANY_ADDRESS in (held.address, requested.address))
        for held in _ports(cluster, shape)
    )


@derived("shapes")
def _shapes_by_port(cluster: Cluster) -> dict[int, set[str]]:
    by_port = defaultdict(set)
    for digest, shape in cluster.objects.shapes.items():
        for port in shape.ports + shape.sidecar_ports:
            by_port[port.port].add(digest)
    return dict(by_port)


class _Holders(Struct):
    by_node: dict[str, list[Pod]]
    nodes: NodeSet


def _follow_holders(fork: Fork, holders: _Holders, move: Move, port: HostPort) -> None:
    pod = move.pod
    if not pod.node or pod.finished:
        return
    pods = holders.by_node.setdefault(pod.node, [])
    move.apply_to(pods)
    node = fork.bit.get(pod.node, NO_NODES)
    holders.nodes = holders.nodes | node if pods else holders.nodes & ~node


def _shapes_holding(cluster: Cluster, port: HostPort) -> list[str]:
    shapes = cluster.objects.shapes
    return [
        digest for digest in _shapes_by_port(cluster).get(port.port, ()) if _conflicts(cluster, shapes[digest], port)
    ]


@kept_up(_follow_holders, shapes=_shapes_holding)
def _holders(cluster: Cluster, port: HostPort) -> _Holders:
    by_node = defaultdict(list)
    for digest in _shapes_holding(cluster, port):
        for pod in cluster.pods_by_shape[digest].values():
            if pod.node and not pod.finished:
                by_node[pod.node].append(pod)
    return _Holders(dict(by_node), cluster.node_set(by_node))


def _nominated(cluster: Cluster, incoming: IncomingPod, port: HostPort) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if _conflicts(cluster, cluster.shape_of(pod), port)]
