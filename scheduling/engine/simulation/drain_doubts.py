"""What a drain's end rests on that podfit could not read, and where the order of evictions could change it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.budget_index import budgets_of
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.indexes.unreadable import flaws
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.simulation.allowance import Allowance, count_allowance
from scheduling.engine.simulation.eviction_api import Held, is_exempt
from scheduling.engine.simulation.remaking import is_stateful
from scheduling.engine.simulation.resettler import REFUSED, Fate


class Doubt(Struct, frozen=True, gc=False):
    namespace: str  # whose names the text has, or ""
    text: str


def unread_doubts(cluster: Cluster, pods: list[Pod], counts: dict[str, Allowance]) -> Iterator[Doubt]:
    """`pods` are those that the drain asked to evict, and `counts` their budgets'."""
    guarded = [pod for pod in pods if not is_exempt(pod)]
    if guarded and (why := cluster.facts.unknown.get("PodDisruptionBudget")):
        yield Doubt("", f"PodDisruptionBudgets were not read ({why}), and one could make the drain hang.")
    namespaces = {pod.namespace for pod in guarded}
    for key, flaw in flaws(cluster).get("budgets", {}).items():
        if key not in counts and ObjectRef.parse(key).namespace in namespaces and flaw.touches("spec"):
            yield _about_budget(key, "cannot be read, and could make the drain hang")
    for key, allowance in counts.items():
        if allowance.doubt:
            yield _about_budget(key, allowance.doubt)
    shapes = [cluster.objects.shapes[digest] for digest in dict.fromkeys(pod.shape for pod in guarded)]
    if any(shape.empty_dirs is None for shape in shapes):
        yield Doubt("", "This snapshot does not say which pods have an emptyDir, whose data a drain loses.")
    for shape in shapes:
        if shape.owner and shape.owner.kind not in POD_SPEC_PATHS:
            owner = f"{shape.owner.kind} {shape.namespace}/{shape.owner.name}"
            yield Doubt(shape.namespace, f"{owner} is assumed to replace an evicted pod with one like it.")


def is_a_race(end: Cluster, fates: list[Fate]) -> bool:
    """Whether a replacement that has no place might have had one, made while other pods had yet to be evicted."""
    gone = Counter(end.shape_of(fate.pod).owner for fate in fates)
    for fate in fates:
        shape = end.shape_of(fate.pod)
        has_company = gone[shape.owner] > 1
        if fate.end == "pending" and ((shape.spread and has_company) or (shape.affinity and len(fates) > 1)):
            return True
        if fate.end == "stuck" and is_stateful(shape) and has_company and fate.why != REFUSED:
            return True
    return False


def order_doubts(end: Cluster, fates: Iterable[Fate], held: list[Held]) -> Iterator[Doubt]:
    """kubectl asks for all evictions at once, so chance decides which pods get the last that a budget allows."""
    if not end.objects.budgets:
        return
    gone: dict[str, list[Fate]] = defaultdict(list)
    for fate in fates:
        for key in [] if is_exempt(fate.pod) else budgets_of(end, fate.pod):
            gone[key].append(fate)
    waiting: dict[str, list[Pod]] = defaultdict(list)
    for entry in held:
        waiting[entry.budget].append(end.objects.pods[entry.pod])
    for key, own_fates in gone.items():
        if _order_matters(end, key, own_fates, waiting[key]):
            yield _about_budget(key, "runs out, and the end depends on which of its pods is evicted first")


def _order_matters(end: Cluster, key: str, fates: list[Fate], held: list[Pod]) -> bool:
    if all(fate.is_ready for fate in fates):
        return False
    allowance = count_allowance(end, key)
    if allowance.disruptions:
        return False
    # An unready pod goes free of charge, except under a budget that needs no pod.
    pods = [pod for pod in [fate.pod for fate in fates] + held if pod.ready is not False or not allowance.desired]
    return len({(pod.shape, pod.claims, pod.ready is False) for pod in pods}) > 1


def _about_budget(key: str, clause: str) -> Doubt:
    return Doubt(ObjectRef.parse(key).namespace, f"Budget {key} {clause}.")
