import csv
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.models import Action, Gap
from scheduling.store import recording
from tests.scheduling.store.recorder import Recorder, second
from tests.support import builders as b
from tests.support import site
from tests.support.site import TAINT, fragment, text_of


def listed(page):
    return re.findall(r'<span class="change (\w+)">', page)


@pytest.mark.parametrize(
    ("query", "changes"),
    [
        ("", ["added", "removed", "added"]),
        ("pool=general", ["removed", "added"]),
        ("node=payments-2", ["added"]),
        ("key=dedicated", ["added"]),
        ("effect=NoExecute&change=removed", ["removed"]),
        ("range=1h&change=lost", []),
    ],
)
def test_the_list_is_filtered(prod, owner, query, changes):
    assert sorted(listed(owner.get(f"/c/prod/history/?{query}").text)) == sorted(changes)


def test_the_timeline_has_a_lane_for_each_pool_that_unfolds_to_its_nodes_and_hatches_gaps(prod, owner):
    Gap.objects.create(
        cluster=prod, start=prod.snapshots.get(number=1).taken_at, end=prod.snapshots.get(number=2).taken_at
    )
    page = owner.get("/c/prod/history/").text
    assert re.findall(r'aria-label="(\S+) on (\S+):', page) == [("patching:NoExecute", "general"), (TAINT, "payments")]
    left, width = map(
        float, re.search(r'<rect class="NoExecute" x="([\d.]+)%" y="25%" width="([\d.]+)%"', page).groups()
    )
    assert (left, width) == pytest.approx((50, 48.3), abs=1)
    assert "<title>Not seen: " in page
    assert re.findall(r'aria-label="\S+ on (\S+):', owner.get("/c/prod/history/?pool=payments").text) == [
        "payments-1",
        "payments-2",
    ]


def test_an_entry_unfolds_into_its_nodes_and_whom_it_hurt(prod, owner):
    tainting, evicting = Action.objects.get(key="dedicated"), Action.objects.get(key="patching", change="added")
    details = fragment(owner, f"/c/prod/history/{tainting.pk}/", f"action-{tainting.pk}").text
    assert "<html" not in details
    assert all(text in details for text in ("Lost their last node: 2", "shop/checkout", "payments-1", "payments-2"))
    assert "Evicted: 2 pods" in owner.get(f"/c/prod/history/{evicting.pk}/").text


def test_older_entries_are_a_page_away(owner):
    for step in range(18):
        site.store(b.node("n1", f"k{step}:NoSchedule"), minutes_ago=50 - step)
    assert len(listed(owner.get("/c/prod/history/").text)) == 30
    assert len(listed(owner.get("/c/prod/history/?page=2").text)) == 4


def test_the_csv_has_a_row_for_each_change_with_its_zone(prod, owner):
    rows = list(
        csv.DictReader(text_of(owner.get("/c/prod/history.csv?key=dedicated")).removeprefix("\ufeff").splitlines())
    )
    assert [(row["node"], row["change"], row["taint"]) for row in rows] == [
        (f"payments-{n}", "added", TAINT) for n in (1, 2)
    ]
    assert rows[0]["at"].endswith("Z")


def test_two_times_are_compared_by_taints_and_by_trouble(prod, owner):
    since = prod.snapshots.get(number=1).taken_at.strftime("%FT%T.%fZ")
    page = owner.get(f"/c/prod/compare/?since={since}").text
    assert listed(page) == ["added"]
    assert re.search(r"shop/checkout</a></span><span>no trouble → <strong[^>]*>blocked", page)


def test_routine_relists_do_not_crowd_an_outage_off_the_timeline(prod, owner):
    now, hour = timezone.now(), timedelta(hours=1)
    starts = [now - 5 * hour * n for n in range(1, 140)]
    Gap.objects.bulk_create(Gap(cluster=prod, start=at, end=at + timedelta(seconds=0.5)) for at in starts)
    Gap.objects.create(cluster=prod, start=now - 528 * hour, end=now - 480 * hour)
    page = owner.get("/c/prod/history/?range=30d").text
    assert set(re.findall(r'class="gap" x="[\d.]+%" width="([\d.]+)%"', page)) == {"6.67"}


def test_a_workload_counts_once_however_often_a_flapping_taint_strands_it(owner):
    for flap in range(10):
        site.store(b.node("n1", *[site.TAINT] * (flap % 2)), b.deployment("web"), minutes_ago=20 - flap)
    page = owner.get(f"/c/prod/history/{Action.objects.get(change='flapping').pk}/").text
    assert "Lost their last node: 1<" in page
    assert page.count("default/web</a>") == 2  # stranded, and unblocked


def test_the_matrix_just_before_a_polled_change_is_that_of_the_poll_before(owner):
    store = Recorder()
    for minute, taints in enumerate(([], [site.TAINT])):
        state = b.cluster(b.node("n1", *taints), b.pod("web"))
        recording.record_listing(store.lease, state.objects, state.facts, second(60 * minute + 2), second(60 * minute))
    link = re.search(r'href="([^"]+)">Matrix just', owner.get(f"/c/prod/history/{Action.objects.get().pk}/").text)[1]
    assert "Looking back." in owner.get(link).text


def test_a_taint_that_has_gone_can_still_be_searched_for(prod, owner):
    assert 'href="/c/prod/taints/patching:NoExecute/"' in owner.get("/c/prod/search/?q=PATCH").text
    assert "shop/checkout<" in owner.get("/c/prod/search/?q=deploy/checkout").text
