import pytest

from scheduling.models import Action, TaintChange, TaintSpan
from scheduling.store import recording
from tests.scheduling.store.recorder import START, Recorder, second, with_uid
from tests.support.builders import HOUR, cluster, node, nodes, pod

PCI, OTHER = "dedicated=pci:NoSchedule", "dedicated=other:NoExecute"


def test_the_first_snapshots_taints_were_already_there(store):
    store.list(node("n1", PCI))
    assert store.changes() == store.gaps() == []
    assert set(TaintSpan.objects.values_list("start", "earliest_start")) == {(START, None)}


def test_added_changed_and_removed(store):
    for taints in ((), (PCI,), (OTHER,), ()):
        store.list(node("n1", *taints))
    assert list(TaintChange.objects.order_by("at").values_list("change", "taint", "previous")) == [
        ("added", PCI, ""),
        ("changed", OTHER, PCI),
        ("removed", OTHER, ""),
    ]


def test_a_loss_is_remembered_across_snapshots_until_the_node_is_ready(store):
    store.list(with_uid(node("n1", PCI), "old"))
    store.list(node("other"))
    store.list(with_uid(node("n1", conditions={"Ready": "False"}), "new"))
    assert store.changes() == []
    store.list(with_uid(node("n1"), "new"))
    assert list(TaintChange.objects.values_list("change", "taint", "node_uid")) == [("lost", PCI, "new")]


@pytest.mark.parametrize("pool", ["web", "fresh", None])
def test_a_start_up_taint_that_the_catalogue_lacks_leaves_no_entry(store, pool):
    old = [node(f"old-{n}", pool="web") for n in (1, 2)]
    starting = [node(f"new-{n}", "acme.io/warming:NoSchedule", pool=pool) for n in range(9)]
    started = [node(f"new-{n}", pool=pool) for n in range(9)]
    store.list(old)
    for joined in range(1, 9):
        store.watch([old, starting[:joined]])
    for done in range(1, 9):
        store.watch([old, started[:done], starting[done:8]], after=20)
    assert store.actions() == []
    store.watch([old, started[:8], starting[8:]])
    assert store.actions() == []


def test_a_start_up_taint_that_stays_is_reported_though_it_went_from_an_earlier_node(store):
    hold = "hold=true:NoSchedule"
    store.list(nodes("web", 1))
    store.watch([nodes("web", 1), node("web-2", hold, pool="web")], nodes("web", 2))
    stuck = [nodes("web", 2), node("web-3", hold, pool="web")]
    store.watch(stuck)
    joined_at = store.now
    assert store.changes() == []
    store.watch([stuck, pod("any")], after=HOUR)
    store.watch(stuck, after=HOUR)
    assert store.changes() == [("web-3", "added", hold)]
    assert TaintChange.objects.get().after == joined_at


def test_a_taint_that_a_node_joined_with_and_kept_for_long_is_no_start_up_taint(store):
    hold = "hold=true:NoSchedule"
    store.list(node("n1"))
    store.watch([node("n1"), node("n2", hold), node("n3", hold)])
    store.watch([node("n1"), node("n2"), node("n3", hold)])
    store.watch([node("n1"), node("n2"), node("n3")], after=HOUR)
    assert store.changes() == [("n3", "added", hold), ("n3", "removed", hold)]
    assert store.actions() == [("added", hold, 1, 1), ("removed", hold, 1, 1)]


def test_the_last_list_writer_is_the_manager_of_the_taints(store):
    tainted = node("n1", PCI)
    tainted["metadata"]["managedFields"] = [
        {"manager": "kubectl-taint", "time": "2027-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:taints": {}}}},
        {"manager": "kubelet", "time": "2027-01-02T00:00:00Z", "fieldsV1": {"f:status": {}}},
    ]
    store.list(node("n1"))
    store.list(tainted)
    assert TaintChange.objects.get().list_writer == "kubectl-taint"


def test_fifty_nodes_over_several_snapshots_are_one_action(store):
    plain, tainted = nodes("pay", 50), nodes("pay", 50, PCI)
    store.list(plain)
    for done in range(10, 51, 10):
        store.watch(tainted[:done] + plain[done:], after=5)
    assert store.actions() == [("added", PCI, 50, 50)]
    action = Action.objects.get()
    assert (action.at, action.last_at, action.pools, len(action.nodes)) == (second(5), second(25), ["pay"], 5)


def test_an_action_that_a_poll_cuts_in_two_is_one(store):
    store.list(node("a"), node("b"))
    store.list(node("a", PCI), node("b"))
    store.list(node("a", PCI), node("b", PCI))
    assert store.actions() == [("added", PCI, 2, 2)]


def test_what_is_found_after_a_gap_does_not_take_the_time_of_an_earlier_action(db):
    store = Recorder(role="follower")
    store.list(node("a"), node("b"), node("c"))
    store.watch([node("a", PCI), node("b"), node("c")])
    store.list(node("a", PCI), node("b", PCI), node("c", PCI), after=45)
    assert list(Action.objects.order_by("at").values_list("after", "at", "node_count")) == [
        (None, second(1), 1),
        (second(1), second(46), 2),
    ]


def test_the_same_change_minutes_later_is_another_action(store):
    store.list(node("a"), node("b"))
    store.watch([node("a", PCI), node("b")], [node("a", PCI), node("b", PCI)], after=120)
    assert store.actions() == [("added", PCI, 1, 1)] * 2


def test_flapping_is_folded_and_counted(store):
    store.list(node("n1"))
    for _ in range(20):
        store.watch([node("n1", PCI)], [node("n1")], after=60)
    assert store.actions() == [("added", PCI, 1, 1), ("removed", PCI, 1, 1), ("flapping", PCI, 1, 38)]
    assert len(store.changes()) == 40


def test_a_node_that_flaps_again_after_a_rest_is_counted_once(store):
    store.list(node("a"), node("b"))
    for flapping, resting in ["ab"] * 2 + ["ba"] * 10 + ["ab"] * 2:
        store.watch([node(flapping, PCI), node(resting)], [node(flapping), node(resting)], after=60)
    assert Action.objects.get(change="flapping").node_count == 2


def test_a_taint_whose_value_is_a_timestamp_flaps_too(store):
    store.list(node("n1"))
    for stamp in range(5):
        store.watch([node("n1", f"DeletionCandidateOfClusterAutoscaler={stamp}:PreferNoSchedule")], [node("n1")])
    assert store.actions()[2:] == [("flapping", "DeletionCandidateOfClusterAutoscaler:PreferNoSchedule", 1, 8)]


def test_a_listed_change_is_between_two_times_and_a_watched_one_is_not(store):
    store.list(node("n1"))
    store.list(node("n1", PCI))
    store.watch([node("n1")])
    assert list(TaintChange.objects.order_by("at").values_list("after", "at")) == [
        (START, second(60)),
        (None, second(61)),
    ]
    assert store.gaps() == []


def test_between_runs_from_the_start_of_one_list_to_the_end_of_the_next(store):
    for state, began in ((cluster(node("n1")), 0), (cluster(node("n1", PCI)), 60)):
        recording.record_listing(store.lease, state.objects, state.facts, second(began + 20), second(began))
    assert TaintChange.objects.values_list("after", "at").get() == (START, second(80))


def test_a_long_silence_is_a_gap(store):
    store.list(node("n1"))
    store.list(node("n1", PCI), after=HOUR)
    assert store.gaps() == [(START, second(HOUR))]


def test_a_failed_poll_leaves_a_gap(store):
    store.list(node("n1"))
    recording.record_failure(store.lease, "Down.")
    store.list(node("n1"), after=120)
    assert store.gaps() == [(START, second(120))]
    assert (store.stored.error, store.stored.failures) == ("", 1)


def test_a_list_that_takes_over_from_a_follower_leaves_a_gap(db):
    follower = Recorder(role="follower")
    follower.list(node("n1"))
    follower.lease.row.update(lease_until=None)
    lister = Recorder()
    lister.list(node("n1"))
    lister.list(node("n1"))
    assert lister.gaps() == [(START, second(60))]


def test_a_collector_whose_clock_is_behind_keeps_the_history_in_order(store):
    store.list(node("n1"))
    store.list(node("n1", PCI, pool="p"))
    store.list(node("n1", pool="p"), after=-30)
    assert set(TaintChange.objects.values_list("at", flat=True)) == {second(60)}
    assert {(start, end) for _, _, start, end in store.spans()} == {(second(60), second(60))}


def test_spans_on_nodes_and_pools(store):
    def pay(*taints):
        return [node(name, *each, pool="pay") for name, each in zip("ab", taints, strict=True)]

    store.list(pay([], []))
    store.watch(pay([PCI], []), pay([PCI], [PCI]))
    store.watch(pay([], [PCI]), pay([], []), pay([PCI], []))
    assert store.spans() == {
        ("pay", "a", second(1), second(3)),
        ("pay", "b", second(2), second(4)),
        ("pay", "", second(1), second(4)),
        ("pay", "a", second(5), None),
        ("pay", "", second(5), None),
    }


def test_replacing_a_node_ends_its_span_but_not_its_pools(store):
    for uid in "12":
        store.list(with_uid(node("a", PCI, pool="pay"), uid))
    assert store.spans() == {("pay", "a", START, second(60)), ("pay", "a", second(60), None), ("pay", "", START, None)}
    assert store.changes() == []
