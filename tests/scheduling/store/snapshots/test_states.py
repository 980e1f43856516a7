import random
from datetime import timedelta

import pytest

from scheduling.engine.workloads.grouping import workloads
from scheduling.models import Action, Snapshot
from scheduling.store import recording, retention
from scheduling.store.snapshots import states
from tests.scheduling.store.recorder import START, second
from tests.support.builders import DAY, claim, cluster, deployment, node, pod, with_pods

PCI = "dedicated=pci:NoSchedule"


def edit(rng, world):
    number = rng.randrange(6)
    kind, made = rng.choice(
        [
            ("node", node(f"n{number}", *rng.sample([PCI, "a:NoExecute"], rng.randrange(3)), pool=rng.choice("ab"))),
            ("pod", pod(f"p{number}", on=rng.choice([None, "n1", "n2"]), cpu=rng.choice("12"))),
            ("deployment", deployment(f"d{number}", cpu=rng.choice("12"))),
            ("claim", claim(f"c{number}", size=rng.choice(["1Gi", "2Gi"]))),
        ]
    )
    world[kind, number] = made if rng.random() < 0.7 else []
    return [node("always"), *world.values()]


def contents(state):
    observed = {name: table for name, table in state.objects.tables() if name != "last_nodes"}
    return observed, state.facts, state.names, state.pods_by_node, {n: u for n, u in state.used.items() if u}


@pytest.mark.parametrize("seed", range(4))
def test_any_past_snapshot_is_rebuilt_as_it_was_stored(store, seed, monkeypatch):
    monkeypatch.setattr(recording, "_LEAST_COST_FOR_A_WHOLE_SNAPSHOT", 100)
    rng, world, truth = random.Random(seed), {}, {}
    for number in range(1, 41):
        seen = [edit(rng, world) for _ in range(rng.randrange(4))]
        objects = [node("always"), *world.values()]
        if seen and number > 1 and rng.random() < 0.5:
            store.watch(*seen)
        else:
            store.list(objects)
        truth[number] = contents(cluster(objects))

    def check(cold):
        snapshots = list(store.stored.snapshots.all())
        states.forget_unused(for_seconds=0)
        for snapshot in rng.sample(snapshots, len(snapshots)):
            if cold:
                states.forget_unused(for_seconds=0)
            assert contents(states.state_of(store.stored, snapshot.number, snapshot.state)) == truth[snapshot.number]
            nodes = truth[snapshot.number][0]["nodes"].values()
            assert sorted(states.spans_at(store.stored, snapshot.taken_at).values_list("node", "taint")) == sorted(
                (each.name, str(taint)) for each in nodes for taint in each.taints
            )

    assert Snapshot.objects.filter(is_whole=True).count() > 1
    for oldest in (1, *sorted(rng.sample(range(2, 40), 2)), 40):
        retention.prune(store.stored, Snapshot.objects.get(number=oldest).taken_at + timedelta(days=14))
        assert sorted(Snapshot.objects.values_list("number", flat=True)) == list(range(oldest, 41))
        check(cold=True)
        check(cold=False)


def past(store, number):
    return states.state_of(store.stored, number, number)


def test_a_past_state_shares_objects_and_answers_with_the_newest(store):
    web = with_pods(deployment("web"), "a", "b")
    store.list(node("a"), node("b"), web)
    store.list(node("a", PCI), node("b"), web)
    newest = states.newest_state(store.stored)
    by_key = workloads(newest)
    first = past(store, 1)
    assert not first.objects.nodes["a"].taints
    assert first.objects.nodes["b"] is newest.objects.nodes["b"]
    assert workloads(first) is by_key


def test_a_past_state_has_its_own_facts(store):
    store.list(node("a"), version="v1.33.1", unknown={"NodePool": "forbidden"})
    store.list(node("a"), version="v1.34.3")
    assert (past(store, 1).version, past(store, 1).facts.unknown) == ((1, 33, 1), {"NodePool": "forbidden"})


def test_stepping_back_seldom_reads_the_whole_snapshot_and_keeps_the_newest(store, monkeypatch):
    for number in range(1, 31):
        store.list(node(f"n{number}"))
    reads, delta_from = [], states.delta_from
    monkeypatch.setattr(states, "delta_from", lambda *arguments: reads.append(1) or delta_from(*arguments))
    for number in range(29, 0, -1):
        assert past(store, number).names == [f"n{number}"]
    assert len(reads) == 4
    held = states.cache.held(store.stored.lineage)
    assert (len(held), max(held)) == (6, 30)


def test_a_snapshot_that_is_being_pruned_is_missing_and_not_some_earlier_one(store):
    for name in "abc":
        store.list(node(name))
    Snapshot.objects.filter(number=2).delete()
    with pytest.raises(Snapshot.DoesNotExist):
        states.state_of(store.stored, 2, 2)


def test_the_snapshot_in_force_at_a_time(store):
    for name in "ab":
        store.list(node(name))
    assert states.snapshot_at(store.stored, second(-1)) is None
    assert [states.snapshot_at(store.stored, second(at)).number for at in (0, 59, 60, DAY)] == [1, 1, 2, 2]


def test_history_is_kept_for_400_days_and_a_standing_taint_for_as_long_as_it_stands(store):
    store.list(node("a", pool="p"), node("b", "old:NoSchedule", pool="p"), deployment("web"))
    store.list(node("a", PCI, pool="p"), node("b", "old:NoSchedule", pool="p"), deployment("web"), after=DAY)
    store.list(node("a", PCI, pool="p"), node("b", pool="p"), deployment("web"))
    retention.prune(store.stored, START + timedelta(days=400))
    assert [len(rows) for rows in (store.changes(), store.gaps(), store.consequences(), store.spans())] == [2, 1, 2, 4]
    retention.prune(store.stored, START + timedelta(days=402))
    assert store.changes() == store.gaps() == store.consequences() == list(Action.objects.all()) == []
    assert store.spans() == {("p", "a", second(DAY), None), ("p", "", second(DAY), None)}
    assert states.newest_state(store.stored).names == ["a", "b"]


def test_both_periods_are_settings(store, settings):
    settings.PODFIT_SNAPSHOT_DAYS, settings.PODFIT_HISTORY_DAYS = 1, 2
    store.list(node("a"))
    store.list(node("a", PCI))
    retention.prune(store.stored, second(DAY + 61))
    assert (Snapshot.objects.count(), len(store.changes())) == (1, 1)
    retention.prune(store.stored, second(2 * DAY + 61))
    assert store.changes() == []
