"""The pod that a running pod, a template or a DaemonSet would send to the scheduler."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import Candidate, by_node
from scheduling.engine.model.objects import Controller, Owner, Pod, Profile
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of, workloads


def pod_candidate(cluster: Cluster, pod: Pod) -> Candidate:
    """An unscheduled pod stands for itself, a placed one for its replacement."""
    profile = cluster.profile_of(pod)
    if not pod.node:
        return Candidate(pod, profile)
    template = template_of(cluster, profile) if _any_template_names_a_node(cluster) else None
    node_name = pod.node if pod.static else template.node_name if template else ""
    return Candidate(pod, profile, {} if pod.finished else {pod.node: [pod]}, node_name)


@derived("controllers")
def _any_template_names_a_node(cluster: Cluster) -> bool:
    return any(each.template and each.template.node_name for each in cluster.objects.controllers.values())


def template_candidate(cluster: Cluster, controller: Controller, leaving: Iterable[Pod] = ()) -> Candidate:
    assert controller.template
    owner = None if controller.kind == "Pod" else Owner(controller.kind, controller.name)
    profile = admit(cluster, replace(controller.template, owner=owner), daemon=controller.kind == "DaemonSet")
    pod = Pod(controller.namespace, controller.name, phase="Pending", claims=controller.claims)
    return Candidate(pod, profile, by_node(leaving), profile.node_name)


def daemon_candidate(cluster: Cluster, workload: Workload) -> Candidate:
    """A DaemonSet against every node, with its own pod taken off each."""
    pods, controller = pods_of(cluster, workload), controller_of(cluster, workload)
    if controller and controller.template:
        return template_candidate(cluster, controller, pods)
    newest = max(pods, key=lambda pod: (pod.created, pod.name))
    return Candidate(Pod(workload.namespace, workload.name, phase="Pending"), cluster.profile_of(newest), by_node(pods))


def profiles_of(cluster: Cluster, workload: Workload) -> list[Profile]:
    """What its pods are like or, for a DaemonSet or where it has none, what its template would make."""
    controller = controller_of(cluster, workload)
    if controller and controller.template and (workload.kind == "DaemonSet" or not workload.profiles):
        return [template_candidate(cluster, controller).profile]
    return [cluster.objects.profiles[digest] for digest in workload.profiles]


def newest_profile(cluster: Cluster, workload: Workload) -> Profile | None:
    """What its next pod will be like. During a rollout its pods differ."""
    profiles = profiles_of(cluster, workload)
    if len(profiles) < 2:
        return next(iter(profiles), None)
    controller = controller_of(cluster, workload)
    written = set(controller.template.tolerations) if controller and controller.template else set()

    def newness(pod: Pod) -> tuple[bool, int, str]:
        return written.issubset(cluster.profile_of(pod).tolerations), pod.created, pod.name

    return cluster.profile_of(max(pods_of(cluster, workload), key=newness))


def selected_workloads(cluster: Cluster, selector: Selector) -> set[str]:
    return {
        key
        for key, workload in workloads(cluster).items()
        if any(matches(selector, profile.labels) for profile in profiles_of(cluster, workload))
    }
