"""A DaemonSet that tolerates its way onto virtual nodes, which run no DaemonSets."""

from functools import partial

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes.edit import live_template
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.roots.root import Root, has_started
from scheduling.engine.indexes.node_index import HOSTNAME, catalogue_entry, nodes_by_label_value
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, is_subset
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.model.taints import Taint, first_match
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.workloads.daemon_sets import virtual_nodes

_SECONDS_TO_START = 900


def taint_passed(cluster: Cluster, pod: Pod) -> Taint | None:
    """The virtual node's taint that only a blanket toleration let this Pending pod past."""
    node = cluster.objects.nodes.get(pod.pin)
    if not node or has_started(pod) or pod.terminating:
        return None
    tolerations = cluster.shape_of(pod).tolerations
    by_key = [toleration for toleration in tolerations if toleration.key]
    for taint in node.taints:
        if catalogue_entry(cluster, taint).virtual and first_match(tolerations, taint):
            return None if first_match(by_key, taint) else taint
    return None


def describe(taint: Taint) -> str:
    return f"Its blanket toleration lets it past {taint} onto virtual nodes, which run no DaemonSet's pod."


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    pod = evaluation.incoming.pod
    taint = taint_passed(evaluation.cluster, pod)
    if not taint:
        return None
    headline = ""
    if pod.node and now - pod.created > _SECONDS_TO_START:
        headline = f"Placed on {pod.node}, where it cannot start."
    elif pod.node or evaluation.fits:
        return None
    cause = Cause(rule=TaintToleration.name, text=describe(taint), horizon="no current node")
    return Root(cause, partial(_keep_off, evaluation, taint), keeps_other_fixes=False, headline=headline)


def _exclusion(cluster: Cluster, node: str, taint: Taint) -> Requirement | None:
    """By a label that only virtual nodes have: the one that most of them share, and then the taint's own key."""
    marks = {}
    for key, value in cluster.objects.nodes[node].labels.items():
        carriers = nodes_by_label_value(cluster, key).get(value, NO_NODES)
        if key != HOSTNAME and is_subset(carriers, virtual_nodes(cluster)):
            marks[Requirement(key, "NotIn", (value,))] = (carriers.bit_count(), key == taint.key)
    return max(marks, key=lambda mark: marks[mark], default=None)


def _keep_off(evaluation: Evaluation, taint: Taint) -> list[Fix]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    exclusion = _exclusion(cluster, incoming.pod.pin, taint)
    # The pod's own affinity is only its pin, so a patch needs the template's.
    template = live_template(cluster, incoming)
    if not (exclusion and template):
        return [Fix("Exclude the virtual nodes by node affinity, or tolerate only the taints that it needs.")]
    terms = template.node_terms or (NodeTerm(),)
    narrowed = tuple(replace(term, match_expressions=(*term.match_expressions, exclusion)) for term in terms)
    after = replace(incoming.shape, node_terms=narrowed)
    unpinned = replace(incoming, shape=after, pod=replace(incoming.pod, pin=""))
    is_kept_off = not nodes_selected_by(cluster, unpinned) & cluster.bit[incoming.pod.pin]
    fits = evaluate(cluster, unpinned).fits
    patch = patch_owner(cluster, incoming, after)
    fix = Fix(
        text=f"Exclude those nodes by node affinity: {exclusion}.",
        commands=patch.commands,
        opens=cluster.names_in(fits),
        checked=is_kept_off and fits != NO_NODES,
        snippet=patch.snippet,
        notes=patch.notes,
    )
    return [fix]
