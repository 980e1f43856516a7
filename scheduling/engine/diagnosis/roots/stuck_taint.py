"""A taint that should pass by itself, and has outlived its time or waits on itself."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.diagnosis.roots.clearing import (
    awaits_an_agent,
    clearing_hitch,
    is_overdue,
    lacks_network,
    may_lack_network,
)
from scheduling.engine.diagnosis.roots.elsewhere import with_other_nodes
from scheduling.engine.diagnosis.roots.hitches import root_of
from scheduling.engine.diagnosis.roots.onset import onset_of
from scheduling.engine.diagnosis.roots.root import Root, nodes_do, open_but_for
from scheduling.engine.indexes.node_index import catalogue_entry, transiently_tainted
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.known_agents import agents_clearing
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.evaluation import Evaluation, is_transient_taint
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.wording import duration, sentence


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster = evaluation.cluster
    if evaluation.fits or not cause or not transiently_tainted(cluster):
        return None
    roots = [root for taint, nodes in _suspects(evaluation, cause) if (root := _root(cluster, taint, nodes, now))]
    if not roots:
        return None
    # Of several taints, one whose agent is found says the most.
    root = max(roots, key=lambda root: (bool(root.cause.behind), root.cause.horizon != "not now"))
    return with_other_nodes(root, evaluation, intended_nodes(evaluation) & ~transiently_tainted(cluster))


def _suspects(evaluation: Evaluation, cause: Cause) -> Iterator[tuple[Taint, NodeSet]]:
    """The taint of the cause, and those on nodes that would otherwise take the pod and are meant to stay."""
    cluster = evaluation.cluster
    usable = open_but_for(evaluation, partial(is_transient_taint, cluster))
    for taint, carriers in evaluation.untolerated_taints.items():
        entry = catalogue_entry(cluster, taint)
        if not entry.transient:
            continue
        if str(taint) == cause.taint:
            yield taint, (carriers & usable) or carriers
        elif carriers & usable and not entry.leaving:
            yield taint, carriers & usable


def _root(cluster: Cluster, taint: Taint, nodes: NodeSet, now: float) -> Root | None:
    oldest = _longest_tainted(cluster, taint, nodes)
    needs_agent = awaits_an_agent(cluster, taint, oldest)
    # A node's condition is a cause in itself, and nobody is told to wait for it.
    if catalogue_entry(cluster, taint).condition and not needs_agent:
        return None
    hitch = clearing_hitch(cluster, taint, nodes) if needs_agent else None
    if hitch and not hitch.nodes & cluster.bit[oldest.name] and not hitch.is_lasting:
        hitch = clearing_hitch(cluster, taint, cluster.bit[oldest.name])
    if hitch:
        oldest = _longest_tainted(cluster, taint, hitch.nodes)
    onset = onset_of(cluster, oldest, taint)
    age = now - onset.time if onset else 0
    is_plain = bool(hitch and hitch.is_lasting)
    if not (is_plain or is_overdue(cluster, hitch, age, now)):
        return None

    stuck = hitch.nodes if hitch and is_plain else cluster.bit[oldest.name]
    symptom = f"{nodes_do(cluster, stuck, 'are', 'is')} stuck with {taint.key}"
    if onset:
        symptom += f" ({duration(age)}, going by {onset.source})"
    horizon = "no current node" if is_plain else "not now"
    cause = Cause(rule=TaintToleration.name, text="", horizon=horizon, taint=str(taint))
    if hitch:
        return root_of(hitch, cause, symptom, role_of_agent(cluster, taint, oldest))
    text = sentence(f"{symptom}: {who_should_clear(cluster, taint, oldest)}")
    return Root(replace(cause, text=text), partial(_look_into, cluster, taint, oldest), keeps_other_fixes=False)


@derived("nodes", "node_pools")
def _longest_tainted(cluster: Cluster, taint: Taint, nodes: NodeSet) -> Node:
    def came_at(node: Node) -> float:
        onset = onset_of(cluster, node, taint)
        return onset.time if onset else float("inf")

    return min(cluster.nodes_in(nodes), key=came_at)


def role_of_agent(cluster: Cluster, taint: Taint, node: Node) -> str:
    return "its network plugin" if may_lack_network(cluster, taint, node) else "the agent that should clear it"


def who_should_clear(cluster: Cluster, taint: Taint, node: Node) -> str:
    """For where no workload is found."""
    if lacks_network(cluster, taint, node):
        return "its kubelet reports no network plugin, and podfit finds none in this snapshot"
    owner = catalogue_entry(cluster, taint).owner or "whatever set it"
    if awaits_an_agent(cluster, taint, node):
        return f"{owner} should have cleared it, and podfit finds no such workload in this snapshot"
    return f"{owner} should have been done by now"


def _look_into(cluster: Cluster, taint: Taint, node: Node) -> list[Fix]:
    entry = catalogue_entry(cluster, taint)
    target = cluster.bit.get(node.name, NO_NODES)
    describe = [commands.on_nodes(cluster, target, "describe")]
    if lacks_network(cluster, taint, node):
        return [Fix("Install a network plugin (CNI), or repair the one that the node should have.", describe)]
    owner = entry.owner or "whatever set the taint"
    check = Fix(f"Check that {owner} is installed and running, and read its logs about {node.name}.", describe)
    if agents_clearing(taint.key):
        return [check]
    remove = Fix(
        f"If nothing is meant to clear it any more, take {taint.key} off {node.name} and out of whatever sets it.",
        [commands.on_nodes(cluster, target, "taint", f"{taint.key}:{taint.effect}-")],
        notes=["Pods then land on the node whether or not it is fit for them."],
    )
    return [check, remove]
