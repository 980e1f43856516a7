"""What every rule gives back."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster, NodeSet, Version
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod


class Evidence(Struct, frozen=True):
    """`text` never names another pod: those are in `pods`, so that each viewer is shown only their own."""

    text: str
    pods: Iterable[Pod] = ()


class Reason(Struct, frozen=True):
    """Why a rule rejects some nodes."""

    rule: ClassVar[str]
    message: ClassVar[str]  # kube-scheduler's words for it
    advice: ClassVar[str] = ""
    crowding: ClassVar[bool] = False  # other pods cause it, so an empty node would not have it
    temporary: ClassVar[bool] = False  # it is expected to pass by itself
    before_filters: ClassVar[bool] = False  # the scheduler gives up in PreFilter, without counting nodes
    narrows: ClassVar[bool] = False  # PreFilter rules the nodes out, so no filter sees them

    def scheduler_text(self, version: Version) -> str:
        return self.message

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        raise NotImplementedError


class Unchecked(Struct, frozen=True):
    rule: str
    text: str


Rejection = tuple[Reason, NodeSet]


class Outcome(Struct, frozen=True):
    """One rule's answer for one incoming pod. Rejections are in the order that the scheduler tests them."""

    rejections: tuple[Rejection, ...] = ()
    rejected: NodeSet = 0
    unchecked: tuple[Unchecked, ...] = ()
    rejected_even_empty: NodeSet = 0


PASSES = Outcome()


def outcome(results: Iterable[Rejection | Unchecked]) -> Outcome:
    rejections, unchecked, crowded, even_empty = [], [], 0, 0
    for result in results:
        if isinstance(result, Unchecked):
            unchecked.append(result)
        elif result[1]:
            rejections.append(result)
            if result[0].crowding:
                crowded |= result[1]
            else:
                even_empty |= result[1]
    if not (rejections or unchecked):
        return PASSES
    return Outcome(tuple(rejections), crowded | even_empty, tuple(unchecked), even_empty)


def unknown_kind(cluster: Cluster, rule: str, *kinds: str) -> Unchecked | None:
    for kind in kinds:
        if why := cluster.facts.unknown.get(kind):
            return Unchecked(rule, f"It depends on {kind} objects, and {why}.")
    return None
