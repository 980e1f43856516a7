"""Every workload against every node: what is stuck, and what the audit finds."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from scheduling.engine.audit.checks import CLUSTER_CHECKS, WORKLOAD_CHECKS
from scheduling.engine.audit.finding import SEVERITIES, Clock, Finding
from scheduling.engine.audit.placement import stranded_pods
from scheduling.engine.diagnosis.cause import find_cause, gate_cause
from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.indexes.unreadable import Unreadable, unreadable_objects
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.workloads.daemon_sets import virtual_nodes
from scheduling.engine.workloads.grouping import Workload, controller_of, workloads
from scheduling.engine.workloads.judging import Judged, judge

Trouble = Literal["blocked", "waiting", "stranded", "gap"]
_TROUBLE_OF_FINDING: dict[str, Trouble] = {"stranded": "stranded", "daemonset-gap": "gap"}


class Stuck(Struct):
    """A workload's unscheduled pods that share a cause."""

    kind: str
    namespace: str
    name: str
    pod: str
    pod_count: int
    since: int
    blocked: bool
    cause: Cause


class Assessment(Struct):
    stuck: list[Stuck]
    findings: list[Finding]
    sizes: dict[str, tuple[int, int]]  # workloads and pods in each namespace
    node_count: int
    made_at: int = 0  # of a dump
    partial_pods: str = ""  # why some pods may be missing
    # Counts by namespace, of the workloads that may not come back although no finding says so.
    unchecked: dict[str, int] = {}
    without_node: dict[str, int] = {}  # no node fits just now, as when all that would are starting up
    unreadable: list[Unreadable] = []

    def trouble(self) -> dict[str, Trouble]:
        """The workloads that need a look, worst first."""
        found: dict[str, Trouble] = {}
        for each in self.stuck:
            found.setdefault(f"{each.kind}/{each.namespace}/{each.name}", "blocked" if each.blocked else "waiting")
        for finding in self.findings:
            if finding.id in _TROUBLE_OF_FINDING:
                found.setdefault(f"{finding.kind}/{finding.subject}", _TROUBLE_OF_FINDING[finding.id])
        return found


def assess(cluster: Cluster, clock: Clock) -> Assessment:
    stuck: list[Stuck] = []
    clock = Clock(cluster.facts.made_at or clock.now, clock.first_seen)
    findings = [finding for check in CLUSTER_CHECKS for finding in check(cluster, clock)]
    sizes: dict[str, tuple[int, int]] = {}
    unchecked: Counter[str] = Counter()
    without_node: Counter[str] = Counter()
    for workload in workloads(cluster).values():
        judged = judge(cluster, workload)
        stuck += _stuck(workload, judged)
        for check in WORKLOAD_CHECKS:
            findings += check(cluster, workload, judged)
        if _is_unchecked(cluster, workload, judged):
            unchecked[workload.namespace] += 1
        if workload.kind != "DaemonSet" and any(map(_lacks_a_node_unreported, judged)):
            without_node[workload.namespace] += 1
        known, pods = sizes.get(workload.namespace, (0, 0))
        counted = judged[:1] if workload.kind == "DaemonSet" else judged
        sizes[workload.namespace] = known + 1, pods + sum(len(each.pods) for each in counted)
    distinct = {finding.key: finding for finding in findings}.values()
    return Assessment(
        sorted(stuck, key=lambda each: (not each.blocked, each.since, each.namespace, each.pod)),
        sorted(distinct, key=lambda finding: (SEVERITIES.index(finding.severity), finding.id, finding.subject)),
        sizes,
        len(cluster.names),
        cluster.facts.made_at,
        cluster.facts.partial_pods,
        dict(unchecked),
        dict(without_node),
        unreadable_objects(cluster),
    )


def _is_unchecked(cluster: Cluster, workload: Workload, judged: list[Judged]) -> bool:
    if workload.kind == "DaemonSet" and not controller_of(cluster, workload):
        return True
    return any(outcome.unchecked for each in judged for outcome in each.evaluation.outcomes)


def _lacks_a_node_unreported(judged: Judged) -> bool:
    """No node fits a replacement or a template, and it is neither Pending nor stranded."""
    evaluation, pod = judged.evaluation, judged.evaluation.incoming.pod
    if evaluation.fits or pod.static or pod.terminating or (judged.pods and not pod.node):
        return False
    is_on_virtual_node = evaluation.cluster.bit.get(pod.node, 0) & virtual_nodes(evaluation.cluster)
    return not (is_on_virtual_node or stranded_pods(judged))


def _stuck(workload: Workload, judged: list[Judged]) -> Iterator[Stuck]:
    by_cause: dict[tuple[str, str | None], Stuck] = {}
    for each in judged:
        pod = each.evaluation.incoming.pod
        if not (pod.shape and pod.unscheduled):
            continue
        cause = _cause(each)
        since = min(pod.created for pod in each.pods)
        new = Stuck(
            workload.kind, workload.namespace, workload.name, pod.name, 0, since, not each.evaluation.fits, cause
        )
        entry = by_cause.setdefault((cause.rule, cause.taint), new)
        entry.pod_count += len(each.pods)
        entry.since = min(entry.since, since)
    yield from by_cause.values()


def _cause(judged: Judged) -> Cause:
    evaluation = judged.evaluation
    if gates := evaluation.incoming.shape.gates:
        return gate_cause(gates)
    if not evaluation.fits and (cause := find_cause(evaluation)):
        return cause
    if evaluation.is_in_doubt:
        return Cause(rule=evaluation.unchecked[-1].rule, text=evaluation.unchecked[-1].text)
    if evaluation.incoming.pod.refusal:
        return Cause(rule="Scheduler", text="The scheduler refused it, although podfit finds a node that fits.")
    return Cause(rule="Scheduler", text="A node fits, and no scheduler has placed it yet.")
