"""What the allocator finds on each node, and where it finds nothing, what stands in the way."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.devices.allocator import Demand, Error, Pick, allocate, untolerated
from scheduling.engine.indexes.devices.inventory import Layout, layouts
from scheduling.engine.indexes.devices.selecting import first_unmet
from scheduling.engine.indexes.devices.usage import Stock, usage
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import ClaimSpec, DeviceRequest
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.in_tree import device_reasons as reasons
from scheduling.engine.plugins.in_tree.device_claims import Needs, Source

_MOST_ALTERNATIVES = 8


class Verdict(Struct, frozen=True, cache_hash=True):
    """With no obstacle, error or doubt, the node has the devices."""

    obstacles: tuple[Reason, ...] = ()
    error: Error | None = None
    doubt: str = ""
    preference: int = 0  # higher for earlier alternatives of firstAvailable


def verdicts(cluster: Cluster, needs: Needs, freed: set[str]) -> dict[Verdict, NodeSet]:
    """As if the `freed` claims held nothing."""
    current = usage(cluster)
    as_it_stands: dict[Verdict, NodeSet] | None = current.answers.get(needs)
    if as_it_stands is None:
        as_it_stands = defaultdict(int)
        for stock, nodes in current.stocks(cluster, needs.blanked).items():
            as_it_stands[_verdict(needs, stock)] |= nodes
        current.answers[needs] = as_it_stands
    if not freed:
        return as_it_stands
    by_verdict: dict[Verdict, NodeSet] = defaultdict(int)
    vacated = NO_NODES
    for inventory, taken in current.taken_without(cluster, freed).items():
        by_verdict[_verdict(needs, Stock(layouts(cluster, needs.blanked)[inventory], taken))] |= inventory.nodes
        vacated |= inventory.nodes
    for verdict, nodes in as_it_stands.items():
        by_verdict[verdict] |= nodes & ~vacated
    return by_verdict


@lru_cache(maxsize=100_000)
def _verdict(needs: Needs, stock: Stock) -> Verdict:
    result = allocate(needs.demand, *stock)
    if result.picks is not None:
        return Verdict(preference=_preference(needs.demand, result.picks))
    if result.error or result.doubt:
        return Verdict(error=result.error, doubt=result.doubt)
    return Verdict(tuple(_obstacles(needs, stock)))


def _preference(demand: Demand, picks: tuple[Pick, ...]) -> int:
    chosen = {(pick.claim, pick.request) for pick in picks}
    return sum(
        _MOST_ALTERNATIVES - rank
        for claim, spec in enumerate(demand.claims)
        for alternatives in spec.requests
        for rank, request in enumerate(alternatives)
        if "firstAvailable" in request.path and (claim, request) in chosen
    )


def _obstacles(needs: Needs, stock: Stock) -> list[Reason]:
    """Found by asking again with the holders gone, the taints waived, or both."""
    layout = stock.layout
    every_taint = frozenset(taint for device in layout.devices for taint in device.taints)

    def would_do(taken: int, waived: frozenset[Taint]) -> bool:
        result = allocate(needs.demand, layout, taken, waived)
        return result.picks is not None or bool(result.doubt)

    def fewest_taints(taken: int) -> frozenset[Taint]:
        waived = every_taint
        # Those that evict are tried first, so that they are kept only where they must be.
        for taint in sorted(every_taint, key=lambda taint: (taint.effect, taint)):
            if would_do(taken, waived - {taint}):
                waived -= {taint}
        return waived

    held = reasons.DevicesHeld(_contended(needs, stock, every_taint), needs)
    would_do_when_free = bool(stock.taken) and would_do(0, frozenset())
    if every_taint and would_do(stock.taken, every_taint):
        tainted = _tainted(needs, layout, fewest_taints(stock.taken))
        if not would_do_when_free:
            return list(tainted)
        return [
            reasons.TaintedOrHeld(each.source, each.taint, each.requests, each.tolerations, needs) for each in tainted
        ]
    if would_do_when_free:
        return [held]
    if would_do(0, every_taint):
        return [*_tainted(needs, layout, fewest_taints(0)), held]
    return [_lack(needs, layout, every_taint) or held]


def _contended(needs: Needs, stock: Stock, waived: frozenset[Taint]) -> Source:
    """The first claim that finds too little even alone."""
    for source, spec in zip(needs.sources, needs.demand.claims, strict=True):
        if allocate(replace(needs.demand, claims=(spec,)), *stock, waived).picks is None:
            return source
    return needs.sources[0]


def _tainted(needs: Needs, layout: Layout, taints: frozenset[Taint]) -> Iterator[reasons.DeviceTainted]:
    for taint in sorted(taints):
        for source, spec in zip(needs.sources, needs.demand.claims, strict=True):
            if requests := [each for each in spec.every_request if _is_kept_off(each, layout, taint)]:
                tolerations = dict.fromkeys(toleration for each in requests for toleration in each.tolerations)
                yield reasons.DeviceTainted(source, taint, tuple(each.path for each in requests), tuple(tolerations))


def _is_kept_off(request: DeviceRequest, layout: Layout, taint: Taint) -> bool:
    return any(
        taint in untolerated(request, device) and not first_unmet(request.selectors, device)
        for device in layout.devices
    )


def _lack(needs: Needs, layout: Layout, waived: frozenset[Taint]) -> Reason | None:
    """What an empty, untainted node would still lack. None where a selector's error hides that."""
    first = needs.sources[0]
    if layout.has_unsettled_pool and not layout.devices:
        return reasons.PoolUnsettled(first)
    if not layout.devices:
        return reasons.NoDevices(first)
    claims = list(zip(needs.sources, needs.demand.claims, strict=True))
    for source, spec in claims:
        for alternatives in spec.requests:
            shortfalls = [_shortfall(source, request, layout) for request in alternatives]
            if all(shortfalls):
                # Of several alternatives, one for which the node has some devices tells the most.
                return min(filter(None, shortfalls), key=lambda reason: isinstance(reason, reasons.SelectorMisses))
    for source, spec in claims:
        if constraint := _unmet_constraint(needs.demand, spec, layout, waived):
            return reasons.NoCombination(source, constraint)
    return None if allocate(needs.demand, layout, 0, waived).error else reasons.NoCombination(first, "")


def _shortfall(source: Source, request: DeviceRequest, layout: Layout) -> Reason | None:
    misses = [first_unmet(request.selectors, device) for device in layout.devices]
    suitable = misses.count(None)
    if suitable >= (request.count or 1):
        return None
    if suitable:
        return reasons.TooFewDevices(source, request.count or 1, suitable)
    # The selector that the nearest devices get as far as.
    expression = max((miss.expression for miss in misses if miss), key=request.selectors.index)
    return reasons.SelectorMisses(source, request.device_class, expression)


def _unmet_constraint(whole: Demand, spec: ClaimSpec, layout: Layout, waived: frozenset[Taint]) -> str:
    def is_met(kept: int) -> bool:
        demand = replace(whole, claims=(replace(spec, constraints=spec.constraints[:kept]),))
        return allocate(demand, layout, 0, waived).picks is not None

    for position, constraint in enumerate(spec.constraints):
        if is_met(position) and not is_met(position + 1):
            return f"{'a different' if constraint.distinct else 'the same'} {constraint.attribute}"
    return ""
