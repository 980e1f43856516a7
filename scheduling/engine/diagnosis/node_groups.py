"""The groups of nodes that reject a pod, with their reasons, and those that fit it."""

from collections import defaultdict

from scheduling.engine.diagnosis.document import (
    FittingNodes,
    ReasonNote,
    RejectedNodes,
    TaintMatch,
    pod_names,
)
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.diagnosis.nearest import blocker_count, nearest_first
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.pools import node_groups, pools_in
from scheduling.engine.model.catalogue import KnownTaint
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.taints import Taint, eviction_seconds, first_match
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.workloads.daemon_sets import coverage_gaps


def rejected_nodes(evaluation: Evaluation, among: NodeSet | None = None) -> list[RejectedNodes]:
    cluster = evaluation.cluster
    # A taint's note is the same on any nodes, so it is written once.
    taint_notes: dict[Reason, ReasonNote] = {}

    def note(reason: Reason, nodes: NodeSet) -> ReasonNote:
        if not reason.untolerated_taint:
            return _reason_note(evaluation, reason, nodes)
        if reason not in taint_notes:
            taint_notes[reason] = _reason_note(evaluation, reason, nodes)
        return taint_notes[reason]

    intended = intended_nodes(evaluation)
    wanted = intended | _daemon_set_targets(evaluation)
    return [
        RejectedNodes(
            nodes=cluster.names_in(nodes),
            pools=pools_in(cluster, nodes),
            blockers=blocker_count(reasons),
            reasons=[note(reason, nodes) for reason in reasons],
            unwanted=not nodes & wanted,
        )
        for reasons, nodes in nearest_first(evaluation, evaluation.groups(among), intended)
    ]


def _daemon_set_targets(evaluation: Evaluation) -> NodeSet:
    """A DaemonSet also wants the tainted nodes that it selects."""
    incoming = evaluation.incoming
    owner = incoming.shape.owner
    is_daemon_set_template = owner is not None and owner.kind == "DaemonSet" and not incoming.pod.shape
    return coverage_gaps(evaluation) if is_daemon_set_template else NO_NODES


def _reason_note(evaluation: Evaluation, reason: Reason, nodes: NodeSet) -> ReasonNote:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    evidence = reason.evidence(cluster, incoming, nodes)
    note = ReasonNote(rule=reason.rule, text=evidence.text)
    if evidence.pods:
        note.pods, note.pod_count = pod_names(evidence.pods)
    if taint := reason.untolerated_taint:
        note.taint = str(taint)
    if taint := reason.untolerated_device_taint:
        note.device_taint = str(taint)
    if miss := reason.near_miss(cluster, incoming):
        note.near_miss = miss.field
        note.toleration = miss.toleration
        note.difference = miss.difference
    return note


def fitting_nodes(evaluation: Evaluation, among: NodeSet | None = None) -> list[FittingNodes]:
    """Best first: where the pod can stay, then where the fewest taints count against it, then the largest."""
    if evaluation.is_in_doubt:
        return []
    fits = evaluation.fits if among is None else evaluation.fits & among
    by_taints: dict[tuple[Taint, ...], NodeSet] = defaultdict(int)
    for group in node_groups(evaluation.cluster):
        if nodes := group.nodes & fits:
            by_taints[group.taints] |= nodes
    groups = [_fitting_group(evaluation, nodes) for nodes in by_taints.values()]
    return sorted(groups, key=lambda group: (group.seconds is not None, len(group.avoided), -len(group.nodes)))


def _fitting_group(evaluation: Evaluation, nodes: NodeSet) -> FittingNodes:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    taints = cluster.first_in(nodes).taints
    tolerated = []
    avoided = []
    for taint in taints:
        if toleration := first_match(incoming.shape.tolerations, taint):
            tolerated.append(TaintMatch(str(taint), str(toleration)))
        elif taint.blocks:
            tolerated.append(TaintMatch(str(taint), None))  # the pod bypasses the scheduler
        else:
            avoided.append(str(taint))
    seconds = None if incoming.pod.static else eviction_seconds(incoming.shape.tolerations, taints)
    return FittingNodes(cluster.names_in(nodes), pools_in(cluster, nodes), tolerated, avoided, seconds)


def known_taints(
    cluster: Cluster, rejections: list[RejectedNodes], fitting: list[FittingNodes]
) -> dict[str, KnownTaint]:
    """What the catalogue says of the taints that these groups mention."""
    mentioned = {reason.taint for group in rejections for reason in group.reasons if reason.taint}
    for group in fitting:
        mentioned.update(group.avoided)
        mentioned.update(match.taint for match in group.tolerated)
    entries = {text: catalogue_entry(cluster, Taint.from_text(text)) for text in sorted(mentioned)}
    return {text: entry for text, entry in entries.items() if entry.key}
