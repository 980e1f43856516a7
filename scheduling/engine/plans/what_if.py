"""Previews a scenario: the same engine, run on the cluster as it would be."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.model.taints import NO_EXECUTE, Toleration, parse_taint
from scheduling.engine.plans.scenario import Scenario, edited_nodes, target_nodes
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, with_other_taints
from scheduling.engine.simulation.fit_changes import FitChange, affected_workloads
from scheduling.engine.simulation.packing import unplaced_pods
from scheduling.engine.simulation.taint_eviction import taint_evictions
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.daemon_sets import repelling_nodes
from scheduling.engine.workloads.grouping import Workload, find_workload
from scheduling.engine.workloads.judging import judge


class Evicted(Struct, gc=False):
    pod: str
    after_seconds: int
    node: str
    note: str = ""


class Affected(Struct, gc=False):
    kind: str
    subject: str
    text: str
    pods: list[str] = []
    nodes: list[str] = []


class Preview(Struct):
    summary: str
    evicted: list[Evicted] = []
    stranded: list[Affected] = []
    unblocked: list[Affected] = []
    daemonset_gaps: list[Affected] = []
    displaced: list[str] = []  # evicted pods that a controller will replace
    unplaced: list[str] = []  # of those, the ones that by estimate find no room once the others have moved
    notes: list[str] = []

    @property
    def is_harmful(self) -> bool:
        return bool(self.evicted or self.stranded or self.daemonset_gaps)

    def within(self, may_see: Callable[[str], bool]) -> "Preview":
        def shown(name: str) -> bool:
            return may_see(ObjectRef.parse(name).namespace)

        return replace(
            self,
            evicted=[each for each in self.evicted if shown(each.pod)],
            stranded=[each for each in self.stranded if shown(each.subject)],
            unblocked=[each for each in self.unblocked if shown(each.subject)],
            daemonset_gaps=[each for each in self.daemonset_gaps if shown(each.subject)],
            displaced=list(filter(shown, self.displaced)),
            unplaced=list(filter(shown, self.unplaced)),
        )

    @property
    def estimate(self) -> str:
        if not self.displaced:
            return ""
        pods = count(len(self.displaced), "displaced pod")
        if len(self.unplaced) == len(self.displaced):
            return f"Estimate: there is no place elsewhere for the {pods}."
        if self.unplaced:
            return f"Estimate: {len(self.unplaced):,} of the {pods} would find no place once the others have moved."
        return f"Estimate: there is room elsewhere for the {pods} together."


def what_if(cluster: Cluster, scenario: Scenario) -> Preview:
    if scenario.action == "tolerate":
        return _tolerate(cluster, scenario)
    nodes = target_nodes(cluster, scenario)
    after = cluster.with_nodes(edited_nodes(cluster, scenario, nodes))
    what = f"{scenario.action.capitalize()} {describe_nodes(cluster, nodes)}"
    preview = Preview(f"{what}: {' '.join(scenario.taints)}" if scenario.action == "taint" else what)
    if scenario.action == "drain":
        preview.evicted = [_evicted(cluster, pod, 0, False) for pod in _drained(cluster, nodes)]
        preview.notes.append("A drain honours PodDisruptionBudgets, which podfit does not read, so it may take longer.")
    else:
        preview.evicted = [
            _evicted(cluster, each.pod, each.seconds, each.already_counting)
            for each in taint_evictions(cluster, after, nodes)
        ]
    if scenario.action == "taint" and any(text.endswith(NO_EXECUTE) for text in scenario.taints):
        preview.notes.append("A NoExecute taint deletes pods outright: it ignores PodDisruptionBudgets.")
    if cluster.facts.partial_pods:
        preview.notes.append(f"Other pods may be affected too: {cluster.facts.partial_pods}.")
    preview.evicted.sort(key=attrgetter("pod"))
    preview.evicted.sort(key=attrgetter("after_seconds"))
    _add_placements(preview, cluster, after, any(_opens(node, after) for node in cluster.nodes_in(nodes)))
    return preview


def _opens(node: Node, after: Cluster) -> bool:
    edited = after.objects.nodes[node.name]
    return node.unschedulable > edited.unschedulable or not set(node.taints) <= set(edited.taints)


def _evicted(cluster: Cluster, pod: Pod, seconds: int, already_counting: bool) -> Evicted:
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


def _add_placements(preview: Preview, before: Cluster, after: Cluster, opens_nodes: bool) -> None:
    evicted = {each.pod for each in preview.evicted}
    batches: list[tuple[Evaluation, list[Pod]]] = []
    for workload in affected_workloads(before, after):
        found, is_replaced = [], bool(evicted) and workload.kind not in ("Pod", "DaemonSet")
        for judged in judge(after, workload):
            evaluation, pod = judged.evaluation, judged.evaluation.incoming.pod
            if opens_nodes or not (evaluation.fits and pod.node):
                found.append(FitChange(workload, judged.pods, with_other_taints(evaluation, before), evaluation))
            if is_replaced and (moving := [each for each in judged.pods if each.key in evicted]):
                batches.append((_once_gone(evaluation, moving), moving))
        _add_shifts(preview, workload, found)
    preview.stranded.sort(key=lambda each: -len(each.pods))
    preview.displaced = sorted([pod.key for _, pods in batches for pod in pods])
    preview.unplaced = sorted(pod.key for pod in unplaced_pods(after, batches))


def _once_gone(evaluation: Evaluation, pods: list[Pod]) -> Evaluation:
    """Pods that leave together no longer keep one another out of a zone."""
    incoming = evaluation.incoming
    is_hopeless = not evaluation.fits and evaluation.rejected_even_empty == evaluation.cluster.everywhere
    if is_hopeless or not (incoming.shape.anti_affinity or incoming.shape.spread):
        return evaluation
    return evaluate(evaluation.cluster, replace(incoming, leaving=by_node(pods)))


def _add_shifts(preview: Preview, workload: Workload, found: list[FitChange]) -> None:
    def affected(shifts: list[FitChange], text: str, nodes: NodeSet = 0) -> Affected:
        pods = sorted(pod.key for shift in shifts for pod in shift.pods)
        return Affected(workload.kind, workload.subject, text, pods, shifts[0].after.cluster.names_in(nodes))

    if workload.kind == "DaemonSet":
        own, *found = found
        cluster = own.after.cluster
        if lost := repelling_nodes(own.after) & ~repelling_nodes(own.before):
            text = f"would get no new pod on {describe_nodes(cluster, lost)}"
            preview.daemonset_gaps.append(Affected(workload.kind, workload.subject, text, [], cluster.names_in(lost)))
        if won := repelling_nodes(own.before) & ~repelling_nodes(own.after):
            text = f"would gain {describe_nodes(cluster, won)}"
            preview.unblocked.append(Affected(workload.kind, workload.subject, text, [], cluster.names_in(won)))
    if stranded := [each for each in found if each.before.fits and not each.after.fits]:
        fitted = count(stranded[0].before.fits.bit_count(), "node")
        preview.stranded.append(affected(stranded, f"fits {fitted} now, and would fit none"))
    if freed := [each for each in found if each.after.fits and not each.before.fits]:
        after = freed[0].after
        preview.unblocked.append(affected(freed, f"would fit {describe_nodes(after.cluster, after.fits)}", after.fits))


def _tolerate(cluster: Cluster, scenario: Scenario) -> Preview:
    named = WorkloadRef.parse(scenario.workload)
    if not (workload := find_workload(cluster, named.kind, named.namespace, named.name)):
        raise InputError(f"There is no workload {scenario.workload}: name it as Kind/namespace/name.")
    if not scenario.taints:
        raise InputError("Give the taint to tolerate, such as dedicated=gpu:NoSchedule.")
    added = tuple(Toleration.of(parse_taint(text, needs_effect=False)) for text in scenario.taints)
    found, gained = [], 0
    for judged in judge(cluster, workload):
        incoming = judged.evaluation.incoming
        shape = replace(incoming.shape, tolerations=incoming.shape.tolerations + added)
        found.append(
            FitChange(workload, judged.pods, judged.evaluation, evaluate(cluster, replace(incoming, shape=shape)))
        )
        gained |= found[-1].gained
    preview = Preview(f"Let {workload.kind} {workload.subject} tolerate {listing(map(str, added))}")
    preview.notes.append(f"It would gain {describe_nodes(cluster, gained)}." if gained else "It would gain no node.")
    _add_shifts(preview, workload, found)
    return preview
