"""An entry in words."""

from collections.abc import Iterator

from scheduling.engine.history.steering import SteeringChange
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.model.selectors import as_int64
from scheduling.engine.wording import count, listing
from scheduling.models import Action, Entry, Impact


def describe(entry: Entry) -> str:
    """As a clause, such as "revision 7 dropped the toleration gpu=true:NoSchedule". A template's leaves out whose."""
    match entry.kind:
        case Entry.Kind.TEMPLATE:
            return f"{revision_of(entry)} {listing(_what_it_did(entry.change))}"
        case Entry.Kind.LABEL:
            return _label(entry)
        case Entry.Kind.NODES:
            return _joined_and_left(entry)
        case Entry.Kind.PREEMPTION:
            return f"{entry.workload or 'another workload'} preempted pods on {nodes_of(entry)}"
    return f"{nodes_of(entry)} {'was' if entry.node_count == 1 else 'were'} {entry.kind}ed"


def describe_for(impact: Impact) -> str:
    """Its entry, but of a pool's comings and goings only the one that did this."""
    entry = impact.entry
    assert entry
    if entry.kind != Entry.Kind.NODES:
        return describe(entry)
    return f"node {impact.node} {'joined' if impact.kind == Impact.Kind.UNBLOCKED else 'left'} {_place(entry)}"


def nodes_of(entry: Action | Entry) -> str:
    pools = [pool for pool in entry.pools if pool != NO_POOL]
    if pools and not entry.node_count:
        return f"NodePool {listing(pools)}"
    if not pools:
        return _nodes(entry)
    noun = "pool" if len(pools) == 1 else "pools"
    return f"{_nodes(entry)} of {noun} {listing(pools)}"


def revision_of(entry: Entry) -> str:
    if not entry.revision:
        return "the new template"
    number, previous = as_int64(entry.revision), as_int64(entry.previous_revision)
    # Several came between two snapshots, and any of them may have made the change.
    if number and previous and number > previous + 1:
        return f"one of revisions {previous + 1} to {number}"
    return f"revision {entry.revision}"


def _what_it_did(change: SteeringChange) -> Iterator[str]:
    """A change's own clauses are in the present tense, and a history is told in the past."""
    found = change.tolerations
    for verb, kind in (("dropped", "removed"), ("added", "added")):
        if texts := [str(each.toleration) for each in found if each.change == kind]:
            yield f"{verb} the {'toleration' if len(texts) == 1 else 'tolerations'} {listing(texts)}"
    yield from (f"changed the toleration {each.previous} to {each.toleration}" for each in found if each.previous)
    if others := [clause for clause in change.clauses if not clause.startswith(("tolerates", "no longer tolerates"))]:
        yield f"changed it so that it {listing(others)}"


def _label(entry: Entry) -> str:
    if entry.value is None:
        return f"the label {entry.label}={entry.previous} was removed from {nodes_of(entry)}"
    if entry.previous is None:
        return f"the label {entry.label}={entry.value} was added to {nodes_of(entry)}"
    return f"the label {entry.label}={entry.previous} became {entry.label}={entry.value} on {nodes_of(entry)}"


def _joined_and_left(entry: Entry) -> str:
    if entry.joined_count and entry.left_count:
        return f"{count(entry.joined_count, 'node')} joined {_place(entry)}, and {entry.left_count:,} left"
    return f"{_nodes(entry)} {'left' if entry.left_count else 'joined'} {_place(entry)}"


def _nodes(entry: Action | Entry) -> str:
    return f"node {entry.nodes[0]}" if entry.node_count == 1 else count(entry.node_count, "node")


def _place(entry: Entry) -> str:
    return "the cluster" if entry.pools == [NO_POOL] else f"pool {entry.pools[0]}"
