"""Workloads, and the candidates that stand for their pods."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission import admit
from scheduling.engine.candidate import Candidate, by_node
from scheduling.engine.evaluation import Evaluation, evaluate, is_transient_taint
from scheduling.engine.indexes.node_index import HOSTNAME, label_values, transiently_tainted
from scheduling.engine.indexes.owners import controller_key, find_controller, owner_chain, template_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Controller, Owner, Pod, Profile
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.rules.volume_zone import ZONE_LABELS

# These stay workloads with no pods; a Job or ReplicaSet without any is over.
_STANDING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


class Workload(Struct, gc=False):
    kind: str
    namespace: str
    name: str
    profiles: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return controller_key(self.kind, self.namespace, self.name)

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"


def top_owner(cluster: Cluster, profile: Profile) -> Owner | None:
    """A DaemonSet is a workload even under an operator, since it is judged in a way of its own."""
    if profile.owner is None or profile.owner.kind == "DaemonSet":
        return profile.owner
    return owner_chain(cluster, profile)[-1]


def workload_key(cluster: Cluster, pod: Pod, profile: Profile) -> str:
    owner = top_owner(cluster, profile) or Owner("Pod", pod.name)
    return controller_key(owner.kind, pod.namespace, owner.name)


@derived("pods", "controllers")
def workloads(cluster: Cluster) -> dict[str, Workload]:
    """By key, in order of namespace and name."""
    members: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for digest, profile in cluster.objects.profiles.items():
        owner = top_owner(cluster, profile)
        for pod in cluster.pods_by_profile[digest].values():
            if not pod.finished:
                members[(pod.namespace, owner.name, owner.kind) if owner else (pod.namespace, pod.name, "Pod")].append(
                    digest
                )
                if owner:
                    break
    for each in cluster.objects.controllers.values():
        if each.kind in _STANDING_KINDS and each.template and (not each.owner or each.kind == "DaemonSet"):
            members.setdefault((each.namespace, each.name, each.kind), [])
    found = (
        Workload(kind, space, name, tuple(sorted(members[space, name, kind]))) for space, name, kind in sorted(members)
    )
    return {workload.key: workload for workload in found}


def find_workload(cluster: Cluster, kind: str, namespace: str, name: str) -> Workload | None:
    """Also finds an owner that is not at the top, such as an operator's StatefulSet, and a Job with no pods."""
    if workload := workloads(cluster).get(controller_key(kind, namespace, name)):
        return workload
    if kind == "Pod":
        return Workload(kind, namespace, name) if f"{namespace}/{name}" in cluster.objects.pods else None
    owner = Owner(kind, name)
    digests = [
        digest
        for digest, profile in sorted(cluster.objects.profiles.items())
        if profile.namespace == namespace and owner in owner_chain(cluster, profile)
    ]
    workload = Workload(kind, namespace, name, tuple(digests))
    controller = find_controller(cluster, namespace, owner)
    return workload if pods_of(cluster, workload) or (controller and controller.template) else None


def pods_of(cluster: Cluster, workload: Workload) -> list[Pod]:
    """Its live pods, in no particular order."""
    if workload.kind == "Pod":
        return [cluster.objects.pods[workload.subject]]
    return [pod for digest in workload.profiles for pod in cluster.pods_by_profile[digest].values() if not pod.finished]


def controller_of(cluster: Cluster, workload: Workload) -> Controller | None:
    return cluster.objects.controllers.get(workload.key)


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


def alike(pod: Pod) -> Hashable:
    """Unscheduled pods with the same key are judged alike."""
    return pod.profile, pod.identity_labels, pod.claims, pod.pin, pod.nominated and (pod.nominated, pod.name)


class Judged(Struct):
    """An evaluation, and the pods that it speaks for."""

    evaluation: Evaluation
    pods: list[Pod]


def judge(cluster: Cluster, workload: Workload) -> list[Judged]:
    """The few evaluations that speak for all of a workload's pods. A DaemonSet's own comes first."""
    pods = pods_of(cluster, workload)
    waiting: dict[Hashable, list[Pod]] = {}
    placed: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            waiting.setdefault(alike(pod), []).append(pod)
        elif pod.claims or pod.pin:
            placed.setdefault((pod.profile, pod.pin, _reach_of_claims(cluster, pod)), []).append(pod)
        else:
            placed.setdefault(pod.profile, []).append(pod)
    if workload.kind == "DaemonSet":
        judged = [Judged(evaluate(cluster, daemon_candidate(cluster, workload)), pods)]
    elif not pods and (controller := controller_of(cluster, workload)):
        judged = [Judged(evaluate(cluster, template_candidate(cluster, controller)), [])]
    else:
        judged = [each for group in _in_order(placed) for each in _judge_placed(cluster, group)]
    return judged + [_judge_first(cluster, group) for group in _in_order(waiting)]


def _in_order(groups: dict[Hashable, list[Pod]]) -> Iterable[list[Pod]]:
    if len(groups) < 2:
        return groups.values()
    return sorted(groups.values(), key=lambda pods: min(pod.name for pod in pods))


def _judge_first(cluster: Cluster, pods: list[Pod]) -> Judged:
    first = pods[0] if len(pods) == 1 else min(pods, key=lambda pod: pod.name)
    return Judged(evaluate(cluster, pod_candidate(cluster, first)), pods)


def _judge_placed(cluster: Cluster, pods: list[Pod]) -> Iterator[Judged]:
    """A spare node takes any of the pods. Failing one, those whose own node now refuses them differ from the rest."""
    judged = _judge_first(cluster, pods)
    evaluation = judged.evaluation
    keys = _keys_beyond_a_node(evaluation.candidate.profile) if len(pods) > 1 else ()
    if len(pods) == 1 or (not keys and evaluation.fits & ~cluster.bit.get(evaluation.candidate.pod.node, 0)):
        yield judged
        return
    refusing = for_good = evaluation.rejected_even_empty
    if not (homes := refusing & cluster.node_set([pod.node for pod in pods])):
        yield judged
        return
    if homes & transiently_tainted(cluster):
        for_good = evaluation.rejected_for(lambda reason: not (reason.crowding or is_transient_taint(cluster, reason)))
    parts: dict[tuple[object, ...], list[Pod]] = defaultdict(list)
    # Under the host name each pod has a domain of its own, and what sets one apart is how many share its node.
    crowd = Counter(pod.node for pod in pods)
    places = [crowd if key == HOSTNAME else label_values(cluster, key) for key in keys]
    for pod in pods:
        if refusing & (bit := cluster.bit.get(pod.node, -1)):
            parts[bool(bit & for_good), *(str(place.get(pod.node)) for place in places)].append(pod)
        else:
            parts[()].append(pod)
    yield from [judged] if len(parts) == 1 else (_judge_first(cluster, parts[key]) for key in sorted(parts))


def _keys_beyond_a_node(profile: Profile) -> tuple[str, ...]:
    """The topology keys by which a pod's leaving changes which other nodes fit, so that no node is spare for all."""
    if not (profile.spread or profile.affinity or profile.anti_affinity):
        return ()
    wide = [term for term in profile.anti_affinity if term.topology_key != HOSTNAME]
    return tuple([each.topology_key for each in profile.spread] + [t.topology_key for t in (*profile.affinity, *wide)])


def _reach_of_claims(cluster: Cluster, pod: Pod) -> Hashable:
    return tuple(use.ephemeral or _reach(cluster, pod.namespace, use.name) for use in pod.claims)


@derived("claims", "volumes")
def _reach(cluster: Cluster, namespace: str, name: str) -> str:
    """Equal for claims whose volumes the same nodes can reach, so that a StatefulSet is judged once a zone."""
    claim = cluster.objects.claims.get(f"{namespace}/{name}")
    volume = cluster.objects.volumes.get(claim.volume) if claim and claim.bound else None
    if not (claim and volume) or claim.lost or claim.terminating:
        return name
    return repr((volume.node_terms, volume.driver, [volume.labels.get(key) for key in ZONE_LABELS]))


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
