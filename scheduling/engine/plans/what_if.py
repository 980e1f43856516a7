"""Previews a scenario: the same engine, run on the cluster as it would be."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import NO_EXECUTE, Toleration, parse_taint
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.resettling import resettle
from scheduling.engine.plans.results import Affected, Evicted
from scheduling.engine.plans.scenario import Scenario, edited_nodes, target_nodes
from scheduling.engine.plugins.evaluation import evaluate, with_other_taints
from scheduling.engine.simulation.fit_changes import FitChange, affected_workloads
from scheduling.engine.simulation.simulator import is_hopeless
from scheduling.engine.simulation.taint_eviction import taint_evictions
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.daemon_sets import repelling_targets
from scheduling.engine.workloads.grouping import Workload, find_workload
from scheduling.engine.workloads.judging import judge


def what_if(cluster: Cluster, scenario: Scenario) -> Preview:
    if scenario.action == "tolerate":
        return _tolerate(cluster, scenario)
    nodes = target_nodes(cluster, scenario)
    after = cluster.with_nodes(edited_nodes(cluster, scenario, nodes))
    preview = Preview(
        summary=_summary(cluster, scenario, nodes),
        evicted=_evictions(cluster, after, scenario, nodes),
        notes=list(_caveats(cluster, scenario)),
    )
    opens_nodes = any(_opens(node, after.objects.nodes[node.name]) for node in cluster.nodes_in(nodes))
    _add_placements(preview, cluster, after, nodes, opens_nodes=opens_nodes)
    return preview


def _summary(cluster: Cluster, scenario: Scenario, nodes: NodeSet) -> str:
    what = f"{scenario.action.capitalize()} {describe_nodes(cluster, nodes)}"
    return f"{what}: {' '.join(scenario.taints)}" if scenario.action == "taint" else what


def _caveats(cluster: Cluster, scenario: Scenario) -> Iterable[str]:
    if scenario.action == "drain":
        yield "A drain honours PodDisruptionBudgets, which this preview does not count, so it may take longer or hang."
    if scenario.action == "taint" and any(text.endswith(NO_EXECUTE) for text in scenario.taints):
        yield "A NoExecute taint deletes pods outright: it ignores PodDisruptionBudgets."
    if cluster.facts.partial_pods:
        yield f"Other pods may be affected too: {cluster.facts.partial_pods}."


def _evictions(before: Cluster, after: Cluster, scenario: Scenario, nodes: NodeSet) -> list[Evicted]:
    """Soonest first, and then by name."""
    if scenario.action == "drain":
        evicted = [_evicted(before, pod) for pod in _drained(before, nodes)]
    else:
        evicted = [
            _evicted(before, eviction.pod, eviction.seconds, already_counting=eviction.already_counting)
            for eviction in taint_evictions(before, after, nodes)
        ]
    # Two stable sorts are quicker than one by a pair.
    evicted.sort(key=attrgetter("pod"))
    evicted.sort(key=attrgetter("after_seconds"))
    return evicted


def _opens(before: Node, after: Node) -> bool:
    is_uncordoned = before.unschedulable and not after.unschedulable
    return is_uncordoned or any(taint not in after.taints for taint in before.taints)


def _evicted(cluster: Cluster, pod: Pod, seconds: int = 0, *, already_counting: bool = False) -> Evicted:
    notes = ["at most: a countdown is running"] if already_counting else []
    if pod.static:
        notes.append("only the mirror of a static pod goes")
    elif pod.finished:
        notes.append("it has finished")
    elif not cluster.shape_of(pod).owner:
        notes.append("nothing will replace it")
    return Evicted(pod.key, seconds, pod.node, "; ".join(notes))


def _drained(cluster: Cluster, nodes: NodeSet) -> Iterable[Pod]:
    for node in cluster.names_in(nodes):
        for pod in cluster.pods_on(node):
            owner = cluster.shape_of(pod).owner
            if not (pod.static or pod.terminating or (owner and owner.kind == "DaemonSet")):
                yield pod


def _add_placements(preview: Preview, before: Cluster, after: Cluster, nodes: NodeSet, *, opens_nodes: bool) -> None:
    evicted = {entry.pod for entry in preview.evicted}
    to_place: list[Pod] = []
    for workload in affected_workloads(before, after):
        is_replaced = bool(evicted) and workload.kind not in ("Pod", "DaemonSet")
        changes = []
        for judged in judge(after, workload):
            evaluation = judged.evaluation
            # Where no node opens, a placed pod that still fits is neither stranded nor unblocked.
            if opens_nodes or not evaluation.fits or not evaluation.incoming.pod.node:
                changes.append(FitChange(workload, judged.pods, with_other_taints(evaluation, before), evaluation))
            if is_replaced and (moving := [pod for pod in judged.pods if pod.key in evicted]):
                keys = [pod.key for pod in moving]
                preview.displaced += keys
                if is_hopeless(evaluation):
                    preview.unplaced += keys
                else:
                    to_place += sorted(moving, key=attrgetter("name"))
        _add_fit_changes(preview, workload, changes)
    preview.stranded.sort(key=lambda entry: len(entry.pods), reverse=True)
    if to_place:
        _add_moves(preview, after, nodes, to_place)
    preview.displaced.sort()
    preview.unplaced.sort()


def _add_moves(preview: Preview, cluster: Cluster, nodes: NodeSet, displaced: list[Pod]) -> None:
    evicted = [cluster.objects.pods[entry.pod] for entry in preview.evicted]
    # A static pod runs on without its mirror.
    resettled = resettle(cluster, [pod for pod in evicted if not pod.static], displaced)
    preview.unplaced += resettled.unplaced
    preview.moves = resettled.moves
    preview.returning = [move.pod for move in resettled.moves if cluster.bit[move.to] & nodes]
    preview.preempting = resettled.preempting
    preview.preempted = resettled.preempted
    preview.unchecked = resettled.unchecked
    preview.tight = sorted(pod.key for pod in resettled.outlook.tight)
    preview.nodes_may_differ = resettled.outlook.nodes_may_differ
    preview.is_one_possible_end = resettled.outlook.is_one_possible_end


def _add_fit_changes(preview: Preview, workload: Workload, changes: list[FitChange]) -> None:
    if workload.kind == "DaemonSet":
        of_template, *changes = changes
        _add_coverage_change(preview, workload, of_template)
    if stranded := [change for change in changes if change.before.fits and not change.after.fits]:
        text = f"fits {count(stranded[0].before.fits.bit_count(), 'node')} now, and would fit none"
        preview.stranded.append(Affected(workload.kind, workload.subject, text, pods=_pod_keys(stranded)))
    if unblocked := [change for change in changes if change.after.fits and not change.before.fits]:
        after = unblocked[0].after
        text = f"would fit {describe_nodes(after.cluster, after.fits)}"
        nodes = after.cluster.names_in(after.fits)
        preview.unblocked.append(Affected(workload.kind, workload.subject, text, _pod_keys(unblocked), nodes))


def _add_coverage_change(preview: Preview, daemon_set: Workload, change: FitChange) -> None:
    cluster = change.after.cluster
    repelling_before = repelling_targets(change.before)
    repelling_after = repelling_targets(change.after)
    if lost := repelling_after & ~repelling_before:
        text = f"would get no new pod on {describe_nodes(cluster, lost)}"
        preview.daemonset_gaps.append(Affected(daemon_set.kind, daemon_set.subject, text, nodes=cluster.names_in(lost)))
    if gained := repelling_before & ~repelling_after:
        text = f"would gain {describe_nodes(cluster, gained)}"
        preview.unblocked.append(Affected(daemon_set.kind, daemon_set.subject, text, nodes=cluster.names_in(gained)))


def _pod_keys(changes: list[FitChange]) -> list[str]:
    return sorted(pod.key for change in changes for pod in change.pods)


def _tolerate(cluster: Cluster, scenario: Scenario) -> Preview:
    named = WorkloadRef.parse(scenario.workload)
    workload = find_workload(cluster, named.kind, named.namespace, named.name)
    if not workload:
        raise InputError(f"There is no workload {scenario.workload}: name it as Kind/namespace/name.")
    if not scenario.taints:
        raise InputError("Give the taint to tolerate, such as dedicated=gpu:NoSchedule.")
    added = tuple(Toleration.of(parse_taint(text, needs_effect=False)) for text in scenario.taints)
    changes = []
    for judged in judge(cluster, workload):
        incoming = judged.evaluation.incoming
        shape = replace(incoming.shape, tolerations=incoming.shape.tolerations + added)
        after = evaluate(cluster, replace(incoming, shape=shape))
        changes.append(FitChange(workload, judged.pods, judged.evaluation, after))
    gained = union(change.gained for change in changes)
    preview = Preview(f"Let {workload.kind} {workload.subject} tolerate {listing(map(str, added))}")
    preview.notes.append(f"It would gain {describe_nodes(cluster, gained)}." if gained else "It would gain no node.")
    _add_fit_changes(preview, workload, changes)
    return preview
