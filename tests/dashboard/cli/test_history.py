import json

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from dashboard.ops import database
from scheduling.models import StoredCluster
from tests.support import builders as b
from tests.support import site


@pytest.fixture
def history(db, monkeypatch):
    # The test's own database is ready, and cannot be migrated inside its transaction.
    monkeypatch.setattr(database, "prepare", lambda: None)
    site.store(b.nodes("spot", 1), b.nodes("idle", 1), b.pod("web", on="spot-1", age=10**8), minutes_ago=2)
    site.store(b.nodes("spot", 1, "x:NoExecute"), b.nodes("idle", 1), minutes_ago=1)
    return lambda *arguments: CliRunner().invoke(main, ["history", "--cluster", "prod", *arguments])


def test_a_pod_that_was_only_found_gone_is_not_called_evicted(history):
    assert [each["kind"] for each in json.loads(history("-o", "json").stdout)["harm"]] == ["gone"]
    assert "Found gone: default/web." in history().stdout
    assert "evicted" not in history().stdout


@pytest.mark.parametrize("pool", ["spot", "idle"])
def test_it_says_how_old_its_data_is_and_that_collection_fails(history, pool):
    assert "As of the snapshot of " in history("--pool", pool).stdout
    StoredCluster.objects.update(error="Connection refused.")
    assert history("--pool", pool).stdout.endswith("Collection is failing: Connection refused.\n")
    snapshot = json.loads(history("--pool", pool, "-o", "json").stdout)["snapshot"]
    assert (snapshot["stale"], snapshot["error"]) == (True, "Connection refused.")


@pytest.mark.parametrize(
    ("flag", "choices"), [("--pool", "spot or idle"), ("--node", "spot-1 or idle-1"), ("--key", "x")]
)
def test_a_mistyped_name_is_refused_with_the_choices(history, flag, choices):
    result = history(flag, "spott")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"'spott': choose {choices}." in result.stderr


def test_it_says_when_the_range_starts_before_podfit_did(history):
    assert "what happened before that is unknown" in history("--since", "1h").stdout
    assert "unknown" not in history("--since", "90s").stdout


def test_it_lists_the_taints_that_a_pool_has_lost(history):
    site.store(b.nodes("db", 2, "dedicated=db:NoSchedule"), b.nodes("idle", 1), name="other", minutes_ago=2)
    site.store(b.node("db-3", pool="db"), b.nodes("idle", 1), name="other", minutes_ago=1)
    lost = json.loads(history("--cluster", "other", "-o", "json").stdout)["lost"]
    assert lost == [{"pool": "db", "taint": "dedicated=db:NoSchedule", "pool_gone": False}]
    assert "Pool db has lost dedicated=db:NoSchedule from every node." in history("--cluster", "other").stdout
