"""One step of a plan while it is rehearsed."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import Command, Evicted, Remark
from scheduling.engine.release import Manifest
from scheduling.engine.simulation.autoscaling.growth import Growth
from scheduling.engine.simulation.outlook import Outlook
from scheduling.engine.simulation.resettler import Fate, Resettler
from scheduling.engine.simulation.simulator import Placement, Simulator

_PODS_PER_REPORT = 100
# Called very often, with what is being done. It may raise to end the work.
Progress = Callable[[str], None]


def no_progress(text: str) -> None:
    pass


class Setting(Struct, frozen=True):
    """What holds for all the steps of a plan."""

    start: Cluster
    manifests: Mapping[str, Manifest] = {}
    progress: Progress = no_progress
    now: float = 0
    is_trial: bool = False  # only where the pods end is wanted, not what else changes, nor why


class Scene:
    """An action changes `fork`, and writes in `preview` what only it can know. The rest follows from the two."""

    def __init__(self, setting: Setting, before: Cluster, doing: str) -> None:
        self.setting = setting
        self.before = before
        self.preview = Preview("")
        self.fates: dict[str, Fate] = {}
        self.stuck: dict[str, str] = {}  # by pod, why it does not run: a clause
        self.changed_nodes: list[str] = []
        self.heeds_budgets = False  # or no budget is meant to hold, as when nodes fail
        self.growth: Growth | None = None  # once there is a simulator
        self._step = self._doing = doing
        self._pods_tried = 0

    def tick(self) -> None:
        self.setting.progress(self._doing)

    def _tick_for_a_pod(self) -> None:
        self._pods_tried += 1
        if self._pods_tried % _PODS_PER_REPORT == 0:
            self._doing = f"{self._step}, {self._pods_tried:,} pods scheduled"
        self.tick()

    @cached_property
    def simulator(self) -> Simulator:
        simulator = _TickingSimulator(self.before, self._tick_for_a_pod)
        self.growth = simulator.growth
        return simulator

    @cached_property
    def resettler(self) -> Resettler:
        return Resettler(self.simulator)

    @property
    def fork(self) -> Fork:
        return self.simulator.fork

    def settle(self) -> None:
        """Gives every pod that waits its turn."""
        self.resettler.settle()
        self.take_settled()

    def take_settled(self) -> None:
        self.take(list(self.resettler.fates.values()), self.resettler.outlook())

    def take(self, fates: list[Fate], outlook: Outlook) -> None:
        add_fates(self.fates, fates)
        self.preview.tight += sorted(pod.key for pod in outlook.tight)
        self.preview.nodes_may_differ |= outlook.nodes_may_differ
        self.preview.is_one_possible_end |= outlook.is_one_possible_end

    def evicted(self, pod: Pod, seconds: int = 0, note: str = "") -> None:
        if pod.static:
            end = "only the mirror of a static pod goes"
        elif pod.finished:
            end = "it has finished"
        else:
            end = "" if self.fork.shape_of(pod).owner else "nothing will replace it"
        note = f"{note}; {end}" if note and end else note or end
        self.preview.evicted.append(Evicted(pod.key, seconds, pod.node, note))

    def command(self, text: str, namespace: str = "") -> None:
        self.preview.commands.append(Command(text, namespace))

    def by_hand(self, text: str, namespace: str = "") -> None:
        """On one line, so that no name can end the comment."""
        self.command(" ".join(["#", *text.split()]), namespace)

    def remark(self, clause: str, namespace: str = "") -> None:
        self.preview.remarks.append(Remark(clause, namespace))

    def note(self, sentence: str) -> None:
        """Every viewer reads it, so it names no pod or workload that the plan does not."""
        if sentence not in self.preview.notes:
            self.preview.notes.append(sentence)


def add_fates(fates: dict[str, Fate], later: list[Fate]) -> None:
    """A pod that moves again keeps its first place."""
    for fate in later:
        key = fate.pod.key
        if (earlier := fates.get(key)) and earlier is not fate:
            fate = replace(
                fate, pod=earlier.pod, is_preempted=earlier.is_preempted, preempts=earlier.preempts or fate.preempts
            )
        fates[key] = fate


class _TickingSimulator(Simulator):
    def __init__(self, cluster: Cluster, tick: Callable[[], None]) -> None:
        super().__init__(cluster)
        self._tick = tick
        self.growth = Growth(self, cluster)

    def place_all(self, pods: Iterable[IncomingPod], *, preempts: bool = False) -> list[Placement]:
        return self.growth.place(super().place_all(pods, preempts=preempts))

    def place(self, incoming: IncomingPod, *, preempts: bool = False) -> Placement:
        self._tick()
        return super().place(incoming, preempts=preempts)
