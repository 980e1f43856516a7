"""Every workload against every node: what is stuck, and what the audit finds."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from scheduling.engine.audit.checks import CLUSTER_CHECKS, WORKLOAD_CHECKS
from scheduling.engine.audit.finding import Clock, Finding, most_severe_first
from scheduling.engine.audit.placement import stranded_pods
from scheduling.engine.audit.stuck import Stuck, stuck_pods, stuck_workloads
from scheduling.engine.diagnosis.standing import refused_next, short_workloads
from scheduling.engine.indexes.unreadable import Unreadable, unreadable_objects
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.daemon_sets import virtual_nodes
from scheduling.engine.workloads.fitting import fits_nowhere
from scheduling.engine.workloads.grouping import Workload, controller_of, workloads
from scheduling.engine.workloads.judging import Judged, judge

Trouble = Literal["blocked", "waiting", "stranded", "gap"]
_TROUBLE_OF_FINDING: dict[str, Trouble] = {"stranded": "stranded", "daemonset-gap": "gap"}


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
    # Counts by namespace too, of workloads that are not stuck.
    short: dict[str, int] = {}  # it lacks pods, and podfit cannot see why
    suspended: dict[str, int] = {}  # a Job that waits to be let go
    refused_next: dict[str, int] = {}  # the API server would refuse its next pod
    version: tuple[int, ...] = ()  # of Kubernetes
    nowhere: list[str] = []  # the workloads, of every namespace, that have a pod or template which no node fits

    def trouble(self) -> dict[str, Trouble]:
        """The workloads that need a look, worst first."""
        by_workload: dict[str, Trouble] = {}
        for stuck in self.stuck:
            key = WorkloadRef(stuck.kind, stuck.namespace, stuck.name).key
            by_workload.setdefault(key, "blocked" if stuck.blocked else "waiting")
        for finding in self.findings:
            if finding.id in _TROUBLE_OF_FINDING:
                key = WorkloadRef.of(finding.kind, finding.subject).key
                by_workload.setdefault(key, _TROUBLE_OF_FINDING[finding.id])
        return by_workload


def assess(cluster: Cluster, clock: Clock) -> Assessment:
    clock = Clock(cluster.facts.made_at or clock.now, clock.first_seen)
    findings = [finding for check in CLUSTER_CHECKS for finding in check(cluster, clock)]
    stuck = list(stuck_workloads(cluster))
    workload_counts: Counter[str] = Counter()
    pod_counts: Counter[str] = Counter()
    unchecked: Counter[str] = Counter()
    without_node: Counter[str] = Counter()
    nowhere = []
    for workload in workloads(cluster).values():
        judged = judge(cluster, workload)
        stuck += stuck_pods(workload, judged, clock.now)
        for check in WORKLOAD_CHECKS:
            findings += check(cluster, workload, judged)
        workload_counts[workload.namespace] += 1
        pod_counts[workload.namespace] += _pod_count(workload, judged)
        if _is_unchecked(cluster, workload, judged):
            unchecked[workload.namespace] += 1
        if workload.kind != "DaemonSet" and any(map(_lacks_a_node_unreported, judged)):
            without_node[workload.namespace] += 1
        if fits_nowhere(workload, judged):
            nowhere.append(workload.key)
    unblocked = [standing for standing in short_workloads(cluster) if not standing.is_blocked]
    return Assessment(
        stuck=sorted(stuck, key=_worst_first),
        findings=most_severe_first(findings),
        sizes={namespace: (size, pod_counts[namespace]) for namespace, size in workload_counts.items()},
        node_count=len(cluster.names),
        made_at=cluster.facts.made_at,
        version=cluster.version,
        partial_pods=cluster.facts.partial_pods,
        unchecked=dict(unchecked),
        without_node=dict(without_node),
        nowhere=nowhere,
        unreadable=unreadable_objects(cluster),
        short=dict(Counter(standing.workload.namespace for standing in unblocked if standing.is_unexplained)),
        suspended=dict(Counter(standing.workload.namespace for standing in unblocked if standing.has_held_job)),
        refused_next=dict(Counter(controller.namespace for controller in refused_next(cluster))),
    )


def _worst_first(stuck: Stuck) -> tuple[bool, bool, int, str, str]:
    return not stuck.blocked, stuck.superseded, stuck.since, stuck.namespace, stuck.pod


def _pod_count(workload: Workload, judged: list[Judged]) -> int:
    if workload.kind == "DaemonSet":
        judged = judged[:1]  # its template, which speaks for all its pods
    return sum(len(part.pods) for part in judged)


def _is_unchecked(cluster: Cluster, workload: Workload, judged: list[Judged]) -> bool:
    if workload.kind == "DaemonSet" and not controller_of(cluster, workload):
        return True
    return any(part.evaluation.unchecked for part in judged)


def _lacks_a_node_unreported(judged: Judged) -> bool:
    """No node fits a replacement or a template, and it is neither Pending nor stranded."""
    evaluation, pod = judged.evaluation, judged.evaluation.incoming.pod
    is_pending = bool(judged.pods) and not pod.node
    if evaluation.fits or is_pending or pod.static or pod.terminating:
        return False
    is_on_virtual_node = evaluation.cluster.bit.get(pod.node, NO_NODES) & virtual_nodes(evaluation.cluster)
    return not (is_on_virtual_node or stranded_pods(judged))
