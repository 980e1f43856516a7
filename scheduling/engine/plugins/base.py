"""What every plugin's filter gives back."""

from collections.abc import Hashable, Iterable
from typing import ClassVar, Literal

from msgspec import Struct

from scheduling.engine.indexes.near_miss import NearMiss, near_miss
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster, Version
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.remedies import Remedy


class Evidence(Struct, frozen=True):
    """`text` never names another pod: those are in `pods`, so that each viewer is shown only their own."""

    text: str
    pods: Iterable[Pod] = ()


class Reason(Struct, frozen=True):
    """Why a plugin rejects some nodes. All that the rest of podfit needs to know of a reason is declared on it."""

    rule: ClassVar[str]  # its plugin's name
    message: ClassVar[str]  # kube-scheduler's words for it
    lasting_words: ClassVar[tuple[str, ...]] = ()  # in lower case: those that have outlived rewordings of the message
    advice: ClassVar[str] = ""  # it keeps what the pod asks for
    daemon_advice: ClassVar[str] = ""  # in its place for a DaemonSet, to which another node is of no use
    crowding: ClassVar[bool] = False  # other pods cause it, so an empty node would not have it
    temporary: ClassVar[bool] = False  # it is expected to pass by itself
    before_filters: ClassVar[bool] = False  # the scheduler gives up in PreFilter, without counting nodes
    narrows: ClassVar[bool] = False  # PreFilter rules the nodes out, so no filter sees them
    # What the pod is after that these nodes lack, which tells that it was not meant for them.
    seeks: ClassVar[Literal["", "selected nodes", "its volumes", "any device", "its devices", "other pods"]] = ""

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        raise NotImplementedError

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        """The evidence as a clause that can lead a diagnosis."""
        return evidence if self.before_filters else f"on {describe_nodes(cluster, nodes)}, {evidence}"

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        """The clause that leads a diagnosis. It may say more than what holds on these nodes."""
        evidence = self.evidence(cluster, incoming, nodes)
        return Evidence(self.as_cause(cluster, nodes, evidence.text), evidence.pods)

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        if self.daemon_advice and is_daemon(incoming.shape):
            return self.daemon_advice
        return self.advice

    def remedy(self) -> Remedy | None:
        """None where no edit that podfit can check would lift it, and `advice` is all."""
        return None

    def blocker(self) -> Hashable:
        """Reasons that one act would lift have the same."""
        return self

    @property
    def word(self) -> str:
        """For a cell of the matrix, where it can say more than its plugin's word does."""
        return ""

    @property
    def used_up_resource(self) -> str:
        """The resource that other pods have left too little of, if that is the reason."""
        return ""

    @property
    def untolerated_taint(self) -> Taint | None:
        return None

    @property
    def untolerated_device_taint(self) -> Taint | None:
        return None

    def near_miss(self, cluster: Cluster, incoming: IncomingPod) -> NearMiss | None:
        """The toleration that comes closest to lifting it."""
        taint = self.untolerated_taint
        return near_miss(cluster, incoming.shape.tolerations, taint) if taint else None

    @property
    def ignores_other_pods(self) -> bool:
        """Whether it holds wherever other pods go, and whatever volumes they bring or take."""
        return not self.crowding and self.seeks not in ("other pods", "its volumes") and not self.before_filters

    def is_temporary(self, cluster: Cluster) -> bool:
        """Whether it means "not now": the node is full, starting up or draining."""
        return self.crowding or self.temporary

    def ties_to_one_host(self, cluster: Cluster) -> bool:
        return False

    def scheduler_text(self, version: Version) -> str:
        return self.message

    def is_named_by(self, text: str, version: Version) -> bool:
        """Whether an item of a scheduler's message, of any version, stands for this reason."""
        text = text.lower()
        return text == self.scheduler_text(version).lower() or any(words in text for words in self.lasting_words)


def is_daemon(shape: PodShape) -> bool:
    return shape.owner is not None and shape.owner.kind == "DaemonSet"


class Unchecked(Struct, frozen=True):
    rule: str
    text: str


Rejection = tuple[Reason, NodeSet]
Verdict = Literal["fits", "blocked", "unknown"]
UNREADABLE = "Unreadable"


class Doubt(Struct, frozen=True):
    """Nodes that may or may not fit. Unlike with `Unchecked`, they are never shown as fitting."""

    text: str  # a clause that names no other pod
    nodes: NodeSet
    distrusted: frozenset[str] = frozenset()  # the rules whose rejections of these nodes may be wrong too
    bears_on_taints: bool = False
    rule: str = UNREADABLE


class Outcome(Struct, frozen=True):
    """One plugin's answer for one incoming pod. Rejections are in the order that the scheduler tests them."""

    rejections: tuple[Rejection, ...] = ()
    rejected: NodeSet = NO_NODES
    unchecked: tuple[Unchecked, ...] = ()
    rejected_even_empty: NodeSet = NO_NODES
    rejected_regardless: NodeSet = NO_NODES  # of other pods
    doubts: tuple[Doubt, ...] = ()
    # Where the filter ends in an error. If one of those nodes gets this far, the reason holds for every node.
    errors: tuple[Rejection, ...] = ()


PASSES = Outcome()


def outcome(results: Iterable[Rejection | Unchecked]) -> Outcome:
    """Gathers a filter's results, and drops the reasons that reject no node."""
    rejections = []
    unchecked = []
    crowded = even_empty = regardless = NO_NODES
    for result in results:
        if isinstance(result, Unchecked):
            unchecked.append(result)
            continue
        reason, nodes = result
        if not nodes:
            continue
        rejections.append(result)
        if reason.crowding:
            crowded |= nodes
        else:
            even_empty |= nodes
            if reason.ignores_other_pods:
                regardless |= nodes
    if not (rejections or unchecked):
        return PASSES
    return Outcome(tuple(rejections), crowded | even_empty, tuple(unchecked), even_empty, regardless)


def unknown_kind(cluster: Cluster, rule: str, *kinds: str) -> Unchecked | None:
    for kind in kinds:
        if why := cluster.facts.unknown.get(kind):
            return Unchecked(rule, f"It depends on {kind} objects, and {why}.")
    return None
