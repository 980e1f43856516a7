"""How a manifest's workload differs from the live one of its name."""

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller, Strategy
from scheduling.engine.model.objects import PodShape
from scheduling.engine.workloads.differences import differences


@derived("controllers")
def honours_max_unavailable(cluster: Cluster) -> bool:
    """With MaxUnavailableStatefulSet on, the API server gives StatefulSets that field. With it off, it drops it."""
    strategies = (each.strategy for each in cluster.objects.controllers.values() if each.kind == "StatefulSet")
    return any(strategy and strategy.max_unavailable is not None for strategy in strategies)


def as_accepted(cluster: Cluster, written: Controller) -> Controller:
    """Without what the API server would drop."""
    if written.kind == "StatefulSet" and not honours_max_unavailable(cluster):
        return replace(written, strategy=Strategy())
    return written


def immutable_changes(cluster: Cluster, written: Controller) -> list[str]:
    """The paths of the fields for which the API server would refuse the update."""
    live = cluster.objects.controllers.get(written.key)
    if not live or live.flaw:
        return []
    paths = {path for path, digest in written.immutable.items() if live.immutable.get(path, digest) != digest}
    if written.kind == "Job" and _changes_a_job(live, written):
        paths.add("spec.template")
    return sorted(paths)


def _changes_a_job(live: Controller, written: Controller) -> bool:
    """While it is suspended it may still be steered, and given annotations."""
    if live.suspended:
        return bool(live.images) and live.images != written.images
    return changes_the_template(live, written)


def changes_the_template(live: Controller, written: Controller) -> bool:
    if _changes_a_digest(live, written):
        return True
    if not (live.template and written.template):
        return False
    if [use for use in live.claims if not use.future] != [use for use in written.claims if not use.future]:
        return True
    template = written.template if live.template.knows_limits else _as_in_older_snapshots(written.template)
    # The API server adds labels to a Job's template.
    if written.kind == "Job":
        return bool(differences(live.template, template))
    return live.template != template


def _changes_a_digest(live: Controller, written: Controller) -> bool:
    """Each is empty where it is not known."""
    pairs = ((live.images, written.images), (live.outline, written.outline), (live.values, written.values))
    return any(old and new and old != new for old, new in pairs)


def _as_in_older_snapshots(template: PodShape) -> PodShape:
    """Without the fields that a snapshot lacks if it lacks limits."""
    return replace(
        template,
        containers=tuple(replace(container, limit_millis=None) for container in template.containers),
        priority_class="",
        needs_cluster_dns=False,
        pod_limit_millis={},
        has_deadline=False,
        has_cross_namespace_affinity=False,
        node_weights=(),
        prefers_pods=(),
        soft_spread=(),
        spread=tuple(replace(spread, position_beside_twin=None) for spread in template.spread),
    )
