"""The views on both databases, with the queries of docs/sql.md."""

import sys

import psycopg
import pytest

from tests.support import builders as b
from tests.support import manual
from tests.support.deployment import Deployment
from tests.support.services import Postgres

PCI = "dedicated=pci:NoSchedule"
# What a later release's migration might do, between the signals that `migrate` sends.
ALTER = """
from dashboard.ops import database; database.prepare()
from django.core.management.sql import emit_pre_migrate_signal
from django.db import connection, migrations, models
from scheduling.models import StoredCluster, TaintSpan, TolerationSpan

emit_pre_migrate_signal(0, False, "default", plan=[(migrations.Migration("later", "scheduling"), False)])
for model, name in ((TaintSpan, "pool"), (TolerationSpan, "effect"), (StoredCluster, "name")):
    wider = models.CharField(max_length=500)
    wider.set_attributes_from_name(name)
    wider.model = model
    with connection.schema_editor() as editor:
        editor.alter_field(model, model._meta.get_field(name), wider)
"""


def dump(day, *taints, web=()):
    """Made at noon on that day of January 2027."""
    old = {"age": 30 * b.DAY}
    nodes = [*b.nodes("payments", 2, *taints, **old), b.node("gpu-1", "example.com/gpu:NoExecute", pool="gpu", **old)]
    for node in nodes:
        node["status"]["conditions"][0]["lastHeartbeatTime"] = f"2027-01-{day:02}T12:00:00Z"
    others = [b.daemon_set("agent", "*"), b.deployment("typo", "dedicatd=pci:NoExecute:60"), b.deployment("plain")]
    return b.dump_text(nodes, b.pod("app", on="gpu-1", **old), b.deployment("web", *web), others)


@pytest.fixture(scope="module")
def server():
    with Postgres() as started:
        yield started


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def site(request, tmp_path_factory):
    url = request.getfixturevalue("server").create_database() if request.param == "postgres" else None
    with Deployment(tmp_path_factory.mktemp("sql"), database_url=url, name="prod") as deployment:
        for text in (dump(1, PCI, "old=1:NoSchedule", web=[PCI]), dump(7, PCI)):
            (path := deployment.folder / "dump.json").write_text(text)
            deployment.podfit("snapshot", "--cluster=prod", "--from", path).check_returncode()
        yield deployment


def rows(site, sql):
    """With each time as its day."""
    return [
        tuple(str(value)[:10] if value and name.endswith("_at") else value for name, value in row.items())
        for row in site.query(sql)
    ]


def test_the_columns_and_rows(site):
    taints = "SELECT * FROM podfit_taints WHERE node <> 'payments-2' ORDER BY key"
    tolerations = "SELECT * FROM podfit_tolerations ORDER BY name"
    assert " ".join(site.query(taints)[0]) == "cluster node pool key value effect started_at ended_at"
    assert " ".join(site.query(tolerations)[0]) == (
        "cluster kind namespace name key operator value effect seconds started_at ended_at"
    )
    assert rows(site, taints) == [
        ("prod", "payments-1", "payments", "dedicated", "pci", "NoSchedule", "2027-01-01", None),
        ("prod", "gpu-1", "gpu", "example.com/gpu", "", "NoExecute", "2027-01-01", None),
        ("prod", "payments-1", "payments", "old", "1", "NoSchedule", "2027-01-01", "2027-01-07"),
    ]
    assert [row[1:] for row in rows(site, tolerations)] == [
        ("DaemonSet", "default", "agent", "", "Exists", "", "", None, "2027-01-01", None),
        ("Deployment", "default", "typo", "dedicatd", "Equal", "pci", "NoExecute", 60, "2027-01-01", None),
        ("Deployment", "default", "web", "dedicated", "Equal", "pci", "NoSchedule", None, "2027-01-01", "2027-01-07"),
    ]


def test_the_manuals_queries(site):
    last_tuesday, by_pool, unused = manual.examples("sql", "sql")
    assert [row[2] for row in rows(site, last_tuesday)] == ["agent", "web"]
    a_week_later = last_tuesday.replace("01-05", "01-12").replace("01-06", "01-13")
    assert [row[2] for row in rows(site, a_week_later)] == ["agent"]
    assert rows(site, by_pool) == [
        ("gpu", "example.com/gpu", "", "NoExecute", 1),
        ("payments", "dedicated", "pci", "NoSchedule", 2),
    ]
    assert rows(site, unused) == [("Deployment", "default", "typo", "dedicatd")]


def test_a_migration_can_alter_the_tables_and_the_next_start_mends_one_that_was_cut_short(site):
    everything = "SELECT * FROM podfit_taints JOIN podfit_tolerations USING (key) ORDER BY node"
    if site.database_url:
        with psycopg.connect(site.database_url) as connection:
            connection.execute("CREATE VIEW theirs AS SELECT node FROM podfit_taints")
    before = rows(site, everything)
    manual.run([sys.executable, "-c", ALTER], site.folder, **site.environment)
    site.podfit("history", "--cluster=prod").check_returncode()
    assert rows(site, everything) == before != []
    assert not site.database_url or len(site.query("SELECT * FROM theirs")) == 5
