"""From the names that people type to diagnoses, for the command line and the API alike."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import labels_of
from scheduling.engine.model.objects import Controller, Pod
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import Workload, find_workload, workloads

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


class NotFound(InputError):
    pass


def unscheduled_pods(cluster: Cluster, may_see: Callable[[str], bool], selector: Selector = ()) -> list[Pod]:
    pods = [pod for pod in cluster.pods_on("") if pod.unscheduled and may_see(pod.namespace)]
    return sorted(
        (pod for pod in pods if matches(selector, labels_of(pod, cluster.shape_of(pod)))), key=lambda pod: pod.key
    )


def namespaces_of(cluster: Cluster) -> set[str]:
    """Those that are listed, and those that anything is in: a dump need not list them."""
    objects = cluster.objects
    names = set(objects.namespaces)
    names.update(shape.namespace for shape in objects.shapes.values())
    names.update(controller.namespace for controller in objects.controllers.values())
    names.update(key.partition("/")[0] for key in objects.claims)
    return names


def close_names(typed: str, known: set[str]) -> list[str]:
    return get_close_matches(typed.lower()[:253], sorted(known))


def with_kinds(words: Sequence[str]) -> list[str]:
    """Turns kubectl's "deploy web api" into deploy/web and deploy/api."""
    if len(words) > 1 and words[0].lower() in _KINDS and not any("/" in word for word in words):
        return [f"{words[0]}/{name}" for name in words[1:]]
    return list(words)


def without_kind(text: str) -> str:
    """Turns kubectl's deploy/web into web. A namespace may be called jobs, so the plurals are left alone."""
    word, slash, rest = text.partition("/")
    return rest if slash and rest and word.lower() in (*_SHORT_NAMES.values(), *map(str.lower, _SHORT_NAMES)) else text


def _kind_named(cluster: Cluster, word: str) -> str:
    """Takes a kind in any of kubectl's spellings, with or without its API group. "" where the word is none."""
    name, _, group = word.lower().partition(".")
    if name in _KINDS and group.removeprefix("v1").strip(".") in ("", "apps", "batch"):
        return _KINDS[name]
    # Another project's Job is known as Job.its.group.
    kinds = sorted({each.kind for each in workloads(cluster).values()} - _SHORT_NAMES.keys())
    for kind in kinds:
        own_name, _, own_group = kind.lower().partition(".")
        if name in (own_name, f"{own_name}s", f"{own_name}es") and own_group in ("", group):
            return kind
    return ""


def _candidates(cluster: Cluster, kind: str, namespace: str, name: str) -> Iterator[Pod | Workload]:
    """An empty kind or namespace stands for any. Pods come first."""
    pods = cluster.objects.pods
    if kind in ("", "Pod"):
        if not namespace:
            yield from (pod for pod in pods.values() if pod.name == name)
        elif pod := pods.get(f"{namespace}/{name}"):
            yield pod
    if not kind:
        for each in workloads(cluster).values():
            if each.name == name and each.kind != "Pod" and namespace in ("", each.namespace):
                yield each
    elif kind != "Pod":
        known: list[Workload | Controller] = [*workloads(cluster).values(), *cluster.objects.controllers.values()]
        places = {namespace} if namespace else {each.namespace for each in known if each.name == name}
        yield from filter(None, (find_workload(cluster, kind, place, name) for place in places))


def _readings(cluster: Cluster, prefixes: list[str], namespace: str, usual: str) -> Iterator[tuple[str, str]]:
    """The kinds and namespaces that a name's prefixes may stand for, likeliest first."""
    kind = _kind_named(cluster, prefixes[0]) if prefixes else ""
    if len(prefixes) == 2:
        if kind:
            yield kind, prefixes[1]
        return
    if kind or not prefixes:
        yield from ((kind, place) for place in ([namespace] if namespace else [usual, ""]))
    # A namespace may be called jobs.
    if prefixes and prefixes[0]:
        yield "", prefixes[0]


def find_subject(
    cluster: Cluster, text: str, namespace: str, usual_namespace: str, may_see: Callable[[str], bool]
) -> Pod | Workload:
    """Takes NAME, KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME.

    A name with no namespace is looked for in the usual one, and then wherever it is unique.
    """
    *prefixes, name = text.split("/", 2)
    for kind, place in _readings(cluster, prefixes, namespace, usual_namespace):
        found = [each for each in _candidates(cluster, kind, place, name) if may_see(each.namespace)]
        places = sorted({each.namespace for each in found})
        if len(places) > 1:
            raise InputError(f"There is a {text} in the namespaces {listing(places, 5)}: choose one with -n.")
        if found:
            return found[0]
    for pod in cluster.objects.pods.values():
        owner = cluster.shape_of(pod).owner if pod.finished and may_see(pod.namespace) else None
        if owner and owner.name == name and namespace in ("", pod.namespace):
            raise NotFound(f"{owner.kind} {name} has only finished pods: name one, such as {pod.key}.")
    if name.endswith((".yaml", ".yml", ".json")):
        raise NotFound(f"There is no pod or workload {text}. To judge a file, pass it with -f.")
    where = f" in namespace {namespace}" if namespace else ""
    raise NotFound(f"There is no pod or workload {text}{where}. {_hint(cluster, name, may_see)}")


def _hint(cluster: Cluster, name: str, may_see: Callable[[str], bool]) -> str:
    known = {each.name: each.key for each in workloads(cluster).values() if may_see(each.namespace)}
    # A pod that has gone is named after its workload.
    close = [each for each in known if name and (name in each or name.startswith(f"{each}-"))][:3]
    close = close or get_close_matches(name[:253], list(known)[:5000])
    return f"Did you mean {listing((known[each] for each in close), conjunction='or')}?" if close else "Check the name."


def diagnose(cluster: Cluster, subject: Pod | Workload, now: float) -> list[Diagnosis]:
    return (
        diagnose_pods(cluster, [subject], now) if isinstance(subject, Pod) else diagnose_workload(cluster, subject, now)
    )
