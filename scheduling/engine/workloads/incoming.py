"""The pod that a running pod, a template or a DaemonSet would send to the scheduler."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod, Leaving, by_node
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of, workloads
from scheduling.engine.workloads.replacements import newest_version, next_shape, replacement_claims, replacement_shape


def incoming_for_pod(cluster: Cluster, pod: Pod) -> IncomingPod:
    """An unscheduled pod stands for itself, a placed one for its replacement."""
    shape = cluster.shape_of(pod)
    if not pod.node:
        return IncomingPod(pod, shape)
    if pod.static:
        return IncomingPod(pod, shape, _making_way(pod), node_name=pod.node)
    return _incoming_for_replacement(cluster, pod)


def _incoming_for_replacement(cluster: Cluster, pod: Pod) -> IncomingPod:
    """The pod that its controller would make now. It goes by this one's name."""
    leaving = _making_way(pod)
    shape = replacement_shape(cluster, pod)
    if shape is not cluster.shape_of(pod) and is_daemon(shape):
        pod = replace(pod, pin=pod.pin or pod.node)
    if (claims := replacement_claims(cluster, pod)) is not pod.claims:
        pod = replace(pod, claims=claims)
    if _any_template_names_a_node(cluster) and (template := template_of(cluster, shape)):
        return IncomingPod(pod, shape, leaving, node_name=template.node_name)
    return IncomingPod(pod, shape, leaving)


def _making_way(pod: Pod) -> Leaving:
    return {pod.node: [pod]} if pod.node and not pod.finished else {}


@derived("controllers")
def _any_template_names_a_node(cluster: Cluster) -> bool:
    return any(
        controller.template and controller.template.node_name for controller in cluster.objects.controllers.values()
    )


def incoming_for_template(cluster: Cluster, controller: Controller, leaving: Iterable[Pod] = ()) -> IncomingPod:
    assert controller.template
    owner = None if controller.kind == "Pod" else Owner(controller.kind, controller.name)
    shape = admit(cluster, replace(controller.template, owner=owner), daemon=controller.kind == "DaemonSet")
    pod = Pod(controller.namespace, controller.name, phase="Pending", claims=controller.claims)
    return IncomingPod(pod, shape, by_node(leaving), shape.node_name)


def incoming_for_daemon_set(cluster: Cluster, workload: Workload) -> IncomingPod:
    """A DaemonSet against every node, with its own pod taken off each."""
    pods = pods_of(cluster, workload)
    controller = controller_of(cluster, workload)
    if controller and controller.template:
        return incoming_for_template(cluster, controller, pods)
    newest = max(pods, key=lambda pod: (pod.created, pod.name))
    return IncomingPod(Pod(workload.namespace, workload.name, phase="Pending"), cluster.shape_of(newest), by_node(pods))


def shapes_of(cluster: Cluster, workload: Workload) -> list[PodShape]:
    """What its pods are like or, for a DaemonSet or where it has none, what its template would make."""
    controller = controller_of(cluster, workload)
    if controller and controller.template and (workload.kind == "DaemonSet" or not workload.shapes):
        return [incoming_for_template(cluster, controller).shape]
    return [cluster.objects.shapes[digest] for digest in workload.shapes]


def newest_shape(cluster: Cluster, workload: Workload) -> PodShape | None:
    """What its next pod will be like. During a rollout its pods differ."""
    shapes = shapes_of(cluster, workload)
    if len(shapes) == 1 and workload.shapes and workload.kind != "DaemonSet":
        return next_shape(cluster, workload.shapes[0])
    if len(shapes) < 2:
        return next(iter(shapes), None)
    youngest = max(pods_of(cluster, workload), key=lambda pod: (pod.created, pod.name))
    return newest_version(cluster, youngest.shape)


def selected_workloads(cluster: Cluster, selector: Selector) -> set[str]:
    return {
        key
        for key, workload in workloads(cluster).items()
        if any(matches(selector, shape.labels) for shape in shapes_of(cluster, workload))
    }
