"""The pods that one controller keeps, on their way through admission and the scheduler."""

from collections import Counter

from msgspec.structs import replace

from scheduling.engine.admission.quotas import (
    claim_refusal,
    with_claim_charged,
)
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.autoscalers import refused_pod
from scheduling.engine.release.claims import bound_at_once, claims_of, foreseeable, surely_new
from scheduling.engine.release.stage import Stage

_ATTEMPTS_PER_NEW_NODE = 40  # that take as long


class PodSet:
    """Pods that are alike, kept at a number as by a ReplicaSet. Those that wait are only counted."""

    def __init__(
        self, stage: Stage[PodSet], model: IncomingPod, workload: Applied | None = None, name: str = ""
    ) -> None:
        """`workload` where they are made from its template, and `name` where there is only one, of that name."""
        self.stage = stage
        self.model = model
        self.workload = workload
        self.size = 0
        self.placed: dict[str, Pod] = {}
        self.waiting = 0
        self.refusal: Refusal | None = None  # why it has fewer pods than its size
        self.victims: list[Pod] = []
        self.unchecked: dict[str, Unchecked] = {}  # the first of each rule
        self._name = name
        self._next: IncomingPod | None = None
        self._failed_at: int | None = None
        self._is_beyond_pools = bool(workload and refused_pod(stage.ledger, workload))

    @classmethod
    def of(cls, stage: Stage[PodSet], pods: list[Pod]) -> PodSet:
        """Live pods of one shape."""
        pod = pods[0]
        [model] = stage.simulator.queue([IncomingPod(pod, stage.fork.shape_of(pod))])
        pod_set = cls(stage, model, name=pod.name if len(pods) == 1 else "")
        pod_set.adopt(pods)
        return pod_set

    @property
    def has_failed(self) -> bool:
        return self._failed_at is not None

    def adopt(self, pods: list[Pod]) -> None:
        self.size += len(pods)
        for pod in pods:
            if pod.node:
                self._hold(pod)
            else:
                self.stage.simulator.remove([pod])
                self._wait(1)

    def lose(self, pod: Pod) -> None:
        del self.placed[pod.key]
        self.stage.set_of.pop(pod.key, None)
        self._wait(1)

    def resize(self, size: int, neighbours: Counter[str] | None = None) -> None:
        """`neighbours` is how many pods of the workload each node has, where it has other sets."""
        self.size = size
        self.refusal = None
        lacking = size - len(self.placed) - self.waiting
        if lacking > 0:
            self._create(lacking)
        elif lacking < 0:
            self._delete(-lacking, neighbours or Counter(pod.node for pod in self.placed.values()))

    def clear(self) -> None:
        """Deletes its pods, and waits until they are gone."""
        self.resize(0)
        self.stage.finish_terminations()

    def place_next(self) -> bool:
        """Whether a waiting pod found a node."""
        stage = self.stage
        if not self.waiting or self._failed_at == self._chances():
            return False
        stage.attempts += 1
        placement = stage.simulator.place(self.next_pod(), preempts=True)
        if not placement.pod.node:
            self.note_failure()
            return False
        self._next = None
        self._wait(-1)
        self._hold(placement.pod)
        for entry in placement.unchecked:
            self.unchecked.setdefault(entry.rule, entry)
        for victim in placement.victims:
            if stage.was_running(victim) and victim not in stage.terminating:
                self.victims.append(victim)
            self._replace(victim)
        return True

    def place_on_new_node(self) -> bool:
        """Whether a pool added a node, and a waiting pod took it."""
        stage = self.stage
        if not self.waiting or self._is_beyond_pools:
            return False
        if not stage.growth.add_node_for([self.next_pod()] * self.waiting):
            # Only another pod's new node could open a pool to it.
            self._is_beyond_pools = not (self.model.shape.affinity or self.model.shape.spread)
            return False
        stage.attempts += _ATTEMPTS_PER_NEW_NODE
        stage.departures += 1  # to those that failed, new room is the same
        self._is_beyond_pools = not self.place_next()
        return not self._is_beyond_pools

    def note_failure(self) -> None:
        """It is not tried again until something has changed that could help."""
        self._failed_at = self._chances()

    def next_pod(self) -> IncomingPod:
        if not self._next:
            self._next = self._make_pod()
        return self._next

    def _replace(self, victim: Pod) -> None:
        """Its controller makes another, which competes for what room is left."""
        stage = self.stage
        stage.departures += 1
        if victim in stage.terminating:
            stage.terminating.remove(victim)
            stage.charge(stage.fork.shape_of(victim), -1)
        elif pod_set := stage.set_of.pop(victim.key, None):
            pod_set.lose(victim)
        elif stage.fork.shape_of(victim).owner and not victim.terminating:
            stage.replacing[victim.key] = PodSet.of(stage, [victim])
            stage.replacing[victim.key].lose(victim)

    def _make_pod(self) -> IncomingPod:
        fork, pod = self.stage.fork, self.model.pod
        is_name_free = self._name and ObjectRef(pod.namespace, self._name).key not in fork.objects.pods
        pod = replace(pod, name=self._name if is_name_free else self._fresh_name())
        if self.workload:
            claims = claims_of(fork, self.workload, pod.name)
            pod = replace(pod, claims=claims.uses)
            if new := foreseeable(fork, claims.new) | bound_at_once(fork, claims.new):
                fork.put("claims", new)
                [incoming] = self.stage.simulator.queue([replace(self.model, pod=pod)])
                return incoming
        return replace(self.model, pod=pod)

    def _fresh_name(self) -> str:
        return self.stage.unused_name(self.model.pod.namespace, self.model.pod.name)

    def _chances(self) -> int:
        """Rises whenever a pod that failed may have come to fit. Only some rules are eased by another's arrival."""
        shape = self.model.shape
        return self.stage.fork.changes if shape.affinity or shape.spread else self.stage.departures

    def _create(self, pods: int) -> None:
        if self.workload:
            self.refusal = self.workload.refusal or self._create_claims(self.workload)
        if self.refusal:
            return
        admitted, self.refusal = self.stage.admit(self.model.shape, pods)
        if admitted:
            self._wait(admitted)

    def _create_claims(self, workload: Applied) -> Refusal | None:
        """A StatefulSet makes a pod's claims before the pod."""
        stage = self.stage
        if self._next or not workload.scale.claim_templates:
            return None
        namespace, ledger = self.model.pod.namespace, stage.ledger
        for claim in surely_new(stage.fork, claims_of(stage.fork, workload, self._name).new).values():
            if refusal := claim_refusal(ledger, namespace, claim):
                return refusal
            ledger = with_claim_charged(ledger, namespace, claim)
        stage.ledger = ledger
        self.next_pod()
        return None

    def _delete(self, pods: int, neighbours: Counter[str]) -> None:
        """In a ReplicaSet's order: those with no node, those not ready, those on crowded nodes, the newest."""
        stage = self.stage
        if unplaced := min(pods, self.waiting):
            self._wait(-unplaced)
            stage.charge(self.model.shape, -unplaced)

        def precedence(pod: Pod) -> tuple[bool, int, float]:
            youth = stage.dice.random() if stage.dice else pod.created
            return pod.ready is not False, -neighbours[pod.node], -youth

        for pod in sorted(self.placed.values(), key=precedence)[: pods - unplaced]:
            del self.placed[pod.key]
            del stage.set_of[pod.key]
            stage.terminating.append(pod)
            stage.changes += 1

    def _hold(self, pod: Pod) -> None:
        self.placed[pod.key] = pod
        self.stage.set_of[pod.key] = self

    def _wait(self, more: int) -> None:
        self.waiting += more
        self.stage.changes += 1
        if self.waiting:
            self.stage.queue[self] = None
        else:
            del self.stage.queue[self]
