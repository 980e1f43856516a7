"""Fixes that are no edit of the pod or its nodes, and so cannot be checked."""

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes.patches import allow_unavailable
from scheduling.engine.diagnosis.fixes.taints import catalogue_advice
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.provisioning import admitting_pools
from scheduling.engine.wording import listing
from scheduling.engine.workloads.rollouts import held_by_other_revisions


def advice_for(cluster: Cluster, reason: Reason) -> str:
    """What is left to say where no edit lifts the reason."""
    if taint := reason.untolerated_taint:
        return catalogue_advice(cluster, taint) or f"Ask whoever set {taint.key} to take it off."
    return reason.advice


def make_way_for_rollout(evaluation: Evaluation) -> Fix | None:
    held = held_by_other_revisions(evaluation)
    if not held:
        return None
    deployment, nodes = held
    patch = allow_unavailable(evaluation.cluster, evaluation.incoming, deployment)
    text = "The Deployment's old pods are in the way: let its rollout remove one before it starts a new one."
    notes = [f"That should open {describe_nodes(evaluation.cluster, nodes)}.", *patch.notes]
    return Fix(text, patch.commands, snippet=patch.snippet, notes=notes)


def wait_for_a_node(evaluation: Evaluation, reasons: tuple[Reason, ...]) -> Fix | None:
    """Where a pool is scaled to zero, the pod's selector or request is right as it is."""
    if not all(reason.wants_another_node for reason in reasons):
        return None
    node_pools = admitting_pools(evaluation.cluster, evaluation.incoming)
    if not node_pools:
        return None
    which = listing(node_pools, conjunction="or")
    return Fix(f"Wait for Karpenter to provision a node in {which}; if none comes, look at its limits and Events.")
