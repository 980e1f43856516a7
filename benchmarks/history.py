"""The History page of a busy autoscaled cluster with a million rows, on SQLite: python -m benchmarks.history"""

import os
import statistics
import tempfile
import time
from datetime import timedelta

import django
from django.db import connection, transaction
from django.test import Client
lazy from django.contrib.auth.models import User

lazy from dashboard.models import Grant
lazy from dashboard.ops import database
lazy from scheduling.collection.demo import load_demo
lazy from scheduling.models import Entry, Impact, NodeChange, Spell

_DAYS = 400
_PAGES = (
    "history/",
    "history/?kind=all",
    "history/?kind=all&range=30d",
    "history/?kind=all&page=20",
    "history/?kind=all&pool=spot",
    "history/?workload=Deployment/batch/mailer",
    "workloads/Deployment/batch/mailer/",
    "history.md?range=24h",
)
_WORKLOAD = "'Deployment/team-' || (n % 200) || '/app-' || (n % 1000)"
_OF_A_TEAM = {"namespace": "'team-' || (n % 200)", "workload": _WORKLOAD}


def _copy(row: Entry | Impact | NodeChange | Spell, copies: int, times: tuple[str, ...], **changed: str) -> None:
    """Spreads copies of the row evenly over the past. `changed` is SQL, in which n is the copy's number."""
    step = timedelta(days=_DAYS).total_seconds() / copies
    columns = {field.column: f'"{field.column}"' for field in row._meta.fields if not field.primary_key} | changed
    for position, name in enumerate(times):
        columns[name] = f"datetime('now', '-' || (n * {step} + {600 - 60 * position}) || ' seconds')"
    table, names = row._meta.db_table, ", ".join(f'"{name}"' for name in columns)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT {copies} UNION ALL SELECT n - 1 FROM numbers WHERE n > 1) "
            f"INSERT INTO {table} ({names}) SELECT {', '.join(columns.values())} FROM numbers, {table} "
            f"WHERE id = {row.pk}"
        )


def _add_rows() -> None:
    span = ("at", "last_at")
    template = Entry.objects.filter(kind=Entry.Kind.TEMPLATE).earliest("at")
    nodes = Entry.objects.filter(kind=Entry.Kind.NODES).earliest("at")
    pools = "json_array('pool-' || (n % 30))"
    _copy(nodes, 200_000, span, pools=pools)
    _copy(nodes, 50_000, span, kind="'cordon'", pools=pools)
    _copy(nodes, 50_000, span, kind="'preemption'", pools=pools, owner=_WORKLOAD, **_OF_A_TEAM)
    _copy(template, 100_000, span, owner=_WORKLOAD, **_OF_A_TEAM)
    of_any_entry = f"{Entry.objects.filter(kind=Entry.Kind.NODES).latest('pk').pk} - n / 2"
    _copy(nodes.changes.earliest("at"), 300_000, ("at",), entry_id=of_any_entry, node="'gone-' || n")
    _copy(template.impacts.earliest("at"), 200_000, ("at",), entry_id=of_any_entry, kind="'displaced'", **_OF_A_TEAM)
    _copy(Spell.objects.exclude(end=None).earliest("start"), 100_000, ("start", "counts_from", "end"), **_OF_A_TEAM)


def _client(name: str, namespaces: str) -> Client:
    user = User.objects.create_user(name)
    Grant.objects.create(user=user, every_cluster=True, namespaces=namespaces)
    client = Client(headers={"Host": "localhost"})
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def _milliseconds(client: Client, path: str) -> float:
    began = time.process_time()
    assert client.get(path).status_code == 200, path
    return (time.process_time() - began) * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PODFIT_HOME=home, DJANGO_SETTINGS_MODULE="dashboard.settings")
        os.environ.pop("DATABASE_URL", None)
        os.environ.pop("DATABASE_URL_FILE", None)
        django.setup()
        database.prepare()
        load_demo()
        _add_rows()
        clients = _client("everything", "*"), _client("limited", "batch")
        print("ms of processor time, median of 5: a viewer of everything, and of one namespace")
        for page in _PAGES:
            medians = (statistics.median(_milliseconds(each, f"/c/demo/{page}") for _ in range(5)) for each in clients)
            print(*(f"{median:6.0f}" for median in medians), page)


if __name__ == "__main__":
    main()
