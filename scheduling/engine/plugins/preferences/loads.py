"""Scores that follow from how full a node is. Each node's is kept until a pod comes or goes there."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.resources import non_zero_requests
from scheduling.engine.plugins.preferences.load import ON_NUMBERS, Formula, Load
from scheduling.engine.plugins.scores import Scores, among
lazy from scheduling.engine.plugins.preferences.load_columns import LoadColumns

# A simulation turns to NumPy once it has scored this many loads one by one: a small one does not wait for the import.
_MOST_SCORED_SINGLY = 5_000
_FEW_NODES = 200


class _Question(NamedTuple):
    formula: Formula
    cpu: int
    memory: int


class _Table(Struct, frozen=True):
    """The answers to one question. It is replaced and never changed, since threads share a cluster."""

    scores: Scores
    known: NodeSet
    changes_seen: int


class _Ledger(Struct):
    loads: dict[str, Load]
    changed: list[str] = []  # a node for each move
    tables: dict[_Question, _Table] = {}
    scored_singly: int = 0
    columns: LoadColumns | None = None
    changes_in_columns: int = 0


def scores_by_load(
    cluster: Cluster, incoming: IncomingPod, fitting: NodeSet, formula: Formula, *, non_zero: bool
) -> Scores:
    """With `non_zero`, containers that request nothing count as if they requested a little."""
    requests = non_zero_requests(incoming.shape, is_placed=False) if non_zero else incoming.shape.requests
    question = _Question(formula, requests.get("cpu", 0), requests.get("memory", 0))
    ledger = _ledger(cluster, non_zero)
    table = _table_covering(cluster, ledger, question, fitting)
    if not incoming.leaving:
        return table.scores
    vacated = fitting & cluster.node_set(incoming.leaving)
    scores = among(table.scores, fitting ^ vacated)
    if vacated:
        loads = {
            node: _with_pods(cluster, ledger.loads[node], incoming.leaving[node], -1, non_zero)
            for node in cluster.names_in(vacated)
        }
        _add_scores(cluster, scores, question, loads, vacated)
    return scores


def _table_covering(cluster: Cluster, ledger: _Ledger, question: _Question, nodes: NodeSet) -> _Table:
    table = ledger.tables.get(question) or _Table({}, NO_NODES, len(ledger.changed))
    outdated = table.known & cluster.node_set(ledger.changed[table.changes_seen :])
    known = table.known ^ outdated
    missing = nodes ^ (nodes & known)
    if scores := _scores_in_bulk(cluster, ledger, question, missing):
        known = cluster.everywhere
    else:
        scores = _without(table.scores, outdated)
        _add_scores(cluster, scores, question, ledger.loads, missing)
    table = ledger.tables[question] = _Table(scores, known | nodes, len(ledger.changed))
    return table


def _without(scores: Scores, nodes: NodeSet) -> Scores:
    """Few of the sets have any of these nodes."""
    remaining = dict(scores)
    for score, members in scores.items():
        if not nodes:
            break
        if inside := members & nodes:
            nodes ^= inside
            if inside == members:
                del remaining[score]
            else:
                remaining[score] = members ^ inside
    return remaining


def _scores_in_bulk(cluster: Cluster, ledger: _Ledger, question: _Question, missing: NodeSet) -> Scores | None:
    """Of every node, where that is quicker than scoring the missing ones."""
    missing_count = missing.bit_count()
    if missing_count <= _FEW_NODES or not isinstance(cluster, Fork):
        return None
    if ledger.columns is None:
        ledger.scored_singly += missing_count
        if ledger.scored_singly <= _MOST_SCORED_SINGLY:
            return None

        ledger.columns = LoadColumns(cluster)
        ledger.columns.update(ledger.loads)
    else:
        ledger.columns.update({node: ledger.loads[node] for node in ledger.changed[ledger.changes_in_columns :]})
    ledger.changes_in_columns = len(ledger.changed)
    return ledger.columns.scores(*question)


def _add_scores(cluster: Cluster, scores: Scores, question: _Question, loads: dict[str, Load], nodes: NodeSet) -> None:
    formula, cpu, memory = question
    for node in cluster.names_in(nodes):
        score = formula(ON_NUMBERS, loads[node], cpu, memory)
        scores[score] = scores.get(score, NO_NODES) | cluster.bit[node]


def _with_pods(cluster: Cluster, load: Load, pods: Iterable[Pod], step: int, non_zero: bool) -> Load:
    """After these pods have come (1) or gone (-1)."""
    cpu, memory = load.cpu_used, load.memory_used
    for pod in pods:
        held = cluster.shape_of(pod).requests if pod.held is None else pod.held
        assumed_cpu, assumed_memory = _assumed(cluster, pod.shape) if non_zero else (0, 0)
        cpu += step * (held.get("cpu", 0) + assumed_cpu)
        memory += step * (held.get("memory", 0) + assumed_memory)
    return Load(load.cpu, load.memory, cpu, memory)


def _follow(fork: Fork, ledger: _Ledger, move: Move, non_zero: bool) -> None:
    if fork.takes_a_place(move.pod):
        node = move.pod.node
        ledger.loads[node] = _with_pods(fork, ledger.loads[node], [move.pod], move.step, non_zero)
        ledger.changed.append(node)


@kept_up(_follow, most_moves=MANY_MOVES)
def _ledger(cluster: Cluster, non_zero: bool) -> _Ledger:
    """One for all sizes of request, so that a size which is seldom asked about does not start afresh."""
    loads = {}
    for name, node in cluster.objects.nodes.items():
        has, used = node.allocatable, cluster.used.get(name, {})
        loads[name] = Load(has.get("cpu", 0), has.get("memory", 0), used.get("cpu", 0), used.get("memory", 0))
    if non_zero:
        _add_assumed(cluster, loads)
    return _Ledger(loads)


def _add_assumed(cluster: Cluster, loads: dict[str, Load]) -> None:
    for digest, pods in cluster.pods_by_shape.items():
        cpu, memory = _assumed(cluster, digest)
        if not (cpu or memory):
            continue
        for pod in filter(cluster.takes_a_place, pods.values()):
            load = loads[pod.node]
            load.cpu_used += cpu
            load.memory_used += memory


@derived("shapes")
def _assumed(cluster: Cluster, digest: str) -> tuple[int, int]:
    """The CPU and memory that such a pod counts for beyond its requests."""
    shape = cluster.objects.shapes[digest]
    counted = non_zero_requests(shape, is_placed=True)
    cpu = counted.get("cpu", 0) - shape.requests.get("cpu", 0)
    memory = counted.get("memory", 0) - shape.requests.get("memory", 0)
    return cpu, memory
