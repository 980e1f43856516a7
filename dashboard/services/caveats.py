"""What a headline does not cover. Each is a clause, and a page that has any shows no tick."""

import time

from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.shortfalls import of_suspended, of_unexplained
from scheduling.engine.indexes import unreadable as unreadable_index
from scheduling.engine.indexes.unreadable import Unreadable
from scheduling.engine.model import features
from scheduling.engine.wording import count, duration


def of_snapshot(scoped: ScopedCluster) -> list[str]:
    """What holds for every answer from this snapshot."""
    return of_age(scoped) + of_objects(scoped)


def of_age(scoped: ScopedCluster) -> list[str]:
    """Why the snapshot may not show the cluster at the time that is meant."""
    clauses = []
    if scoped.stored.error and not scoped.past:
        clauses.append("collection is failing")
    if scoped.is_stale:
        clauses.append(f"the snapshot is {duration(time.time() - scoped.now)} old")
    if scoped.is_retired and not scoped.past:
        clauses.append("the cluster is retired")
    if scoped.past and scoped.misses_its_time:
        clauses.append("podfit did not see the cluster at that time")
    return clauses


def of_objects(scoped: ScopedCluster) -> list[str]:
    """What the snapshot lacks, and what podfit does not know of it."""
    # A past snapshot has no stored assessment, and making one takes seconds.
    if scoped.past:
        version, partial_pods = scoped.cluster.version, scoped.cluster.facts.partial_pods
    else:
        version, partial_pods = scoped.assessment.version, scoped.assessment.partial_pods
    clauses = features.caveats_of(version)
    if partial_pods:
        clauses.append(partial_pods)
    if unreadable := unreadable_objects(scoped):
        clauses.append(f"{count(len(unreadable), 'object')} cannot be read")
    return clauses


def unreadable_objects(scoped: ScopedCluster) -> list[Unreadable]:
    """Those that the viewer may see. A volume or a namespace can bear another team's name."""
    every = unreadable_index.unreadable_objects(scoped.cluster) if scoped.past else scoped.assessment.unreadable
    if scoped.scope.is_whole:
        return list(every)
    return [
        unreadable
        for unreadable in every
        if unreadable.kind == "Node" or (unreadable.namespace and scoped.scope.sees(unreadable.namespace))
    ]


def of_processing(scoped: ScopedCluster) -> list[str]:
    """A past snapshot is assessed when it is asked for, so only the newest can lag."""
    since = scoped.stored.unprocessed_since
    if scoped.past or not (since and scoped.is_behind):
        return []
    if scoped.is_processing_overdue:
        return [f"the last {duration(time.time() - since.timestamp())} of changes are not judged yet"]
    return ["the newest changes are not judged yet"]


def of_workloads(scoped: ScopedCluster) -> list[str]:
    """What holds for an answer about all workloads."""
    clauses = of_snapshot(scoped) + of_processing(scoped)
    unchecked = _visible_total(scoped, scoped.assessment.unchecked)
    # Missing pods leave every workload unchecked, and that has been said.
    if unchecked and not scoped.assessment.partial_pods:
        clauses.append(f"{count(unchecked, 'workload')} could not be fully checked")
    if without_node := _visible_total(scoped, scoped.assessment.without_node):
        clauses.append(f"a new pod of {count(without_node, 'workload')} would fit no node just now")
    if refused_next := _visible_total(scoped, scoped.assessment.refused_next):
        clauses.append(f"a new pod of {count(refused_next, 'workload')} would be refused")
    if short := _visible_total(scoped, scoped.assessment.short):
        clauses.append(of_unexplained(short))
    if suspended := _visible_total(scoped, scoped.assessment.suspended):
        clauses.append(of_suspended(suspended))
    return clauses


def of_findings(scoped: ScopedCluster) -> list[str]:
    return of_workloads(scoped) + _of_look_ahead(scoped) + of_muted(len(scoped.findings(muted=True)))


def _of_look_ahead(scoped: ScopedCluster) -> list[str]:
    checks = "drains, rollouts and zones"
    if not scoped.ahead:
        return [f"{checks} are checked only for the present" if scoped.past else f"{checks} have not been checked yet"]
    clauses = scoped.ahead.forecast.caveats(scoped.scope.sees)
    if scoped.ahead.is_stale(scoped.stored) and not scoped.past:
        clauses.append(f"{checks} were last checked {duration(time.time() - scoped.ahead.taken_at.timestamp())} ago")
    return clauses


def of_muted(number: int, noun: str = "finding") -> list[str]:
    if not number:
        return []
    verb = "is" if number == 1 else "are"
    return [f"{count(number, noun)} {verb} muted"]


def _visible_total(scoped: ScopedCluster, by_namespace: dict[str, int]) -> int:
    return sum(number for namespace, number in by_namespace.items() if scoped.scope.sees(namespace))
