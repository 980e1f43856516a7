"""The budgets that would make the drain of a node hang. Counting settles most nodes, and the rest are simulated."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

from msgspec.structs import replace

from scheduling.engine.audit.ahead.blind_spot import BlindSpot
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.drains.hangs import Hang, explain_hangs
from scheduling.engine.indexes.budget_index import budgets_of, pods_under
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.allowance import count_allowance, is_healthy
from scheduling.engine.simulation.drain import Drain, drain
from scheduling.engine.simulation.drain_objections import is_evictable, is_unreachable
from scheduling.engine.simulation.eviction_api import EvictionApi, is_exempt
from scheduling.engine.simulation.remaking import successor, successor_refusal
from scheduling.engine.simulation.simulator import Simulator

# A younger pod that is not ready is probably starting.
_SECONDS_TO_START = 600
# Each simulation copies the cluster's tables, so fewer are run in a large one.
_PODS_COPIED = 2_000_000
_FEWEST_SIMULATIONS, _MOST_SIMULATIONS = 10, 300


def undrainable(cluster: Cluster, now: float) -> Iterator[Finding | BlindSpot]:
    # Nobody drains the only node and expects its pods to go on running.
    if len(cluster.names) < 2 or not cluster.objects.pods:
        return
    if "PodDisruptionBudget" in cluster.facts.unknown:
        yield BlindSpot("", "PodDisruptionBudgets were not read")
    search = _Search(cluster)
    in_doubt = []
    for key in sorted(cluster.objects.budgets):
        if count_allowance(cluster, key).doubt:
            yield BlindSpot(ObjectRef.parse(key).namespace, "a disruption budget could not be counted exactly")
        if not _is_about_to_recover(cluster, key, now):
            in_doubt.append((key, search.count(key)))
    # Every budget has its first node tried before any has its second.
    for node in dict.fromkeys(filter(None, chain(*zip_longest(*(nodes for _, nodes in in_doubt))))):
        search.simulate(node, {key for key, _ in in_doubt})
    for key, nodes in in_doubt:
        if key not in search.hangs and not search.simulated.issuperset(nodes):
            yield BlindSpot(ObjectRef.parse(key).namespace, "not every drain that may hang was rehearsed")
    yield from (_finding(cluster, hang, search.nodes[key]) for key, hang in search.hangs.items())


class _Search:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._most = min(_MOST_SIMULATIONS, max(_FEWEST_SIMULATIONS, _PODS_COPIED // len(cluster.objects.pods)))
        self.hangs: dict[str, Hang] = {}  # by budget, on the first of its nodes
        self.nodes: dict[str, set[str]] = defaultdict(set)
        self.simulated: set[str] = set()

    def count(self, key: str) -> list[str]:
        """Notes the nodes where it holds a pod from the start. Returns those that counting does not settle."""
        cluster = self._cluster
        pods = pods_under(cluster, key)
        by_node = defaultdict(list)
        for pod in pods:
            if pod.node in cluster.bit and is_evictable(cluster, pod):
                by_node[pod.node].append(pod)
        api = EvictionApi(cluster, is_unchanging=True)
        are_all_well = all(is_healthy(pod) for pod in pods if not pod.finished)
        can_take_turns = are_all_well and count_allowance(cluster, key).disruptions > 0
        in_doubt = []
        for node, own in sorted(by_node.items()):
            granted, held = api.ask(own)
            held = [entry for entry in held if entry.budget == key]
            if any(entry.reason == "overlap" for entry in held) or (held and not granted):
                self._note(cluster, Drain([node], held=held))
            elif held and not (can_take_turns and _have_room_to_spare(cluster, own)):
                in_doubt.append(node)
        return in_doubt

    def simulate(self, node: str, budgets: set[str]) -> None:
        if len(self.simulated) < self._most:
            self.simulated.add(node)
            simulator = Simulator(self._cluster)
            result = drain(simulator, [node])
            result.held = [entry for entry in result.held if entry.budget in budgets]
            self._note(simulator.fork, result)

    def _note(self, end: Cluster, result: Drain) -> None:
        unexplained = replace(result, held=[entry for entry in result.held if entry.budget not in self.hangs])
        for hang in explain_hangs(end, unexplained, most_ways=int(len(self.hangs) < self._most)):
            if not hang.awaits_autoscaler:
                self.hangs.setdefault(hang.budget, hang)
        for entry in result.held:
            if entry.budget in self.hangs:
                self.nodes[entry.budget].add(entry.node)


def _is_about_to_recover(cluster: Cluster, key: str, now: float) -> bool:
    """Whether it allows nothing only because of a rollout or a restart that is under way."""
    allowance = count_allowance(cluster, key)
    if allowance.disruptions or not allowance.expected:
        return False
    live = [pod for pod in pods_under(cluster, key) if not pod.finished]
    young = sum(not (is_healthy(pod) or pod.terminating) and now - pod.created < _SECONDS_TO_START for pod in live)
    coming = max(young, sum(pod.terminating and not _is_on_dead_node(cluster, pod) for pod in live))
    is_alone = all(len(budgets_of(cluster, pod)) == 1 for pod in live)
    return is_alone and min(allowance.healthy + coming, allowance.expected) > allowance.desired


def _is_on_dead_node(cluster: Cluster, pod: Pod) -> bool:
    return pod.node in cluster.bit and is_unreachable(cluster.objects.nodes[pod.node])


def _have_room_to_spare(cluster: Cluster, pods: list[Pod]) -> bool:
    """Whether each replacement fits more nodes than all of this node's other pods could take from it."""
    node = pods[0].node
    for pod in {(pod.shape, pod.claims): pod for pod in pods if not is_exempt(pod)}.values():
        incoming = successor(cluster, pod)
        if not incoming or successor_refusal(cluster, pod.shape):
            return False
        if (evaluate(cluster, incoming).fits & ~cluster.bit[node]).bit_count() < len(cluster.pods_by_node[node]):
            return False
    return True


def _finding(cluster: Cluster, hang: Hang, nodes: set[str]) -> Finding:
    where = describe_nodes(cluster, cluster.node_set(nodes))
    drains = f"A drain of {where}" if len(nodes) == 1 else f"A drain of any of {where}"
    way = hang.ways_out[0] if hang.ways_out else None
    return Finding(
        id="undrainable",
        severity="medium",
        kind="PodDisruptionBudget",
        subject=hang.budget,
        text=f"{drains} would hang. {hang.text}",
        remedy=" ".join([way.text, *way.notes]) if way else "Rehearse the drain for a way out.",
        commands=way.commands if way else [],
        nodes=[*hang.nodes, *sorted(nodes.difference(hang.nodes))],
    )
