from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from scheduling import tasks
from scheduling.collection.snapshots import reporting_failure
from scheduling.models import Snapshot, StoredCluster
from tests.scheduling.store.recorder import Recorder
from tests.support.builders import node

pytestmark = pytest.mark.django_db


def test_a_broken_kubeconfig_is_one_sentence_in_the_log(tmp_path, monkeypatch, caplog):
    (kubeconfig := tmp_path / "kubeconfig").write_text("[")
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    tasks.snapshot_all()
    [message] = caplog.messages
    assert message.startswith("No snapshots: ")
    assert str(kubeconfig) in message


def test_a_failed_collection_stores_only_its_error():
    tasks.snapshot("missing")
    stored = StoredCluster.objects.get()
    assert stored.error.startswith("The kubeconfig has no context missing")
    assert (stored.head, stored.failures, stored.lease_holder, Snapshot.objects.count()) == (0, 1, "", 0)


def test_an_unforeseen_failure_is_shown_without_its_text():
    with pytest.raises(KeyError), reporting_failure(Recorder().lease):
        raise KeyError("private/pod")
    assert StoredCluster.objects.get().error == (
        "Collecting failed unexpectedly (KeyError): see the collector's log, and please report it."
    )


def test_every_cluster_is_pruned():
    for name in ("one", "two"):
        store = Recorder(name)
        store.now = timezone.now() - timedelta(days=15)
        store.list(node("a"))
        store.list(node("b"))
    tasks.prune()
    assert list(Snapshot.objects.values_list("number", "is_whole")) == [(2, True)] * 2


def test_expired_sessions_are_pruned():
    for key, days in (("old", -1), ("current", 1)):
        Session.objects.create(session_key=key, expire_date=timezone.now() + timedelta(days=days))
    tasks.prune()
    assert Session.objects.get().session_key == "current"
