"""What the status strip and the API say of a snapshot's age."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.collection.snapshots import import_dump
from scheduling.models import StoredCluster
from scheduling.sources.files.dumps import Dump
from scheduling.store.snapshots import states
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
