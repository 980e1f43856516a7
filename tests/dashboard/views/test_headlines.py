"""A tick is shown only where nothing was left unread, uncounted, muted or stale."""

import io
import re
from datetime import timedelta

import pytest

from dashboard.services.freshness import stamp
from scheduling.collection.periodic import look_ahead_where_due
from scheduling.collection.snapshots import import_dump
from scheduling.models import Gap, StoredCluster
from scheduling.sources.files.dumps import Dump
from tests.support import builders as b
from tests.support import devices as d
from tests.support import site
from tests.support.questions import table

NODES = b.nodes("general", 2)
WEB = b.with_pods(b.deployment("web", namespace="shop"), "general-1")
PAGES = ["/c/prod/", "/c/prod/audit/", "/c/prod/what-if/?action=cordon&nodes=general-2"]


def upload(*objects):
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(b.dump_text(*objects).encode()))
    import_dump(dump, "prod")


def failing():
    site.store(NODES, WEB)
    StoredCluster.objects.update(error="Cannot reach the API server.")


def assert_not_green(page, words):
    assert "✓" not in page
    assert "every workload could come back" not in page
    assert words in re.search(r"(Not the whole picture: |unblocked, but )[^<]*", page)[0]


@pytest.mark.parametrize("path", PAGES)
def test_a_healthy_cluster_is_green(owner, path):
    site.store(NODES, WEB)
    look_ahead_where_due()
    page = owner.get(path).text
    assert "✓" in page
    assert "Not the whole picture" not in page


SNAPSHOTS = {
    "no pods": (lambda: upload(NODES), "the dump has no pods"),
    "one namespace": (lambda: upload(NODES, WEB), "the dump has pods of one namespace only"),
    "stale": (lambda: site.store(NODES, WEB, minutes_ago=10), "the snapshot is 10 min old"),
    "failing": (failing, "collection is failing"),
}


@pytest.mark.parametrize("path", PAGES)
@pytest.mark.parametrize(("store", "words"), **table(SNAPSHOTS))
def test_what_a_snapshot_lacks_is_in_every_headline(owner, store, words, path):
    store()
    assert_not_green(owner.get(path).text, words)


WORKLOADS = {
    "a claim": (
        [
            b.pod("train", on="general-1", namespace="private-ml", **d.from_template()),
            d.template("gpu", d.ask("isURL('beyond podfit')"), namespace="private-ml"),
            [d.device_class(), d.gpus("general-1", 1)],
        ],
        "1 workload could not be fully checked",
    ),
    "a DaemonSet that was not read": (
        b.pod("agent-1", on="general-1", namespace="private-ml", owner="DaemonSet/agent"),
        "1 workload could not be fully checked",
    ),
    "a template that fits nowhere": (
        b.cron_job("report", namespace="private-ml", pool="gone"),
        "a new pod of 1 workload would fit no node just now",
    ),
    "a pod whose only node is not ready": (
        [
            b.node("n1", "node.kubernetes.io/not-ready:NoSchedule", pool="db"),
            b.pod("db", on="n1", namespace="private-ml", pool="db"),
        ],
        "a new pod of 1 workload would fit no node just now",
    ),
}


@pytest.mark.parametrize(("objects", "words"), **table(WORKLOADS))
def test_a_workload_that_may_not_come_back_is_counted_for_those_who_see_it(owner, shopper, objects, words):
    site.store(NODES, WEB, objects)
    assert_not_green(owner.get("/c/prod/").text, words)
    assert "✓" in shopper.get("/c/prod/").text


def test_a_stranded_workload_leads_and_is_still_counted_once_muted(owner):
    site.store(b.node("general-1", "closed:NoSchedule"), WEB)
    assert "1 workload could not come back" in owner.get("/c/prod/").text
    owner.post("/c/prod/audit/mute/", {"finding": "stranded Deployment/shop/web", "note": "It is being retired"})
    assert_not_green(owner.get("/c/prod/").text, "1 stranded workload is muted")
    assert_not_green(owner.get("/c/prod/audit/").text, "1 finding is muted")


def test_an_object_that_cannot_be_read_is_named_to_those_who_may_see_it(owner, shopper):
    site.store(NODES, WEB, b.pod("private-odd", namespace="private-ml", memory="1e1002"))
    page = owner.get("/c/prod/").text
    assert_not_green(page, "1 object cannot be read")
    assert "Pod private-ml/private-odd cannot be read" in page
    assert "A node fits" not in page
    assert "private" not in shopper.get("/c/prod/").text


@pytest.mark.parametrize(
    ("path", "choice"),
    [
        ("matrix/?pool=paymets", "payments"),
        ("matrix/?node=gpu1", "gpu-1"),
        ("matrix.csv?ns=shopp", "shop"),
        ("audit/?id=strandd", "stranded"),
    ],
)
def test_a_mistyped_filter_is_no_empty_success(prod, owner, path, choice):
    response = owner.get(f"/c/prod/{path}")
    assert response.status_code == 400
    assert f"choose {choice}" in response.text


def test_a_retired_cluster_is_not_green(owner):
    site.store(NODES, WEB)
    StoredCluster.objects.update(source=StoredCluster.Source.RETIRED)
    assert_not_green(owner.get("/c/prod/").text, "the cluster is retired")


def test_a_time_inside_a_short_gap_is_not_green(owner):
    start = site.store(NODES, WEB, minutes_ago=1).taken_at
    stored = site.store(NODES, WEB, b.node("new"))
    Gap.objects.create(cluster=stored, start=start, end=stored.taken_at)
    inside = {"at": stamp(start + timedelta(seconds=5))}
    assert_not_green(owner.get("/c/prod/", inside).text, "podfit did not see the cluster at that time")
    assert owner.get("/api/v1/clusters/prod/audit", inside).json()["snapshot"]["stale"]
    assert "✓" in owner.get("/c/prod/", {"at": stamp(start.replace(microsecond=0))}).text


def test_compare_says_that_one_side_has_no_pods(owner):
    upload(NODES, WEB, b.pod("other", on="general-1"))
    since = StoredCluster.objects.get().taken_at
    upload(NODES)
    assert_not_green(owner.get("/c/prod/compare/", {"since": stamp(since)}).text, "the dump has no pods")


@pytest.mark.parametrize("question", ["explain", "audit", "what-if?action=cordon&nodes=general-2"])
def test_the_api_says_what_was_not_read(owner, question):
    upload(NODES)
    look_ahead_where_due()
    assert owner.get(f"/api/v1/clusters/prod/{question}").json()["caveats"] == ["the dump has no pods"]


def test_the_list_of_clusters_says_what_was_not_read_and_that_a_dump_is_undated(owner):
    upload(NODES)
    page = owner.get("/clusters/").text
    assert_not_green(page, "the dump has no pods")
    assert "of unknown age" in page
