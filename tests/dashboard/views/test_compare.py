from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.services.freshness import stamp
from scheduling.models import Action, Gap
from scheduling.store import retention
from tests.scheduling.store.recorder import Recorder, with_uid
from tests.support import builders as b
from tests.support import site
from tests.support.pages import filled_in, follow, words
from tests.support.site import TAINT


def ago(minutes):
    return stamp(timezone.now() - timedelta(minutes=minutes))


def before_and_after(client, **action):
    return follow(client, client.get(f"/c/prod/history/{Action.objects.get(**action).pk}/"), "Before and after")


def test_two_times_are_compared_by_taints_and_by_trouble(prod, owner):
    text = words(owner.get("/c/prod/compare/", {"since": stamp(prod.snapshots.get(number=1).taken_at)}))
    assert f"Taints added {TAINT} payments-1, payments-2 Workloads" in text
    assert "shop/checkout 2 → 0 nodes; no trouble → blocked" in text


def test_the_times_that_compare_filled_in_give_the_same_answer_within_one_second(owner):
    store = Recorder()
    store.list(b.node("n1"))
    for taints in ([], [TAINT], []):
        store.watch([b.node("n1", *taints)], after=0.2)
    first = before_and_after(owner, change="added")
    again = owner.get("/c/prod/compare/", filled_in(first, "since", "until"))
    assert f"Taints added {TAINT} n1" in words(again)


def test_the_oldest_time_that_compare_offers_can_be_compared(prod, owner):
    offered = filled_in(owner.get("/c/prod/compare/"), "since")
    assert f"Taints added {TAINT}" in words(owner.get("/c/prod/compare/", offered))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_time_as_shown_or_as_filled_in_opens_its_own_snapshot(prod, owner, number):
    taken_at = prod.snapshots.get(number=number).taken_at
    typed = owner.get("/c/prod/pools/", {"at": f"{taken_at:%FT%T}"})
    resubmitted = owner.get("/c/prod/pools/", filled_in(typed, "at"))
    assert typed.context["scoped"].number == resubmitted.context["scoped"].number == number


def test_an_edited_time_wins_over_the_one_that_was_filled_in(prod, owner):
    fields = filled_in(owner.get("/c/prod/pools/"), "at") | {"at": ago(45)[:19]}
    assert owner.get("/c/prod/pools/", fields).context["scoped"].number == 1


def test_before_and_after_has_a_stranded_stateful_set_with_no_pod(owner):
    site.store(b.node("n1"), b.stateful_set("db"), minutes_ago=2)
    site.store(b.node("n1", TAINT), b.stateful_set("db"), minutes_ago=1)
    assert "StatefulSet default/db 1 → 0 nodes; no trouble → no node fits" in words(before_and_after(owner))


@pytest.mark.parametrize("name", ["a-3", "a-new"])
def test_before_and_after_has_a_lost_taint(owner, name):
    site.store(b.nodes("a", 2, TAINT), with_uid(b.node("a-3", TAINT, pool="a"), "old"), minutes_ago=2)
    site.store(b.nodes("a", 2, TAINT), with_uid(b.node(name, pool="a"), "new"), minutes_ago=1)
    assert f"Taints lost {TAINT} {name} Workloads" in words(before_and_after(owner))


def test_a_deleted_workload_is_gone_and_not_fixed(owner):
    site.store(b.node("n1", TAINT), b.with_pods(b.deployment("web"), None), minutes_ago=2)
    site.store(b.node("n1", TAINT))
    page = owner.get("/c/prod/compare/", {"since": ago(1)})
    assert "default/web blocked → gone" in words(page)
    assert "No node fits" in follow(owner, page, "default/web").text


@pytest.mark.parametrize(
    ("since", "until", "said"),
    [
        (600, 500, "podfit has no snapshot of"),
        (600, 0, "podfit has no snapshot of"),
        (50, 40, "both times fall on one snapshot"),
        (-10, -20, "podfit did not see the cluster at"),
    ],
)
def test_times_with_no_data_are_not_called_the_same(prod, owner, since, until, said):
    text = words(owner.get("/c/prod/compare/", {"since": ago(since), "until": ago(until)}))
    assert said in text
    assert "same taints" not in text


def test_a_time_in_a_short_gap_is_said_to_be_unseen(prod, owner):
    start = prod.snapshots.get(number=2).taken_at
    query = {"since": stamp(start + timedelta(seconds=10))}
    assert "did not see the cluster" not in words(owner.get("/c/prod/compare/", query))
    Gap.objects.create(cluster=prod, start=start, end=start + timedelta(seconds=45))
    assert "did not see the cluster" in words(owner.get("/c/prod/compare/", query))


def test_cut_lists_lead_to_the_rest(owner):
    site.store(b.node("n1"), minutes_ago=2)
    site.store(b.node("n1"), b.nodes("new", 20))
    page = owner.get("/c/prod/compare/", {"since": ago(1)})
    assert page.text.count(">new-") == 16
    assert follow(owner, page, "Show everything").text.count(">new-") == 20


def test_a_link_to_a_pruned_snapshot_says_so_and_leads_on(owner):
    day = 24 * 60
    for days, taints in ((40, []), (30, [TAINT]), (20, []), (0, [])):
        stored = site.store(b.node("n1", *taints), minutes_ago=days * day)
    retention.prune(stored, timezone.now())
    page = owner.get("/c/prod/nodes/n1/", {"at": ago(25 * day)})
    assert (page.status_code, "has been pruned" in page.text) == (200, True)
    assert f"added {TAINT} on node n1" in words(follow(owner, page, "The taint history up to then"))
    assert follow(owner, page, "This page in the oldest").context["scoped"].number == 3
    entry = owner.get(f"/c/prod/history/{Action.objects.get(change='added').pk}/").text
    assert ("snapshot before it has been pruned" in entry, "Before and after" in entry) == (True, False)
    assert owner.get("/c/prod/matrix.csv", {"at": ago(25 * day)}).status_code == 404
    earlier = owner.get("/c/prod/", {"at": ago(50 * day)})
    assert (earlier.status_code, "podfit knows nothing of" in earlier.text) == (404, True)
