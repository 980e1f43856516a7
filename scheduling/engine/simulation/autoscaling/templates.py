"""The nodes that a pool could add for a pod."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.indexes.growable import GROWTH_TABLES, GrowablePool, growable_pools
from scheduling.engine.indexes.node_index import HOSTNAME, nodes_by_label_value
from scheduling.engine.indexes.pools import KARPENTER_LABEL, ROLE_PREFIX, pool_by_node, pool_of
from scheduling.engine.model import karpenter_labels as known
from scheduling.engine.model.autoscaling import ZONE, DeclaredPool, TemplateNode
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Node
from scheduling.engine.simulation.autoscaling.karpenter_templates import templates_of_node_pool
from scheduling.engine.simulation.autoscaling.sizes import DEFAULT_MAX_PODS, UNBOUNDED
from scheduling.engine.simulation.autoscaling.wishes import Wishes


@derived(*GROWTH_TABLES)
def templates(cluster: Cluster, name: str, wishes: Wishes) -> list[TemplateNode]:
    pool = growable_pools(cluster)[name]
    if isinstance(pool.definition, DeclaredPool):
        drafts = _templates_of_node_group(cluster, pool, pool.definition, wishes)
    else:
        drafts = templates_of_node_pool(cluster, pool, wishes)
    distinct = {repr((draft.labels, draft.allocatable)): draft for draft in drafts}.values()
    like = cluster.first_in(pool.nodes).name if pool.nodes else ""
    # No real node's name has a colon.
    return [
        with_name(replace(draft, taints=pool.taints, ready=True, like=like), f"{name}:new-{number:03}")
        for number, draft in enumerate(distinct)
    ]


@derived(*GROWTH_TABLES)
def only_templates(cluster: Cluster, name: str, wishes: Wishes) -> Cluster:
    """Enough for the rules about labels and taints."""
    return Cluster(cluster.policy).with_nodes(templates(cluster, name, wishes))


def with_name[Named: Node](node: Named, name: str) -> Named:
    return replace(node, name=name, labels=node.labels | {HOSTNAME: name})


def _templates_of_node_group(
    cluster: Cluster, pool: GrowablePool, declared: DeclaredPool, wishes: Wishes
) -> Iterator[TemplateNode]:
    """Cluster Autoscaler takes a group's nodes to be alike. The settings come before what was seen."""
    by_zone = {node.labels.get(ZONE, ""): node for node in pool.samples}
    newest = pool.samples[-1] if pool.samples else _blank_node(cluster, declared)
    zones = [declared.labels[ZONE]] if ZONE in declared.labels else [*(declared.zones or by_zone)]
    caveat = ""
    if not zones:
        zones = sorted(nodes_by_label_value(cluster, ZONE)) or [""]
        asks_for_zones = any(each.key == ZONE for wanted in wishes.alternatives for each in wanted)
        if asks_for_zones or ZONE in wishes.topology_keys:
            caveat = "its zones are not known"
    for zone in zones:
        sample = by_zone.get(zone, newest)
        labels = sample.labels | declared.labels
        if zone and zone not in by_zone:
            labels = known.with_aliases(labels | {ZONE: zone})
            labels.pop(known.ZONE_ID, None)
        template = TemplateNode("", pool=pool.name, labels=labels, allocatable=sample.allocatable, caveat=caveat)
        yield _with_declared_size(template, declared, wishes) if declared.allocatable or not pool.samples else template


def _with_declared_size(template: TemplateNode, declared: DeclaredPool, wishes: Wishes) -> TemplateNode:
    stated = {"pods": DEFAULT_MAX_PODS} | template.allocatable | declared.allocatable
    # A size that leaves out a device has none, but every node has a disk.
    open_ended = (
        {"ephemeral-storage"} & {*wishes.resources} if "cpu" in stated else {"cpu", "memory", *wishes.resources}
    )
    unknown = dict.fromkeys(sorted(open_ended - stated.keys()), UNBOUNDED)
    return replace(template, allocatable=stated | unknown, likely=stated if unknown else None)


def _blank_node(cluster: Cluster, declared: DeclaredPool) -> Node:
    """With what all nodes agree on, and the label by which this cluster names its pools."""
    labels = {known.OS: "linux"}
    for key in (known.ARCH, known.REGION):
        if len(values := nodes_by_label_value(cluster, key)) == 1:
            [labels[key]] = values
    if pool_of(Node("", labels=declared.labels), cluster.policy).name != declared.name:
        in_use = Counter(
            pool.label for pool in pool_by_node(cluster).values() if pool.label not in ("", KARPENTER_LABEL)
        )
        label = max(sorted(in_use), key=in_use.__getitem__, default="")
        labels |= {label: declared.name} if label else {ROLE_PREFIX + declared.name: ""}
    return Node("", labels=labels)
