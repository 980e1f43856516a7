"""A pod that does not start on a node of another operating system or architecture, which it never asked for."""

from collections import defaultdict
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.roots.agents import is_up, requirements_of
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.indexes.node_index import is_lasting, nodes_by_label_value, nodes_by_taint, nodes_with_any_taint
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import Taint, first_match
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity, nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import workload_key
from scheduling.engine.workloads.incoming import incoming_for_pod

_OS = "kubernetes.io/os"
_OLD_OS = "beta.kubernetes.io/os"
_ARCH = "kubernetes.io/arch"
_IMAGE_WILL_NOT_RUN = (
    "ImagePullBackOff",
    "ErrImagePull",
    "CrashLoopBackOff",
    "CreateContainerError",
    "RunContainerError",
)
# Windows images are large.
_SECONDS_TO_START = 900


class Platform(Struct, frozen=True):
    """A kind of node that few images run on."""

    label: str
    value: str
    usual: str  # the label's value on ordinary nodes
    nodes: NodeSet

    @property
    def selector(self) -> Requirement:
        return Requirement(self.label, "In", (self.usual,))


class Astray(Struct, frozen=True):
    pod: Pod
    platform: Platform
    taints: list[Taint]  # those that only a blanket toleration let it past

    def __str__(self) -> str:
        platform, pod = self.platform, self.pod
        where = f"the {_proper(platform.value)} node {pod.node}"
        if self.taints:
            how = f"Its blanket toleration let it past {listing(map(str, self.taints))} onto {where}"
        else:
            how = f"No selector or taint keeps it off {where}"
        state = pod.waiting or "Pending"
        return f"{how}, where it does not start ({state}): its image is probably for {_proper(platform.usual)} only."


def _proper(name: str) -> str:
    return name.title() if name in ("linux", "windows") else name


@derived("nodes", "node_pools")
def _platforms(cluster: Cluster) -> list[Platform]:
    """Windows beside Linux, and an architecture whose nodes are all tainted beside one whose nodes are not."""
    platforms: list[Platform] = []
    for label in (_OS, _OLD_OS):
        windows = nodes_by_label_value(cluster, label).get("windows", NO_NODES)
        if windows and windows != cluster.everywhere and not platforms:
            platforms.append(Platform(label, "windows", "linux", windows))
    guards = [taint for taint in nodes_by_taint(cluster) if taint.blocks and is_lasting(cluster, taint)]
    guarded = nodes_with_any_taint(cluster, guards)
    architectures = nodes_by_label_value(cluster, _ARCH)
    ordinary = [name for name, nodes in architectures.items() if not is_subset(nodes, guarded)]
    if len(ordinary) == 1:
        usual = ordinary[0]
        platforms += [Platform(_ARCH, name, usual, nodes) for name, nodes in architectures.items() if name != usual]
    return platforms


@derived("nodes", "node_pools", "pods", "controllers")
def _failing_by_workload(cluster: Cluster) -> dict[str, list[Astray]]:
    """A pod is left out if one of its shape runs on such a node, which proves the image right."""
    by_workload = defaultdict(list)
    for platform in _platforms(cluster):
        pods = [pod for node in cluster.names_in(platform.nodes) for pod in cluster.pods_on(node)]
        proven = {pod.shape for pod in pods if is_up(pod) and cluster.shape_of(pod).owner}
        for pod in pods:
            if pod.shape not in proven and (astray := _astray(cluster, pod, platform)):
                by_workload[workload_key(cluster, pod, cluster.shape_of(pod))].append(astray)
    return dict(by_workload)


def _astray(cluster: Cluster, pod: Pod, platform: Platform) -> Astray | None:
    is_failing = pod.waiting in _IMAGE_WILL_NOT_RUN or (pod.phase == "Pending" and platform.label != _ARCH)
    if not is_failing or pod.static or pod.terminating:
        return None
    shape = cluster.shape_of(pod)
    unpinned = replace(incoming_for_pod(cluster, pod), pod=replace(pod, pin=""))
    has_chosen = any(requirement.key.endswith(platform.label) for requirement in requirements_of(shape))
    if has_chosen or unpinned.node_name or is_subset(nodes_selected_by(cluster, unpinned), platform.nodes):
        return None
    taints = [taint for taint in cluster.objects.nodes[pod.node].taints if taint.blocks and is_lasting(cluster, taint)]
    by_key = [toleration for toleration in shape.tolerations if toleration.key]
    by_blanket = [taint for taint in taints if not first_match(by_key, taint) and first_match(shape.tolerations, taint)]
    if taints and not by_blanket:
        return None
    return Astray(pod, platform, by_blanket)


def pods_astray(cluster: Cluster, workload: str, now: float) -> list[Astray]:
    """Those of a workload, by its key."""
    failing = _failing_by_workload(cluster).get(workload, [])
    return [astray for astray in failing if not _may_yet_start(astray.pod, now)]


def _may_yet_start(pod: Pod, now: float) -> bool:
    return pod.waiting not in _IMAGE_WILL_NOT_RUN and now - pod.created < _SECONDS_TO_START


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    pod = evaluation.incoming.pod
    if not pod.node or is_up(pod):
        return None
    for astray in _siblings_astray(evaluation, now):
        if astray.pod == pod:
            return replace(_root(evaluation, astray), headline=f"Placed on {pod.node}, where it cannot start.")
    return None


def find_in_workload(evaluation: Evaluation, now: float) -> Root | None:
    """The pod or template that speaks for a workload may be well while another of its pods is astray."""
    astray = _siblings_astray(evaluation, now)
    return _root(evaluation, astray[0]) if astray else None


def _siblings_astray(evaluation: Evaluation, now: float) -> list[Astray]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if not _platforms(cluster):
        return []
    return pods_astray(cluster, workload_key(cluster, incoming.pod, incoming.shape), now)


def _root(evaluation: Evaluation, astray: Astray) -> Root:
    rule = TaintToleration.name if astray.taints else NodeAffinity.name
    return Root(Cause(rule=rule, text=str(astray)), partial(_select_the_usual, evaluation, astray.platform))


def _select_the_usual(evaluation: Evaluation, platform: Platform) -> list[Fix]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    after = replace(incoming.shape, node_selector=(*incoming.shape.node_selector, platform.selector))
    unpinned = replace(incoming, shape=after, pod=replace(incoming.pod, pin=""))
    fits = evaluate(cluster, unpinned).fits
    patch = patch_owner(cluster, incoming, after)
    fix = Fix(
        text=f"Add the nodeSelector {platform.selector}.",
        commands=patch.commands,
        opens=cluster.names_in(fits),
        checked=fits != NO_NODES,
        snippet=patch.snippet,
        notes=patch.notes,
    )
    return [fix]
