"""The kinds of edit that can lift a reason. A reason names one, and the fixes work out its commands."""

from msgspec import Struct

from scheduling.engine.model.objects import PodTerm, Spread
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.model.taints import Taint


class Remedy(Struct, frozen=True):
    pass


class Uncordon(Remedy, frozen=True):
    pass


class TolerateOrRemove(Remedy, frozen=True):
    taint: Taint


class TolerateOrRemoveDeviceTaint(Remedy, frozen=True):
    taint: Taint


class EditNodeSelector(Remedy, frozen=True):
    requirement: Requirement


class EditNodeAffinity(Remedy, frozen=True):
    terms: tuple[NodeTerm, ...]


class LowerRequest(Remedy, frozen=True):
    resource: str


class EditSpread(Remedy, frozen=True):
    spread: Spread


class CorrectTopologyKey(Remedy, frozen=True):
    key: str


class RunFewerReplicas(Remedy, frozen=True):
    """Of use only where the pods that the term avoids are the workload's own."""

    term: PodTerm
