from datetime import timedelta

import pytest

from scheduling.engine.errors import InputError
from scheduling.models import Snapshot, StoredCluster
from scheduling.store import retention
from scheduling.store.lease import Lease
from scheduling.store.snapshots import clusters
from tests.scheduling.store.recorder import START, Recorder, with_uid
from tests.support.builders import namespace, node

pytestmark = pytest.mark.django_db


def retired(name="kind-dev"):
    store = Recorder(name)
    store.list(node("n1"))
    store.list(node("n1", "a:NoSchedule"))
    clusters.retire(store.lease)
    store.stored.refresh_from_db()
    return store


def test_only_a_cluster_in_the_same_context_counts_as_recreated(store):
    store.list(node("n1"), with_uid(namespace("kube-system"), "one"), context="prod")
    for context, error in (("prod", clusters.Recreated), ("staging", InputError)):
        with pytest.raises(InputError) as raised:
            store.list(node("n1"), with_uid(namespace("kube-system"), "two"), context=context)
        assert raised.type is error


def test_a_retired_cluster_keeps_its_history_and_gives_up_its_name():
    first, _ = retired(), retired()
    assert list(StoredCluster.objects.order_by("pk").values_list("name", "source", "head")) == [
        ("kind-dev (until 2027-01-15)", "retired", 2),
        ("kind-dev (until 2027-01-15, 2)", "retired", 2),
        ("kind-dev", "live", 0),
    ]
    assert first.changes() == [("n1", "added", "a:NoSchedule")]
    assert not Lease(first.stored, "lister").acquire()


def test_the_longest_name_can_be_retired():
    assert len(retired("x" * 253).stored.name) == 253


def test_a_retired_cluster_goes_when_its_history_is_too_old():
    store = retired()
    retention.prune(store.stored, START + timedelta(days=399))
    assert (Snapshot.objects.count(), len(store.changes())) == (1, 1)
    retention.prune(store.stored, START + timedelta(days=401))
    assert (Snapshot.objects.count(), StoredCluster.objects.get().name) == (0, "kind-dev")
