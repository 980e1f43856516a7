"""What webhooks and policies will do to a manifest's pods, going by what they did to the workload's newest pod."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.admission.unchecked import RULE
from scheduling.engine.admission.webhooks import Mutator, mutators_of, unread_mutators
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.wording import listing
from scheduling.engine.workloads.additions import Additions, beyond_template, with_additions, without
from scheduling.engine.workloads.differences import differences
from scheduling.engine.workloads.grouping import pods_made_by
from scheduling.engine.workloads.revisions import revisions_of


class Mutations(Struct, frozen=True):
    unchecked: list[Unchecked] = []
    notes: list[str] = []
    example: PodShape | None = None  # of a pod that was given what the next will be
    added: Additions = Additions()

    def applied_to(self, admitted: PodShape) -> PodShape:
        return with_additions(admitted, self.example, self.added) if self.example else admitted


class _Witness(Struct, frozen=True):
    """The workload's newest pod, set against its template."""

    pod: Pod
    shape: PodShape
    mutators: list[Mutator]  # those that select that template
    added: Additions
    rewritten: list[str]  # what else differs from the template

    @property
    def is_untouched(self) -> bool:
        return self.added == Additions() and not self.rewritten


def expected_mutations(cluster: Cluster, controller: Controller) -> Mutations:
    assert controller.template
    unread = list(_unread(cluster))
    mutators = mutators_of(cluster, controller.kind, controller.template)
    if not mutators:
        return Mutations(unread)
    witness = _witness(cluster, controller)
    if not witness:
        return Mutations([*unread, _doubt(mutators, "the workload has no pod to show how")])
    if witness.rewritten:
        return Mutations([*unread, _doubt(mutators, f"unlike its template, {witness.pod.name} {witness.rewritten[0]}")])
    if unproven := [mutator for mutator in mutators if not _has_met(witness, mutator, controller)]:
        return Mutations([*unread, _doubt(unproven, f"{witness.pod.name} may not have been through that")])
    if witness.is_untouched:
        return Mutations(unread, [f"The {_named(mutators)} left the scheduling of {witness.pod.name} as it was."])
    if mutators != witness.mutators:
        return Mutations([*unread, _doubt(mutators, f"{witness.pod.name} went through others too")])
    note = f"It is judged with what the {_named(mutators)} gave {witness.pod.name}: {_in_words(witness.added)}."
    return Mutations(unread, [note], witness.shape, witness.added)


def _unread(cluster: Cluster) -> Iterator[Unchecked]:
    for noun, why in unread_mutators(cluster).items():
        yield Unchecked(RULE, f"A {noun} could change the pod, and podfit cannot tell if there is one: {why}.")


def _witness(cluster: Cluster, controller: Controller) -> _Witness | None:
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
    return _Witness(pod, shape, mutators, added, rewritten)


def _may_be_current(cluster: Cluster, digest: str) -> bool:
    shape = cluster.objects.shapes[digest]
    revisions = revisions_of(cluster, shape)
    return not shape.flaw and not (revisions and digest in revisions.old)


def _has_met(witness: _Witness, mutator: Mutator, controller: Controller) -> bool:
    if mutator not in witness.mutators or witness.pod.created < mutator.created:
        return False
    # Nothing tells when a namespace or a template opted in, so a pod that was given nothing may be from before.
    has_opted_in = mutator.needs_a_namespace_label or _is_addressed(mutator, controller)
    return not (has_opted_in and witness.is_untouched)


def _is_addressed(mutator: Mutator, controller: Controller) -> bool:
    """Many injectors are called for every pod, and act on those with an annotation under their own domain."""
    for key in controller.annotation_keys:
        prefix, slash, _ = key.partition("/")
        if "inject" in key or (slash and _domain(prefix) == _domain(mutator.hook)):
            return True
    return False


def _domain(name: str) -> list[str]:
    return name.split(".")[-2:]


def _doubt(mutators: list[Mutator], why: str) -> Unchecked:
    return Unchecked(RULE, f"The {_named(mutators)} could change the pod, and {why}.")


def _named(mutators: list[Mutator]) -> str:
    names_by_noun: dict[str, set[str]] = {}
    for mutator in mutators:
        names_by_noun.setdefault(mutator.noun, set()).add(mutator.name)
    return " and the ".join(f"{noun} {listing(sorted(names))}" for noun, names in names_by_noun.items())


def _in_words(added: Additions) -> str:
    containers = [f"the container {name}" for name in sorted(added.containers)]
    selector = sorted(f"the selector {entry}" for entry in added.selector)
    tolerations = sorted(f"the toleration {toleration}" for toleration in added.tolerations)
    return listing([*containers, *selector, *tolerations])
