"""The pod that a running pod, a template or a DaemonSet would send to the scheduler."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of, workloads


def incoming_for_pod(cluster: Cluster, pod: Pod) -> IncomingPod:
    """An unscheduled pod stands for itself, a placed one for its replacement."""
    shape = cluster.shape_of(pod)
    if not pod.node:
        return IncomingPod(pod, shape)
    leaving = {} if pod.finished else {pod.node: [pod]}
    if pod.static:
        return IncomingPod(pod, shape, leaving, node_name=pod.node)
    if _any_template_names_a_node(cluster) and (template := template_of(cluster, shape)):
        return IncomingPod(pod, shape, leaving, node_name=template.node_name)
    return IncomingPod(pod, shape, leaving)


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
    if len(shapes) < 2:
        return next(iter(shapes), None)
    controller = controller_of(cluster, workload)
    written = set(controller.template.tolerations) if controller and controller.template else set()

    def newness(pod: Pod) -> tuple[bool, int, str]:
        return written.issubset(cluster.shape_of(pod).tolerations), pod.created, pod.name

    return cluster.shape_of(max(pods_of(cluster, workload), key=newness))


def selected_workloads(cluster: Cluster, selector: Selector) -> set[str]:
    return {
        key
        for key, workload in workloads(cluster).items()
        if any(matches(selector, shape.labels) for shape in shapes_of(cluster, workload))
    }
