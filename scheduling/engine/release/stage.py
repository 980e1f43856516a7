"""What a release's controllers act on: the simulator, the quotas, and the pods that wait for the scheduler."""

from random import Random
from typing import Any

from scheduling.engine.admission.quotas import (
    exceeded_quotas,
    pods_with_room,
    with_charges,
)
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.simulation.autoscaling.growth import Growth
from scheduling.engine.simulation.simulator import Simulator


class Stage[Holder = Any]:
    """A holder is a PodSet, which acts on the stage and so cannot be named here."""

    def __init__(self, cluster: Cluster, dice: Random | None = None) -> None:
        """With `dice`, ties and races go by chance."""
        self.dice = dice
        self._overtaking = dice.choice((0.0, 0.5)) if dice else 0.0
        self.simulator = Simulator(cluster, dice)
        self.fork = self.simulator.fork
        self.growth = Growth(self.simulator, cluster)
        self.ledger = cluster  # only its quotas change
        self.queue: dict[Holder, None] = {}  # those with a pod that waits, first come first
        self.set_of: dict[str, Holder] = {}  # by the key of a placed pod
        self.replacing: dict[str, Holder] = {}  # by the key of a victim from outside the manifest
        self.terminating: list[Pod] = []
        self.changes = 0
        self.departures = 0
        self.attempts = 0

    def as_it_stands(self) -> Cluster:
        return self.fork.frozen().apply(Delta(Objects(quotas=self.ledger.objects.quotas)))

    def may_be_overtaken(self) -> bool:
        """Whether a controller that has deleted a pod lets the others act before it makes the next."""
        return self.dice is not None and self.dice.random() < self._overtaking

    def was_running(self, pod: Pod) -> bool:
        """Before the release."""
        return self.ledger.objects.pods.get(pod.key) == pod

    def charge(self, shape: PodShape, pods: int) -> None:
        self.ledger = with_charges(self.ledger, shape, pods)

    def admit(self, shape: PodShape, pods: int) -> tuple[int, Refusal | None]:
        """Charges the quotas for as many of these pods as they have room for."""
        refusal = min(exceeded_quotas(self.ledger, shape, pods), key=pods_with_room, default=None)
        admitted = pods_with_room(refusal) if refusal else pods
        if admitted:
            self.charge(shape, admitted)
        return admitted, refusal

    def remove(self, pod: Pod) -> None:
        self.simulator.remove([pod])
        self.charge(self.fork.shape_of(pod), -1)
        self.changes += 1
        self.departures += 1

    def finish_terminations(self) -> None:
        for pod in self.terminating:
            self.remove(pod)
        self.terminating = []

    def unused_name(self, namespace: str, prefix: str) -> str:
        number = self.attempts
        while ObjectRef(namespace, f"{prefix}-new-{number}").key in self.fork.objects.pods:
            number += 1
        return f"{prefix}-new-{number}"
