import csv
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.models import Action, Gap
from scheduling.store import recording
from tests.scheduling.store.recorder import Recorder, evicted, second
from tests.support import builders as b
from tests.support import devices as d
from tests.support import site
from tests.support.pages import follow, words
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
    assert re.findall(r'aria-label="(\S+) on (\S+)"', page) == [("patching:NoExecute", "general"), (TAINT, "payments")]
    left, width = map(
        float, re.search(r'<rect class="NoExecute" x="([\d.]+)%" y="25%" width="([\d.]+)%"', page).groups()
    )
    assert (left, width) == pytest.approx((50, 48.3), abs=1)
    assert "<title>Not seen: " in page
    assert re.findall(r'aria-label="\S+ on (\S+)"', owner.get("/c/prod/history/?pool=payments").text) == [
        "payments-1",
        "payments-2",
    ]


def test_an_entry_unfolds_into_its_nodes_and_whom_it_hurt(prod, owner):
    tainting, evicting = Action.objects.get(key="dedicated"), Action.objects.get(key="patching", change="added")
    details = fragment(owner, f"/c/prod/history/{tainting.pk}/", f"action-{tainting.pk}").text
    assert "<html" not in details
    assert all(text in details for text in ("Lost their last node: 2", "shop/checkout", "payments-1", "payments-2"))
    assert "Evicted: 2 pods" in owner.get(f"/c/prod/history/{evicting.pk}/").text


def test_taints_of_devices_and_of_node_pools_have_lanes_and_say_whom_they_hurt(owner):
    rest = [b.node("n1"), d.device_class(), b.deployment("train", selector={"karpenter.sh/nodepool": "ml"})]
    site.store(*rest, d.gpus("n1", 1), b.node_pool("ml"), minutes_ago=20)
    site.store(*rest, d.gpus("n1", 1, "repair:NoSchedule"), b.node_pool("ml", "team:NoSchedule"), minutes_ago=10)
    page = owner.get("/c/prod/history/").text
    assert re.findall(r"<span>(\w+) taints</span>", page) == ["Device", "NodePool"]
    assert "Device taints" not in owner.get("/c/prod/history/?key=team").text
    assert "can no longer add one" in owner.get(f"/c/prod/history/{Action.objects.get(key='team').pk}/").text
    assert "A node could be added for it until" in owner.get("/c/prod/workloads/Deployment/default/train/").text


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


def test_routine_relists_do_not_crowd_an_outage_off_the_timeline(prod, owner):
    now, hour = timezone.now(), timedelta(hours=1)
    starts = [now - 5 * hour * n for n in range(1, 140)]
    Gap.objects.bulk_create(Gap(cluster=prod, start=at, end=at + timedelta(seconds=0.5)) for at in starts)
    Gap.objects.create(cluster=prod, start=now - 528 * hour, end=now - 480 * hour)
    prod.snapshots.filter(number=1).update(taken_at=now - 800 * hour)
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


def rows_of(response):
    return list(csv.DictReader(text_of(response).removeprefix("\ufeff").splitlines()))


def store_72_evictions():
    """24 on each of a-1, a-2 and b-1."""
    web, *pods = b.with_pods(b.stateful_set("web"), *["a-1", "a-2", "b-1"] * 24)
    site.store(b.nodes("a", 2), b.nodes("b", 1), web, pods, minutes_ago=2)
    site.store(
        b.nodes("a", 2, "x:NoExecute"), b.nodes("b", 1, "x:NoExecute"), web, [*map(evicted, pods)], minutes_ago=1
    )
    return Action.objects.get()


def test_a_pod_that_was_only_found_gone_is_never_called_evicted(owner):
    site.store(b.node("n1"), b.pod("web", on="n1", age=10**8), minutes_ago=2)
    site.store(b.node("n1", "x:NoExecute"), minutes_ago=1)
    entry = f"history/{Action.objects.get().pk}/"
    for path in ("", "history/", entry, "nodes/n1/", "pods/default/web/", "search/?q=web"):
        text = words(owner.get(f"/c/prod/{path}")).lower()
        assert "found gone" in text, path
        assert "evicted" not in text, path
    assert [row["kind"] for row in rows_of(owner.get("/c/prod/history.csv?list=consequences"))] == ["gone"]


def test_a_cut_list_leads_to_the_rest_on_the_page_and_in_csv(owner):
    entry = owner.get(f"/c/prod/history/{store_72_evictions().pk}/")
    assert entry.text.count(">default/web-") == 60
    assert follow(owner, entry, "See all 72").text.count(">default/web-") == 72
    rows = rows_of(follow(owner, entry, "Pods and workloads as CSV"))
    assert len({row["subject"] for row in rows if row["kind"] == "evicted"}) == 72


@pytest.mark.parametrize(
    ("path", "query", "number"), [("nodes/a-1/", "node=a-1", 24), ("pools/a/", "pool=a", 48), ("history/", "", 72)]
)
def test_a_node_or_a_pool_counts_only_its_own_evictions(owner, path, query, number):
    entry = store_72_evictions()
    page = owner.get(f"/c/prod/{path}").text
    assert f"{number} pods evicted" in page
    unfolded = fragment(owner, re.search(r'<details hx-get="([^"]+)"', page)[1], f"action-{entry.pk}")
    assert f"Evicted: {number} pods" in unfolded.text
    rows = rows_of(owner.get(f"/c/prod/history.csv?list=consequences&{query}"))
    assert sum(row["kind"] == "evicted" for row in rows) == number


def test_the_csv_of_consequences_has_only_the_viewers_namespaces(prod, owner, shopper):
    address = "/c/prod/history.csv?list=consequences"
    assert "private-victim" in text_of(owner.get(address))
    assert {row["subject"] for row in rows_of(shopper.get(address))} == {"shop/victim", "Deployment/shop/checkout"}


def test_flapping_gives_flips_for_each_node_the_last_time_and_whether_it_is_on(owner):
    for flip in range(6):
        stored = site.store(b.nodes("a", 3, *[TAINT] * (flip % 2)), minutes_ago=6 - flip)
    expected = f"3 more flips on each node, the last at {stored.taken_at:%b %-d, %T} UTC on now"
    assert expected in words(owner.get("/c/prod/history/"))
    site.store(b.nodes("a", 2, TAINT), b.node("a-3", pool="a"))
    assert re.search("3 to 4 more flips on each node, .* UTC on 2 of 3 now", words(owner.get("/c/prod/history/")))
    assert re.search("4 more flips here, .* UTC off now", words(owner.get("/c/prod/nodes/a-3/")))


def test_time_before_podfit_started_and_after_it_stopped_is_hatched(owner):
    site.store(b.node("n1", TAINT), minutes_ago=45)
    site.store(b.node("n1", TAINT), minutes_ago=15)
    page = owner.get("/c/prod/history/?range=1h")
    gaps = re.findall(r'class="gap" x="([\d.]+)%" width="([\d.]+)%"', page.text)
    assert sorted((round(float(x)), round(float(width))) for x, width in gaps) == [(0, 25), (75, 25)]
    assert "what happened before that is unknown" in page.text


@pytest.mark.parametrize("address", ["history/", "history.csv"])
@pytest.mark.parametrize(
    ("query", "choices"),
    [
        ("pool=paymnts", "choose payments, general or gpu"),
        ("node=GPU-1", "choose gpu-1, "),
        ("key=dedicted", "choose dedicated or patching"),
        ("effect=noexecute", "choose NoExecute, "),
        ("change=add", "choose added, "),
        ("range=2h", "30d or 7d"),
        ("action=999999", "no action 999999"),
    ],
)
def test_a_mistyped_filter_names_the_choices(prod, owner, address, query, choices):
    response = owner.get(f"/c/prod/{address}?{query}")
    assert response.status_code == 400
    assert choices in words(response)


@pytest.mark.parametrize("query", ["pool=gpu", "node=gpu-1", "key=node.kubernetes.io/unreachable", "node=old"])
def test_a_known_name_with_no_changes_is_an_empty_success(owner, query):
    site.store(b.node("gpu-1", pool="gpu"), b.node("old", TAINT, pool="old"), minutes_ago=2)
    site.store(b.node("gpu-1", pool="gpu"))
    assert "No change matches" in owner.get(f"/c/prod/history/?{query}").text
