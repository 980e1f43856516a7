"""What a change of taints does to the pods. What-ifs predict with it, and the history records with it."""

from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.taints import Toleration
from scheduling.engine.plugins.evaluation import Evaluation, with_other_taints
from scheduling.engine.plugins.in_tree.taint_toleration import repelling_nodes
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import judge
from scheduling.engine.workloads.replacements import next_shape


class FitChange(Struct):
    """Some pods of a workload, for which the nodes that fit have changed."""

    workload: Workload
    pods: list[Pod]
    before: Evaluation
    after: Evaluation

    @property
    def lost(self) -> NodeSet:
        return self.before.fits & ~self.after.fits

    @property
    def gained(self) -> NodeSet:
        return self.after.fits & ~self.before.fits


def affected_workloads(before: Cluster, after: Cluster) -> Iterator[Workload]:
    """The workloads that a change of taints can matter to: they run on a changed node, or may want one."""
    changed = after.node_set(
        name for name, node in after.objects.nodes.items() if node is not before.objects.nodes[name]
    )
    shapes_there = {pod.shape for name in after.names_in(changed) for pod in after.pods_on(name)}

    def may_matter(digest: str) -> bool:
        shape = after.objects.shapes[digest]
        if digest in shapes_there or may_want_changed_node(shape):
            return True
        replacement = next_shape(after, digest)
        return replacement is not shape and may_want_changed_node(replacement)

    def may_want_changed_node(shape: PodShape) -> bool:
        if shape.spread:
            return True
        selected = changed & nodes_matching_all(after, shape.node_selector)
        if not selected:
            return False
        return not is_subset(selected, always_repelled(shape.tolerations))

    @cache
    def always_repelled(tolerations: tuple[Toleration, ...]) -> NodeSet:
        return repelling_nodes(before, tolerations) & repelling_nodes(after, tolerations)

    for workload in workloads(after).values():
        if workload.kind == "DaemonSet" or not workload.shapes or any(map(may_matter, workload.shapes)):
            yield workload


def fit_changes(before: Cluster, after: Cluster) -> Iterator[FitChange]:
    """The clusters must differ in taints and cordons only."""
    for workload in affected_workloads(before, after):
        for judged in judge(after, workload):
            earlier = with_other_taints(judged.evaluation, before)
            if earlier.fits != judged.evaluation.fits:
                yield FitChange(workload, judged.pods, earlier, judged.evaluation)
