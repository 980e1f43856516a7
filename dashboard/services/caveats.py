"""What a headline does not cover. Each is a clause, and a page that has any shows no tick."""

import time

from dashboard.services.scoped_cluster import Viewpoint
from scheduling.engine.indexes.unreadable import Unreadable
from scheduling.engine.wording import count, duration


def of_snapshot(v: Viewpoint) -> list[str]:
    """What holds for every answer from this snapshot."""
    clauses = []
    if v.stored.error and not v.past:
        clauses.append("collection is failing")
    if v.is_stale:
        clauses.append(f"the snapshot is {duration(time.time() - v.now)} old")
    if v.assessment.partial_pods:
        clauses.append(v.assessment.partial_pods)
    if unreadable := unreadable_objects(v):
        clauses.append(f"{count(len(unreadable), 'object')} cannot be read")
    return clauses


def unreadable_objects(v: Viewpoint) -> list[Unreadable]:
    """Those that the viewer may see. A volume or a namespace can bear another team's name."""
    return [
        each
        for each in v.assessment.unreadable
        if v.scope.is_whole or each.kind == "Node" or (each.namespace and v.scope.sees(each.namespace))
    ]


def of_workloads(v: Viewpoint) -> list[str]:
    """What holds for an answer about all workloads."""
    clauses = of_snapshot(v)
    unchecked = _visible_total(v, v.assessment.unchecked)
    # Missing pods leave every workload unchecked, and that has been said.
    if unchecked and not v.assessment.partial_pods:
        clauses.append(f"{count(unchecked, 'workload')} could not be fully checked")
    if without_node := _visible_total(v, v.assessment.without_node):
        clauses.append(f"a new pod of {count(without_node, 'workload')} would fit no node just now")
    return clauses


def of_muted(number: int, noun: str = "finding") -> list[str]:
    return [f"{count(number, noun)} {'is' if number == 1 else 'are'} muted"] if number else []


def _visible_total(v: Viewpoint, by_namespace: dict[str, int]) -> int:
    return sum(number for namespace, number in by_namespace.items() if v.scope.sees(namespace))
