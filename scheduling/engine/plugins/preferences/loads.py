"""Scores that follow from how full a node is."""

from collections.abc import Iterable
from copy import copy

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Pod, PodShape
from scheduling.engine.model.resources import non_zero_requests
from scheduling.engine.plugins.preferences.load import ON_NUMBERS, Load, LoadScore, LoadScores, size_of
from scheduling.engine.plugins.scores import Scores, merged
lazy from scheduling.engine.plugins.preferences.load_columns import LoadColumns, LoadPair
lazy from scheduling.engine.plugins.preferences.totals import Totals

# A small command does not wait for NumPy's import, until it has scored nodes one by one for about as long.
_MOST_SCORED_SINGLY = 10_000
_LARGE_CLUSTER = 1_000
_FEW_NODES = 8

_Amounts = tuple[int, int]  # of CPU and memory
_NOTHING = (0, 0)


class _Ledger:
    def __init__(self) -> None:
        self.assumed: dict[str, _Amounts] = {}  # what each node's pods count for beyond their requests
        self.columns: LoadColumns | None = None
        self.outdated: set[str] = set()  # in the columns
        self.scored_singly = 0

    def copy(self) -> _Ledger:
        ledger = copy(self)
        ledger.assumed = self.assumed.copy()
        ledger.columns = self.columns.copy() if self.columns else None
        ledger.outdated = self.outdated.copy()
        return ledger

    def assume(self, node: str, amounts: _Amounts, step: int) -> None:
        cpu, memory = self.assumed.get(node, _NOTHING)
        self.assumed[node] = cpu + step * amounts[0], memory + step * amounts[1]


def scores_by_load(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet, score: LoadScore) -> Scores:
    vacated = fitting & cluster.node_set(incoming.leaving)
    totals = totals_in_bulk(cluster, [(1, score)], fitting ^ vacated)
    pairs = list(totals.among(fitting ^ vacated).items()) if totals else []
    ledger = _ledger(cluster)
    for node in cluster.names_in(vacated if totals else fitting):
        load = _loads(cluster, ledger, node)[score.non_zero]
        if node in incoming.leaving:
            load = _without(cluster, load, incoming.leaving[node], non_zero=score.non_zero)
        pairs.append((score.of(ON_NUMBERS, load), cluster.bit[node]))
    return merged(pairs)


def totals_in_bulk(cluster: Cluster, scores: LoadScores, wanted: NodeSet) -> Totals | None:
    """None where it is quicker to score the wanted nodes one by one."""
    count = wanted.bit_count()
    if count <= _FEW_NODES:
        return None
    ledger = _ledger(cluster)
    if ledger.columns is None:
        ledger.scored_singly += count
        if ledger.scored_singly <= _MOST_SCORED_SINGLY:
            return None
        ledger.columns = _columns(cluster, ledger)
    for node in ledger.outdated:
        ledger.columns.update(cluster.bit[node].bit_length() - 1, _loads(cluster, ledger, node))
    ledger.outdated.clear()
    return ledger.columns.totals(scores)


def _columns(cluster: Cluster, ledger: _Ledger) -> LoadColumns:
    return LoadColumns([_loads(cluster, ledger, node) for node in cluster.names])


def _loads(cluster: Cluster, ledger: _Ledger, node: str) -> LoadPair:
    has, used = cluster.objects.nodes[node].allocatable, cluster.used.get(node, {})
    size = size_of(has.get("cpu", 0), has.get("memory", 0))
    cpu, memory = used.get("cpu", 0), used.get("memory", 0)
    assumed_cpu, assumed_memory = ledger.assumed.get(node, _NOTHING)
    return Load(size, cpu, memory), Load(size, cpu + assumed_cpu, memory + assumed_memory)


def _without(cluster: Cluster, load: Load, pods: Iterable[Pod], *, non_zero: bool) -> Load:
    cpu, memory = load.cpu_used, load.memory_used
    for pod in pods:
        held = cluster.held_by([pod])
        assumed_cpu, assumed_memory = _assumed_of(cluster, pod.shape) if non_zero else _NOTHING
        cpu -= held.get("cpu", 0) + assumed_cpu
        memory -= held.get("memory", 0) + assumed_memory
    return Load(load.size, cpu, memory)


def _follow(fork: Fork, ledger: _Ledger, move: Move) -> None:
    if fork.takes_a_place(move.pod):
        ledger.assume(move.pod.node, _assumed_of(fork, move.pod.shape), move.step)
        if ledger.columns:
            ledger.outdated.add(move.pod.node)


def _with_nodes(fork: Fork, ledger: _Ledger, nodes: list[Node]) -> _Ledger:
    ledger = ledger.copy()
    if ledger.columns:
        ledger.columns.extend([_loads(fork, ledger, node.name) for node in nodes])
    return ledger


@kept_up(_follow, most_moves=MANY_MOVES, copy=_Ledger.copy, with_nodes=_with_nodes)
def _ledger(cluster: Cluster) -> _Ledger:
    ledger = _Ledger()
    for digest, pods in cluster.pods_by_shape.items():
        amounts = _assumed(cluster.objects.shapes[digest])
        if amounts != _NOTHING:
            for pod in filter(cluster.takes_a_place, pods.values()):
                ledger.assume(pod.node, amounts, 1)
    if len(cluster.names) >= _LARGE_CLUSTER:
        ledger.columns = _columns(cluster, ledger)
    return ledger


@derived("shapes")
def _assumed_of(cluster: Cluster, digest: str) -> _Amounts:
    return _assumed(cluster.objects.shapes[digest])


def _assumed(shape: PodShape) -> _Amounts:
    """What such a pod counts for beyond its requests."""
    counted = non_zero_requests(shape, is_placed=True)
    if counted is shape.requests:
        return _NOTHING
    cpu = counted.get("cpu", 0) - shape.requests.get("cpu", 0)
    memory = counted.get("memory", 0) - shape.requests.get("memory", 0)
    return cpu, memory
