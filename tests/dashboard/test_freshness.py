"""What the status strip and the API say of a snapshot's age."""

import io
import re
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.services import freshness
from scheduling.collection.snapshots import import_dump
from scheduling.models import StoredCluster
from scheduling.sources.files.dumps import Dump
from scheduling.store import processing
from scheduling.store.snapshots import states
from tests.scheduling.store.recorder import Recorder
from tests.support import builders as b
from tests.support.pages import words


def import_node(heartbeat=None):
    node = b.node("n1")
    node["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    beat = {"lastHeartbeatTime": f"{heartbeat:%FT%TZ}"} if heartbeat else {}
    node["status"]["conditions"] = [{"type": "Ready", "status": "True", **beat}]
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(b.dump_text(node).encode()))
    import_dump(dump, "prod")


@pytest.fixture
def strip(owner, monkeypatch):
    def read():
        with monkeypatch.context() as patch:
            patch.setattr(states, "state_of", lambda *_: pytest.fail("The strip loaded the cluster."))
            return words(owner.get("/c/prod/status/"))

    return read


def snapshot(client):
    return client.get("/api/v1/clusters/prod/history").json()["snapshot"]


def test_a_dump_is_as_old_as_when_it_was_made(owner, strip):
    made_at = timezone.now() - timedelta(days=45, hours=1)
    import_node(made_at)
    assert "a dump that is 45 days old" in strip()
    assert snapshot(owner).items() >= {"taken_at": f"{made_at:%FT%TZ}", "dated": True}.items()


def test_an_undated_dump_is_of_unknown_age(owner, strip):
    import_node()
    assert "imported at" in strip()
    assert "of unknown age" in strip()
    assert snapshot(owner)["dated"] is False


def test_a_retired_cluster_reads_as_retired(prod, owner, strip):
    StoredCluster.objects.update(source=StoredCluster.Source.RETIRED)
    assert "Retired. Another cluster took its place" in strip()
    assert snapshot(owner).items() >= {"source": "retired", "stale": True}.items()


def leave_a_stranding_unprocessed(seconds_ago):
    store = Recorder(defer=True)
    store.now = timezone.now() - timedelta(seconds=seconds_ago + 1)
    store.list(b.node("n1"), b.pod("app", on="n1"))
    processing.catch_up(store.stored)
    store.watch([b.node("n1", "a:NoSchedule"), b.pod("app", on="n1")])
    return store.stored


def test_a_change_that_is_not_judged_yet_leaves_no_tick_and_then_prompts_an_update(owner):
    stored = leave_a_stranding_unprocessed(seconds_ago=1)
    overview = owner.get("/c/prod/")
    assert "the newest changes are not judged yet" in words(overview)
    assert "✓" not in words(overview)
    assert "the newest changes are not judged yet" in owner.get("/api/v1/clusters/prod/audit").json()["caveats"]
    assert (snapshot(owner)["stale"], bool(snapshot(owner)["unprocessed_since"])) == (False, True)
    poll = re.search(r'hx-get="(/c/prod/status/[^"]+)"', overview.text)[1]
    assert "update this page" not in words(owner.get(poll))
    processing.catch_up(stored)
    assert "update this page" in words(owner.get(poll))
    assert "not judged" not in words(owner.get("/c/prod/"))
    assert snapshot(owner)["unprocessed_since"] is None


def test_processing_that_is_overdue_is_stale(owner, strip, settings):
    settings.PODFIT_METRICS_TOKEN = "right"

    def lag():
        text = owner.get("/metrics", headers={"Authorization": "Bearer right"}).content.decode()
        return float(re.search(r'processing_lag_seconds{cluster="prod"} (\S+)', text)[1])

    stored = leave_a_stranding_unprocessed(seconds_ago=45)
    assert "Behind. Snapshots are stored, but the audit" in strip()
    assert "▲ behind" in words(owner.get(reverse("fleet")))
    assert (snapshot(owner)["stale"], lag() >= 45) == (True, True)
    assert freshness.in_words(freshness.of_newest(stored)).startswith("Stale: consequences and the audit are not")
    processing.catch_up(stored)
    assert (snapshot(owner)["stale"], lag(), "Behind" in strip()) == (False, 0, False)
