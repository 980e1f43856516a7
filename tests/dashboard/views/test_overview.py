from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduling.models import StoredCluster
from scheduling.store.snapshots import clusters
from tests.support import builders as b
from tests.support import site


def test_it_groups_what_is_stuck_by_reason_and_lists_recent_changes(prod, owner):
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
            site.store(b.nodes("a", size, f"k{step}:NoSchedule"), apps, name=name, minutes_ago=size - step)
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
    assert max(large) <= 12
