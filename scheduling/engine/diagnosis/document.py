"""A diagnosis as a document: the JSON that scripts read, and what a pinned link stores.

It holds finished sentences, so that it says the same after an upgrade. Other pods' names are kept apart from
those sentences until `for_viewer` has chosen the ones that the reader may see.
"""

from collections.abc import Callable, Iterable
from heapq import nsmallest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.near_miss import Field
from scheduling.engine.model.catalogue import KnownTaint
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.base import UNREADABLE, Unchecked, Verdict
from scheduling.engine.wording import count, listing

State = Literal["unscheduled", "gated", "starting", "running", "finished", "template", "refused", "suspended"]
_MOST_PODS_NAMED = 10
_MOST_PODS_IN_A_SENTENCE = 3


class AboutPods(Struct, kw_only=True):
    """A sentence that other pods are the evidence for."""

    text: str
    pods: list[str] = []
    pod_count: int = 0


class ReasonNote(AboutPods, kw_only=True):
    rule: str
    taint: str | None = None
    near_miss: Field | None = None
    toleration: Toleration | None = None
    difference: str = ""
    device_taint: str | None = None  # `taint` is always a node's

    @property
    def parsed_taint(self) -> Taint | None:
        text = self.taint or self.device_taint
        return Taint.from_text(text) if text else None


class RejectedNodes(Struct):
    nodes: list[str]
    pools: list[str]
    blockers: int
    reasons: list[ReasonNote]
    unwanted: bool = False  # the pod was never meant for these nodes

    @property
    def is_unjudged(self) -> bool:
        """No rule refuses these nodes, but something about them cannot be read."""
        return self.reasons[0].rule == UNREADABLE


class Cause(AboutPods, kw_only=True):
    rule: str
    horizon: str = ""
    taint: str | None = None
    behind: str = ""  # the key of another workload that is really at fault, and that `text` names
    anonymous: str = ""  # `text` for a reader who may not see that workload
    device_taint: str | None = None


class TaintMatch(Struct):
    taint: str
    toleration: str | None


class FittingNodes(Struct):
    """Nodes that fit and carry the same taints."""

    nodes: list[str]
    pools: list[str]
    tolerated: list[TaintMatch]
    avoided: list[str]  # PreferNoSchedule taints that count against them
    seconds: int | None  # how long a NoExecute taint lets the pod stay


class Fix(Struct):
    text: str
    commands: list[str] = []
    opens: list[str] = []
    checked: bool = False  # False: advice that could not be re-evaluated
    snippet: str = ""
    notes: list[str] = []
    patches: str = ""  # the key of another workload that it changes or names
    pods: list[str] = []  # the first few of those that `text` speaks of
    pod_count: int = 0


_FOR_AN_ADMINISTRATOR = Fix("The fix is outside your namespaces: send this page to the cluster's administrators.")


class Replicas(Struct):
    """How a workload stands."""

    wanted: int | None  # None where the snapshot does not say
    ready: int
    pending: int
    missing: int  # wanted, and not even created


class Revision(Struct):
    """Which version of its workload a pod is, where there are several or it is not the newest."""

    is_newest: bool
    name: str = ""  # such as 7
    differences: list[str] = []  # clauses: what the newest has changed for scheduling

    @property
    def label(self) -> str:
        return f"{'new' if self.is_newest else 'old'} revision {self.name}".strip()


class MessageCount(Struct):
    text: str
    count: int
    nodes: list[str]
    taints: list[str]


class SchedulerView(Struct):
    """The scheduler's own message, beside what podfit finds."""

    message: str
    since: int
    agreement: Literal["agrees", "stale", "differs"]
    text: str
    counts: list[MessageCount]


class RankedNode(Struct):
    node: str
    score: int
    by: dict[str, int]  # each plugin's weighted score


Fate = Literal["moves", "preempts", "pending", "lost", "terminating", "stays", "unknown"]


class Victim(Struct):
    pod: str
    priority: int
    fate: Fate
    text: str  # what becomes of it
    budgets: list[str] = []  # those that its eviction violates

    @property
    def is_harmed(self) -> bool:
        return bool(self.budgets) or self.fate in ("pending", "lost")

    @property
    def line(self) -> str:
        return f"{self.pod} (priority {self.priority:,}): {self.text}"


class Preemption(Struct):
    node: str
    victims: list[str]  # those that the reader may see
    victim_count: int = 0
    fates: list[Victim] = []
    is_under_way: bool = False  # the victims are terminating already
    notes: list[str] = []
    other_nodes: int = 0  # on which a manifest's further replicas evict some of the victims

    @property
    def title(self) -> str:
        verb = "is evicting" if self.is_under_way else "would evict"
        others = f" and {count(self.other_nodes, 'other node')}" if self.other_nodes else ""
        return f"It {verb} {count(self.victim_count, 'pod')} from {self.node}{others}"


class Provisioning(Struct):
    """What a growable pool would do for the pod."""

    pool: str
    admits: bool
    text: str
    autoscaler: str = ""
    matters: bool = False  # its nodes would suit the pod, or are those that it was meant for


class Diagnosis(Struct, kw_only=True):
    kind: str
    subject: str
    verdict: Verdict
    headline: str
    cause: Cause | None
    fits: list[str]
    unchecked: list[Unchecked]
    rejections: list[RejectedNodes]
    scheduler_reasons: dict[str, int]
    fixes: list[Fix]
    state: State
    node_count: int
    pod: str = ""  # the pod that was judged
    pod_count: int = 1  # the pods that it speaks for
    node: str = ""
    created: int = 0
    workload: str = ""
    since: str = ""  # what the history adds
    notes: list[str] = []
    fitting: list[FittingNodes] = []
    scheduler: SchedulerView | None = None
    provisioning: list[Provisioning] = []
    known_taints: dict[str, KnownTaint] = {}
    dumped_at: int = 0
    replicas_left_over: int = 0  # of a manifest's, where one pod fits but not all of them
    replicas: Replicas | None = None  # of the whole workload
    revision: Revision | None = None
    ranking: list[RankedNode] = []  # best first
    landing: str = ""  # where it would most likely land, and why
    preemption: Preemption | None = None
    resolves_by: Literal["preemption", "scale-up"] | None = None
    new_nodes: dict[str, int] = {}  # by pool, those that a manifest's workload needs
    placed: str = ""  # of a manifest's workload, such as "14 of 20 placed"
    replicas_at_risk: int = 0  # of a manifest's: left without a node in another possible end, or never tried
    old_pods_left: int = 0  # where a manifest's rollout stalls
    since_entry: int = 0  # the entry of the history that `since` tells of

    @property
    def namespace(self) -> str:
        return ObjectRef.parse(self.subject).namespace

    @property
    def shortfall(self) -> str:
        """What a heading says in place of a verdict that holds for the first pod only."""
        if self.verdict == "blocked":
            return ""
        if self.replicas_left_over:
            return "partly placed"
        return "at risk" if self.replicas_at_risk else ""

    @property
    def is_short_of_pods(self) -> bool:
        """In this end, or in another that is possible. A manifest's workload may wait for new nodes."""
        if self.new_nodes and self.resolves_by == "scale-up":
            return self.replicas_at_risk > 0
        return self.verdict == "blocked" or self.replicas_left_over > 0 or self.replicas_at_risk > 0


def pod_names(pods: Iterable[Pod]) -> tuple[list[str], int]:
    """The first few names, and how many pods there are."""
    keys = {pod.key for pod in pods}
    return nsmallest(_MOST_PODS_NAMED, keys), len(keys)


def with_pod_names[Note: AboutPods](note: Note, may_see: Callable[[str], bool]) -> Note:
    """The note with the names of those of its pods whose namespace the reader may see, and no others'."""
    if isinstance(note, Cause) and note.behind and not may_see(WorkloadRef.parse(note.behind).namespace):
        note = replace(note, text=note.anonymous, behind="")
    if not note.pods:
        return note
    visible = [key for key in note.pods if may_see(ObjectRef.parse(key).namespace)]
    clause = note.text.removesuffix(".")
    full_stop = note.text.removeprefix(clause)
    return replace(note, text=f"{clause} ({_which_pods(note, visible)}){full_stop}", pods=visible)


def _which_pods(note: AboutPods, visible: list[str]) -> str:
    if not visible:
        pods = count(note.pod_count, "pod")
        # Only the first few names are kept, and the reader's own may be among the others.
        has_every_name = note.pod_count == len(note.pods)
        return f"{pods} outside your namespaces" if has_every_name else pods
    names = visible[:_MOST_PODS_IN_A_SENTENCE]
    if others := note.pod_count - len(names):
        names.append(f"{others:,} more")
    return listing(names, most=len(names))


def for_viewer(diagnosis: Diagnosis, may_see: Callable[[str], bool] = lambda namespace: True) -> Diagnosis:
    return replace(
        diagnosis,
        cause=with_pod_names(diagnosis.cause, may_see) if diagnosis.cause else None,
        fixes=_visible_fixes(diagnosis.fixes, may_see),
        preemption=_visible_preemption(diagnosis.preemption, may_see) if diagnosis.preemption else None,
        rejections=[
            replace(group, reasons=[with_pod_names(reason, may_see) for reason in group.reasons])
            for group in diagnosis.rejections
        ],
    )


def _visible_fixes(fixes: list[Fix], may_see: Callable[[str], bool]) -> list[Fix]:
    visible = []
    for fix in fixes:
        if not fix.patches or may_see(WorkloadRef.parse(fix.patches).namespace):
            visible.append(_naming_its_pods(fix, may_see))
        elif _FOR_AN_ADMINISTRATOR not in visible:
            visible.append(_FOR_AN_ADMINISTRATOR)
    return visible


def _naming_its_pods(fix: Fix, may_see: Callable[[str], bool]) -> Fix:
    named = with_pod_names(AboutPods(text=fix.text, pods=fix.pods, pod_count=fix.pod_count), may_see)
    return replace(fix, text=named.text, pods=named.pods)


def _visible_preemption(preemption: Preemption, may_see: Callable[[str], bool]) -> Preemption:
    victims = [key for key in preemption.victims if may_see(ObjectRef.parse(key).namespace)]
    fates = [victim for victim in preemption.fates if victim.pod in victims]
    notes = preemption.notes
    if hidden := len(preemption.victims) - len(victims):
        notes = [f"Not named here: {count(hidden, 'pod')} outside your namespaces.", *notes]
    return replace(preemption, victims=victims, fates=fates, notes=notes)
