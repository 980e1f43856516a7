import io

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

from scheduling.collection.snapshots import import_dump
from scheduling.engine.errors import InputError
from scheduling.models import Snapshot, StoredCluster, TaintSpan
from scheduling.sources.files.dumps import Dump
from scheduling.store import recording
from scheduling.store.lease import Lease, LeaseLost
from scheduling.store.snapshots import clusters, states
from tests.scheduling.store.recorder import START, Recorder, second, with_uid
from tests.support.builders import deployment, dump_text, namespace, node, nodes, pod

PCI = "dedicated=pci:NoSchedule"


def everything():
    return {model.__name__: list(model.objects.values()) for model in apps.get_app_config("scheduling").get_models()}


def system(uid):
    return with_uid(namespace("kube-system"), uid)


def upload(*objects, name=""):
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(dump_text(*objects).encode()))
    return import_dump(dump, name)


def test_the_migration_matches_the_models(db):
    output = io.StringIO()
    call_command("makemigrations", "--check", "--dry-run", stdout=output)
    assert output.getvalue() == "No changes detected\n"


def test_an_unchanged_snapshot_adds_one_small_row(store):
    objects = [nodes("pay", 30, PCI), [pod(f"p{n}", on="pay-1") for n in range(100)]]
    store.list(objects)
    before = everything()
    store.list(objects)
    after = everything()
    assert len(repr(after["Snapshot"].pop())) < 1000
    assert {name for name in after if after[name] != before[name]} == {"StoredCluster"}


def test_what_a_change_writes_does_not_grow_with_the_cluster(db):
    def cost(size):
        store, rest = Recorder(f"of-{size}"), [nodes("pay", size, PCI), [pod(f"p{n}", PCI) for n in range(size)]]
        store.list(node("n1"), rest)
        with CaptureQueriesContext(connection) as queries:
            store.watch([node("n1", PCI), rest])
        return len(queries), len(store.stored.snapshots.get(number=2).body)

    assert cost(3) == cost(300)


def test_a_snapshot_is_stored_whole_or_not_at_all(store):
    store.list(node("n1"), deployment("web"))
    before = everything()
    with connection.cursor() as cursor:
        # Spans are written after the snapshot, its actions and its changes.
        cursor.execute(f"CREATE UNIQUE INDEX obstacle ON {TaintSpan._meta.db_table} (taint)")
        with pytest.raises(IntegrityError):
            store.list(node("n1", PCI), deployment("web"))
        assert everything() == before
        cursor.execute("DROP INDEX obstacle")
    store.list(node("n1", PCI), deployment("web"))
    assert store.changes() == [("n1", "added", PCI)]


def test_another_clusters_objects_are_refused(store):
    store.list(node("n1", PCI), system("one"))
    store.list(node("n1", PCI))
    before = everything()
    with pytest.raises(InputError, match="kube-system namespace has another UID"):
        store.list(node("n1"), system("two"))
    assert everything() == before


def test_an_upload_never_merges_into_a_live_cluster(db):
    live = Recorder("dump")
    live.list(node("n1", PCI), system("one"))
    with pytest.raises(InputError, match="taken by another cluster"):
        upload(node("n1"), system("one"), name="dump")
    assert upload(node("n1"), system("one")).name == "dump-2"
    assert (live.changes(), live.stored.snapshots.count()) == ([], 1)


def test_unnamed_dumps_share_a_history_only_if_they_are_of_one_cluster(db):
    dumps = [[node("n1"), system("one")], [node("n1"), system("two")], [node("n1", PCI), system("one")], [node("x")]]
    assert [upload(each).name for each in dumps] == ["dump", "dump-2", "dump", "dump-3"]


def test_names_that_differ_have_slugs_that_differ(db):
    names = ["prod", "Prod", "arn:aws:eks:eu:1:cluster/prod", "生产", "x" * 253]
    assert len({clusters.named(name, "live").slug for name in names} - {""}) == len(names)


def test_a_lease_has_one_holder_and_one_that_lost_it_cannot_write(store):
    store.list(node("n1"))
    rival = Lease(clusters.named("prod", "live"), "follower")
    assert not rival.acquire()
    store.lease.row.update(lease_until=START.replace(year=2000))
    assert rival.acquire()
    before = everything()
    with pytest.raises(LeaseLost):
        store.list(node("n1", PCI))
    with pytest.raises(LeaseLost):
        store.lease.lock()
    recording.record_failure(store.lease, "Too late.")
    assert everything() == before


def test_only_a_healthy_followers_word_stands_in_for_a_list(db):
    follower, lister = Recorder("followed", "follower"), Recorder("listed")
    follower.list(node("n1"))
    lister.list(node("n1"))
    assert recording.confirm(follower.stored, START).head == 2
    assert recording.confirm(lister.stored, START) is None
    assert recording.confirm(follower.stored, second(1)) is None
    recording.record_failure(follower.lease, "Down.")
    assert recording.confirm(follower.stored, START) is None


def test_a_cleared_cluster_starts_again(store):
    store.list(node("n1", PCI), system("one"))
    clusters.clear(store.stored)
    assert not Snapshot.objects.exists()
    store.list(node("n2"), system("two"))
    assert (store.changes(), states.newest_state(StoredCluster.objects.get()).names) == ([], ["n2"])
