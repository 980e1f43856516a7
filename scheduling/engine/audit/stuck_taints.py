"""Findings about taints that should pass by themselves."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.audit.finding import Clock, Finding, workload_finding
from scheduling.engine.diagnosis.document import pod_names
from scheduling.engine.diagnosis.roots import clearing, pool_taint
from scheduling.engine.diagnosis.roots.hitches import Hitch
from scheduling.engine.diagnosis.roots.onset import Onset, onset_of
from scheduling.engine.diagnosis.roots.stuck_taint import role_of_agent, who_should_clear
from scheduling.engine.indexes.node_index import catalogue_entry, cordoned_nodes, nodes_by_taint
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import CORDON, Taint
from scheduling.engine.wording import duration, moment, sentence

# The agent is looked for on so many nodes a taint. When a whole cluster is stuck, the rest have the same cause.
_MOST_NODES_FOLLOWED = 50


def stuck_taint(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    for taint, nodes in _transient_taints(cluster).items():
        followed = 0
        for node in cluster.nodes_in(nodes):
            onset = _onset(cluster, clock, node, taint)
            age = clock.now - onset.time
            if age <= clearing.patience(cluster):
                continue
            is_followed = followed < _MOST_NODES_FOLLOWED and clearing.awaits_an_agent(cluster, taint, node)
            hitch = None
            if is_followed:
                followed += 1
                hitch = clearing.clearing_hitch(cluster, taint, cluster.bit[node.name])
            if age > cluster.policy.stuck_after_seconds or clearing.is_overdue(cluster, hitch, age, clock.now):
                finding = _finding(cluster, node, taint, onset, age)
                yield _with_agent(cluster, finding, node, taint, hitch) if is_followed else finding


def _transient_taints(cluster: Cluster) -> dict[Taint, NodeSet]:
    """A cordon counts as one, with or without its taint."""
    carriers = nodes_by_taint(cluster)
    transient = {taint: nodes for taint, nodes in carriers.items() if catalogue_entry(cluster, taint).transient}
    transient[CORDON] = carriers.get(CORDON, NO_NODES) | cordoned_nodes(cluster)
    return transient


def _onset(cluster: Cluster, clock: Clock, node: Node, taint: Taint) -> Onset:
    """With no evidence, the taint counts as new."""
    first_seen, was_already_there = clock.first_seen.get((node.name, str(taint)), (0, False))
    onset = onset_of(cluster, node, taint, seen_to_come=0 if was_already_there else first_seen)
    return onset or Onset(first_seen or clock.now, "when podfit first looked")


def _finding(cluster: Cluster, node: Node, taint: Taint, onset: Onset, age: float) -> Finding:
    what = "It has been cordoned" if taint == CORDON else f"{taint.key} should pass, but has stayed"
    return Finding(
        id="stuck-taint",
        severity="medium" if taint.blocks else "low",
        kind="Node",
        subject=node.name,
        taint=taint.key,
        text=f"{what} for {duration(age)}, going by {onset.source}.",
        remedy=catalogue_entry(cluster, taint).remedy,
        particulars=[f"since {moment(onset.time)}"],
    )


def _with_agent(cluster: Cluster, finding: Finding, node: Node, taint: Taint, hitch: Hitch | None) -> Finding:
    """Every viewer sees a node's findings, so the agent is named only through `pods`."""
    if not hitch:
        return replace(finding, text=f"{finding.text} {sentence(who_should_clear(cluster, taint, node))}")
    hedge = "it looks as if " if hitch.is_guess else ""
    state = sentence(hedge + hitch.in_plain_words(role_of_agent(cluster, taint, node)))
    pods, pod_count = pod_names([hitch.pod] if hitch.pod else [])
    return replace(finding, text=f"{finding.text} {state}", remedy=hitch.plain_remedy, pods=pods, pod_count=pod_count)


def start_up_agent(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    """The other side of a stuck taint. It is about the agent, so only those who may see that are shown its name."""
    for taint, nodes in _transient_taints(cluster).items():
        awaiting = cluster.node_set(node.name for node in _long_awaiting(cluster, clock, taint, nodes))
        hitch = clearing.clearing_hitch(cluster, taint, awaiting) if awaiting else None
        if not (hitch and hitch.is_lasting):
            continue
        hedge = "probably " if hitch.is_guess else ""
        where = describe_nodes(cluster, hitch.nodes)
        text = f"{taint.key} {hedge}stays on {where} because of it: it {hitch.state}."
        yield workload_finding(hitch.agent, "startup-taint", "high", text, hitch.plain_remedy, taint=taint.key)


def _long_awaiting(cluster: Cluster, clock: Clock, taint: Taint, nodes: NodeSet) -> Iterator[Node]:
    """An agent may well fail once or twice on a new node."""
    for node in cluster.nodes_in(nodes):
        if not clearing.awaits_an_agent(cluster, taint, node):
            continue
        if not node.created or clock.now - _onset(cluster, clock, node, taint).time > clearing.patience(cluster):
            yield node


def start_up_taint_as_lasting(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    for pool, taints in pool_taint.misplaced_taints(cluster).items():
        yield Finding(
            id="startup-taint",
            severity="medium",
            kind="Pool",
            subject=pool,
            text=f"{pool_taint.describe_mistake(pool, taints)}: no node is added for a pod that does not tolerate it.",
            remedy="Move it from taints to startupTaints.",
            particulars=sorted(map(str, taints)),
        )
