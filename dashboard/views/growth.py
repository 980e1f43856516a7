"""What the pages say of a pool that an autoscaler manages."""

from msgspec import Struct

from scheduling.engine.indexes.growable import GrowablePool, growable_pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.karpenter_labels import INSTANCE_TYPE
from scheduling.engine.model.objects import Node
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.resources import is_extended
from scheduling.engine.simulation.autoscaling.templates import templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes
from scheduling.engine.wording import listing, sentence


class Growing(Struct):
    pool: GrowablePool
    state: str  # a few words, for a tag
    is_held_back: bool
    text: str


def growing(cluster: Cluster, name: str) -> Growing | None:
    pool = growable_pools(cluster).get(name)
    if not pool:
        return None
    if pool.obstacle:
        return Growing(pool, "cannot grow", True, sentence(pool.obstacle))
    if reached := [resource for resource, left in pool.headroom.items() if left <= 0 and _every_node_takes(resource)]:
        return Growing(pool, "at its limit", True, f"It has reached its {pool.describe_limit(reached[0])}.")
    if pool.doubt:
        return Growing(pool, "may grow", False, f"{pool.autoscaler} manages it, but {pool.doubt}.")
    limits = f", up to its {listing(map(pool.describe_limit, pool.limits))}" if pool.limits else ""
    return Growing(pool, "can grow", False, f"{pool.autoscaler} adds nodes{limits}.")


def _every_node_takes(resource: str) -> bool:
    """A limit of no GPUs only rules out some machines."""
    return not is_extended(resource)


def known_sizes(cluster: Cluster, name: str) -> list[str]:
    machines = [node for node in templates(cluster, name, Wishes()) if not node.likely]
    return list(dict.fromkeys(map(_size, machines)))


def _size(node: Node) -> str:
    shown = [resource for resource in node.allocatable if resource in ("cpu", "memory") or is_extended(resource)]
    amounts = ", ".join(f"{readable(resource, node.allocatable[resource])} {resource}" for resource in shown)
    instance_type = node.labels.get(INSTANCE_TYPE)
    return f"{instance_type}: {amounts}" if instance_type else amounts
