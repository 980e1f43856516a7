from datetime import timedelta

from scheduling.models import Action, Consequence, Snapshot
from scheduling.store import retention
from scheduling.store.history import queries
from scheduling.store.history.records import Harm
from scheduling.store.snapshots import assessments
from tests.scheduling.store.recorder import evicted, second, with_uid
from tests.support.builders import deployment, node, nodes, pod, with_pods

PCI, DRAIN = "dedicated=pci:NoSchedule", "drain=now:NoExecute"
CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
WEB = "Deployment/default/web"
LONE = "Pod/default/lone"


def test_workloads_lose_and_gain_nodes(store):
    apps = [deployment("web"), deployment("tolerant", PCI)]
    store.list(nodes("pay", 2), node("n1"), apps)
    store.list(nodes("pay", 2, PCI), node("n1"), apps)
    store.list(nodes("pay", 2), node("n1"), apps)
    assert list(Action.objects.order_by("at").values_list("shifts", "shift_count")) == [
        ({WEB: [3, 1]}, 1),
        ({WEB: [1, 3]}, 1),
    ]
    assert store.consequences() == []


def test_stranded_node_by_node_and_then_unblocked(store):
    web, plain, tainted = deployment("web"), nodes("pay", 3), nodes("pay", 3, PCI)
    store.list(plain, web)
    for done in (1, 2, 3):
        store.watch([tainted[:done], plain[done:], web])
    store.watch([plain[:1], tainted[1:], web])
    assert store.consequences() == [("stranded", WEB, PCI), ("unblocked", WEB, PCI)]
    assert list(Consequence.objects.order_by("pk").values_list("fitted", flat=True)) == [3, 1]


def test_what_else_changed_in_the_snapshot_is_not_blamed_on_the_taint(store):
    store.list(node("n1"), deployment("web"))
    store.list(node("n1", PCI), deployment("web", pool="none"))
    assert (store.consequences(), Action.objects.get().shifts) == ([], {})


def test_a_node_that_joins_with_a_taint_strands_nobody(store):
    store.list(node("small"), deployment("web", cpu="8"))
    store.list(node("small"), node("large", PCI, cpu="16"), deployment("web", cpu="8"))
    assert (store.changes(), store.consequences()) == ([("large", "added", PCI)], [])


def test_a_lost_taint_opens_its_node(store):
    store.list(with_uid(node("n1", PCI), "1"), deployment("web"))
    store.list(with_uid(node("n1"), "2"), deployment("web"))
    assert store.consequences() == [("unblocked", WEB, PCI)]


def test_a_cordon_strands_although_its_taint_comes_a_snapshot_later(store):
    store.list(node("n1"), deployment("web"))
    store.watch([node("n1", unschedulable=True), deployment("web")])
    store.watch([node("n1", CORDON, unschedulable=True), deployment("web")])
    assert store.consequences() == [("stranded", WEB, CORDON)]


def evictions():
    rows = Consequence.objects.filter(kind="evicted").order_by("pk")
    return list(rows.values_list("pod", "workload", "action__taint", "confirmed"))


def test_an_eviction_is_tied_to_its_taint_once(store):
    *owners, web = with_pods(deployment("web"), "n1")
    store.list(node("n1"), owners, web)
    store.watch([node("n1", PCI, DRAIN), owners, web])
    store.watch([node("n1", PCI, DRAIN), owners, evicted(web)])
    store.list(node("n1", PCI, DRAIN), owners, evicted(web))
    store.watch([node("n1", PCI, DRAIN), owners])
    assert evictions() == [("web-0", WEB, DRAIN, True)]


def test_the_taint_may_be_gone_before_the_eviction_is_seen(store):
    lone = pod("lone", on="n1")
    store.list(node("n1"), lone)
    store.watch([node("n1", DRAIN), lone], [node("n1"), lone])
    store.watch([node("n1"), evicted(lone)], after=5)
    assert evictions() == [("lone", LONE, DRAIN, True)]


def test_the_eviction_may_be_seen_before_the_taint(store):
    lone = pod("lone", on="n1")
    store.list(node("n1"), lone)
    store.watch([node("n1"), evicted(lone)], [node("n1")])
    store.watch([node("n1", DRAIN)])
    store.watch([node("n1")])
    assert evictions() == [("lone", LONE, DRAIN, True)]


def test_a_much_later_taint_is_not_blamed(store):
    lone = pod("lone", on="n1")
    store.list(node("n1"), lone)
    store.watch([node("n1"), evicted(lone)])
    store.watch([node("n1", DRAIN)], after=60)
    assert evictions() == []


def test_of_two_taints_the_one_that_is_not_tolerated_is_blamed(store):
    lone = pod("lone", "slow:NoExecute:300", on="n1")
    store.list(node("n1"), lone)
    store.watch([node("n1", "slow:NoExecute"), lone], [node("n1", "slow:NoExecute", DRAIN), evicted(lone)])
    assert evictions() == [("lone", LONE, DRAIN, True)]


def test_a_pod_that_came_and_was_evicted_between_lists(store):
    store.list(node("n1"))
    store.list(node("n1", DRAIN), evicted(pod("lone", on="n1")))
    assert evictions() == [("lone", LONE, DRAIN, True)]


def test_a_pod_that_vanishes_between_lists_counts_only_if_it_was_due(store):
    store.list(
        node("n1"), pod("lone", on="n1"), pod("patient", "drain:NoExecute:300", on="n1"), pod("any", "*", on="n1")
    )
    store.list(node("n1", DRAIN))
    assert evictions() == [("lone", LONE, DRAIN, False)]
    assert Consequence.objects.values_list("after", "at").get(kind="evicted") == (second(0), second(60))


def test_a_pod_that_a_partial_dump_leaves_out_is_not_gone(store):
    store.list(node("n1"), pod("lone", on="n1"))
    store.list(node("n1", DRAIN), partial_pods="the dump has no pods")
    assert evictions() == []


def test_a_pod_that_comes_back_under_its_name_left_once(store):
    store.list(node("n1"), pod("lone", on="n1"))
    store.watch([node("n1", DRAIN)], [node("n1", DRAIN), pod("lone", age=0)])
    assert len(evictions()) == 1


def test_consequences_outlive_the_pods_detail(store):
    lone = pod("lone", on="n1")
    store.list(node("n1"), lone, deployment("web"))
    store.watch([node("n1", DRAIN), evicted(lone), deployment("web")])
    store.list(node("n1", DRAIN))
    before = store.consequences()
    retention.prune(store.stored, second(0) + timedelta(days=399))
    assert Snapshot.objects.count() == 1
    assert store.consequences() == before
    assert {("stranded", WEB, DRAIN), ("evicted", LONE, DRAIN)} <= set(before)
    assert Action.objects.get().shifts[WEB] == [1, 0]


def test_of_two_taints_that_come_together_the_tolerated_one_is_not_blamed(store):
    store.list(node("n1"), deployment("web", "gpu"))
    store.list(node("n1", PCI, "gpu=true:NoSchedule"), deployment("web", "gpu"))
    store.list(node("n1"), deployment("web", "gpu"))
    assert store.consequences() == [("stranded", WEB, PCI), ("unblocked", WEB, PCI)]


def test_an_eviction_is_tied_to_its_taint_after_the_node_changes_pool(store):
    patient = pod("lone", f"{DRAIN}:300", on="n1")
    store.list(node("n1", pool="a"), patient)
    store.watch([node("n1", DRAIN, pool="a"), patient])
    store.watch([node("n1", DRAIN, pool="b"), patient], after=100)
    store.watch([node("n1", DRAIN, pool="b"), evicted(patient)], after=200)
    assert Consequence.objects.get().action == Action.objects.get()
    assert store.spans() == {
        ("b", "n1", second(1), None),
        ("a", "", second(1), second(101)),
        ("b", "", second(101), None),
    }
    assert [*map(queries.harm_record, queries.consequences(store.stored, queries.Filters()))] == [
        Harm(Action.objects.get().pk, "evicted", "default/lone", DRAIN, "2027-01-15T08:05:01.000Z")
    ]


def test_a_start_up_taint_that_was_already_there_is_as_old_as_its_node(store):
    store.list(node("n1", "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule", age=30 * 86400))
    [finding] = assessments.newest_assessment(store.stored).findings
    assert "30 days, going by the node's age" in finding.text
