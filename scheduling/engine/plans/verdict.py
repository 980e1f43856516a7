"""The one state of an answer, and its one sentence. Both come from its lists alone, so they follow a viewer's scope."""

from collections.abc import Iterable, Iterator, Sequence

from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.plans.effects import Effects
from scheduling.engine.plans.results import Affected, State, WorkloadResult
from scheduling.engine.simulation.autoscaling.growth import describe_new_nodes
from scheduling.engine.wording import as_clause, count, listing, sentence

_MOST_CAVEATS = 2


def verdict(effects: Effects) -> tuple[State, str]:
    if not effects.is_reached:
        return "caveat", "Not reached, since an earlier step hangs."
    if effects.outcome == "hangs":
        return "bad", _hang(effects)
    if harms := list(_harms(effects)):
        even = f", even with {describe_new_nodes(effects.new_nodes)}" if effects.new_nodes else ""
        return "bad", f"It would {listing(harms, len(harms))}{even}."
    if caveats := list(dict.fromkeys(_caveats(effects))):
        if (more := len(caveats) - _MOST_CAVEATS) > 0:
            caveats[_MOST_CAVEATS:] = [f"and {more:,} more to note"]
        return "caveat", sentence(f"{_gains(effects)}, but {'; '.join(caveats)}")
    return "good", sentence(_gains(effects))


def _hang(effects: Effects) -> str:
    where = f"Hangs at {listing(effects.hangs_at)}" if effects.hangs_at else "Hangs"
    if not effects.hangs:
        own = f"on budget {effects.held[0].budget}" if effects.held else "on something in another namespace"
        return f"{where}, {own}."
    first = effects.hangs[0]
    if not effects.hangs_at:
        where += f" in the rollout of {first.kind} {first.subject}"
    return f"{where}: {as_clause(first.text)}."


def _harms(effects: Effects) -> Iterator[str]:
    if pending := [each for each in effects.workloads if each.pending]:
        yield f"leave {count(sum(each.pending for each in pending), 'pod')} of {_named(pending)} Pending"
    elif unplaced := set(effects.unplaced).difference(entry.pod for entry in effects.stuck):
        yield f"leave {count(len(unplaced), 'replacement')} Pending"
    if effects.stuck:
        yield f"leave {_pods([entry.pod for entry in effects.stuck])} unable to run"
    if effects.lost:
        yield f"lose {_pods([entry.pod for entry in effects.lost])} for good"
    if effects.returning:
        yield f"see {_pods(effects.returning)} come straight back to a drained or tainted node"
    if effects.preempted or effects.preempting:
        yield f"preempt {count(len(effects.preempted), 'other pod') if effects.preempted else 'other pods'}"
    waiting = {(each.kind, each.subject) for each in pending}
    if stranded := [each for each in effects.stranded if (each.kind, each.subject) not in waiting]:
        yield f"leave {_named(stranded)} with no node"
    if effects.daemonset_gaps:
        yield f"keep {_named(effects.daemonset_gaps, 'DaemonSet')} off some nodes"


def _caveats(effects: Effects) -> Iterator[str]:
    if down := [each for each in effects.workloads if each.state == "caveat"]:
        yield f"{_named(down)} would be down meanwhile"
    if effects.let_in:
        yield f"the taint would no longer keep out {_named(effects.let_in)}"
    if effects.findings:
        yield f"the audit would report {listing(dict.fromkeys(finding.id for finding in effects.findings))}"
    yield from (remark.text for remark in effects.remarks)
    if unchecked := list(dict.fromkeys(entry.pod for entry in effects.unchecked)):
        yield f"not everything was checked for {_pods(unchecked)}"
    if effects.displaced and effects.is_one_possible_end:
        yield "the scheduler's order could change the end"


def _gains(effects: Effects) -> str:
    if effects.changes_nothing:
        return f"nothing would change: {effects.changes_nothing}"
    gains = [f"need {describe_new_nodes(effects.new_nodes)}"] if effects.new_nodes else []
    if moving := [each for each in effects.workloads if each.ready_before and each.to_pools]:
        pods = count(sum(sum(each.to_pools.values()) for each in moving), "pod")
        gains.append(f"move {pods} to {destinations(sorted({pool for each in moving for pool in each.to_pools}))}")
    elif effects.evicted:
        gains.append(f"evict {count(len(effects.evicted), 'pod')}")
    elif restarting := [each for each in effects.workloads if each.lowest < each.ready_before]:
        gains.append(f"restart or remove pods of {_named(restarting)}")
    if effects.unblocked:
        gains.append(f"unblock {_named(effects.unblocked)}")
    elif starting := [each for each in effects.workloads if each.to_pools and not each.ready_before]:
        gains.append(f"start {_named(starting)}")
    return f"it would {listing(gains)}" if gains else "nothing would be evicted, stranded or unblocked"


def destinations(pools: Iterable[str]) -> str:
    names = list(pools)
    if NO_POOL in names:
        return "other nodes"
    return f"{'pool' if len(names) == 1 else 'pools'} {listing(names)}"


def _named(entries: Sequence[Affected | WorkloadResult], noun: str = "workload") -> str:
    subjects = list(dict.fromkeys((entry.kind, entry.subject) for entry in entries))
    return subjects[0][1] if len(subjects) == 1 else count(len(subjects), noun)


def _pods(keys: list[str]) -> str:
    return f"pod {keys[0]}" if len(keys) == 1 else count(len(keys), "pod")
