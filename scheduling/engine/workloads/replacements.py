"""The pod that a controller would make now, in place of one that it made earlier."""

from msgspec.structs import replace

from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.objects import ClaimUse, Pod, PodShape
from scheduling.engine.model.selectors import as_int64
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.workloads.additions import (
    Additions,
    appended_tolerations,
    beyond_template,
    evident_additions,
    remade,
    without,
)
from scheduling.engine.workloads.differences import differences
from scheduling.engine.workloads.revisions import Revisions, is_surely_newest, revisions_of

# These make each replacement from their newest template, whatever their update strategy.
_REMAKING_KINDS = ("StatefulSet", "DaemonSet")


def replacement_shape(cluster: Cluster, pod: Pod) -> PodShape:
    """The pod's very own shape, unless its replacement would be scheduled differently."""
    shape = next_shape(cluster, pod.shape)
    own = cluster.shape_of(pod)
    if shape is not own and is_below_partition(cluster, pod):
        return own
    return shape


def replacement_claims(cluster: Cluster, pod: Pod) -> tuple[ClaimUse, ...]:
    """The pod's very own, unless its StatefulSet's or DaemonSet's template has come to name another."""
    shape = cluster.shape_of(pod)
    if not (shape.owner and shape.owner.kind in _REMAKING_KINDS):
        return pod.claims
    maker = _maker(cluster, shape)
    named = [use for use in maker.claims if not use.future] if maker else []
    if all(use in pod.claims for use in named) or is_below_partition(cluster, pod):
        return pod.claims
    made_for_it = [use for use in pod.claims if use.ephemeral or use.name.endswith(f"-{pod.name}")]
    return tuple(dict.fromkeys([*named, *made_for_it]))


def next_shape(cluster: Cluster, digest: str) -> PodShape:
    """What the owner of such pods makes in their place, unless a partition holds them back."""
    shape = cluster.objects.shapes[digest]
    maker = _maker(cluster, shape)
    if maker and _may_have_moved_on(cluster, shape, maker):
        return newest_version(cluster, digest)
    return shape


def _maker(cluster: Cluster, shape: PodShape) -> Controller | None:
    return find_controller(cluster, shape.namespace, shape.owner) if shape.owner else None


def _may_have_moved_on(cluster: Cluster, shape: PodShape, maker: Controller) -> bool:
    # An old ReplicaSet replaces its own pods, in a paused or stuck rollout too, until it is scaled down.
    if maker.kind == "ReplicaSet":
        return maker.replicas == 0
    return maker.kind in _REMAKING_KINDS and not is_surely_newest(cluster, shape, maker)


def is_below_partition(cluster: Cluster, pod: Pod) -> bool:
    """A StatefulSet makes such a pod from its earlier revision again."""
    maker = _maker(cluster, cluster.shape_of(pod))
    if not (maker and maker.partition):
        return False
    ordinal = as_int64(pod.name.rpartition("-")[2])
    return ordinal is not None and ordinal < maker.partition


def newest_version(cluster: Cluster, digest: str) -> PodShape:
    """Such a pod in its workload's newest revision: the same object, where scheduling would not tell them apart."""
    shape = cluster.objects.shapes[digest]
    revisions = revisions_of(cluster, shape)
    if not revisions or digest not in revisions.old:
        return shape
    newest = _in_newest_revision(cluster, digest)
    return newest if differences(shape, newest) else shape


def changes_since(cluster: Cluster, digest: str) -> list[str]:
    """What the newest revision has changed for scheduling, leaving out what admission adds."""
    shape = cluster.objects.shapes[digest]
    newest = newest_version(cluster, digest)
    revisions = revisions_of(cluster, shape)
    if not (revisions and revisions.template):
        return differences(shape, newest)
    added = beyond_template(newest, revisions.template)
    added |= Additions(tolerations=appended_tolerations(shape, revisions.template))
    return differences(without(shape, added), without(newest, added))


@derived(*Objects.__struct_fields__)
def _in_newest_revision(cluster: Cluster, digest: str) -> PodShape:
    shape = cluster.objects.shapes[digest]
    revisions = revisions_of(cluster, shape)
    assert revisions
    if sibling := revisions.newest:
        return _like_sibling(sibling, revisions)
    template = revisions.template
    if not template or template.flaw or (revisions.controller and revisions.controller.flaw):
        return shape
    added = evident_additions(cluster, shape, template)
    if beyond_template(without(shape, added), template) != Additions():
        added |= _added_in_namespace(cluster, shape.namespace)
    return remade(cluster, shape, template, added)


def _like_sibling(sibling: PodShape, revisions: Revisions) -> PodShape:
    """A pod of the newest revision has been through the real admission."""
    if is_daemon(sibling) and revisions.template:
        return replace(sibling, node_terms=revisions.template.node_terms, gates=())
    return replace(sibling, gates=())


@derived(*Objects.__struct_fields__)
def _added_in_namespace(cluster: Cluster, namespace: str) -> Additions:
    """What the namespace's other pods show that admission adds."""
    added = Additions()
    for digest in shapes_by_namespace(cluster).get(namespace, []):
        shape = cluster.objects.shapes[digest]
        revisions = revisions_of(cluster, shape)
        is_newest = revisions and digest in revisions.shapes and digest not in revisions.old
        if revisions and revisions.template and is_newest:
            added |= beyond_template(shape, revisions.template)
    return added
