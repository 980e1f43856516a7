from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduling.models import Entry, Impact, NodeChange, Nowhere, Spell, StoredCluster, TolerationSpan
from scheduling.store import retention
from scheduling.store.snapshots import clusters
from tests.scheduling.store.history.entries.reading import PAYMENTS, PCI, WEB, tolerations, web
from tests.support import builders as b

MODELS = (Entry, NodeChange, Impact, Spell, TolerationSpan, Nowhere)
STUCK = b.pod("stuck", pool="none")


def counts():
    return [model.objects.count() for model in MODELS]


def with_rows_of_every_kind(store):
    store.list(PAYMENTS, STUCK, web(PCI))
    store.list(PAYMENTS[:1], STUCK, web(on=[None]))
    store.list(PAYMENTS[:1], STUCK, web(PCI))
    assert counts() == [3, 1, 2, 2, 2, 1]


def test_retention_drops_what_has_ended_and_keeps_what_lasts(store, settings):
    with_rows_of_every_kind(store)
    retention.prune(store.stored, store.now + timedelta(days=settings.PODFIT_HISTORY_DAYS - 1))
    assert counts() == [3, 1, 2, 2, 2, 1]
    retention.prune(store.stored, store.now + timedelta(days=settings.PODFIT_HISTORY_DAYS + 1))
    assert counts() == [0, 0, 0, 1, 1, 1]
    assert tolerations(store) == [(WEB, "dedicated", 120, None)]


def test_forgetting_a_cluster_drops_them_all(store):
    with_rows_of_every_kind(store)
    clusters.clear(store.stored)
    assert not any(counts())


def test_they_stay_with_a_retired_cluster_until_that_goes(store, settings):
    with_rows_of_every_kind(store)
    successor = clusters.retire(store.lease)
    retired = StoredCluster.objects.exclude(pk=successor.pk).get()
    assert {row.cluster_id for model in MODELS for row in model.objects.all()} == {retired.pk}
    retention.prune(retired, store.now + timedelta(days=settings.PODFIT_HISTORY_DAYS + 1))
    assert not any(counts())


def test_an_unchanged_snapshot_writes_none_of_them(store):
    with_rows_of_every_kind(store)
    with CaptureQueriesContext(connection) as queries:
        store.list(PAYMENTS[:1], STUCK, web(PCI))
    writes = [query["sql"] for query in queries if not query["sql"].startswith("SELECT")]
    assert writes
    assert [sql for sql in writes for model in MODELS if model._meta.db_table in sql] == []
