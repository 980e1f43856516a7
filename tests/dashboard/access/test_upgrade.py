"""Grants as the first release stored them, on both databases."""

import subprocess
import sys

import pytest

from tests.support.deployment import Deployment

FIRST_RELEASE = """
import django; django.setup()
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
state = MigrationExecutor(connection).migrate([("dashboard", "0001_initial"), ("scheduling", "0001_initial")])
model = state.apps.get_model
model("scheduling", "StoredCluster").objects.create(name="prod", slug="prod", source="files")
user = model("auth", "User").objects.create(username="sam")
for group, cluster, namespaces in [
    ("team", "prod", "shop,data"),
    ("team", "prod", "data, shop"),
    ("team", "Prod", "*"),
    ("team", "*", "shop"),
    ("", "prod", "data, shop"),
]:
    model("dashboard", "Grant").objects.create(
        group=group, user=None if group else user, cluster=cluster, namespaces=namespaces
    )
"""


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_each_grant_opens_what_it_opened_and_no_more(tmp_path, request, database):
    url = request.getfixturevalue("postgres").create_database() if database == "postgres" else None
    with Deployment(tmp_path, database_url=url, DJANGO_SETTINGS_MODULE="dashboard.settings") as site:
        subprocess.run([sys.executable, "-c", FIRST_RELEASE], env=site.environment, check=True, timeout=180)
        site.podfit("login-link").check_returncode()
        columns = '"group", user_id, cluster_id, every_cluster, unknown_cluster, namespaces'
        rows = site.query(f"SELECT {columns} FROM dashboard_grant ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [
        ("team", None, 1, False, "", "data, shop"),
        ("team", None, None, False, "Prod", "*"),
        ("team", None, None, True, "", "shop"),
        ("", 1, 1, False, "", "data, shop"),
    ]
