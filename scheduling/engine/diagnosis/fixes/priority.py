"""A DaemonSet's pod has only one node. Where that is full, a higher priority lets it displace pods that can move."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix, pod_names
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.siblings import waiting_pods
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, Group, evaluate
from scheduling.engine.plugins.remedies import LowerRequest
from scheduling.engine.simulation.preemption_victims import overdrawn_budgets, select_victims
from scheduling.engine.wording import count

_HIGHEST_USER_PRIORITY = 1_000_000_000  # the classes above it are for Kubernetes' own pods
_LOWEST_NEW_PRIORITY = 1000
_MOST_NODES_TRIED = 20


def raise_priority(evaluation: Evaluation, group: Group) -> Fix | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = incoming.shape
    reasons, nodes = group
    is_only_full = all(reason.crowding and isinstance(reason.remedy(), LowerRequest) for reason in reasons)
    if not (is_daemon(shape) and is_only_full) or incoming.node_name:
        return None
    needed, opened = _priority_needed(evaluation, _nodes_to_try(evaluation, nodes))
    can_preempt_already = shape.priority >= needed and not shape.never_preempts
    if not opened & nodes or can_preempt_already:
        return None
    name, value = _class_of_at_least(cluster, max(needed, shape.priority), shape)
    victims = _victims_at(evaluation, value, opened)
    if not victims:
        return None
    patch = patch_owner(cluster, incoming, replace(shape, priority_class=name))
    if name in cluster.objects.priority_classes:
        which, steps = f"the PriorityClass {name}", patch.commands
    else:
        which = "a higher PriorityClass"
        steps = [commands.create_priority_class(cluster, name, value), *patch.commands]
    evicted = [pod for pods in victims.values() for pod in pods]
    notes = [
        f"The scheduler then evicts pods with a priority below {value:,}, lowest first, and they need room elsewhere.",
        *_warnings(cluster, evicted),
        *patch.notes,
    ]
    text = f"Give the DaemonSet {which}, so that on a full node its pod preempts others."
    pods, pod_count = pod_names(evicted)
    opens = list(victims)
    return Fix(text, steps, opens, checked=True, snippet=patch.snippet, notes=notes, pods=pods, pod_count=pod_count)


def _victims_at(evaluation: Evaluation, priority: int, nodes: NodeSet) -> dict[str, list[Pod]]:
    """Whom the scheduler would evict from each of these nodes for a pod of this priority."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = replace(incoming.shape, priority=priority, never_preempts=False)
    raised = evaluate(cluster, replace(incoming, pod=replace(incoming.pod, pin=""), shape=shape))
    selected = {node: select_victims(raised, node) for node in cluster.names_in(nodes & ~raised.fits)}
    return {node: victims.pods for node, victims in selected.items() if victims}


def _warnings(cluster: Cluster, evicted: list[Pod]) -> Iterator[str]:
    if tied_down := [pod for pod in evicted if not _can_move(cluster, pod)]:
        yield f"The victims include {count(len(tied_down), 'pod')} that can run on no other node."
    if guarded := overdrawn_budgets(cluster, evicted):
        yield f"It evicts {count(len(guarded), 'pod')} in violation of a PodDisruptionBudget."


def _nodes_to_try(evaluation: Evaluation, nodes: NodeSet) -> list[str]:
    """These, and those for which its other pods wait: one class must serve them all."""
    cluster = evaluation.cluster
    waited_for = [pod.pin for pod in waiting_pods(cluster, evaluation.incoming.shape)[:_MOST_NODES_TRIED]]
    names = cluster.names_in(nodes)[:_MOST_NODES_TRIED] + waited_for
    return [name for name in dict.fromkeys(names) if name in cluster.bit]


def _priority_needed(evaluation: Evaluation, names: list[str]) -> tuple[int, NodeSet]:
    """The lowest priority that makes room on as many of these nodes as any does, and those nodes."""
    cluster = evaluation.cluster
    incoming = replace(evaluation.incoming, pod=replace(evaluation.incoming.pod, pin=""))
    leaving = [pod for name in names for pod in incoming.leaving.get(name, ())]
    movable = [pod for name in names for pod in incoming.staying(cluster.pods_on(name)) if _can_move(cluster, pod)]
    tried = cluster.node_set(names)
    needed, opened = 0, NO_NODES
    for level in sorted({cluster.shape_of(pod).priority for pod in movable}):
        victims = [pod for pod in movable if cluster.shape_of(pod).priority <= level]
        fits = evaluate(cluster, replace(incoming, leaving=by_node(leaving + victims))).fits & tried
        if fits != opened:
            needed, opened = level + 1, fits
        if opened == tried:
            break
    return needed, opened


def _can_move(cluster: Cluster, pod: Pod) -> bool:
    """To displace another DaemonSet's pod would only hand the problem on."""
    shape = cluster.shape_of(pod)
    return not (pod.static or pod.finished or is_daemon(shape)) and shape.priority < _HIGHEST_USER_PRIORITY


def _class_of_at_least(cluster: Cluster, needed: int, shape: PodShape) -> tuple[str, int]:
    """The name and value of the lowest class that will do, or else of one to create."""
    classes = cluster.objects.priority_classes
    suitable = [
        (priority_class.value, name)
        for name, priority_class in classes.items()
        if needed <= priority_class.value <= _HIGHEST_USER_PRIORITY and not priority_class.never_preempts
    ]
    if suitable:
        value, name = min(suitable)
        return name, value
    assert shape.owner
    value = max(needed, _LOWEST_NEW_PRIORITY)
    return f"{shape.owner.name}-{value}", value
