"""What autoscalers do during a plan. They add nodes only where it says `grow`."""

from collections import Counter
from copy import copy

from msgspec.structs import replace

from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.growth import outside_lost_zones
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow
from scheduling.engine.wording import as_clause


def with_growth(cluster: Cluster, *, grows: bool) -> Cluster:
    if cluster.policy.pools_grow == grows or not growable_pools(cluster):
        return cluster
    changed = copy(cluster)
    changed.policy = replace(cluster.policy, pools_grow=grows)
    return changed


def gets_a_new_node(evaluation: Evaluation) -> bool:
    cluster = evaluation.cluster
    if not (cluster.policy.pools_grow and growable_pools(cluster)):
        return False
    prospect = first_to_grow(cluster, outside_lost_zones(cluster, evaluation.incoming))
    return prospect is not None and not prospect.caveats


def note_growth(scene: Scene) -> None:
    """Once the preview says who is left without a node."""
    preview = scene.preview
    if scene.growth:
        scene.growth.write_usage()
        preview.new_nodes = {pool: len(names) for pool, names in scene.growth.added.items()}
        for caveats in scene.growth.caveats.values():
            for caveat in caveats:
                scene.remark(as_clause(caveat))
        if preview.unplaced:
            for pool, hindrance in scene.growth.hindrances.items():
                scene.note(f"No further node is counted on from pool {pool}: {hindrance}.")
    if not scene.before.policy.pools_grow and (preview.unplaced or preview.stranded or preview.hangs):
        scene.note("No autoscaler is counted on, unless the plan lets pools grow: grow: true, or --grow.")


def all_new_nodes(steps: list[Preview]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for step in steps:
        total.update(step.new_nodes)
    return dict(total)
