import csv
import re

import pytest

from scheduling.models import Action, Gap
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
