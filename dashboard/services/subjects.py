"""From the names that people type to diagnoses, for the command line and the API alike."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.down_pods import down_by_shape, unable_to_run
from scheduling.engine.diagnosis.standing import Standing, short_workloads
from scheduling.engine.diagnosis.unmade_pods import diagnose_unmade
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import labels_of
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import Workload, find_workload, workload_of, workloads

_SHORT_NAMES = {
    "Pod": "po",
    "Deployment": "deploy",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "ReplicaSet": "rs",
    "ReplicationController": "rc",
    "Job": "job",
    "CronJob": "cj",
}
_KINDS = {name: kind for kind, short in _SHORT_NAMES.items() for name in (short, kind.lower(), f"{kind.lower()}s")}
_NODE_SPELLINGS = ("no", "node", "nodes")
_NAMESPACE_FLAG = re.compile(r"(^|\s)(-n|--namespace)[\s=]")
_LONGEST_NAME = 253
_MOST_COMPARED = 5000
_MOST_SUGGESTED = 3


class _Reading(NamedTuple):
    """What the words before a name may stand for. An empty field stands for any."""

    kind: str
    namespace: str


class NotFound(InputError):
    pass


def unscheduled_pods(cluster: Cluster, may_see: Callable[[str], bool], selector: Selector = ()) -> list[Pod]:
    pods = [pod for pod in cluster.pods_on("") if pod.unscheduled and may_see(pod.namespace)]
    selected = [pod for pod in pods if matches(selector, labels_of(pod, cluster.shape_of(pod)))]
    return sorted(selected, key=lambda pod: pod.key)


def short_of_pods(cluster: Cluster, may_see: Callable[[str], bool], selector: Selector = ()) -> list[Standing]:
    """The selector is tried on the pods that they would make."""
    standings = []
    for standing in short_workloads(cluster):
        template = standing.controller.template if standing.controller else None
        if template and may_see(standing.workload.namespace) and matches(selector, template.labels):
            standings.append(standing)
    return standings


def placed_in_vain(cluster: Cluster, may_see: Callable[[str], bool], selector: Selector, now: float) -> list[Pod]:
    """The pods that have a node and cannot run there."""
    found = []
    for pods in down_by_shape(cluster).values():
        if may_see(pods[0].namespace):
            for evaluation, _ in unable_to_run(cluster, pods, cluster.facts.made_at or now):
                found.append(evaluation.incoming.pod)
    selected = [pod for pod in found if matches(selector, labels_of(pod, cluster.shape_of(pod)))]
    return sorted(selected, key=lambda pod: pod.key)


def waiting_subjects(
    cluster: Cluster, may_see: Callable[[str], bool], selector: Selector, now: float
) -> list[Standing | Pod]:
    """What `explain` tells of when it is given no name."""
    blocked = [standing for standing in short_of_pods(cluster, may_see, selector) if standing.is_blocked]
    return [*blocked, *unscheduled_pods(cluster, may_see, selector), *placed_in_vain(cluster, may_see, selector, now)]


def diagnose_waiting(cluster: Cluster, waiting: list[Standing | Pod], now: float) -> list[Diagnosis]:
    of_workloads = [diagnose_unmade(cluster, subject) for subject in waiting if isinstance(subject, Standing)]
    pods = [subject for subject in waiting if isinstance(subject, Pod)]
    return [*filter(None, of_workloads), *diagnose_pods(cluster, pods, now)]


def namespaces_of(cluster: Cluster) -> set[str]:
    """Those that are listed, and those that anything is in: a dump need not list them."""
    objects = cluster.objects
    names = set(objects.namespaces)
    names.update(shape.namespace for shape in objects.shapes.values())
    names.update(controller.namespace for controller in objects.controllers.values())
    names.update(ObjectRef.parse(key).namespace for key in objects.claims)
    return names


def close_names(typed: str, names: set[str]) -> list[str]:
    return get_close_matches(typed.lower()[:_LONGEST_NAME], sorted(names))


def with_kinds(words: Sequence[str]) -> list[str]:
    """Turns kubectl's "deploy web api" into deploy/web and deploy/api."""
    if len(words) > 1 and words[0].lower() in _KINDS and not any("/" in word for word in words):
        return [f"{words[0]}/{name}" for name in words[1:]]
    return list(words)


def split_kind(cluster: Cluster, text: str, may_see: Callable[[str], bool]) -> tuple[str, str]:
    """Turns kubectl's deployment.apps/web or "deploy web -n shop" into a kind, which may be "", and words to find."""
    text = _NAMESPACE_FLAG.sub(" ", text).strip()
    word, *rest = re.split(r"[/\s]+", text, maxsplit=1)
    # A namespace may be called jobs.
    if not any(rest) or (word in shapes_by_namespace(cluster) and may_see(word)):
        return "", text
    kind = "Node" if word.lower() in _NODE_SPELLINGS else _kind_named(cluster, word)
    return kind, rest[0] if kind else text


def _kind_named(cluster: Cluster, word: str) -> str:
    """Takes a kind in any of kubectl's spellings, with or without its API group. "" where the word is none."""
    name, _, group = word.lower().partition(".")
    if name in _KINDS and group.removeprefix("v1").strip(".") in ("", "apps", "batch"):
        return _KINDS[name]
    # Another project's Job is known as Job.its.group.
    kinds = sorted({workload.kind for workload in workloads(cluster).values()} - _SHORT_NAMES.keys())
    for kind in kinds:
        kind_name, _, kind_group = kind.lower().partition(".")
        if name in (kind_name, f"{kind_name}s", f"{kind_name}es") and kind_group in ("", group):
            return kind
    return ""


def _named(cluster: Cluster, reading: _Reading, name: str) -> Iterator[Pod | Workload]:
    """Pods come first."""
    if reading.kind in ("", "Pod"):
        yield from _pods_named(cluster, reading.namespace, name)
    if not reading.kind:
        for workload in workloads(cluster).values():
            if workload.name == name and workload.kind != "Pod" and reading.namespace in ("", workload.namespace):
                yield workload
        # These have no pods, and are not among the workloads.
        for controller in cluster.objects.controllers.values():
            if controller.name == name and controller.template and reading.namespace in ("", controller.namespace):
                yield workload_of(cluster, controller)
    elif reading.kind != "Pod":
        namespaces = {reading.namespace} if reading.namespace else _namespaces_with_workload(cluster, name)
        for namespace in namespaces:
            if of_kind := find_workload(cluster, reading.kind, namespace, name):
                yield of_kind
            elif owner := _owner_of_link(cluster, WorkloadRef(reading.kind, namespace, name)):
                yield owner


def _owner_of_link(cluster: Cluster, reference: WorkloadRef) -> Workload | None:
    """A FailedCreate Event names a ReplicaSet or a Job that has no pod. Its owner has the template."""
    link = cluster.objects.controllers.get(reference.key)
    if not (link and link.owner and link.is_a_link) or link.replicas == 0:
        return None
    return find_workload(cluster, link.owner.kind, link.namespace, link.owner.name)


def _pods_named(cluster: Cluster, namespace: str, name: str) -> list[Pod]:
    if not namespace:
        return [pod for pod in cluster.objects.pods.values() if pod.name == name]
    pod = cluster.objects.pods.get(ObjectRef(namespace, name).key)
    return [pod] if pod else []


def _namespaces_with_workload(cluster: Cluster, name: str) -> set[str]:
    owners: list[Workload | Controller] = [*workloads(cluster).values(), *cluster.objects.controllers.values()]
    return {owner.namespace for owner in owners if owner.name == name}


def _readings(cluster: Cluster, prefixes: list[str], namespace: str, usual_namespace: str) -> Iterator[_Reading]:
    """The likeliest first."""
    kind = _kind_named(cluster, prefixes[0]) if prefixes else ""
    if len(prefixes) == 2:
        if kind:
            yield _Reading(kind, namespace=prefixes[1])
        return
    if kind or not prefixes:
        yield _Reading(kind, namespace or usual_namespace)
        if not namespace:
            yield _Reading(kind, namespace="")
    # A namespace may be called jobs.
    if prefixes and prefixes[0]:
        yield _Reading(kind="", namespace=prefixes[0])


def find_subject(
    cluster: Cluster, text: str, namespace: str, usual_namespace: str, may_see: Callable[[str], bool]
) -> Pod | Workload:
    """Takes NAME, KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME.

    A name with no namespace is looked for in the usual one, and then wherever it is unique.
    """
    *prefixes, name = text.split("/", 2)
    for reading in _readings(cluster, prefixes, namespace, usual_namespace):
        visible = [subject for subject in _named(cluster, reading, name) if may_see(subject.namespace)]
        namespaces = sorted({subject.namespace for subject in visible})
        if len(namespaces) > 1:
            raise InputError(f"There is a {text} in the namespaces {listing(namespaces, 5)}: choose one with -n.")
        if visible:
            return visible[0]
    raise NotFound(_why_not_found(cluster, text, name, namespace, may_see))


def _why_not_found(cluster: Cluster, text: str, name: str, namespace: str, may_see: Callable[[str], bool]) -> str:
    for pod in cluster.objects.pods.values():
        if pod.finished and may_see(pod.namespace) and namespace in ("", pod.namespace):
            owner = cluster.shape_of(pod).owner
            if owner and owner.name == name:
                return f"{owner.kind} {name} has only finished pods: name one, such as {pod.key}."
    for job in cluster.objects.controllers.values():
        is_named = (job.kind, job.name) == ("Job", name) and namespace in ("", job.namespace)
        if is_named and job.replicas == 0 and may_see(job.namespace):
            return f"Job {name} has finished, and none of its pods is left."
    if name.endswith((".yaml", ".yml", ".json")):
        return f"There is no pod or workload {text}. To judge a file, pass it with -f."
    where = f" in namespace {namespace}" if namespace else ""
    return f"There is no pod or workload {text}{where}. {_hint(cluster, name, may_see)}"


def _hint(cluster: Cluster, typed: str, may_see: Callable[[str], bool]) -> str:
    keys = {workload.name: workload.key for workload in workloads(cluster).values() if may_see(workload.namespace)}
    # A pod that has gone is named after its workload.
    close = [name for name in keys if typed and (typed in name or typed.startswith(f"{name}-"))]
    if not close:
        close = get_close_matches(typed[:_LONGEST_NAME], list(keys)[:_MOST_COMPARED])
    if not close:
        return "Check the name."
    suggestions = [keys[name] for name in close[:_MOST_SUGGESTED]]
    return f"Did you mean {listing(suggestions, conjunction='or')}?"


def diagnose(cluster: Cluster, subject: Pod | Workload, now: float) -> list[Diagnosis]:
    if isinstance(subject, Pod):
        return diagnose_pods(cluster, [subject], now)
    return diagnose_workload(cluster, subject, now)
