"""The history in words: what an action was, and what it adds to a diagnosis."""

from datetime import datetime

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import NO_EXECUTE, Taint, eviction_seconds
from scheduling.engine.wording import count, listing, moment
from scheduling.models import Action, Consequence, StoredCluster
from scheduling.store.snapshots.states import spans_at


def where(action: Action) -> str:
    pools = [pool for pool in action.pools if pool != NO_POOL]
    nodes = f"node {action.nodes[0]}" if action.node_count == 1 else count(action.node_count, "node")
    return f"{nodes} of {'pool' if len(pools) == 1 else 'pools'} {listing(pools)}" if pools else nodes


def describe(action: Action) -> str:
    """As a clause, such as "k=v:NoSchedule was added to 6 nodes of pool payments"."""
    return {
        "added": f"{action.taint} was added to {where(action)}",
        "removed": f"{action.taint} was removed from {where(action)}",
        "changed": f"{action.previous} became {action.taint} on {where(action)}",
        "lost": f"{where(action)} came up without {action.taint}",
        Action.FLAPPING: f"{action.taint} flapped on {where(action)}",
    }[action.change]


def _when(at: datetime, after: datetime | None) -> str:
    if after is None or (at - after).total_seconds() < 1:
        return moment(at.timestamp())
    return f"some time between {moment(after.timestamp())} and {moment(at.timestamp())}"


def with_history(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> Diagnosis:
    """Adds since when the pod is blocked and after what, and when a countdown on it should end."""
    since = _since(stored, cluster, diagnosis, at) if diagnosis.cause else ""
    deadline = _deadline(stored, cluster, diagnosis, at) if diagnosis.node else ""
    return replace(diagnosis, since=since, notes=[*diagnosis.notes, deadline] if deadline else diagnosis.notes)


def _since(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> str:
    turns = Consequence.objects.filter(cluster=stored, workload=diagnosis.workload, at__lte=at).exclude(kind="evicted")
    turn = turns.select_related("action").order_by("-at", "-pk").first()
    reasons = [reason for group in diagnosis.rejections for reason in group.reasons]
    if turn and turn.action and turn.kind == "stranded" and any(reason.taint == turn.taint for reason in reasons):
        # An action can span several flaps or polls, and then only one of them did this.
        last = turn.action.changes.filter(at=turn.at).first()
        moved = last if last and (last.after or turn.action.change == Action.FLAPPING) else turn.action
        until = _when(moved.at, moved.after)
        return f"It fitted {count(turn.fitted, 'node')} until {until}, when {describe(turn.action)}."
    taint = diagnosis.cause.taint if diagnosis.cause else None
    nodes = next((g.nodes for g in diagnosis.rejections if any(reason.taint == taint for reason in g.reasons)), [])
    if not taint or not (
        span := spans_at(stored, at).filter(node__in=nodes[:50], taint=taint).order_by("-start").first()
    ):
        return ""
    if span.earliest_start is None:
        return f"The taint was already there when podfit first looked, at {moment(span.start.timestamp())}."
    return f"The taint has been there since {_when(span.start, span.earliest_start)}."


def _deadline(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> str:
    pod, node = cluster.objects.pods[diagnosis.pod], cluster.objects.nodes.get(diagnosis.node)
    tolerations = cluster.shape_of(pod).tolerations
    if pod.static or not (node and eviction_seconds(tolerations, node.taints)):
        return ""
    # The countdown that began first keeps its deadline, whatever is added later.
    for span in spans_at(stored, at).filter(node=node.name, taint__endswith=NO_EXECUTE).order_by("start"):
        if seconds := eviction_seconds(tolerations, [Taint.from_text(span.taint)]):
            began = max(node.tainted_at.get(span.taint) or span.start.timestamp(), pod.created)
            return (
                f"Estimated eviction: {moment(began + seconds)}. The controller counts from when it saw the pod and "
                "the taint together, and starts again if it restarts."
            )
    return ""
