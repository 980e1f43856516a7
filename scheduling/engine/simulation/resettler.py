"""What follows the deletion of pods: their controllers replace them, and the scheduler places the replacements."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.simulation.outlook import Outlook
from scheduling.engine.simulation.remaking import (
    first_unready_sibling,
    is_stateful,
    is_unmade,
    job_with_limited_retries,
    never_gets_ready,
    successor,
    successor_refusal,
)
from scheduling.engine.simulation.simulator import Placement, Simulator

End = Literal[
    "moved",  # its replacement has a node, which may be the same one
    "pending",  # its replacement fits no node
    "stuck",  # its controller does not get to make a replacement
    "lost",  # it has no controller, or its Job fails
    "gone",  # it needs no replacement: it had finished, or is a daemon that its node repels
]
REFUSED = "the API server refuses its replacement"
# A replacement takes its predecessor's name, so a predecessor that lingers needs another. No real name has this.
LINGERING = "~"


class Fate(Struct, gc=False):
    pod: Pod  # as it was
    end: End
    node: str = ""  # its replacement's
    is_ready: bool = False  # its replacement
    is_preempted: bool = False  # it went to make way for another's replacement
    preempts: bool = False
    unchecked: tuple[Unchecked, ...] = ()
    why: str = ""  # a clause, where it is stuck, or lost though it has a controller


class Resettler:
    """A replacement that finds no node stays in the fork, unscheduled, where any later `settle` finds it."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._fork = simulator.fork
        self.fates: dict[str, Fate] = {}  # by the key that a pod shares with its replacement
        self._new: dict[str, IncomingPod] = {}  # the replacements that have not had a turn yet
        self._placements: dict[str, Placement] = {}
        self._failures: Counter[str] = Counter()  # by Job
        self._refusal = cache(partial(successor_refusal, self._fork))

    def delete(self, pods: Iterable[Pod], *, lingering: bool = False) -> None:
        """Pods are `lingering` where no kubelet answers: they stay, terminating, until they are deleted again."""
        pods = [pod for pod in pods if not pod.static]  # a static pod runs on without its mirror
        pods = _by_shape(pods, attrgetter("shape"))
        successors = [successor(self._fork, pod) for pod in pods]
        self._simulator.remove(pods)
        for pod, incoming in zip(pods, successors, strict=True):
            if lingering and is_stateful(self._fork.shape_of(pod)):
                self._fork.add_pod(replace(pod, terminating=True))
                self._note(pod, "stuck").why = f"it stays Terminating, since the kubelet on {pod.node} does not answer"
                continue
            if lingering:
                self._fork.add_pod(replace(pod, name=pod.name + LINGERING, terminating=True))
            self._replace(pod, incoming)

    def settle(self, *, only_new: bool = False) -> bool:
        """Places what waits, the earlier pods first, and follows their victims. Returns whether any found a node."""
        moved = False
        earlier = [] if only_new else self._waiting()
        while earlier or self._new:
            queue = self._made([*earlier, *self._take_new()])
            placements = self._simulator.place_all(queue, preempts=True)
            for placement in placements:
                self._record(placement)
            if not any(placement.pod.node for placement in placements):
                break
            moved = True
            earlier = self._next_in_order([placement.pod for placement in placements if placement.pod.node])
        return moved

    def outlook(self) -> Outlook:
        """Ask before anything else changes."""
        return self._simulator.outlook(self._placements.values())

    def _replace(self, pod: Pod, incoming: IncomingPod | None) -> None:
        if incoming and self._fails_its_job(pod):
            self._note(pod, "lost").why = "its Job has no retry left for an eviction, and fails"
        elif incoming and self._refusal(pod.shape):
            self._note(pod, "stuck").why = REFUSED
        elif incoming:
            self._new[pod.key] = incoming
            self._note(pod, "pending")
        elif not pod.terminating:
            self._note(pod, "gone" if pod.finished or self._fork.shape_of(pod).owner else "lost")

    def _fails_its_job(self, pod: Pod) -> bool:
        if not (job := job_with_limited_retries(self._fork, pod)):
            return False
        self._failures[job.key] += 1
        return self._failures[job.key] > (job.retries or 0)

    def _note(self, pod: Pod, end: End) -> Fate:
        """A pod that moves twice keeps its first place."""
        key = pod.key
        earlier = self.fates.get(key)
        self._placements.pop(key, None)
        fate = self.fates[key] = Fate(pod, end)
        if earlier:
            fate.pod, fate.is_preempted, fate.preempts = earlier.pod, earlier.is_preempted, earlier.preempts
        return fate

    def _waiting(self) -> list[IncomingPod]:
        waiting = []
        for incoming in self._simulator.waiting():
            pod = incoming.pod
            if pod.key not in self.fates and never_gets_ready(self._fork, pod.shape):
                incoming = replace(incoming, pod=replace(pod, ready=False))
            waiting.append(incoming)
        return waiting

    def _take_new(self) -> list[IncomingPod]:
        new = []
        for incoming in self._simulator.queue(_by_shape(self._new.values(), attrgetter("pod.shape"))):
            pod = incoming.pod
            if pod.pin and pod.pin not in self._fork.bit:
                self.fates[pod.key].end = "gone"  # with its node
                continue
            if pod.shape != self._new[pod.key].pod.shape and never_gets_ready(self._fork, pod.shape):
                pod = replace(pod, ready=False)  # it is of a later revision, which fails
            if is_unmade(pod):
                self._fork.add_pod(pod)
            new.append(replace(incoming, pod=pod))
        self._new = {}
        return new

    def _next_in_order(self, placed: list[Pod]) -> list[IncomingPod]:
        """A StatefulSet's pod that is ready lets the next be made."""
        stateful = {pod.shape: pod for pod in placed if is_stateful(self._fork.shape_of(pod))}
        firsts = filter(None, (first_unready_sibling(self._fork, pod) for pod in stateful.values()))
        return [IncomingPod(pod, self._fork.shape_of(pod)) for pod in firsts if is_unmade(pod)]

    def _made(self, queue: list[IncomingPod]) -> list[IncomingPod]:
        """Leaves out the pods that a StatefulSet does not make yet."""
        unmade = {incoming.pod.shape: incoming.pod for incoming in queue if is_unmade(incoming.pod)}
        blockers = {shape: first_unready_sibling(self._fork, pod) for shape, pod in unmade.items()}
        made = []
        for incoming in queue:
            pod = incoming.pod
            blocker = blockers[pod.shape] if is_unmade(pod) else None
            if not blocker or blocker.key == pod.key:
                made.append(replace(incoming, pod=replace(pod, waiting="")) if blocker else incoming)
            elif fate := self.fates.get(pod.key):
                fate.end, fate.why = "stuck", f"its StatefulSet waits for {blocker.name} to be ready"
        return made

    def _record(self, placement: Placement) -> None:
        pod, key = placement.pod, placement.pod.key
        # A pod with nodeName never comes to the scheduler, so it must not wait for it.
        if not (pod.node or placement.incoming.node_name) and self._fork.objects.pods.get(key) != pod:
            self._fork.add_pod(pod)
        fate = self.fates.get(key)
        if fate or pod.node:  # a pod that waited before competes with the replacements
            self._placements[key] = placement
        if fate:
            fate.end, fate.node, fate.why = "moved" if pod.node else "pending", pod.node, ""
            fate.is_ready = bool(pod.node) and pod.ready is not False
            fate.preempts |= bool(placement.victims)
            fate.unchecked = placement.unchecked if pod.node else ()
        for victim in placement.victims:
            is_known = victim.key in self.fates
            self._replace(victim, successor(self._fork, victim))
            if not is_known and victim.key in self.fates:
                self.fates[victim.key].is_preempted = True


def _by_shape[T](pods: Iterable[T], shape_of: Callable[[T], str]) -> list[T]:
    """A controller makes its pods in a batch. They are also handled much faster that way."""
    by_shape = defaultdict(list)
    for pod in pods:
        by_shape[shape_of(pod)].append(pod)
    return [pod for alike in by_shape.values() for pod in alike]
