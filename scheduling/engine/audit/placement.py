"""Findings about where a workload could run."""

from collections.abc import Iterator

from scheduling.engine.audit.empty_pools import gaps_to_come
from scheduling.engine.audit.finding import Finding, Severity, workload_finding
from scheduling.engine.diagnosis import cause
from scheduling.engine.diagnosis.pool_outlook import describe_prospect, outlooks
from scheduling.engine.diagnosis.roots import tied_volume
from scheduling.engine.indexes.node_index import is_lasting
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import is_transient_taint
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.daemon_sets import coverage_gaps, virtual_nodes
from scheduling.engine.workloads.grouping import Workload, controller_of
from scheduling.engine.workloads.judging import Judged


def stranded_pods(judged: Judged) -> list[Pod]:
    evaluation, cluster = judged.evaluation, judged.evaluation.cluster
    if evaluation.fits or not evaluation.incoming.pod.node:
        return []
    closed = evaluation.rejected_for(lambda reason: not is_transient_taint(cluster, reason))
    if closed != cluster.everywhere:
        return []
    # A virtual node is made for its pod, and so will the next one be.
    lasting_nodes = cluster.everywhere & ~virtual_nodes(cluster)
    # Of a pod whose node the snapshot lacks, nobody knows that it runs, nor that its node would refuse it.
    present = [pod for pod in judged.pods if cluster.bit.get(pod.node, NO_NODES) & lasting_nodes]
    pods = [pod for pod in present if not (pod.static or pod.terminating)]
    prospect = first_to_grow(cluster, evaluation.incoming) if pods else None
    return [] if prospect and not prospect.caveats else pods


def stranded(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    parts = [part for part in judged if stranded_pods(part)]
    if not parts:
        return
    evaluation = parts[0].evaluation
    blamed = cause.blame(evaluation)
    if not blamed:
        return
    pods = [pod for part in parts for pod in stranded_pods(part)]
    state = "running now" if all(pod.phase == "Running" for pod in pods) else "with a node now"
    why = cause.state_cause(evaluation, blamed).text
    if tied := tied_volume.explain(evaluation):
        why = tied.cause.text
    text = f"{count(len(pods), 'pod')} {state} could not come back. {why}"
    hope = next((each for each in outlooks(evaluation) if each.offers), None)
    if hope:
        text += f" Pool {hope.pool.name}: {describe_prospect(hope)}."
    is_for_good = not (hope and not hope.obstacle) and cause.horizon(evaluation) == "no current node"
    remedy = "Apply a fix from its diagnosis before the next restart, eviction or rollout."
    blocker = blamed.reason.untolerated_taint or blamed.reason.rule
    yield workload_finding(
        workload, "stranded", "high" if is_for_good else "medium", text, remedy, particulars=[blocker]
    )


def daemonset_gap(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    # Its pods do not keep the template's node affinity, so without the template nobody knows what it wants.
    if workload.kind != "DaemonSet" or not controller_of(cluster, workload):
        return
    evaluation = judged[0].evaluation
    missed = coverage_gaps(evaluation)
    to_come = gaps_to_come(cluster, evaluation.incoming)
    if not (missed or to_come):
        return
    untolerated = evaluation.untolerated_taints.items()
    taints = [str(taint) for taint, nodes in untolerated if nodes & missed and is_lasting(cluster, taint)]
    sentences = []
    if missed:
        verb = "keeps" if len(taints) == 1 else "keep"
        sentences.append(f"{listing(taints)} {verb} it off {describe_nodes(cluster, missed)}.")
    if lingering := missed & cluster.node_set(evaluation.incoming.leaving):
        sentences.append(
            f"On {count(lingering.bit_count(), 'node')} an earlier pod still runs, and would not be replaced."
        )
    if to_come:
        later = list(dict.fromkeys(str(taint) for of_pool in to_come.values() for taint in of_pool))
        pools = f"{'pool' if len(to_come) == 1 else 'pools'} {listing(to_come)}"
        sentences.append(f"{listing(later)} would keep it off the next nodes of {pools}.")
        taints = list(dict.fromkeys([*taints, *later]))
    remedy = "Add the toleration if it should run there, or a node affinity that leaves those nodes out."
    severity: Severity = "medium" if missed else "low"
    yield workload_finding(workload, "daemonset-gap", severity, " ".join(sentences), remedy, particulars=taints)
