"""Existing pods that show what webhooks and policies do."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.admission.refusals import admitted_shape
from scheduling.engine.admission.webhooks import Mutator, mutators_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.workloads.additions import Additions, beyond_template, without
from scheduling.engine.workloads.differences import differences
from scheduling.engine.workloads.grouping import pods_made_by
from scheduling.engine.workloads.revisions import revisions_of

_FEWEST_PEERS = 3
_MOST_PEERS = 40  # of the namespace, and as many of the whole cluster
# Webhooks often spare these by a rule of their own, which no selector shows.
_SYSTEM_NAMESPACES = ("kube-", "gke-", "gmp-", "openshift-")


class Witness(Struct, frozen=True):
    """The workload's newest pod, set against its template."""

    pod: Pod
    shape: PodShape
    mutators: list[Mutator]  # those that select that template
    added: Additions
    rewritten: list[str]  # what else differs from the template

    @property
    def is_untouched(self) -> bool:
        return self.added == Additions() and not self.rewritten


def witness_of(cluster: Cluster, controller: Controller) -> Witness | None:
    """No template is stored for a custom kind, so its pod is set against the manifest's."""
    stored = cluster.objects.controllers.get(controller.key, controller)
    if not stored.template or stored.flaw:
        return None
    pods = pods_made_by(cluster, stored.namespace, Owner(stored.kind, stored.name))
    current = {digest for digest in {pod.shape for pod in pods} if _may_be_current(cluster, digest)}
    pod = max((pod for pod in pods if pod.shape in current), key=lambda pod: (pod.created, pod.name), default=None)
    if not pod:
        return None
    shape = cluster.shape_of(pod)
    expected = admit(cluster, replace(stored.template, owner=shape.owner), daemon=stored.kind == "DaemonSet")
    # What a pod has beyond a template that has changed since need not come from admission.
    revisions = revisions_of(cluster, shape)
    is_stored = stored is not controller
    is_of_template = is_stored and (stored.kind == "Job" or bool(revisions and revisions.template))
    added = beyond_template(shape, expected) if is_of_template else Additions()
    rewritten = differences(expected, without(shape, added))
    mutators = mutators_of(cluster, stored.kind, stored.template if is_stored else shape)
    return Witness(pod, shape, mutators, added, rewritten)


def _may_be_current(cluster: Cluster, digest: str) -> bool:
    shape = cluster.objects.shapes[digest]
    revisions = revisions_of(cluster, shape)
    return not shape.flaw and not (revisions and digest in revisions.old)


def untouched_peers(cluster: Cluster, controller: Controller, mutator: Mutator) -> int:
    """How many other workloads show that it leaves such pods alone. 0 unless enough do and none says otherwise."""
    template = controller.template
    assert template
    if _is_addressed(mutator, [*controller.annotation_keys, *template.labels]):
        return 0
    ours = set(mutators_of(cluster, controller.kind, template))
    through_it = [peer for peer in _peers(cluster, template.namespace) if mutator in peer.mutators]
    # What was done to a pod that also met other webhooks may be their work.
    if any(not peer.is_untouched and ours.issuperset(peer.mutators) for peer in through_it):
        return 0
    untouched = [peer.shape for peer in through_it if peer.is_untouched and has_met(peer, mutator, controller)]
    namespaces = {shape.namespace for shape in untouched}
    is_general = template.namespace in namespaces or len(namespaces) > 1
    are_alike = _traits(admitted_shape(cluster, controller)) <= {
        trait for shape in untouched for trait in _traits(shape)
    }
    return len(untouched) if len(untouched) >= _FEWEST_PEERS and is_general and are_alike else 0


def _traits(shape: PodShape) -> set[tuple[str, str]]:
    """What commonly moves a webhook to act: a GPU, a sandbox, or a request that is left out."""
    traits = {("requests", resource) for resource in shape.requests} | {("runtime", shape.runtime_class)}
    for container in shape.containers:
        traits |= {("lacks", resource) for resource in ("cpu", "memory") if resource not in container.request_millis}
    return traits


@derived(*Objects.__struct_fields__)
def _peers(cluster: Cluster, namespace: str) -> list[Witness]:
    """Of the newest workloads, in this namespace and elsewhere."""
    newest = _newest_controllers(cluster)
    controllers = {each.key: each for each in (*newest.get(namespace, ()), *newest.get("", ()))}
    return [witness for each in controllers.values() if (witness := witness_of(cluster, each))]


@derived("controllers")
def _newest_controllers(cluster: Cluster) -> dict[str, list[Controller]]:
    """By namespace. Under "" are those of all but the system's."""
    by_namespace = defaultdict(list)
    for controller in cluster.objects.controllers.values():
        if controller.template and controller.replicas != 0 and controller.kind != "CronJob":
            by_namespace[controller.namespace].append(controller)
            if not controller.namespace.startswith(_SYSTEM_NAMESPACES):
                by_namespace[""].append(controller)
    return {name: nlargest(_MOST_PEERS, each, key=attrgetter("created", "name")) for name, each in by_namespace.items()}


def has_met(witness: Witness, mutator: Mutator, controller: Controller) -> bool:
    if mutator not in witness.mutators or witness.pod.created < mutator.created:
        return False
    # Nothing tells when a namespace or a template opted in, so a pod that was given nothing may be from before.
    has_opted_in = mutator.needs_a_namespace_label or _is_addressed(mutator, controller.annotation_keys)
    return not (has_opted_in and witness.is_untouched)


def _is_addressed(mutator: Mutator, keys: Iterable[str]) -> bool:
    """Many injectors are called for every pod, and act on those with an annotation or label under their own domain."""
    for key in keys:
        prefix, slash, _ = key.partition("/")
        if "inject" in key or (slash and _domain(prefix) == _domain(mutator.hook)):
            return True
    return False


def _domain(name: str) -> list[str]:
    return name.split(".")[-2:]
