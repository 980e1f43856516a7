"""What webhooks and policies will do to a manifest's pods, going by what they did to existing pods."""

from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.admission.unchecked import RULE
from scheduling.engine.admission.webhooks import Mutator, mutators_of, named, unread_mutators
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import PodShape
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.additions import Additions, with_additions
from scheduling.engine.workloads.witnesses import has_met, untouched_peers, witness_of


class Mutations(Struct, frozen=True):
    unchecked: list[Unchecked] = []
    notes: list[str] = []
    example: PodShape | None = None  # of a pod that was given what the next will be
    added: Additions = Additions()

    def applied_to(self, admitted: PodShape) -> PodShape:
        return with_additions(admitted, self.example, self.added) if self.example else admitted


def expected_mutations(cluster: Cluster, controller: Controller) -> Mutations:
    assert controller.template
    unread = list(_unread(cluster))
    mutators = mutators_of(cluster, controller.kind, controller.template)
    if not mutators:
        return Mutations(unread)
    witness = witness_of(cluster, controller)
    if not witness:
        return _going_by_peers(cluster, controller, mutators, unread, "the workload has no pod to show how")
    if witness.rewritten:
        return Mutations([*unread, _doubt(mutators, f"unlike its template, {witness.pod.name} {witness.rewritten[0]}")])
    if unproven := [mutator for mutator in mutators if not has_met(witness, mutator, controller)]:
        why = f"{witness.pod.name} may not have been through that"
        if witness.is_untouched:
            return _going_by_peers(cluster, controller, unproven, unread, why)
        return Mutations([*unread, _doubt(unproven, why)])
    if witness.is_untouched:
        return Mutations(unread, [f"The {named(mutators)} left the scheduling of {witness.pod.name} as it was."])
    if mutators != witness.mutators:
        return Mutations([*unread, _doubt(mutators, f"{witness.pod.name} went through others too")])
    note = f"It is judged with what the {named(mutators)} gave {witness.pod.name}: {_in_words(witness.added)}."
    return Mutations(unread, [note], witness.shape, witness.added)


def _going_by_peers(
    cluster: Cluster, controller: Controller, mutators: list[Mutator], unread: list[Unchecked], why: str
) -> Mutations:
    """`why` says why its own pods do not settle it."""
    peers = {mutator: untouched_peers(cluster, controller, mutator) for mutator in mutators}
    if unsettled := [mutator for mutator in mutators if not peers[mutator]]:
        return Mutations([*unread, _doubt(unsettled, why)])
    workloads = count(min(peers.values()), "other workload")
    return Mutations(unread, [f"The {named(mutators)} left the scheduling of pods of {workloads} as it was."])


def _unread(cluster: Cluster) -> Iterator[Unchecked]:
    for noun, why in unread_mutators(cluster).items():
        yield Unchecked(RULE, f"A {noun} could change the pod, and podfit cannot tell if there is one: {why}.")


def _doubt(mutators: list[Mutator], why: str) -> Unchecked:
    return Unchecked(RULE, f"The {named(mutators)} could change the pod, and {why}.")


def _in_words(added: Additions) -> str:
    containers = [f"the container {name}" for name in sorted(added.containers)]
    selector = sorted(f"the selector {entry}" for entry in added.selector)
    tolerations = sorted(f"the toleration {toleration}" for toleration in added.tolerations)
    return listing([*containers, *selector, *tolerations])
