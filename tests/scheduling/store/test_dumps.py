import io
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.collection.snapshots import held, import_dump
from scheduling.engine.errors import InputError
from scheduling.models import Action, Snapshot, TaintChange, TaintSpan
from scheduling.sources.files.dumps import Dump
from scheduling.store import recording, retention
from scheduling.store.snapshots import clusters, states
from tests.scheduling.store.recorder import with_uid
from tests.support.builders import dump_text, namespace, node, pod

PCI = "dedicated=pci:NoSchedule"
TODAY = timezone.now().replace(microsecond=0)

pytestmark = pytest.mark.django_db


def days_ago(days):
    return TODAY - timedelta(days=days)


def dump(*taints, days=None, version=None, uid="a", beside=()):
    """Of one node, whose last heartbeat was so many days ago."""
    made = with_uid(node("n1", *taints), uid)
    made["metadata"]["creationTimestamp"] = days_ago(max(900, days or 0)).isoformat()
    if days is not None:
        made["status"]["conditions"][0]["lastHeartbeatTime"] = days_ago(days).isoformat()
    if version:
        made["metadata"]["resourceVersion"] = str(version)
    read = Dump()
    read.add_file("dump.json", io.BytesIO(dump_text(made, *beside).encode()))
    return read


def store(*dumps, name="acme"):
    return [import_dump(each, name) for each in dumps][-1]


def change_times():
    return list(TaintChange.objects.order_by("pk").values_list("after", "at"))


def test_snapshots_and_changes_are_dated_by_when_the_dumps_were_made():
    assert store(dump(days=45), dump(PCI, days=44)).taken_at == days_ago(44)
    assert change_times() == [(days_ago(45), days_ago(44))]


def test_a_change_between_undated_dumps_is_not_narrowed_to_their_imports():
    stored = store(dump(), dump(PCI))
    assert states.newest_state(stored).facts.made_at == 0
    assert change_times() == [(days_ago(900), stored.taken_at)]


def test_a_change_between_two_heartbeats_gets_no_precise_time():
    store(dump(days=3, version=9), dump(PCI, days=3, version=10))
    assert change_times() == [(days_ago(3), days_ago(3) + timedelta(minutes=5))]


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ({"days": 1}, {"days": 2}),
        ({"days": 1, "version": 10}, {"days": 1, "version": 9}),
        ({"version": 10}, {"version": 9}),
        ({}, {"days": 901}),
        ({"version": 10}, {"days": 2, "version": 9}),
    ],
)
def test_an_older_dump_is_refused_with_a_way_out(newer, older):
    with pytest.raises(InputError, match=r"older than the newest one stored as acme\. Store it under another name"):
        store(dump(PCI, **newer), dump(**older))
    assert (Snapshot.objects.count(), change_times()) == (1, [])


def pod_at(version, **more):
    made = pod("web", **more)
    made["metadata"] |= {
        "resourceVersion": str(version),
        "creationTimestamp": (TODAY - timedelta(hours=23.98)).isoformat(),
    }
    return made


def test_between_two_heartbeats_the_pods_tell_which_dump_is_older():
    store(dump(days=1, version=5, beside=[pod_at(190, on="n1")]))
    with pytest.raises(InputError, match="is older"):
        store(dump(days=1, version=5, beside=[pod_at(110)]))


def test_a_dump_is_not_older_just_because_its_youngest_pod_has_gone():
    stored = store(dump(days=1, version=5, beside=[pod_at(110)]), dump(days=1, version=5))
    assert not states.newest_state(stored).objects.pods


def test_an_older_dump_with_no_name_gets_one_of_its_own():
    assert [import_dump(dump(days=days)).name for days in (1, 2, 2, 1)] == ["dump", "dump-2", "dump-2", "dump"]


def test_a_later_dump_of_a_restored_cluster_is_stored():
    assert store(dump(days=2, version=10), dump(PCI, days=1, version=9)).head == 2


@pytest.mark.parametrize("days", [None, 3])
def test_the_same_dump_twice_is_stored_once(days):
    assert store(dump(PCI, days=days), dump(PCI, days=days)).head == 1


def test_another_clusters_dump_is_refused_by_kube_system_or_else_by_its_nodes():
    one, two = ([with_uid(namespace("kube-system"), uid)] for uid in "12")
    store(dump(days=3, beside=one))
    with pytest.raises(InputError, match=r"kube-system namespace has another UID\. Store it under another name"):
        store(dump(days=2, beside=two))
    with pytest.raises(InputError, match="none of its nodes has a stored node's UID"):
        store(dump(days=2, uid="b"))
    assert store(dump(days=2, uid="b", beside=one)).head == 2


def test_old_dumps_are_kept_for_as_long_as_new_ones():
    stored = store(dump(days=600), dump(PCI, days=500), dump(days=45))
    retention.prune(stored, TODAY + timedelta(days=13))
    assert (Snapshot.objects.count(), Action.objects.count()) == (3, 2)
    retention.prune(stored, TODAY + timedelta(days=15))
    assert Snapshot.objects.count() == 1


def test_a_newer_dump_goes_on_top_of_one_that_was_dated_by_its_import():
    first = dump(days=45)
    with held(clusters.named("acme", "files")) as lease:
        recording.record_listing(lease, first.objects, first.facts(), days_ago(1))
    with pytest.raises(InputError, match="older than"):
        store(dump(PCI, days=46))
    assert states.newest_state(store(dump(PCI, days=44))).facts.made_at == days_ago(44).timestamp()
    assert change_times() == [(days_ago(45), days_ago(1))]


UNREADABLE_PCI = {"key": "dedicated", "value": ["pci"], "effect": "NoSchedule"}
SPOT = "spot:NoSchedule"


def changes():
    return list(TaintChange.objects.order_by("pk").values_list("change", "taint"))


def test_a_taint_that_cannot_be_read_for_a_while_is_neither_removed_nor_added():
    store(dump(PCI, days=4), dump(UNREADABLE_PCI, days=3), dump(UNREADABLE_PCI, SPOT, days=2), dump(PCI, SPOT, days=1))
    assert changes() == [("added", SPOT)]
    assert list(TaintSpan.objects.filter(taint=PCI).values_list("start", "end")) == [(days_ago(4), None)] * 2


def test_a_taint_that_could_not_be_read_is_removed_once_it_is_seen_to_be_gone():
    store(dump(PCI, days=3), dump(UNREADABLE_PCI, days=2), dump(days=1))
    assert changes() == [("removed", PCI)]
    assert list(TaintSpan.objects.values_list("end", flat=True)) == [days_ago(1)] * 2


def test_a_new_node_has_lost_no_taint_until_its_taints_can_be_read():
    same_cluster = [with_uid(namespace("kube-system"), "one")]
    store(dump(PCI, days=3, beside=same_cluster), dump(UNREADABLE_PCI, days=2, uid="b", beside=same_cluster))
    assert changes() == []
    store(dump(days=1, uid="b", beside=same_cluster))
    assert changes() == [("lost", PCI)]
