"""From the names that people type to diagnoses, for the command line and the API alike."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches

from scheduling.engine.candidate import labels_of
from scheduling.engine.cluster import Cluster
from scheduling.engine.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.objects import Pod
from scheduling.engine.selectors import Selector, matches
from scheduling.engine.wording import listing
from scheduling.engine.workloads import Workload, find_workload, workloads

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
        (pod for pod in pods if matches(selector, labels_of(pod, cluster.profile_of(pod)))), key=lambda pod: pod.key
    )


def _kind_named(cluster: Cluster, word: str) -> str:
    word = word.lower()
    if kind := _KINDS.get(word.removesuffix(".apps").removesuffix(".batch")):
        return kind
    return next(
        (each.kind for each in workloads(cluster).values() if word in (each.kind.lower(), f"{each.kind.lower()}s")), ""
    )


def _candidates(cluster: Cluster, kind: str, namespace: str, name: str) -> Iterator[Pod | Workload]:
    """With no namespace, those in any."""
    if kind in ("", "Pod"):
        pods = cluster.objects.pods
        yield from [pods[key]] if (key := f"{namespace}/{name}") in pods else ()
        yield from (pod for pod in pods.values() if pod.name == name) if not namespace else ()
    if kind not in ("", "Pod") and namespace:
        yield from filter(None, [find_workload(cluster, kind, namespace, name)])
    elif kind != "Pod":
        for each in workloads(cluster).values():
            if (
                each.name == name
                and each.kind != "Pod"
                and kind in ("", each.kind)
                and namespace in ("", each.namespace)
            ):
                yield each


def find_subject(
    cluster: Cluster, text: str, namespace: str, usual_namespace: str, may_see: Callable[[str], bool]
) -> Pod | Workload:
    """Takes NAME, KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME.

    A name with no namespace is looked for in the usual one, and then wherever it is unique.
    """
    *prefixes, name = text.split("/", 2)
    kind = _kind_named(cluster, prefixes[0]) if prefixes else ""
    if len(prefixes) > bool(kind):
        namespace = prefixes[-1]
    for place in [namespace] if namespace else [usual_namespace, ""]:
        found = [each for each in _candidates(cluster, kind, place, name) if may_see(each.namespace)]
        places = sorted({each.namespace for each in found})
        if len(places) > 1:
            raise InputError(f"There is a {text} in the namespaces {listing(places, 5)}: choose one with -n.")
        if found:
            return found[0]
    raise NotFound(
        f"There is no {text}{f' in namespace {namespace}' if namespace else ''}. {_hint(cluster, name, may_see)}"
    )


def _hint(cluster: Cluster, name: str, may_see: Callable[[str], bool]) -> str:
    known = {each.name: each.key for each in workloads(cluster).values() if may_see(each.namespace)}
    close = [each for each in known if name in each][:3] or get_close_matches(name[:253], list(known)[:5000])
    return f"Did you mean {listing((known[each] for each in close), conjunction='or')}?" if close else "Check the name."


def diagnose(cluster: Cluster, subject: Pod | Workload, now: float) -> list[Diagnosis]:
    return (
        diagnose_pods(cluster, [subject], now) if isinstance(subject, Pod) else diagnose_workload(cluster, subject, now)
    )
