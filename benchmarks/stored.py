"""What is timed inside a process that has Django set up: evaluation, later snapshots and storage."""

import random
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.engine.workloads.grouping import workloads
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


def churn(minutes: int, prune_every: int = 0) -> list[tuple[float, int, int]]:
    """Replaces 1% of the pods each simulated minute. For each: seconds, the snapshot's bytes, and all snapshots'."""
    from django.db.models import Sum
    from django.db.models.functions import Length

    from scheduling.collection.snapshots import held
    from scheduling.store import recording, retention
    from scheduling.store.snapshots import states
    from scheduling.store.snapshots.step import Step

    stored, draw, figures = _stored(), random.Random(), []
    with held(stored) as lease:
        for minute in range(1, minutes + 1):
            pods, delta = states.newest_state(stored).objects.pods, Delta()
            assert stored.taken_at
            at = stored.taken_at + timedelta(minutes=1 if prune_every else 0, milliseconds=1)
            delta.gone["pods"] = draw.sample([key for key, pod in pods.items() if pod.node], len(pods) // 100)
            for key in delta.gone["pods"]:
                pod = replace(
                    pods[key],
                    name=f"{pods[key].name.rpartition('-')[0]}-{draw.getrandbits(32):08x}",
                    created=int(at.timestamp()),
                )
                delta.put.pods[pod.key] = pod
            began = time.perf_counter()
            stored = recording.record(lease, [Step(at, delta)], at)
            seconds = time.perf_counter() - began
            if prune_every and minute % prune_every == 0:
                retention.prune(stored, at)
            sizes = stored.snapshots.annotate(size=Length("body"))
            figures.append((seconds, sizes.get(number=stored.head).size, sizes.aggregate(total=Sum("size"))["total"]))
    return figures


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
