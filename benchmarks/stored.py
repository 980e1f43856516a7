"""What is timed inside a process that has Django set up: evaluation, later snapshots and storage."""

import random
import time
from datetime import timedelta
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.taints import Toleration
from scheduling.engine.workloads.grouping import controller_of, pods_of, workloads
from scheduling.engine.workloads.judging import judge

if TYPE_CHECKING:
    from scheduling.models import StoredCluster


def _stored() -> StoredCluster:
    from scheduling.models import StoredCluster

    return StoredCluster.objects.exclude(source=StoredCluster.Source.DEMO).get()


def evaluation() -> tuple[float, float, int]:
    """Seconds for every workload against every node with cold caches, the same with the audit, and how many."""
    from scheduling.store.snapshots import states

    loaded = states.newest_state(_stored())
    cluster, began = Cluster.of(loaded.objects, loaded.facts), time.perf_counter()
    for workload in workloads(cluster).values():
        judge(cluster, workload)
    judging = time.perf_counter() - began
    cluster, began = Cluster.of(loaded.objects, loaded.facts), time.perf_counter()
    assess(cluster, Clock(time.time()))
    return judging, time.perf_counter() - began, len(workloads(cluster))


class Minute(NamedTuple):
    seconds: float  # to store and process its snapshot
    replay_cost: int
    all_bodies_bytes: int
    history_bytes: int  # of every other table of the store, with their indexes


def churn(minutes: int, prune_every: int = 0) -> list[Minute]:
    """Each simulated minute replaces 1% of the pods, and deploys a change to one Deployment's tolerations."""
    from django.db.models import Sum
    from django.db.models.functions import Length

    from scheduling.collection.snapshots import held
    from scheduling.store import recording, retention
    from scheduling.store.snapshots import states
    from scheduling.store.snapshots.step import Step

    stored, draw, figures = _stored(), random.Random(), []
    with held(stored) as lease:
        for minute in range(1, minutes + 1):
            cluster = states.newest_state(stored)
            assert stored.taken_at
            at = stored.taken_at + timedelta(minutes=1 if prune_every else 0, milliseconds=1)
            replaced = _replaced(cluster, draw, at.timestamp())
            deployed = _deployed(cluster.apply(replaced), draw, at.timestamp())
            began = time.perf_counter()
            stored = recording.record(lease, [Step(at, replaced), Step(at, deployed)], at)
            seconds = time.perf_counter() - began
            if prune_every and minute % prune_every == 0:
                retention.prune(stored, at)
            cost = stored.snapshots.values_list("replay_cost", flat=True).get(number=stored.head)
            bodies = stored.snapshots.aggregate(total=Sum(Length("body")))["total"]
            figures.append(Minute(seconds, cost, bodies, _history_bytes()))
    return figures


def _replaced(cluster: Cluster, draw: random.Random, now: float) -> Delta:
    placed = [pod for pod in cluster.objects.pods.values() if pod.node]
    return _remade(cluster, draw.sample(placed, len(cluster.objects.pods) // 100), draw, now)


def _remade(cluster: Cluster, pods: list[Pod], draw: random.Random, now: float, shape: PodShape | None = None) -> Delta:
    """As a follower tells it, with each pod's shape."""
    delta = Delta(gone={"pods": [pod.key for pod in pods]})
    for old in pods:
        its_shape = shape or cluster.shape_of(old)
        digest = shape.digest() if shape else old.shape
        name = f"{old.name.rpartition('-')[0]}-{draw.getrandbits(32):08x}"
        created = int(now) - draw.randrange(60)
        pod = replace(old, name=name, shape=digest, created=created, started=created)
        delta.put.pods[pod.key] = pod
        delta.put.shapes[digest] = its_shape
    return delta


def _deployed(cluster: Cluster, draw: random.Random, now: float) -> Delta:
    """A whole rollout. Its one new toleration takes the place of the last deploy's."""
    running = [each for each in workloads(cluster).values() if each.kind == "Deployment" and each.shapes]
    workload = draw.choice([each for each in running if controller_of(cluster, each)])
    deployment, old = cluster.objects.controllers[workload.key], cluster.objects.shapes[workload.shapes[0]]
    assert deployment.template
    digest = f"{draw.getrandbits(40):010x}"

    def tolerating(shape: PodShape) -> PodShape:
        kept = [toleration for toleration in shape.tolerations if toleration.key != "release"]
        return replace(shape, tolerations=(Toleration("release", "Equal", digest, "NoSchedule"), *kept))

    revision = str(int(deployment.revision or 1) + 1)
    owner = Owner("Deployment", workload.name)
    replica_set = Controller("ReplicaSet", workload.namespace, f"{workload.name}-{digest}", owner, revision=revision)
    labels = old.labels | {"pod-template-hash": digest}
    shape = replace(tolerating(old), owner=Owner("ReplicaSet", replica_set.name), labels=labels)
    delta = _remade(cluster, pods_of(cluster, workload), draw, now, shape)
    delta.put.controllers = {
        workload.key: replace(deployment, template=tolerating(deployment.template), revision=revision),
        replica_set.key: replica_set,
    }
    return delta


def _history_bytes() -> int:
    from django.db import connection

    sizes = "SELECT tbl_name AS name, pgsize AS size FROM dbstat JOIN sqlite_master USING (name)"
    if connection.vendor == "postgresql":
        sizes = "SELECT relname AS name, pg_total_relation_size(relid) AS size FROM pg_stat_user_tables"
    # The last two are overwritten, and do not grow.
    others = "('scheduling_snapshot', 'scheduling_report', 'scheduling_unprocessed')"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT sum(size) FROM ({sizes}) AS sizes WHERE name NOT IN {others}")
        return int(cursor.fetchone()[0])


def daily_storage(minutes: int) -> tuple[float, float, float]:
    """The median seconds for a minute's snapshot, and a day's megabytes of snapshots and of rows."""
    from scheduling.store import recording
    from scheduling.store.snapshots import states

    first, *_, last = figures = churn(minutes)
    cluster = states.newest_state(_stored())
    # A snapshot is whole each time that the changes add up to the number of objects.
    wholes = (last.replay_cost - first.replay_cost) / sum(len(table) for _, table in cluster.objects.tables())
    bodies = last.all_bodies_bytes - first.all_bodies_bytes + wholes * len(recording.whole_body(cluster))
    scale = 1440 / (minutes - 1) / 10**6
    return median(each.seconds for each in figures), bodies * scale, (last.history_bytes - first.history_bytes) * scale


def add_long_history(changes: int) -> None:
    """Copies one row over and over, a change each 30 s back in time: five to an action, and a span for each."""
    from django.db import connection

    from scheduling.store.snapshots import states

    stored, names = _stored(), states.newest_state(_stored()).names
    is_postgres = connection.vendor == "postgresql"

    def ago(steps: str) -> str:
        return (
            f"now() - ({steps}) * interval '30 s'"
            if is_postgres
            else f"datetime('now', '-' || (({steps}) * 30) || ' seconds')"
        )

    def json(text: str) -> str:
        return f"'{text}'::jsonb" if is_postgres else f"'{text}'"

    taint = "'old-' || (n / 5 % 50) || ':NoSchedule'"
    node = f"CASE WHEN n % 5000 = 0 THEN '{names[7]}' ELSE 'gone-' || (n % 5000) END"
    shared = {"cluster_id": str(stored.pk), "taint": taint}
    change = shared | {
        "change": "CASE WHEN n / 5 % 2 = 0 THEN 'added' ELSE 'removed' END",
        "previous": "''",
        "at": ago("n"),
    }
    tables = {
        "action": change
        | {"id": "1000 + n / 5", "key": "'old-' || (n / 5 % 50)", "effect": "'NoSchedule'", "last_at": ago("n")}
        | {"change_count": "5", "node_count": "5", "shift_count": "0"}
        | {"nodes": json('["gone"]'), "pools": json('["general"]'), "shifts": json("{}")},
        "taintchange": change
        | {"action_id": "1000 + n / 5", "node": node, "node_uid": "''", "pool": "'general'", "list_writer": "''"},
        "taintspan": shared
        | {
            "pool": "'general'",
            "node": f"CASE WHEN n % 5 = 1 THEN '' ELSE {node} END",
            "start": ago("n + 1"),
            "end": ago("n"),
        },
    }
    with connection.cursor() as cursor:
        for table, columns in tables.items():
            step = 5 if table == "action" else 1
            numbers = f"SELECT {changes - step} UNION ALL SELECT n - {step} FROM numbers WHERE n > 0"
            names_quoted = ", ".join(f'"{name}"' for name in columns)
            cursor.execute(
                f"WITH RECURSIVE numbers(n) AS ({numbers}) INSERT INTO scheduling_{table} ({names_quoted}) "
                f"SELECT {', '.join(columns.values())} FROM numbers"
            )
        if is_postgres:
            cursor.execute("SELECT setval(pg_get_serial_sequence('scheduling_action', 'id'), 1000000)")
            cursor.execute("ANALYZE")


def token_and_pod() -> tuple[str, str]:
    """An API token of the owner, and a pod to ask about: one that waits, if any does."""
    from dashboard.access import accounts, secrets
    from dashboard.models import ApiToken
    from scheduling.store.snapshots import states

    pod = max(states.newest_state(_stored()).objects.pods.values(), key=lambda pod: pod.unscheduled)
    return secrets.issue(ApiToken, accounts.restored_owner(), None, name="benchmark"), pod.key
