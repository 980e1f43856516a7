"""Files a dump under a name, at the time when it was made, and never on top of a newer one or another cluster's."""

from datetime import UTC, datetime, timedelta
from itertools import count

from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Facts, Objects
from scheduling.engine.wording import moment
from scheduling.models import Report, StoredCluster
from scheduling.store import recording
from scheduling.store.lease import Lease
from scheduling.store.snapshots import clusters, states
from scheduling.store.snapshots.step import Step

# A dump is dated by its nodes' heartbeats, which a kubelet writes this often.
_HEARTBEAT_EVERY = timedelta(minutes=5)


class Misfiled(InputError):
    """The dump does not belong on top of what is stored under its name."""

    def __init__(self, problem: str) -> None:
        super().__init__(
            f"{problem} Store it under another name with --cluster, "
            "or drop the old history with podfit forget and store the dumps oldest first."
        )
        self.problem = problem


class Contents(Struct):
    objects: Objects
    facts: Facts
    versions: dict[str, int]  # of its nodes and its newest pods, where it has them


def place_for_unnamed(dump: Contents) -> StoredCluster:
    """The earlier unnamed dump of the same cluster, or else a new name: dump, dump-2 and so on."""
    for number in count(1):
        name = "dump" if number == 1 else f"dump-{number}"
        stored = StoredCluster.objects.filter(name=name).first()
        if stored is None or (stored.source == StoredCluster.Source.FILES and _continues(stored, dump)):
            return clusters.named(name, StoredCluster.Source.FILES)
    raise AssertionError


def record(lease: Lease, dump: Contents, now: datetime) -> StoredCluster:
    stored = lease.refreshed()
    if refusal := _refusal(stored, dump):
        raise Misfiled(refusal)
    newest = states.newest_state(stored)
    if delta := newest.delta_to(dump.objects, dump.facts):
        at = _date(dump.facts, newest.facts, now)
        since = _made_no_earlier_than(newest) if stored.head else None
        step = Step(at, delta, lists_nodes=True, last_seen=since, pods_last_seen=since)
        stored = recording.record(lease, [step], at, imported_at=now)
    Report.objects.filter(cluster=stored).update(versions=dump.versions)
    return stored


def _continues(stored: StoredCluster, dump: Contents) -> bool:
    """With no name to go by, it takes some sign that the cluster is the same."""
    nodes = states.newest_state(stored).objects.nodes
    both_have_uids = bool(stored.uid) and bool(clusters.identity(dump.objects))
    shares_a_node = not nodes.keys().isdisjoint(dump.objects.nodes)
    is_related = both_have_uids or shares_a_node or not nodes
    return is_related and not _refusal(stored, dump)


def _refusal(stored: StoredCluster, dump: Contents) -> str:
    if difference := _sign_of_another_cluster(stored, dump.objects):
        return f"This is not the cluster that is stored as {stored.name}: {difference}."
    if _is_older(stored, dump):
        made = f", made at {moment(dump.facts.made_at)}," if dump.facts.made_at else ""
        return f"This dump{made} is older than the newest one stored as {stored.name}."
    return ""


def _sign_of_another_cluster(stored: StoredCluster, objects: Objects) -> str:
    if stored.uid and clusters.identity(objects):
        return "its kube-system namespace has another UID" if clusters.is_another(stored, objects) else ""
    stored_uids = _node_uids(states.newest_state(stored).objects)
    dumped_uids = _node_uids(objects)
    if stored_uids and dumped_uids and stored_uids.isdisjoint(dumped_uids):
        return "none of its nodes has a stored node's UID (dumps that include namespaces are matched more surely)"
    return ""


def _node_uids(objects: Objects) -> set[str]:
    return {node.uid for node in objects.nodes.values() if node.uid}


def _is_older(stored: StoredCluster, dump: Contents) -> bool:
    """Heartbeats are minutes apart and may be missing, so the versions of objects that both dumps have count too."""
    newest = states.newest_state(stored)
    made_at = dump.facts.made_at
    stored_made_at = newest.facts.made_at
    # Versions go back when a cluster is restored from a backup.
    if stored_made_at and made_at > stored_made_at:
        return False
    stored_versions = Report.objects.filter(cluster=stored).values_list("versions", flat=True).first() or {}
    advances: list[int] = [
        version - stored_versions[name] for name, version in dump.versions.items() if name in stored_versions
    ]
    if any(advances):
        return max(advances) <= 0
    # Its nodes have not changed, so its time is earlier only because a young pod has gone.
    if advances and 0 < stored_made_at - made_at < _HEARTBEAT_EVERY.total_seconds():
        return False
    if not stored_made_at and (earliest := _made_no_earlier_than(newest)):
        return 0 < made_at < (earliest - _HEARTBEAT_EVERY).timestamp()
    return 0 < made_at < stored_made_at


def _date(facts: Facts, earlier: Facts, now: datetime) -> datetime:
    """A dump that does not show when it was made was made by now."""
    if not facts.made_at:
        return now
    made_at = datetime.fromtimestamp(min(facts.made_at, now.timestamp()), UTC)
    if facts.made_at <= earlier.made_at:
        # It differs from the one before, so it was made later, though before the next heartbeat.
        return min(made_at + _HEARTBEAT_EVERY, now)
    return made_at


def _made_no_earlier_than(dumped: Cluster) -> datetime | None:
    """When it was imported says nothing of this."""
    created = [node.created for node in dumped.objects.nodes.values()]
    created += [pod.created for pod in dumped.objects.pods.values()]
    seconds = dumped.facts.made_at or max(created, default=0)
    return datetime.fromtimestamp(seconds, UTC) if seconds else None
