from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.collection.handing_over import Dispatcher
from scheduling.models import Snapshot, StoredCluster, Unprocessed
from tests.scheduling.store.recorder import Recorder
from tests.support.builders import node

pytestmark = pytest.mark.django_db


def store_and_dispatch(dispatcher, age):
    store = Recorder(role="follower", defer=True)
    store.now = timezone.now() - age
    for name in "abc":
        store.list(node(name), after=1)
        if name == "c" or not age:
            dispatcher.note_snapshot()
            dispatcher.dispatch()
    dispatcher.prune_if_unattended()
    return store.stored


def test_workers_are_nudged_once_for_all_that_waits():
    nudged = []
    stored = store_and_dispatch(Dispatcher(nudged.append), age=timedelta())
    assert (nudged, Unprocessed.objects.count()) == ([stored.pk], 3)


def test_with_no_redis_the_follower_processes():
    store_and_dispatch(Dispatcher(None), age=timedelta())
    assert StoredCluster.objects.get().processed == 3


def test_where_no_worker_ever_comes_the_follower_processes_and_prunes():
    store_and_dispatch(Dispatcher(lambda _: None), age=timedelta(days=15))
    assert (Unprocessed.objects.count(), list(Snapshot.objects.values_list("number", flat=True))) == (0, [3])
