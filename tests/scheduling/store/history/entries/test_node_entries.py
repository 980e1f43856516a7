from scheduling.models import Action, Entry, Impact
from scheduling.store.history import timeline
from tests.scheduling.store.history.entries.reading import WEB, impacts, seconds, told, web
from tests.support import builders as b

CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
SPARE = b.node("spare", pool="general")
SSD = {"disk": "ssd"}
ON_SSD = web(on=["fast-1"], selector=SSD)


def fast(*taints, labels=SSD, how_many=1, **more):
    return b.nodes("fast", how_many, *taints, labels=labels, **more)


def test_a_label_is_told_of_only_where_a_workload_selects_on_it(store):
    store.list(SPARE, fast(labels=SSD | {"team": "a"}, how_many=3), ON_SSD)
    store.list(SPARE, fast(labels={"team": "b"}, how_many=3), ON_SSD)
    store.list(SPARE, fast(how_many=3), ON_SSD)
    assert told(store) == [
        "the label disk=ssd was removed from 3 nodes of pool fast",
        "the label disk=ssd was added to 3 nodes of pool fast",
    ]
    assert impacts(store) == [("label", "stranded", WEB, 3), ("label", "unblocked", WEB, 3)]


def test_a_label_is_not_blamed_for_what_a_taint_did(store):
    store.list(SPARE, fast(), ON_SSD)
    store.list(SPARE, fast("new:NoSchedule", labels={}), ON_SSD)
    assert (len(told(store)), impacts(store)) == (1, [])


def test_a_drain_is_one_cordon_with_the_pods_that_left(store):
    agent = b.with_pods(b.daemon_set("agent"), "fast-1")
    store.list(SPARE, fast(), ON_SSD, agent)
    cordoned = [SPARE, fast(unschedulable=True), ON_SSD, agent]
    store.watch(cordoned, [SPARE, fast(CORDON, unschedulable=True), ON_SSD, agent])
    store.watch([SPARE, fast(CORDON, unschedulable=True), ON_SSD[:2], agent])
    store.watch([SPARE, fast(CORDON), ON_SSD[:2], agent], [SPARE, fast(), ON_SSD[:2], agent])
    assert told(store) == ["node fast-1 of pool fast was cordoned", "node fast-1 of pool fast was uncordoned"]
    assert [seconds(entry.at) for entry in Entry.objects.order_by("at")] == [1, 4]
    assert impacts(store) == [
        ("cordon", "stranded", WEB, 1),
        ("cordon", "displaced", "default/web-0", 0),
        ("uncordon", "unblocked", WEB, 1),
    ]
    assert Action.objects.count() == 2
    assert not timeline.without_cordons_told_twice(Action.objects.all())


def test_a_cordons_taint_with_no_entry_beside_it_is_still_told(store):
    store.list(SPARE, fast())
    store.watch([SPARE, fast(CORDON, unschedulable=True)], [SPARE, fast("other:NoSchedule")])
    assert told(store) == []
    assert timeline.without_cordons_told_twice(Action.objects.all()).count() == 3


def test_a_node_that_is_cordoned_again_has_a_new_entry(store):
    for unschedulable in (False, True, False, True):
        store.list(fast(unschedulable=unschedulable))
    assert [entry.kind for entry in Entry.objects.order_by("at")] == ["cordon", "uncordon", "cordon"]


def test_hours_of_autoscaling_are_an_entry_for_each_pool(store):
    for turn in range(25):
        nodes = [b.node(f"{pool}-{number}", pool=pool) for pool in "ab" for number in range(turn, turn + 3)]
        store.list(nodes, after=10 * b.MINUTE)
    assert told(store) == [f"24 nodes joined pool {pool}, and 24 left" for pool in "ab"]
    selection = timeline.Selection(node="b-7", since=store.now)
    assert not timeline.entries(store.stored, selection, None)
    assert timeline.entries(store.stored, timeline.Selection(node="b-7"), None).get().pools == ["b"]


def test_a_lost_node_that_strands_stands_apart_from_its_pools_scaling(store):
    plain, newer = b.node("fast-9", pool="fast"), b.node("fast-8", pool="fast", labels=SSD)
    idle = b.cron_job("idle", selector=SSD)
    store.list(fast(), ON_SSD, idle)
    store.list(fast(), plain, ON_SSD, idle)
    store.list(plain, ON_SSD, idle)
    store.list(plain, newer, web(on=["fast-8"], selector=SSD), idle)
    assert told(store) == [f"node fast-{each} pool fast" for each in ("9 joined", "1 left", "8 joined")]
    assert impacts(store) == [
        ("nodes", "stranded", WEB, 1),
        ("nodes", "displaced", "default/web-0", 0),
        ("nodes", "unblocked", WEB, 1),
    ]


def test_a_new_node_gets_the_credit_once_it_has_started_and_its_late_labels_are_no_news(store):
    waiting = web(on=[None], selector=SSD)
    store.list(SPARE, waiting)
    starting = {"conditions": {"Ready": "False"}}
    store.list(SPARE, fast("node.kubernetes.io/not-ready:NoSchedule", labels={}, **starting), waiting)
    store.list(SPARE, fast(), waiting)
    assert told(store) == ["node fast-1 joined pool fast"]
    assert impacts(store) == [("nodes", "unblocked", WEB, 1)]


def test_what_fits_again_for_another_reason_is_no_longer_held_against_the_entry(store):
    store.list(SPARE, fast(), ON_SSD)
    store.list(SPARE, fast(labels={}), ON_SSD)
    assert timeline.standing_impact(store.stored, WEB, store.now).entry.label == "disk"
    store.list(SPARE, fast(labels={}))
    assert timeline.standing_impact(store.stored, WEB, store.now) is None


MARKED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]}
VICTIM = {"on": "spare", "namespace": "batch", "owner": "Job/crunch"}


def urgent(on=None, nominated=None):
    status = {"nominatedNodeName": nominated} if nominated else None
    return b.pod("api-0", on=on, namespace="shop", owner="StatefulSet/api", priority=100, status=status)


def test_a_victim_that_is_marked_and_gone_within_a_snapshot_is_tied_to_who_took_its_place(store):
    store.list(SPARE, b.pod("crunch-0", **VICTIM))
    bystander = b.pod("bystander", on="spare", priority=500)
    store.watch(
        [SPARE, b.pod("crunch-0", status=MARKED, **VICTIM), urgent()],
        [SPARE, urgent(nominated="spare")],
        [SPARE, urgent("spare"), bystander],
    )
    assert told(store) == ["StatefulSet/shop/api preempted pods on node spare of pool general"]
    assert [(row.subject, row.by_pod) for row in Impact.objects.all()] == [("batch/crunch-0", "api-0")]

    def seen_from(*namespaces):
        page = timeline.redacted(timeline.entries(store.stored, timeline.Selection(), namespaces), namespaces)
        by_entry = timeline.impacts_of(page, namespaces)
        return [(entry.workload, [(row.pod, row.by_pod) for row in by_entry[entry.pk]]) for entry in page]

    assert seen_from("batch") == [("", [("crunch-0", "")])]
    assert seen_from("shop") == [("StatefulSet/shop/api", [])]
    assert seen_from("other") == []


def test_a_preemptor_that_is_nominated_a_snapshot_later_is_filled_in(store):
    marked = b.pod("crunch-0", status=MARKED, **VICTIM)
    store.list(SPARE, b.pod("crunch-0", **VICTIM))
    store.watch([SPARE, marked, urgent()])
    assert told(store) == ["another workload preempted pods on node spare of pool general"]
    store.watch([SPARE, marked, urgent(nominated="spare")])
    assert told(store) == ["StatefulSet/shop/api preempted pods on node spare of pool general"]
    assert [(row.by_pod, seconds(row.at)) for row in Impact.objects.all()] == [("api-0", 1)]


def test_a_poll_that_misses_the_victims_mark_has_the_schedulers_event(store):
    said = b.event("crunch-0", "Preempted", "Preempted by pod 1 on node spare", "batch", source="default-scheduler")
    store.list(SPARE, b.pod("crunch-0", **VICTIM), b.pod("crunch-1", **VICTIM))
    store.list(SPARE, urgent("spare"), said)
    store.list(SPARE, urgent("spare"), said, b.pod("other"))
    assert [(row.subject, row.by_pod) for row in Impact.objects.all()] == [("batch/crunch-0", "api-0")]
