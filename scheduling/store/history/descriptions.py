"""The history in words: what an action was, and what it adds to a diagnosis."""

from collections.abc import Hashable
from datetime import datetime

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, ReasonNote
from scheduling.engine.history.undoing import with_undo
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import CORDON, NO_EXECUTE, Taint, eviction_seconds
from scheduling.engine.plugins.in_tree.node_unschedulable import NodeUnschedulable
from scheduling.engine.wording import count, moment
from scheduling.engine.workloads.judging import scheduling_key
from scheduling.models import Action, Consequence, StoredCluster
from scheduling.store.history.blame import Blame, find_blame
from scheduling.store.history.entry_descriptions import nodes_of
from scheduling.store.snapshots.states import spans_at

_MOST_NODES_SEARCHED = 50


def where(action: Action) -> str:
    if not action.on_devices:
        return nodes_of(action)
    devices = "a device" if action.change_count == 1 else "devices"
    return f"{devices} of {nodes_of(action)}" if action.node_count else f"{devices} that several nodes share"


def describe(action: Action) -> str:
    """As a clause, such as "k=v:NoSchedule was added to 6 nodes of pool payments"."""
    return {
        "added": f"{action.taint} was added to {where(action)}",
        "removed": f"{action.taint} was removed from {where(action)}",
        "changed": f"{action.previous} became {action.taint} on {where(action)}",
        "lost": f"{where(action)} came up without {action.taint}",
        Action.FLAPPING: f"{action.taint} flapped on {where(action)}",
    }[action.change]


def time_in_words(at: datetime, after: datetime | None) -> str:
    if after is None or (at - after).total_seconds() < 1:
        return moment(at.timestamp())
    return f"some time between {moment(after.timestamp())} and {moment(at.timestamp())}"


class Hindsight:
    """What the history adds to the diagnoses of one snapshot."""

    def __init__(self, stored: StoredCluster, cluster: Cluster, at: datetime) -> None:
        self._stored = stored
        self._cluster = cluster
        self._at = at
        self._blames: dict[Hashable, Blame | None] = {}

    def added_to(self, diagnosis: Diagnosis) -> Diagnosis:
        """Since when the pod is blocked and after what, how to undo that, and when a countdown on it should end."""
        if diagnosis.cause:
            diagnosis = self._with_its_start(diagnosis)
        if diagnosis.node and (deadline := _deadline(self._stored, self._cluster, diagnosis, self._at)):
            diagnosis = replace(diagnosis, notes=[*diagnosis.notes, deadline])
        return diagnosis

    def _with_its_start(self, diagnosis: Diagnosis) -> Diagnosis:
        blame = self._blame(diagnosis)
        # What took its last node comes before what only left it too few.
        if not (blame and blame.stranding) and (since := _since_stranded(self._stored, diagnosis, self._at)):
            return replace(diagnosis, since=since)
        if not blame:
            return replace(diagnosis, since=_since_tainted(self._stored, diagnosis, self._at))
        fixes = with_undo(diagnosis, blame.undo)
        return replace(diagnosis, since=_since_blamed(blame), since_entry=blame.entry.pk, fixes=fixes)

    def _blame(self, diagnosis: Diagnosis) -> Blame | None:
        """Waiting pods that are alike share it."""
        pod = self._cluster.objects.pods.get(diagnosis.pod)
        key = diagnosis.workload, scheduling_key(pod) if pod and not pod.node else diagnosis.pod
        if key not in self._blames:
            self._blames[key] = find_blame(self._stored, self._cluster, diagnosis, self._at)
        return self._blames[key]


def _since_blamed(blame: Blame) -> str:
    if stranding := blame.stranding:
        until = time_in_words(stranding.at, stranding.after)
        return f"It fitted {count(stranding.fitted, 'node')} until {until}, when {blame.clause}."
    return f"It would fit but for a change of {time_in_words(blame.entry.at, blame.entry.after)}, when {blame.clause}."


def _since_stranded(stored: StoredCluster, diagnosis: Diagnosis, at: datetime) -> str:
    """Where a taint that still refuses the workload is what last left it with no node."""
    consequences = Consequence.objects.filter(cluster=stored, workload=diagnosis.workload, at__lte=at)
    latest = consequences.exclude(kind=Consequence.Kind.EVICTED).select_related("action").order_by("-at", "-pk").first()
    if not (latest and latest.action and latest.kind == Consequence.Kind.STRANDED):
        return ""
    action = latest.action
    if not latest.fitted:
        # The change was to a NodePool.
        if not (diagnosis.cause and diagnosis.cause.taint == latest.taint):
            return ""
        return f"A node could be added for it until {time_in_words(action.at, action.after)}, when {describe(action)}."
    if not _alone_refuses_a_node(diagnosis, latest.taint):
        return ""
    # An action can span several flaps or polls, and then only one of them did this.
    change = action.changes.filter(at=latest.at).first()
    if change and (change.after or action.change == Action.FLAPPING):
        until = time_in_words(change.at, change.after)
    else:
        until = time_in_words(action.at, action.after)
    return f"It fitted {count(latest.fitted, 'node')} until {until}, when {describe(action)}."


def _alone_refuses_a_node(diagnosis: Diagnosis, taint: str) -> bool:
    """So that the pod would fit without it. A cordon and its taint go together."""

    def is_lifted(reason: ReasonNote) -> bool:
        is_its_cordon = taint == str(CORDON) and reason.rule == NodeUnschedulable.name
        return is_its_cordon or taint in (reason.taint, reason.device_taint)

    return any(all(map(is_lifted, group.reasons)) for group in diagnosis.rejections)


def _nodes_refusing_for(diagnosis: Diagnosis, taint: str) -> list[str]:
    """The first group of them."""
    for group in diagnosis.rejections:
        if any(taint in (reason.taint, reason.device_taint) for reason in group.reasons):
            return group.nodes
    return []


def _since_tainted(stored: StoredCluster, diagnosis: Diagnosis, at: datetime) -> str:
    if not (diagnosis.cause and diagnosis.cause.taint):
        return ""
    taint = diagnosis.cause.taint
    nodes = _nodes_refusing_for(diagnosis, taint)[:_MOST_NODES_SEARCHED]
    span = spans_at(stored, at).filter(node__in=nodes, taint=taint).order_by("-start").first()
    if not span:
        return ""
    if span.earliest_start is None:
        return f"The taint was already there when podfit first looked, at {moment(span.start.timestamp())}."
    return f"The taint has been there since {time_in_words(span.start, span.earliest_start)}."


def _deadline(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> str:
    pod = cluster.objects.pods[diagnosis.pod]
    node = cluster.objects.nodes.get(diagnosis.node)
    tolerations = cluster.shape_of(pod).tolerations
    if pod.static or not (node and eviction_seconds(tolerations, node.taints)):
        return ""
    # The countdown that began first keeps its deadline, whatever is added later.
    for span in spans_at(stored, at).filter(node=node.name, taint__endswith=NO_EXECUTE).order_by("start"):
        if seconds := eviction_seconds(tolerations, [Taint.from_text(span.taint)]):
            tainted_at = node.tainted_at.get(span.taint) or span.start.timestamp()
            began = max(tainted_at, pod.created)
            return (
                f"Estimated eviction: {moment(began + seconds)}. The controller counts from when it saw the pod and "
                "the taint together, and starts again if it restarts."
            )
    return ""
