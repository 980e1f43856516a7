from collections import defaultdict

from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.model.cluster import Cluster, NodeSet, derived
from scheduling.engine.model.incoming_pod import Candidate
from scheduling.engine.model.objects import HostPort, Pod, Profile
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, outcome


class PortTaken(Reason, frozen=True):
    rule = "NodePorts"
    message = "node(s) didn't have free ports for the requested pod ports"
    advice = "Drop the hostPort or choose another, or add a node: each node can give a port to one pod."
    crowding = True

    port: HostPort

    def evidence(self, cluster: Cluster, candidate: Candidate, nodes: NodeSet) -> Evidence:
        holders = _holders(cluster, self.port)
        bound = candidate.staying(pod for node in cluster.names_in(nodes) for pod in holders.get(node, ()))
        waiting = [pod for pod in _nominated(cluster, candidate, self.port) if cluster.bit[pod.nominated] & nodes]
        return Evidence(f"host port {self.port} is taken", bound + waiting)


def check(cluster: Cluster, candidate: Candidate) -> Outcome:
    ports = _ports(cluster, candidate.profile)
    if not ports:
        return PASSES
    return outcome((PortTaken(port), _taken(cluster, candidate, port)) for port in dict.fromkeys(ports))


def _ports(cluster: Cluster, profile: Profile) -> tuple[HostPort, ...]:
    return profile.ports + profile.sidecar_ports if cluster.version >= (1, 34) else profile.ports


def _conflicts(cluster: Cluster, profile: Profile, wanted: HostPort) -> bool:
    return any(
        (port.port, port.protocol) == (wanted.port, wanted.protocol)
        and (port.address == wanted.address or "0.0.0.0" in (port.address, wanted.address))
        for port in _ports(cluster, profile)
    )


@derived("pods")
def _profiles_by_port(cluster: Cluster) -> dict[int, set[str]]:
    by_port = defaultdict(set)
    for digest, profile in cluster.objects.profiles.items():
        for port in profile.ports + profile.sidecar_ports:
            by_port[port.port].add(digest)
    return dict(by_port)


@derived("pods")
def _holders(cluster: Cluster, port: HostPort) -> dict[str, list[Pod]]:
    by_node = defaultdict(list)
    for digest in _profiles_by_port(cluster).get(port.port, ()):
        if _conflicts(cluster, cluster.objects.profiles[digest], port):
            for pod in cluster.pods_by_profile[digest].values():
                if pod.node and not pod.finished:
                    by_node[pod.node].append(pod)
    return dict(by_node)


@derived("pods")
def _held(cluster: Cluster, port: HostPort) -> NodeSet:
    return cluster.node_set(_holders(cluster, port))


def _nominated(cluster: Cluster, candidate: Candidate, port: HostPort) -> list[Pod]:
    return [pod for pod in nominees(cluster, candidate) if _conflicts(cluster, cluster.profile_of(pod), port)]


def _taken(cluster: Cluster, candidate: Candidate, port: HostPort) -> NodeSet:
    holders = _holders(cluster, port)
    vacated = cluster.node_set(node for node in candidate.leaving if not candidate.staying(holders.get(node, ())))
    reserved = cluster.node_set(pod.nominated for pod in _nominated(cluster, candidate, port))
    return _held(cluster, port) & ~vacated | reserved
