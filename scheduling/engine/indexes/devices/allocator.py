"""The search for devices that satisfy all of a pod's claims on one node. It finds what upstream's allocator would."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.indexes.devices.inventory import Layout
from scheduling.engine.indexes.devices.likeness import Traits
from scheduling.engine.indexes.devices.selecting import Unmet, first_unmet
from scheduling.engine.indexes.devices.usage import Positions
from scheduling.engine.model.devices import SHARED_CAPACITY, ClaimSpec, DeviceRequest
from scheduling.engine.model.taints import Taint, first_match
from scheduling.engine.wording import shortened

MOST_DEVICES_IN_A_CLAIM = 32
_MOST_STEPS = 2_000


class Demand(Struct, frozen=True, cache_hash=True):
    """The claims to allocate. Each request's selectors start with its class's."""

    claims: tuple[ClaimSpec, ...]
    mixes_up_all: bool = False  # see `_take_all`


class Pick(NamedTuple):
    claim: int
    request: DeviceRequest
    position: int


class Error(Struct, frozen=True):
    """It ends the pod's whole scheduling cycle."""

    claim: int
    text: str
    is_temporary: bool = False


class Result(Struct, frozen=True):
    """With none of the three, the devices do not suffice."""

    picks: tuple[Pick, ...] | None = None
    error: Error | None = None
    doubt: str = ""


class _Stop(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


@lru_cache(maxsize=100_000)
def allocate(demand: Demand, layout: Layout, taken: Positions, waived: frozenset[Taint] = frozenset()) -> Result:
    """`waived` taints count as tolerated."""
    if layout.doubt:
        return Result(doubt=layout.doubt)
    try:
        return _Search(demand, layout, taken, waived).run()
    except _Stop as stop:
        return stop.result


def untolerated(request: DeviceRequest, device: Traits) -> list[Taint]:
    return [taint for taint in device.taints if not first_match(request.tolerations, taint)]


class _Search:
    """Depth first: requests in order, each one's alternatives in order, and devices in order."""

    def __init__(self, demand: Demand, layout: Layout, taken: Positions, waived: frozenset[Taint]) -> None:
        self._claims = demand.claims
        self._mixes_up_all = demand.mixes_up_all
        self._layout = layout
        self._devices = layout.devices
        self._taken = taken
        self._waived = waived
        self._queue = [(claim, each) for claim, spec in enumerate(demand.claims) for each in spec.requests]
        self._picks: list[Pick] = []
        self._steps = 0
        self._passed_over = ""  # a feature of some device that might have served

    def run(self) -> Result:
        for claim, spec in enumerate(self._claims):
            least = sum(min(self._count(claim, each) for each in alternatives) for alternatives in spec.requests)
            if least > MOST_DEVICES_IN_A_CLAIM:
                return Result(error=Error(claim, f"it needs {least:,} devices, and a claim holds at most 32"))
        if self._serve(0):
            return Result(tuple(self._picks))
        return _not_followed(self._passed_over) if self._passed_over else Result()

    def _count(self, claim: int, request: DeviceRequest) -> int:
        return len(self._all_matching(claim, request)) if request.count is None else request.count

    def _all_matching(self, claim: int, request: DeviceRequest) -> list[int]:
        if self._layout.has_unsettled_pool:
            text = "it asks for all devices, and a pool of them is being updated"
            raise _Stop(Result(error=Error(claim, text, is_temporary=True)))
        matching = []
        for position, device in enumerate(self._devices):
            if unmet := first_unmet(request.selectors, device):
                _stop_at_trouble(claim, unmet)
            elif feature := request.unmodelled or device.unmodelled:
                raise _Stop(_not_followed(feature))
            else:
                matching.append(position)
        return matching

    def _serve(self, turn: int) -> bool:
        """Serves this request and all that follow, or leaves the picks as they were."""
        if turn == len(self._queue):
            return True
        claim, alternatives = self._queue[turn]
        room = MOST_DEVICES_IN_A_CLAIM - sum(pick.claim == claim for pick in self._picks)
        for request in alternatives:
            if not 0 < self._count(claim, request) <= room:
                continue
            if request.count is None:
                is_served = self._take_all(turn, claim, request)
            else:
                is_served = self._take_some(turn, claim, request, request.count, start=0)
            if is_served:
                return True
        return False

    def _take_all(self, turn: int, claim: int, request: DeviceRequest, skipped: int = 0) -> bool:
        """Older allocators take one device for a later alternative, and then go on as if it were the first."""
        before = len(self._picks)
        first = self._queue[turn][1][0]
        is_mixed_up = self._mixes_up_all and request != first
        positions = self._all_matching(claim, request)[skipped:]
        if not all(self._take(Pick(claim, request, each)) for each in (positions[:1] if is_mixed_up else positions)):
            is_served = False
        elif not is_mixed_up:
            is_served = self._serve(turn + 1)
        elif first.count is None:
            is_served = bool(self._count(claim, first)) and self._take_all(turn, claim, first, skipped=1)
        else:
            is_served = self._take_some(turn, claim, first, first.count - 1, start=0)
        if not is_served:
            del self._picks[before:]
        return is_served

    def _take(self, pick: Pick) -> bool:
        if not (self._is_free(pick) and self._is_tolerated(pick)):
            return False
        if not self._meets_constraints(pick):
            raise _Stop(Result(error=Error(pick.claim, "it asks for all devices, and they do not meet its constraint")))
        self._picks.append(pick)
        return True

    def _take_some(self, turn: int, claim: int, request: DeviceRequest, missing: int, start: int) -> bool:
        if not missing:
            return self._serve(turn + 1)
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _Stop(Result(doubt="its claims can be combined in too many ways to try them all"))
        candidates = self._candidates(claim, request, start)
        has_enough = sum(not unmet for _, unmet in candidates) >= missing
        tried = set()
        for pick, unmet in candidates:
            if unmet:
                _stop_at_trouble(claim, unmet)
            elif has_enough and (likeness := self._likeness(pick.position)) not in tried:
                tried.add(likeness)  # where one device leads nowhere, so does its twin
                self._picks.append(pick)
                if self._take_some(turn, claim, request, missing - 1, pick.position + 1):
                    return True
                self._picks.pop()
        return False

    def _candidates(self, claim: int, request: DeviceRequest, start: int) -> list[tuple[Pick, Unmet | None]]:
        """The devices that could be next, and those on which a selector fails: that counts only once it is reached."""
        candidates: list[tuple[Pick, Unmet | None]] = []
        for position in range(start, len(self._devices)):
            pick, device = Pick(claim, request, position), self._devices[position]
            if device.unmodelled != SHARED_CAPACITY and not self._is_free(pick):
                continue
            if unmet := first_unmet(request.selectors, device):
                if unmet.trouble:
                    candidates.append((pick, unmet))
            elif not self._is_tolerated(pick):
                continue
            elif feature := request.unmodelled or device.unmodelled:
                self._passed_over = feature
            elif self._meets_constraints(pick):
                candidates.append((pick, None))
        return candidates

    def _likeness(self, position: int) -> object:
        claims = frozenset(pick.claim for pick in self._picks if pick.position == position)
        return self._devices[position], self._taken >> position & 1, claims

    def _is_free(self, pick: Pick) -> bool:
        sharing = [other.claim for other in self._picks if other.position == pick.position]
        if pick.request.admin_access:
            return pick.claim not in sharing
        return not (sharing or self._taken >> pick.position & 1)

    def _is_tolerated(self, pick: Pick) -> bool:
        return self._waived.issuperset(untolerated(pick.request, self._devices[pick.position]))

    def _meets_constraints(self, pick: Pick) -> bool:
        for constraint in self._claims[pick.claim].constraints:
            if not constraint.covers(pick.request):
                continue
            value = self._devices[pick.position].attribute(constraint.attribute)
            peers = [each for each in self._picks if each.claim == pick.claim and constraint.covers(each.request)]
            is_repeated = any(self._devices[each.position].attribute(constraint.attribute) == value for each in peers)
            if value is None or (peers and is_repeated == constraint.distinct):
                return False
        return True


def _not_followed(feature: str) -> Result:
    return Result(doubt=f"its claim meets {feature}, which podfit does not follow")


def _stop_at_trouble(claim: int, unmet: Unmet) -> None:
    if not unmet.trouble:
        return
    selector = f"the selector {shortened(unmet.expression)}"
    if unmet.is_unknown:
        raise _Stop(Result(doubt=f"{selector} was not evaluated, as {unmet.trouble.text}"))
    raise _Stop(Result(error=Error(claim, f"{selector} fails on a device ({unmet.trouble.text})")))
