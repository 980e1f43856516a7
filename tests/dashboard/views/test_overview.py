import re
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduling.models import Gap, Spell, StoredCluster
from scheduling.store.snapshots import clusters
from tests.support import builders as b
from tests.support import rollouts, site
from tests.support.pages import words


def test_it_says_why_each_workload_waits_and_lists_recent_changes(prod, owner):
    page = owner.get("/c/prod/").text
    assert "3 pods fit on no node" in page
    assert page.index("Blocked by a taint") < page.index("the value differs in case")
    assert "host port 443/TCP is taken (private-team/private-holder)" in page
    assert "on 2 nodes of pool payments" in page


def test_a_limited_viewers_counts_are_of_their_own_namespaces(prod, shopper):
    page = shopper.get("/c/prod/").text
    assert "2 pods fit on no node" in page
    assert "5 nodes, 3 pods and 2 workloads in your namespaces" in page
    assert "1 pod evicted" in page


def test_a_failure_shows_its_cause_beside_the_age_of_the_last_good_snapshot(owner):
    site.store(b.node("n1"), minutes_ago=10)
    assert "Stale." in owner.get("/c/prod/").text
    StoredCluster.objects.update(error="Cannot reach the API server.")
    page = owner.get("/c/prod/matrix/").text
    assert "The last good snapshot is 10 min old" in page
    assert "Cannot reach the API server." in page


def test_an_open_page_is_told_only_of_a_snapshot_that_changed_something(owner):
    site.store(b.node("n1"))
    site.store(b.node("n1"))
    assert "update this page" not in owner.get("/c/prod/status/?shown=1").text
    site.store(b.node("n1", "a:NoSchedule"))
    assert "update this page" in owner.get("/c/prod/status/?shown=1").text


def test_before_the_first_snapshot_the_page_waits_and_then_opens_by_itself(owner):
    clusters.named("prod", "live")
    assert "Taking the first snapshot" in owner.get("/c/prod/matrix/").text
    site.store(b.node("n1"))
    assert owner.get("/c/prod/status/?shown=0").headers["HX-Refresh"] == "true"


def test_query_counts_do_not_grow_with_the_cluster(owner):
    def counts(name, size):
        apps = [b.with_pods(b.deployment(f"app{n}", pool="a"), "a-1", None) for n in range(size)]
        for step in range(size // 4 + 2):
            site.store(b.nodes("a", size, f"k{step}:NoSchedule"), apps, name=name, minutes_ago=60 - step)
        pages = ["", "matrix/", "history/", "audit/", "pools/", "pools/a/", "nodes/a-1/", "pods/default/app0-1/"]
        paths = [f"/c/{name}/{page}" for page in [*pages, "search/?q=a", "what-if/?action=drain&pool=a"]]
        found = []
        for path in paths + [f"/api/v1/clusters/{name}/{rest}" for rest in ("explain", "history", "audit")]:
            owner.get(path)
            with CaptureQueriesContext(connection) as queries:
                assert owner.get(path).status_code == 200
            found.append(len(queries))
        return found

    small, large = counts("small", 3), counts("large", 40)
    assert small == large
    overview, pod, api_history = large.pop(0), large.pop(6), large.pop(-2)
    assert overview <= 18
    assert pod <= 28  # it has its workload's timeline, and the change that broke it
    assert api_history <= 15  # a list for each kind of history
    assert max(large) <= 12


def headline(response):
    return " ".join(re.sub("<[^>]+>", "", re.search("<h1>(.*?)</h1>", response.text)[1]).split())


def test_it_leads_with_the_workload_that_is_down_and_counts_all_that_waits(owner):
    site.store(
        b.node("n1"),
        b.pod("bare", cpu="9"),
        b.with_pods(b.deployment("api", port=80, spec={"replicas": 2}), "n1", None),
        b.with_pods(b.deployment("checkout", cpu="9", spec={"replicas": 3}), None, None, None),
        b.with_pods(b.deployment("young", spec={"replicas": 1}), None),
    )
    page = owner.get("/c/prod/")
    assert headline(page).startswith("✕ checkout 0/3, api 1/2 and 2 more are waiting")
    assert "5 pods fit on no node and 1 pod is not placed yet." in words(page)
    assert "default/checkout" not in owner.get("/c/prod/?rule=NodePorts").text


def test_a_daemon_set_that_finds_several_nodes_full_is_told_of_once(owner):
    nodes = [b.node("n1", cpu="1"), b.node("n2", cpu="1"), b.node("n3", memory="1Gi")]
    size = {"cpu": "2", "memory": "2Gi"}
    pods = [rollouts.agent_pod(name, name, 1, "a", placed=False, **size) for name in ("n1", "n2", "n3")]
    site.store(nodes, rollouts.daemon_set(1, **size), pods)
    page = owner.get("/c/prod/")
    assert page.text.count('class="stuck waiting"') == 1
    assert "and 2 more on other nodes" in words(page)
    assert "other-pods" not in owner.get("/c/prod/workloads/DaemonSet/default/agent/").text


def test_a_superseded_pod_is_counted_and_is_not_the_headline(owner):
    rollout = [rollouts.deployment(2), rollouts.replica_set("old", 1), rollouts.replica_set("new", 2)]
    rollout += [b.node("n1"), rollouts.web_pod("old", pool="gone")]
    site.store(rollout, rollouts.web_pod("new", on="n1"))
    page = owner.get("/c/prod/")
    assert headline(page).startswith("▲ Only pods that a rollout has superseded are waiting")
    site.store(rollout, rollouts.web_pod("new", cpu="9"))
    text = words(owner.get("/c/prod/"))
    assert "1 pod fits on no node and 1 pod is superseded." in text
    assert text.index("web-new-x7k2p") < text.index("Superseded by a rollout")


def columns(response):
    """Each one's left and right edge, in percent, and its pods."""
    found = re.findall(r'"lacking" x="([\d.]+)%"[^>]*width="([\d.]+)%"[^>]*><title>Up to (\d+)', response.text)
    return [(round(float(x)), round(float(x) + float(width)), int(pods)) for x, width, pods in found]


def test_the_last_day_adds_up_the_spells_that_the_viewer_may_see_and_leaves_gaps_empty(owner):
    site.store(b.node("n1"), minutes_ago=48 * 60)
    stored = site.store(b.node("n1"))
    Gap.objects.all().delete()

    def percent(of_the_day):
        return stored.taken_at - timedelta(days=1 - of_the_day / 100)

    for namespace, start, end, lacking in (("shop", -9, 49.9, 2), ("private", 25.1, 74.9, 5), ("shop", -9, -1, 40)):
        times = {"start": percent(start), "counts_from": percent(start), "end": percent(end)}
        Spell.objects.create(cluster=stored, namespace=namespace, lacking=lacking, blocked=True, cause={}, **times)
    assert columns(owner.get("/c/prod/")) == [(0, 25, 2), (25, 50, 7), (50, 75, 5)]
    assert columns(site.viewer().get("/c/prod/")) == [(0, 50, 2)]
    Gap.objects.create(cluster=stored, start=percent(12.4), end=percent(62.6))
    page = owner.get("/c/prod/")
    assert columns(page) == [(0, 12, 2), (62, 75, 5)]
    assert "Not seen: " in page.text


def test_the_last_day_marks_the_changes_that_did_harm(prod, shopper):
    marks = re.findall(r'<title>([^<]*)</title><rect class="mark harm', shopper.get("/c/prod/").text)
    assert len(marks) == 2
    assert "patching:NoExecute" in marks[0]
    assert "mark harm" not in site.viewer("other", name="other").get("/c/prod/").text.partition("<footer")[0]
