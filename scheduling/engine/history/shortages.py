"""Which workloads are short of pods at one instant, and how long that must last to be a spell."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.audit.stuck import Stuck
from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.standing import short_workloads
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.grouping import Workload, controller_of, find_workload
from scheduling.engine.workloads.replicas import headcount

_LEAST_SECONDS = 30
# For what often waits on an autoscaler and harms nobody: a batch, a rollout's extra pod, a new node's daemon.
_LEAST_SECONDS_IF_ORDINARY = 300
_BATCH_KINDS = ("Job", "CronJob")
_UNEXPLAINED = Cause(rule="Controller", text="Its controller has not made the pods, and podfit cannot see why.")


class Shortage(Struct):
    workload: str
    cause: Cause
    blocked: bool
    since: int  # when its oldest waiting pod was made, or else 0
    lacking: int
    wanted: int | None
    revision: str
    least_seconds: int


def shortages(cluster: Cluster, stuck: list[Stuck], now: float) -> Iterator[Shortage]:
    by_workload: dict[WorkloadRef, list[Stuck]] = defaultdict(list)
    for entry in stuck:
        # A busy workload always has some pod that has only just been made.
        if entry.blocked or now - entry.since >= _LEAST_SECONDS:
            by_workload[WorkloadRef(entry.kind, entry.namespace, entry.name)].append(entry)
    for reference, entries in by_workload.items():
        if workload := find_workload(cluster, reference.kind, reference.namespace, reference.name):
            yield _of_stuck(cluster, workload, entries)
    for standing in short_workloads(cluster):
        workload, replicas = standing.workload, standing.replicas
        if standing.is_unexplained and WorkloadRef(workload.kind, workload.namespace, workload.name) not in by_workload:
            yield Shortage(
                workload=workload.key,
                cause=_UNEXPLAINED,
                blocked=False,
                since=0,
                lacking=replicas.missing,
                wanted=replicas.wanted,
                revision=revision_of(cluster, workload),
                least_seconds=_LEAST_SECONDS_IF_ORDINARY,
            )


def _of_stuck(cluster: Cluster, workload: Workload, entries: list[Stuck]) -> Shortage:
    """The entries come worst first."""
    worst = entries[0]
    counted = headcount(cluster, workload)
    waiting = sum(entry.pod_count for entry in entries)
    has_all_it_wants = counted.wanted is not None and len(counted.pods) - waiting >= counted.wanted
    may_get_room = not worst.blocked or worst.cause.horizon == "not now"
    is_extra = has_all_it_wants or workload.kind == "DaemonSet"
    is_ordinary = workload.kind in _BATCH_KINDS or (may_get_room and is_extra)
    return Shortage(
        workload=workload.key,
        cause=worst.cause,
        blocked=worst.blocked,
        since=min((entry.since for entry in entries if entry.state in ("unscheduled", "gated")), default=0),
        lacking=waiting + counted.missing,
        wanted=counted.wanted,
        revision=revision_of(cluster, workload),
        least_seconds=_LEAST_SECONDS_IF_ORDINARY if is_ordinary else _LEAST_SECONDS,
    )


def revision_of(cluster: Cluster, workload: Workload) -> str:
    controller = controller_of(cluster, workload)
    return controller.revision if controller else ""
