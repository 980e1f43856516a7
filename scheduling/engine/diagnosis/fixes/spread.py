"""Edits of a pod's topology spread constraints. A topology key has at most one that can refuse a node."""

import re
from collections.abc import Iterator
from heapq import heapify, heapreplace

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, ShapeEdit, authored_shape
from scheduling.engine.diagnosis.siblings import waiting_alike
from scheduling.engine.indexes.near_miss import key_difference
from scheduling.engine.indexes.node_index import label_keys, nodes_with_label, values_among
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodShape, PodTerm, Spread
from scheduling.engine.model.selectors import LABEL_KEY
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.pod_topology_spread import pods_by_domain


def edits_for_skew(evaluation: Evaluation, spread: Spread, nodes: NodeSet) -> Iterator[Edit]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    key = spread.topology_key
    if not _is_authored(evaluation, key):
        return
    domains = pods_by_domain(cluster, incoming, spread)
    if 0 < len(domains) < spread.min_domains:
        yield Edit(
            f"lower minDomains from {spread.min_domains} to {len(domains)} in the spread over {key}",
            Cost.LOOSEN_SPREAD,
            _setting(key, min_domains=len(domains)),
            gives_up=f"the guarantee of {spread.min_domains} domains",
        )
    else:
        yield from _count_usable_domains(evaluation, spread, domains)
        if skew := _skew_needed(evaluation, spread, domains, nodes):
            text = f"raise maxSkew from {spread.max_skew} to {skew} in the spread over {key}"
            yield Edit(text, Cost.LOOSEN_SPREAD, _setting(key, max_skew=skew), gives_up="some of its evenness")
    yield _schedule_anyway(key)


def edits_for_topology_key(evaluation: Evaluation, key: str, nodes: NodeSet) -> Iterator[Edit]:
    if not _is_authored(evaluation, key):
        return
    if right := _corrected_key(evaluation, key, nodes):
        yield Edit(f"correct the topologyKey {key} to {right}", Cost.CORRECT_A_SLIP, _renaming(key, right))
    else:
        yield _schedule_anyway(key)


def _is_authored(evaluation: Evaluation, key: str) -> bool:
    return any(spread.topology_key == key for spread in authored_shape(evaluation).spread)


def _count_usable_domains(evaluation: Evaluation, spread: Spread, domains: dict[str, int]) -> Iterator[Edit]:
    """Where a policy would leave out a domain that the pod cannot use, and that holds the others back."""
    key = spread.topology_key
    policies = {
        "nodeTaintsPolicy": replace(spread, honours_taints=True),
        "nodeAffinityPolicy": replace(spread, honours_affinity=True),
    }
    for policy, edited in policies.items():
        usable = pods_by_domain(evaluation.cluster, evaluation.incoming, edited)
        if len(usable) >= spread.min_domains and min(usable.values(), default=0) > min(domains.values(), default=0):
            yield Edit(
                f"set {policy}: Honor in the spread over {key}",
                Cost.COUNT_USABLE_DOMAINS,
                _setting(key, honours_taints=edited.honours_taints, honours_affinity=edited.honours_affinity),
                note="Domains in which the pod can use no node then stop counting.",
            )


def _skew_needed(evaluation: Evaluation, spread: Spread, domains: dict[str, int], nodes: NodeSet) -> int | None:
    """For all the waiting pods to go to these nodes, and the extra one with which a rollout starts."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    counts = [domains.get(value, 0) for value in values_among(cluster, spread.topology_key, nodes)]
    if not counts or not domains:
        return None
    owner = incoming.shape.owner
    surge = 1 if owner and owner.kind == "ReplicaSet" else 0
    heapify(counts)
    fullest = 0
    for _ in range(len(waiting_alike(cluster, incoming)) + surge):
        fullest = counts[0] + 1
        heapreplace(counts, fullest)
    skew = fullest - min(domains.values())
    return skew if skew > spread.max_skew else None


def _schedule_anyway(key: str) -> Edit:
    def edit_shape(shape: PodShape) -> PodShape:
        return replace(shape, spread=tuple(spread for spread in shape.spread if spread.topology_key != key))

    text = f"set whenUnsatisfiable: ScheduleAnyway in the spread over {key}"
    return Edit(text, Cost.DROP_REQUIREMENT, edit_shape, gives_up="the guarantee that its pods are spread")


def _corrected_key(evaluation: Evaluation, key: str, nodes: NodeSet) -> str | None:
    cluster = evaluation.cluster
    if nodes_with_label(cluster, key):
        return None
    taken = {spread.topology_key for spread in evaluation.incoming.shape.spread}
    for label in label_keys(cluster):
        if label in taken or not (key_difference(key, label) and nodes_with_label(cluster, label) & nodes):
            continue
        # Both go into a sed expression, and the API server does not check a topology key's form.
        if re.fullmatch(LABEL_KEY, key) and re.fullmatch(LABEL_KEY, label):
            return label
    return None


def _setting(key: str, **fields: int | bool) -> ShapeEdit:
    def edit_spread(spread: Spread) -> Spread:
        return replace(spread, **fields) if spread.topology_key == key else spread

    return lambda shape: replace(shape, spread=tuple(map(edit_spread, shape.spread)))


def _renaming(wrong: str, right: str) -> ShapeEdit:
    """The command corrects the key wherever the pod has it."""

    def renamed[Keyed: (Spread, PodTerm)](terms: tuple[Keyed, ...]) -> tuple[Keyed, ...]:
        return tuple(replace(term, topology_key=right) if term.topology_key == wrong else term for term in terms)

    return lambda shape: replace(
        shape,
        spread=renamed(shape.spread),
        affinity=renamed(shape.affinity),
        anti_affinity=renamed(shape.anti_affinity),
    )
