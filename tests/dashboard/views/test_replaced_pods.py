import pytest

from tests.support import builders as b
from tests.support import rollouts as r
from tests.support import site
from tests.support.pages import follow, words

TAINT = "gpu=true:NoSchedule"
NODES = [b.node("n1", TAINT), b.node("n2", TAINT)]
OLD, NEW = "5d8f7c9b6", "7c9b65d8f"
OLD_PAGE = f"/c/prod/pods/default/web-{OLD}-x7k2p/"
FIXED = [NODES, r.deployment(2, TAINT), r.replica_set(OLD, 1), r.replica_set(NEW, 2)]


def test_a_superseded_pending_pod_points_at_its_successor(owner):
    site.store(FIXED, r.web_pod(OLD), r.web_pod(NEW, TAINT, on="n1", age=5, status={"phase": "Pending"}))
    page = owner.get(OLD_PAGE)
    assert f"In its place is default/web-{NEW}-x7k2p" in words(page)
    assert "which is starting on n1" in words(page)
    assert "answer caution" in page.text
    assert "Blocked" not in page.text
    assert "No node fits" in words(owner.get(f"{OLD_PAGE}?own=1"))


def test_a_successor_that_is_stuck_too_gives_its_own_cause(owner):
    site.store(FIXED, r.web_pod(OLD), r.web_pod(NEW, TAINT, cpu="9", age=5))
    page = owner.get(OLD_PAGE)
    assert "answer blocked" in page.text
    assert "requests cpu 9 instead of none" in words(page)


def test_a_ready_successor_is_not_green_while_its_workload_is_short(owner):
    short = [r.deployment(2, TAINT, spec={"replicas": 2}), r.replica_set(OLD, 1), r.replica_set(NEW, 2)]
    site.store(NODES, short, r.web_pod(OLD, suffix="bbbbb"), r.web_pod(NEW, TAINT, on="n1", status=r.READY))
    page = owner.get(OLD_PAGE)
    assert "1 of 2 ready, 1 Pending" in words(page)
    assert "answer caution" in page.text


def test_a_terminating_pod_is_not_called_blocked(owner):
    site.store(FIXED, r.terminating(r.web_pod(OLD)), r.web_pod(NEW, TAINT, on="n1", age=5, status=r.READY))
    page = owner.get(OLD_PAGE)
    assert "This pod is being deleted" in words(page)
    assert "which is Ready on n1" in words(page)
    assert "answer fits" in page.text


@pytest.mark.parametrize(
    ("workload", "maker", "gone"),
    [
        (b.deployment("web"), f"ReplicaSet/web-{NEW}", f"web-{OLD}-x7k2p"),
        (b.daemon_set("web"), "DaemonSet/web", "web-x7k2p"),
        (b.job("web"), "Job/web", "web-x7k2p"),
        (b.job("web"), "Job/web", "web-3-x7k2p"),
        (b.daemon_set("w" * 60), f"DaemonSet/{'w' * 60}", f"{'w' * 58}x7k2p"),
    ],
)
def test_a_pod_that_is_long_gone_is_known_by_its_name(owner, workload, maker, gone):
    site.store(b.node("n1"), workload, b.pod("heir", on="n1", owner=maker, labels={"pod-template-hash": NEW}))
    page = owner.get(f"/c/prod/pods/default/{gone}/")
    assert page.status_code == 200
    assert 'href="/c/prod/pods/default/heir/"' in page.text
    assert f'href="/c/prod/workloads/{workload["kind"]}/default/{workload["metadata"]["name"]}/"' in page.text


def test_a_job_that_has_finished_since_says_so(owner):
    done = b.pod("once-b2b2b", on="n1", owner="Job/once", status={"phase": "Succeeded"})
    site.store(b.node("n1"), b.job("once"), done)
    assert "which is finished on n1 (Succeeded)" in words(owner.get("/c/prod/pods/default/once-x7k2p/"))


def test_another_teams_gone_pod_tells_nothing(shopper):
    site.store(FIXED, r.web_pod(NEW, TAINT, on="n1"))
    page = shopper.get(OLD_PAGE)
    assert page.status_code == 404
    assert NEW not in page.text


def test_a_stateful_sets_stuck_pod_is_left_only_to_delete(owner):
    site.store(NODES, r.stateful_set("new", TAINT), r.db_pod(0, "old"))
    page = owner.get("/c/prod/pods/default/db-0/")
    assert "kubectl -n default delete pod db-0" in words(page)
    assert "Blocked" not in page.text
    assert "kubectl -n default patch" not in words(page)


def test_a_copied_link_leads_to_the_namesake_and_says_that_it_is_one(owner):
    site.store(NODES, r.stateful_set("old"), r.db_pod(0, "old", age=b.DAY), minutes_ago=5)
    link = site.pin(owner, "default/db-0", snapshot=1)
    site.store(NODES, r.stateful_set("new", TAINT), r.db_pod(0, "new", TAINT, on="n1", status=r.READY))
    assert "earlier one of this name, and is Ready on n1" in words(follow(owner, owner.get(link), "See it now"))


def test_a_copied_link_to_a_daemon_leads_to_the_one_on_its_node(owner):
    nodes = b.nodes("n", 2)
    site.store(nodes, r.daemon_set(1), r.agent_pod("x7k2p", "n-2", 1, "a"), minutes_ago=5)
    link = site.pin(owner, "default/agent-x7k2p", snapshot=1)
    site.store(nodes, r.daemon_set(2), r.agent_pod("bbbbb", "n-1", 2, "b"), r.agent_pod("ccccc", "n-2", 2, "b"))
    assert "In its place is default/agent-ccccc" in words(follow(owner, owner.get(link), "See it now"))
