"""Fixes for a pod that was meant for a node which its pool has yet to add."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.fixes.edit import Plan
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.fixes.planning import cheapest_plans, edits_for
from scheduling.engine.diagnosis.fixes.trial import describe_plan, edited_shape
from scheduling.engine.diagnosis.pool_outlook import describe_prospect
from scheduling.engine.indexes.growable import GrowablePool
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import NodePool
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.prospects import Prospect, prospect_in
from scheduling.engine.wording import sentence


def fixes_for_pool(evaluation: Evaluation, prospect: Prospect) -> list[Fix]:
    if prospect.grows:
        return [wait_for(prospect.pool)]
    return [*_edits_of_the_pod(evaluation, prospect), advice_on_pool(evaluation.cluster, prospect)]


def wait_for(pool: GrowablePool) -> Fix:
    return Fix(
        f"Wait for {pool.autoscaler} to provision a node in {pool.name}; if none comes, look at the pod's Events."
    )


def advice_on_pool(cluster: Cluster, prospect: Prospect) -> Fix:
    pool, definition = prospect.pool, prospect.pool.definition
    is_node_pool = isinstance(definition, NodePool)
    title = f"NodePool {pool.name}" if is_node_pool else f"pool {pool.name}"
    look = [kubectl(cluster, "describe", "nodepool", pool.name)] if is_node_pool else []
    if isinstance(definition, NodePool) and definition.replicas is not None:
        scale = kubectl(cluster, "scale", "nodepool", pool.name, f"--replicas={definition.replicas + 1}")
        return Fix(f"Give {title} another replica: a static pool adds no node for a waiting pod.", [scale])
    if pool.obstacle:
        return Fix(f"Repair or replace {title}: its conditions say what is wrong.", look)
    if not prospect.offers:
        return Fix(f"Change {title}, so that its nodes suit the pod.", look)
    if prospect.is_at_limit:
        return Fix(f"Raise the limits of {title}, or wait for its other pods to finish.", look)
    if prospect.obstacle:
        return Fix(f"Act on what {pool.autoscaler} says in the pod's Events: it sees what podfit cannot.", look)
    return Fix(f"Check that {title} can add a node for it: {prospect.doubt}.", look)


def _edits_of_the_pod(evaluation: Evaluation, prospect: Prospect) -> Iterator[Fix]:
    if not prospect.nearest:
        return
    reasons, nodes = prospect.nearest
    # An edit may change only what the pod's owner wrote.
    small = prospect.evaluation.cluster.apply(Delta(Objects(controllers=evaluation.cluster.objects.controllers)))
    on_templates = replace(prospect.evaluation, cluster=small, incoming=replace(evaluation.incoming, leaving={}))
    choices = [[edit for edit in edits_for(on_templates, reason, nodes) if edit.edit_shape] for reason in reasons]
    for plan in cheapest_plans(on_templates, [choice for choice in choices if choice], nodes):
        yield _tried(evaluation, prospect.pool.name, plan)


def _tried(evaluation: Evaluation, pool: str, plan: Plan) -> Fix:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = edited_shape(incoming.shape, plan)
    after = prospect_in(cluster, replace(incoming, shape=shape), pool)
    patch = patch_owner(cluster, incoming, shape)
    outcome = f"Pool {pool}: {describe_prospect(after)}."
    is_enough = after.grows or after.is_unsure
    notes = list(dict.fromkeys(edit.note for edit in plan if edit.note))
    if is_enough:
        notes.insert(0, sentence(f"then {describe_prospect(after)}"))
    return Fix(
        describe_plan(plan, [] if is_enough else [outcome]),
        patch.commands,
        checked=after.grows,
        snippet=patch.snippet,
        notes=notes + patch.notes,
    )
