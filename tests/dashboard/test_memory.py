"""What a web process lets go of, with Python's own garbage collection off, as it all but is among so many pods."""

import gc
from weakref import ref

import pytest

from scheduling.engine.matrix.rows import workload_rows
from scheduling.engine.workloads.grouping import workloads
from scheduling.store.snapshots import states
from tests.support import site

pytestmark = pytest.mark.django_db

PAGES = (
    *("", "matrix/", "pools/", "pools/payments/", "nodes/general-1/", "audit/", "history/"),
    *("pods/shop/proxy/", "workloads/Deployment/shop/checkout/", "what-if/?action=drain&pool=general"),
)


@pytest.fixture(autouse=True)
def _no_collector():
    states.forget_unused(for_seconds=0)
    gc.disable()
    yield
    gc.enable()


def browse(client, stored):
    for page in PAGES:
        response = client.get(f"/c/{stored.slug}/{page}")
        assert response.status_code == 200
        site.text_of(response)
    return ref(states.newest_state(stored))


def test_clusters_viewed_in_turn_stay_within_the_bound_and_the_evicted_die(settings):
    client = site.administrator()
    viewed = [browse(client, site.store(site.two_teams(tainted=True), name="first"))]
    settings.PODFIT_CACHE_BYTES = states.cache.weigh() * 3.5
    viewed += [browse(client, site.store(site.two_teams(tainted=True), name=f"c{number}")) for number in range(5)]
    states.cache.trim()
    assert states.cache.weigh() <= settings.PODFIT_CACHE_BYTES
    assert [bool(cluster()) for cluster in viewed] == [False] * 3 + [True] * 3


def test_no_answer_that_a_later_state_inherits_keeps_an_earlier_one():
    client, viewed = site.administrator(), []
    for change in range(4):
        stored = site.store(site.two_teams(tainted=True), site.b.node("extra", f"change={change}:NoSchedule"))
        viewed.append(browse(client, stored))
    gc.collect()
    assert [bool(cluster()) for cluster in viewed] == [False, False, False, True]


def test_whoever_still_uses_an_evicted_cluster_keeps_its_indexes_and_is_the_last_to_hold_it():
    cluster = states.newest_state(site.store(site.two_teams(tainted=True)))
    by_key = workloads(cluster)
    workload_rows(cluster, "Deployment/shop/checkout", taints_only=False)
    gc.collect()
    states.forget_unused(for_seconds=0)
    assert workloads(cluster) is by_key
    evicted = ref(cluster)
    del cluster
    assert not evicted()
