"""Who holds a suspended Job or a gated pod, and whether waiting will do."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis import queue_fixes
from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.indexes.owners import owner_chain
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.queues import ADMISSION_GATE, QUEUE_LABEL, QueueEntry, ResourceFlavor
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.wording import listing
from scheduling.engine.workloads.flavors import FlavorFit, flavor_choices, with_flavors

QUEUE_RULE = "Queue"
SUSPENDED_RULE = "Suspended"


class Hold(Struct, frozen=True):
    holder: str  # empty where nobody is known
    cause: Cause
    fixes: Callable[[], list[Fix]] = list
    blocks: bool = False  # it will not be let go until someone changes something
    flavors: list[ResourceFlavor] = []  # those that it would get, or is nearest to getting


def hold_on_job(cluster: Cluster, job: Controller, incoming: IncomingPod) -> Hold:
    """Of a suspended Job or CronJob."""
    target = Owner(job.kind, job.name)
    if job.kind == "CronJob":
        cause = Cause(rule=SUSPENDED_RULE, text="It makes no Job until it is resumed.")
        return Hold("", cause, lambda: [queue_fixes.resume(cluster, job.namespace, target)])
    # Kueue queues a Job that is part of something larger along with its owner.
    entry = _entry_of(cluster, job.namespace, [target, *filter(None, [job.owner])])
    if queue := (entry[1].queue if entry else job.queue):
        return _hold_in_queue(cluster, incoming, queue, entry)
    if job.run_by:
        text = f"Its managedBy leaves it to {job.run_by}, and Kubernetes' own controller makes no pod for it."
        return Hold(job.run_by, Cause(rule=SUSPENDED_RULE, text=text))
    if job.owner and not job.is_a_link:
        owner = f"{job.owner.kind} {job.owner.name}"
        return Hold(owner, Cause(rule=SUSPENDED_RULE, text=f"It belongs to {owner}, whose status should say why."))
    text = "No queue or controller is known to hold it, so it stays suspended until someone resumes it."
    if job.owner:
        text = f"CronJob {job.owner.name} made it, and never resumes a Job: see whether its template suspends them."
    cause = Cause(rule=SUSPENDED_RULE, text=text)
    return Hold("", cause, lambda: [queue_fixes.resume(cluster, job.namespace, target)])


def hold_on_pod(cluster: Cluster, incoming: IncomingPod) -> Hold | None:
    """None unless Kueue's gate holds it."""
    pod, shape = incoming.pod, incoming.shape
    if ADMISSION_GATE not in shape.gates:
        return None
    shape = cluster.objects.shapes.get(pod.shape, shape)  # without what a flavor would add
    incoming = replace(incoming, shape=shape)
    entry = _entry_of(cluster, pod.namespace, [Owner("Pod", pod.name), *owner_chain(cluster, shape)])
    queue = entry[1].queue if entry else shape.labels.get(QUEUE_LABEL)
    return _hold_in_queue(cluster, incoming, queue, entry) if queue else None


def as_released(incoming: IncomingPod, hold: Hold | None) -> IncomingPod:
    return replace(incoming, shape=with_flavors(incoming.shape, hold.flavors)) if hold else incoming


_NamedEntry = tuple[str, QueueEntry]


def _entry_of(cluster: Cluster, namespace: str, owners: list[Owner]) -> _NamedEntry | None:
    entries = _entries_by_owner(cluster).get(namespace, {})
    return next((entries[owner] for owner in owners if owner in entries), None)


@derived("queue_entries")
def _entries_by_owner(cluster: Cluster) -> dict[str, dict[Owner, _NamedEntry]]:
    by_namespace: dict[str, dict[Owner, _NamedEntry]] = defaultdict(dict)
    for key, entry in cluster.objects.queue_entries.items():
        reference = ObjectRef.parse(key)
        for owner in entry.owners:
            by_namespace[reference.namespace][owner] = reference.name, entry
    return dict(by_namespace)


def _hold_in_queue(cluster: Cluster, incoming: IncomingPod, queue: str, entry: _NamedEntry | None) -> Hold:
    namespace = incoming.pod.namespace
    local_queue = cluster.objects.local_queues.get(ObjectRef(namespace, queue).key)
    cluster_queue = cluster.objects.cluster_queues.get(local_queue.cluster_queue) if local_queue else None
    choices = flavor_choices(cluster, cluster_queue, incoming.shape)
    if entry and entry[1].admitted:
        hold = _waiting(f"Kueue has admitted it from queue {queue}, and has yet to let it go: check that Kueue runs.")
    else:
        hold = (
            _by_queues(cluster, namespace, queue)
            or _by_flavors(cluster, incoming, choices)
            or _by_entry(cluster, incoming, queue, entry)
        )
    return replace(hold, flavors=[fits[0].flavor for fits in choices])


def _waiting(text: str) -> Hold:
    return Hold("Kueue", Cause(rule=QUEUE_RULE, text=text, horizon="not now"))


def _blocking(text: str, fixes: Callable[[], list[Fix]] = list, taint: str | None = None) -> Hold:
    return Hold("Kueue", Cause(rule=QUEUE_RULE, text=text, taint=taint), fixes, blocks=True)


def _by_queues(cluster: Cluster, namespace: str, name: str) -> Hold | None:
    objects, unknown = cluster.objects, cluster.facts.unknown
    local_queue = objects.local_queues.get(ObjectRef(namespace, name).key)
    if not local_queue:
        if "LocalQueue" in unknown:
            return None
        text = f"Namespace {namespace} has no LocalQueue {name}."
        return _blocking(text, lambda: [queue_fixes.choose_queue(cluster, namespace, name)])
    if local_queue.flaw:
        return None
    if local_queue.stopped:
        return _blocking(f"LocalQueue {name} is stopped.", lambda: [queue_fixes.restart(cluster, name, namespace)])

    parent = local_queue.cluster_queue
    cluster_queue = objects.cluster_queues.get(parent)
    if not cluster_queue:
        if "ClusterQueue" in unknown:
            return None
        text = f"LocalQueue {name} feeds ClusterQueue {parent}, which does not exist."
        return _blocking(text, lambda: [Fix(f"Create ClusterQueue {parent}, or use another queue.")])
    if cluster_queue.stopped:
        return _blocking(f"ClusterQueue {parent} is stopped.", lambda: [queue_fixes.restart(cluster, parent)])

    absent = sorted({flavor for group in cluster_queue.groups for flavor in group.flavors} - objects.flavors.keys())
    if absent and "ResourceFlavor" not in unknown:
        text = f"ClusterQueue {parent} admits nothing, since there is no ResourceFlavor {listing(absent, 3, 'or')}."
        return _blocking(text, lambda: [Fix(f"Create {listing(absent)}, or edit ClusterQueue {parent}.")])
    return None


def _by_flavors(cluster: Cluster, incoming: IncomingPod, choices: list[list[FlavorFit]]) -> Hold | None:
    fits = next((fits for fits in choices if not fits[0].fits), None)
    if not fits:
        return None
    nearest = fits[0]
    if not nearest.is_selected:
        names = listing((fit.flavor.name for fit in fits), conjunction="or")
        advice = Fix("Use a queue that has a flavor for the nodes that it selects, or change what it selects.")
        return _blocking(f"What it selects contradicts the node labels of ResourceFlavor {names}.", lambda: [advice])
    taints = nearest.untolerated
    text = f"It does not tolerate {listing(map(str, taints))}, which ResourceFlavor {nearest.flavor.name} has"
    others = ", and no other flavor takes it" if len(fits) > 1 else ""
    flavors = [fits[0].flavor for fits in choices]
    return _blocking(
        f"{text}{others}.", lambda: [queue_fixes.tolerate(cluster, incoming, taints, flavors)], str(taints[0])
    )


def _by_entry(cluster: Cluster, incoming: IncomingPod, queue: str, named: _NamedEntry | None) -> Hold:
    if not named:
        if why := cluster.facts.unknown.get("Workload"):
            return _waiting(f"It is in queue {queue}. Kueue's Workloads say why, and were not read: {why}.")
        return _waiting(f"It is in queue {queue}, but Kueue has made no Workload for it: check that Kueue runs.")
    name, entry = named
    if entry.deactivated:
        text = f"Its Workload, {name}, is deactivated."
        return _blocking(text, lambda: [queue_fixes.reactivate(cluster, incoming.pod.namespace, name)])
    says = f" Kueue says: {entry.message.removesuffix('.')}." if entry.message else ""
    if entry.is_inadmissible:
        text = f"Queue {queue} cannot admit it.{says}"
        if taints := entry.untolerated[:1]:
            return _blocking(text, lambda: [queue_fixes.tolerate(cluster, incoming, taints, [])], str(taints[0]))
        return _blocking(text, lambda: [Fix("Mend what Kueue names: the queue, or what the pods ask of it.")])
    if entry.pending_checks:
        return _waiting(f"It has quota in queue {queue}, and waits for the check {listing(entry.pending_checks)}.")
    evicted = f" after an eviction ({entry.evicted_for})" if entry.evicted_for else ""
    return _waiting(f"It waits its turn in queue {queue}{evicted}.{says}")
