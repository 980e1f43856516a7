from collections.abc import Hashable, Iterator

from scheduling.engine.indexes import room
from scheduling.engine.indexes.devices.extended import classes_by_resource, may_have_unread_class, nodes_handing_over
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.indexes.ranking import Ranking
from scheduling.engine.model.cluster import Cluster, Version
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_one_node
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.resources import non_zero_requests
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, Unchecked, outcome
from scheduling.engine.plugins.in_tree.dynamic_resources import DynamicResources
from scheduling.engine.plugins.plugin import Plugin, Reads, every_reason
from scheduling.engine.plugins.preferences.load import Arithmetic, Load, LoadScore, ScoresByLoad, Size
from scheduling.engine.plugins.remedies import LowerRequest, Remedy
from scheduling.engine.plugins.scores import MAX_SCORE
from scheduling.engine.wording import count

_IMPLAUSIBLE_MILLICORES = 100_000


class NodeResourcesFit(Plugin, ScoresByLoad):
    name = "NodeResourcesFit"
    title = "Not enough room"
    word = "room"
    meaning = "The node must have room for what the pod requests, whatever pods really use."
    position = 60
    spec_fields = ("containers[0].resources", "resources")
    reads = Reads.ALLOCATABLE | Reads.OTHER_PODS
    weight = 1
    runs_in_kubelet = True

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming))

    @staticmethod
    def load_score(cluster: Cluster, incoming: IncomingPod) -> LoadScore:
        formula = _most_allocated if _packs(cluster) else _least_allocated
        requests = non_zero_requests(incoming.shape, is_placed=False)
        return LoadScore(formula, requests.get("cpu", 0), requests.get("memory", 0), non_zero=True)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "less free room" if _packs(cluster) else "more free room"

    @staticmethod
    def reported(cluster: Cluster, outcome: Outcome, nodes: NodeSet) -> list[Rejection]:
        return every_reason(outcome, nodes)


class Shortage(Reason, frozen=True):
    rule = NodeResourcesFit.name

    resource: str
    needed: int

    @property
    def word(self) -> str:
        return "pod limit" if self.resource == "pods" else self.resource.rpartition("/")[2]

    def scheduler_text(self, version: Version) -> str:
        return "Too many pods" if self.resource == "pods" else f"Insufficient {self.resource}"

    def _needs(self) -> str:
        return f"needs {readable(self.resource, self.needed)} {self.resource}"

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        subject = "" if self.resource == "pods" else "the pod "
        return f"on {describe_nodes(cluster, nodes)}, {subject}{evidence}"

    def remedy(self) -> Remedy:
        return LowerRequest(self.resource)

    def blocker(self) -> Hashable:
        """All of a node's shortages are one blocker."""
        return type(self)

    def is_named_by(self, text: str, version: Version) -> bool:
        return text.lower() in (self.scheduler_text(version).lower(), f"insufficient {self.resource.lower()}")


class TooSmall(Shortage, frozen=True):
    advice = "Add nodes that are large enough, unless the request is a mistake."
    daemon_advice = "A DaemonSet's pod must fit its own node: use larger machines, unless the request is a mistake."

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        most = room.allocatable(cluster, self.resource).most_among(nodes)
        if self.resource == "pods":
            return Evidence("the node reports room for no pods at all")
        if not most:
            return Evidence(f"{self._needs()}, and there is none here")
        text = f"{self._needs()}, and even an empty node here has only {readable(self.resource, most)}"
        lacks_unit = self.resource == "cpu" and self.needed >= _IMPLAUSIBLE_MILLICORES and not self.needed % 1000
        return Evidence(f"{text} (was {self.needed // 1000}m meant?)" if lacks_unit else text)


class Full(Shortage, frozen=True):
    advice = "Add capacity, or wait for other pods to finish."
    daemon_advice = "A DaemonSet's pod must fit its own node: move other pods off it."
    crowding = True

    @property
    def used_up_resource(self) -> str:
        return self.resource

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        holders = [pod for pod in nominees(cluster, incoming) if cluster.bit[pod.nominated] & nodes]
        if self.resource == "pods":
            limit = room.allocatable(cluster, "pods").most_among(nodes)
            text = f"the limit of {count(limit, 'pod')} is reached"
        else:
            left = readable(self.resource, max(0, most_free(cluster, incoming, self.resource, nodes)))
            free = left if is_one_node(nodes) else f"at most {left}"
            text = f"{self._needs()}, {free} free"
        return Evidence(f"{text}, with room held for nominated pods" if holders else text, holders)


def _packs(cluster: Cluster) -> bool:
    return cluster.policy.scoring_strategy == "MostAllocated"


def _least_allocated(math: Arithmetic, load: Load, cpu: int, memory: int) -> int:
    free_cpu = math.max(0, load.size.cpu - load.cpu_used - cpu)
    free_memory = math.max(0, load.size.memory - load.memory_used - memory)
    return _mean_share(math, load.size, free_cpu, free_memory)


def _most_allocated(math: Arithmetic, load: Load, cpu: int, memory: int) -> int:
    taken_cpu = math.min(load.size.cpu, load.cpu_used + cpu)
    taken_memory = math.min(load.size.memory, load.memory_used + memory)
    return _mean_share(math, load.size, taken_cpu, taken_memory)


def _mean_share(math: Arithmetic, size: Size, cpu: int, memory: int) -> int:
    """In percent of the node's. A resource that it lacks is left out."""
    cpu_share = math.quotient(MAX_SCORE * cpu, size.cpu_divisor)
    memory_share = math.quotient(MAX_SCORE * memory, size.memory_divisor)
    return math.quotient(cpu_share + memory_share, size.resources_counted)


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    lowest_nominee = _lowest_nominee(cluster, incoming)
    for resource, needed in (("pods", 1), *incoming.shape.requests.items()):
        ranking = room.free(cluster, resource, lowest_nominee)
        short = ranking.below(needed)
        if not short:
            continue
        for node in _nodes_given_back(incoming):
            was_short = short & cluster.bit.get(node, NO_NODES)
            if was_short and _free_on(cluster, incoming, ranking, resource, node) >= needed:
                short &= ~cluster.bit[node]
        too_small = room.allocatable(cluster, resource).below(needed)
        if too_small and resource in classes_by_resource(cluster):
            left_to_dra = nodes_handing_over(cluster, resource)
            short, too_small = short & ~left_to_dra, too_small & ~left_to_dra
        elif too_small == cluster.everywhere and may_have_unread_class(cluster, resource):
            yield Unchecked(DynamicResources.name, f"DeviceClasses were not read, and one may provide {resource}.")
        yield TooSmall(resource, needed), too_small
        yield Full(resource, needed), short & ~too_small
    if cluster.facts.partial_pods:
        yield Unchecked(NodeResourcesFit.name, f"Other pods may hold room: {cluster.facts.partial_pods}.")


def _free(cluster: Cluster, incoming: IncomingPod, resource: str) -> Ranking:
    return room.free(cluster, resource, _lowest_nominee(cluster, incoming))


def _lowest_nominee(cluster: Cluster, incoming: IncomingPod) -> int | None:
    """The lowest priority among the nominees names them all, so that incoming pods share few rankings."""
    return None if incoming.node_name else room.lowest_nominee_from(cluster, incoming.shape.priority)


def _nodes_given_back(incoming: IncomingPod) -> list[str]:
    """Where the ranking counts room as taken that is the pod's own: by a leaving pod, or by its nomination."""
    return [*incoming.leaving, incoming.pod.nominated] if incoming.pod.nominated else list(incoming.leaving)


def _free_on(cluster: Cluster, incoming: IncomingPod, ranking: Ranking, resource: str, node: str) -> int:
    own_reservation = [incoming.pod] if incoming.pod.nominated == node else []
    given_back = cluster.amount_held_by([*incoming.leaving.get(node, ()), *own_reservation], resource)
    return ranking.amounts[node] + given_back


def most_free(cluster: Cluster, incoming: IncomingPod, resource: str, nodes: NodeSet) -> int:
    """The most of a resource that any of these nodes has left for the incoming pod."""
    ranking = _free(cluster, incoming, resource)
    vacated = [node for node in _nodes_given_back(incoming) if nodes & cluster.bit.get(node, NO_NODES)]
    free_on_vacated = [_free_on(cluster, incoming, ranking, resource, node) for node in vacated]
    return max([ranking.most_among(nodes), *free_on_vacated])


def free_on_each(cluster: Cluster, incoming: IncomingPod, resource: str, nodes: NodeSet) -> list[int]:
    """What each of these nodes has left of a resource for the incoming pod."""
    ranking = _free(cluster, incoming, resource)
    vacated = set(_nodes_given_back(incoming))
    return [
        _free_on(cluster, incoming, ranking, resource, node) if node in vacated else ranking.amounts[node]
        for node in cluster.names_in(nodes)
    ]
