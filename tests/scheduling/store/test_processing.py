import random
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection

from scheduling.models import Action, Consequence, Entry, Notification, Report, Snapshot, StoredCluster, Unprocessed
from scheduling.store import codec, processing, recording, retention
from scheduling.store.history.writer import HistoryMemory
from scheduling.store.lease import LeaseLost, ProcessingLease
from scheduling.store.snapshots import assessments, queue, states
from tests.scheduling.store.recorder import START, Recorder, evicted, second
from tests.support.builders import DAY, deployment, node, pod

PCI, DRAIN = "dedicated=pci:NoSchedule", "drain=now:NoExecute"
WEB = "Deployment/default/web"


@pytest.fixture
def follower(db):
    """Its first snapshot is processed, and no later one is."""
    store = Recorder(role="follower", defer=True)
    store.list(node("n1"), node("n2"), deployment("web"))
    processing.catch_up(store.stored)
    return store


def unprocessed_counts():
    return list(Action.objects.order_by("pk").values_list("unprocessed_count", flat=True))


def batch_numbers(store):
    return [row.number for row in queue.next_batch(StoredCluster.objects.get(pk=store.stored.pk))]


def test_the_follower_stores_the_change_and_judges_nothing(follower, monkeypatch, settings):
    settings.PODFIT_WEBHOOK_URL = "http://127.0.0.1:1/"
    with monkeypatch.context() as patch:
        patch.setattr(assessments, "assess", lambda *_: pytest.fail("The follower assessed."))
        follower.watch([node("n1", PCI), node("n2", PCI), deployment("web")])
    assert (len(follower.changes()), follower.consequences(), unprocessed_counts()) == (2, [], [2])
    assert (follower.stored.unprocessed_since, Notification.objects.count()) == (follower.now, 0)
    for _ in range(2):
        stored = processing.catch_up(follower.stored)
        assert (follower.consequences(), unprocessed_counts()) == ([("stranded", WEB, PCI)], [0])
        assert (stored.processed, stored.unprocessed_since, Notification.objects.count()) == (2, None, 1)


def test_a_backlog_blames_no_taint_for_what_changed_later(follower):
    follower.watch([node("n1", PCI), node("n2"), deployment("web")])
    follower.watch([node("n1", PCI), deployment("web")])
    processing.catch_up(follower.stored)
    assert (follower.consequences(), Action.objects.get().shifts) == ([], {WEB: [2, 1]})


def test_a_pod_that_went_is_not_laid_to_a_taint_that_a_later_list_found(db):
    store = Recorder(defer=True)
    store.list(node("n1"), pod("app", on="n1"))
    store.list(node("n1"))
    store.list(node("n1", DRAIN))
    processing.catch_up(store.stored)
    assert store.consequences() == []


def random_story(rng):
    world = {}
    for _ in range(25):
        name = f"n{rng.randrange(3)}"
        app = pod(f"p{rng.randrange(4)}", on=name)
        key, made = rng.choice(
            [
                (name, node(name, *rng.sample([PCI, DRAIN], rng.randrange(3)))),
                (name, node(name, *rng.sample([PCI, DRAIN], rng.randrange(3)))),
                (app["metadata"]["name"], rng.choice([app, evicted(app)])),
                ("web", deployment("web", *rng.sample([PCI], rng.randrange(2)))),
            ]
        )
        world[key] = made if rng.random() < 0.85 else []
        yield [node("small", cpu="1m"), *world.values()], rng.choice([61, 200])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_backlog_gives_what_processing_each_snapshot_at_once_gives(db, seed):
    def outcome(store):
        for objects, seconds in random_story(random.Random(seed)):
            store.watch(objects, after=seconds)
        stored = processing.catch_up(store.stored)
        return [
            list(model.objects.filter(cluster=stored).order_by("pk").values_list(*columns))
            for model, *columns in (
                (Consequence, "kind", "workload", "taint", "at", "fitted", "action__at"),
                (Action, "change", "taint", "at", "shifts", "unprocessed_count"),
                (Entry, "kind", "at", "workload"),
                (Report, "digest"),
            )
        ]

    at_once = outcome(Recorder("at-once"))
    assert all(at_once)
    assert outcome(Recorder("late", defer=True)) == at_once


def test_routine_snapshots_are_taken_together_up_to_the_first_change_or_an_interval(follower):
    cluster = [node("n1"), node("n2"), deployment("web")]
    for number in range(5):
        follower.watch([cluster, pod(f"p{number}", on="n1")], after=25)
    follower.watch([node("n1", PCI), cluster[1:]])
    follower.watch([node("n1", PCI), cluster[1:], pod("late", on="n2")])
    assert batch_numbers(follower) == [2, 3, 4]
    Unprocessed.objects.filter(number__lte=4).delete()
    assert batch_numbers(follower) == [5, 6]


def test_changes_that_come_faster_than_they_can_be_processed_are_taken_together(follower):
    for number in range(6):
        follower.watch([node("n1", f"a={number}:NoSchedule"), node("n2"), deployment("web")])
    assert batch_numbers(follower) == [2]
    StoredCluster.objects.update(processing_seconds=2)
    assert batch_numbers(follower) == [2, 3, 4, 5]
    processing.catch_up(follower.stored)
    assert set(unprocessed_counts()) == {0}


def test_the_cursor_and_the_rows_move_together_or_not_at_all(follower):
    follower.watch([node("n1", PCI), node("n2", PCI), deployment("web")])
    with connection.cursor() as cursor:
        # The cursor is moved last.
        cursor.execute("CREATE UNIQUE INDEX obstacle ON scheduling_storedcluster (processed)")
        StoredCluster.objects.create(name="other", slug="other", processed=2)
        with pytest.raises(IntegrityError):
            processing.catch_up(follower.stored)
        assert (follower.consequences(), unprocessed_counts(), batch_numbers(follower)) == ([], [2], [2])
        StoredCluster.objects.filter(name="other").delete()
    processing.catch_up(follower.stored)
    assert follower.consequences() == [("stranded", WEB, PCI)]


def test_one_worker_at_a_time_and_one_that_was_replaced_writes_nothing(follower, monkeypatch):
    follower.watch([node("n1", PCI), node("n2", PCI), deployment("web")])
    assess = assessments.assess_at

    def be_overtaken(*arguments):
        monkeypatch.undo()
        assert processing.take_turn(StoredCluster.objects.get()) is False
        assert follower.consequences() == []
        StoredCluster.objects.update(processor_until=START.replace(year=2000))
        processing.take_turn(StoredCluster.objects.get())
        return assess(*arguments)

    monkeypatch.setattr(assessments, "assess_at", be_overtaken)
    with pytest.raises(LeaseLost):
        processing.take_turn(follower.stored)
    assert follower.consequences() == [("stranded", WEB, PCI)]
    assert ProcessingLease(follower.stored).acquire()


def test_a_snapshot_that_cannot_be_processed_holds_up_no_later_one(follower, monkeypatch):
    follower.watch([node("n1", PCI), node("n2"), deployment("web", DRAIN)])
    with monkeypatch.context() as patch:
        patch.setattr(assessments, "assess", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            processing.take_turn(follower.stored)
    assert StoredCluster.objects.get().unprocessed_since == follower.now
    follower.watch([node("n1", PCI), node("n2", "b:NoSchedule"), deployment("web", DRAIN)])
    assert processing.catch_up(follower.stored).unprocessed_since is None
    assert (unprocessed_counts(), follower.consequences()) == ([1, 0], [("stranded", WEB, "b:NoSchedule")])
    assert Entry.objects.get().workload == WEB


def test_the_periodic_snapshot_of_a_followed_cluster_is_audited_by_whoever_processes_it(follower, monkeypatch):
    follower.watch([node("n1", "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"), node("n2")])
    assert assessments.newest_assessment(processing.catch_up(follower.stored)).findings == []
    monkeypatch.setattr(recording.timezone, "now", lambda: second(DAY))
    stored = processing.catch_up(recording.confirm(follower.stored, START))
    assert [finding.id for finding in assessments.newest_assessment(stored).findings] == ["stuck-taint"]


def test_retention_spares_what_is_not_processed(follower):
    follower.watch([node("n1", PCI), node("n2", PCI), deployment("web")], after=DAY)
    follower.watch([node("n1", PCI), deployment("web")], after=DAY)
    much_later = START + timedelta(days=1000)
    retention.prune(follower.stored, much_later)
    assert (Snapshot.objects.count(), len(follower.changes())) == (3, 2)
    states.forget_unused(for_seconds=0)
    stored = processing.catch_up(follower.stored)
    assert follower.consequences() == [("stranded", WEB, PCI)]
    retention.prune(stored, much_later)
    assert (Snapshot.objects.count(), follower.changes()) == (1, [])


def test_a_workload_that_the_release_saw_stranded_is_seen_to_recover(follower):
    Report.objects.update(loose_ends=None, memory=codec.encode(HistoryMemory(stranded=[WEB])))
    for count in (1, 2):
        follower.watch([node("n1"), node("n2"), deployment("web"), pod(f"p{count}", on="n1")])
        processing.catch_up(follower.stored)
    assert follower.consequences() == [("unblocked", WEB, "")]


def test_a_worker_reads_only_what_changed_and_lets_go_of_an_unused_cluster(follower, monkeypatch):
    decoded, decode = [], states.decode_delta
    monkeypatch.setattr(states, "decode_delta", lambda body: decoded.append(delta := decode(body)) or delta)
    for number in range(4):
        follower.watch([node("n1", f"a={number}:NoSchedule"), node("n2"), deployment("web")])
    processing.catch_up(follower.stored)
    assert [list(delta.put.nodes) for delta in decoded] == [["n1"]] * 3
    assert list(states.cache.held(follower.stored.lineage)) == [5]
    states.forget_unused(for_seconds=60)
    assert states.cache.held(follower.stored.lineage)
    states.forget_unused(for_seconds=0)
    assert not states.cache.held(follower.stored.lineage)
