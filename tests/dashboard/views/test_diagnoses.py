from tests.scheduling.store.recorder import evicted
from tests.support import builders as b
from tests.support import site
from tests.support.pages import follow, words


def test_it_leads_with_the_cause_then_says_since_when_and_gives_the_fix(prod, owner):
    page = owner.get("/c/prod/pods/shop/checkout-1/").text
    places = [
        page.rindex(text) for text in ("<strong>No node fits.", "It fitted 2 nodes until", "Checked: opens 2 nodes")
    ]
    assert places == sorted(places)
    assert "kubectl -n shop patch deployment checkout" in page


def test_a_workload_shows_its_waiting_and_its_running_pods_apart(prod, owner):
    page = owner.get("/c/prod/workloads/Deployment/shop/checkout/").text
    assert page.count('<article class="diagnosis') == 2
    assert "It could not come back" in page


def test_another_teams_pod_is_counted_and_not_named(prod, shopper):
    assert "is taken (1 pod outside your namespaces)" in shopper.get("/c/prod/pods/shop/proxy/").text


def test_an_evicted_pods_page_names_the_taint_after_the_pod_is_gone(prod, owner):
    page = owner.get("/c/prod/pods/shop/victim/").text
    assert "a taint evicted it" in page
    assert "patching:NoExecute" in page
    assert "shop/victim" in owner.get("/c/prod/search/?q=vict").text


def test_a_pod_that_never_was_offers_a_search(prod, owner):
    response = owner.get("/c/prod/pods/shop/checkout-zzzzz/")
    assert response.status_code == 404
    assert "/c/prod/search/?q=checkout" in response.text


def test_a_pod_on_a_countdown_shows_its_estimated_deadline(owner):
    pod = b.pod("web", "spot:NoExecute:600", on="n1", age=10**8)
    site.store(b.node("n1"), pod, minutes_ago=5)
    tainted_at = site.store(b.node("n1", "spot:NoExecute"), pod).taken_at
    deadline = tainted_at.fromtimestamp(tainted_at.timestamp() + 600, tainted_at.tzinfo)
    assert f"Estimated eviction: {deadline:%F %T} UTC" in owner.get("/c/prod/pods/default/web/").text


def test_a_blocked_pod_says_when_the_taint_was_there_from_the_start(owner):
    site.store(b.node("n1", "a:NoSchedule"), b.pod("web"))
    assert "already there when podfit first looked" in owner.get("/c/prod/pods/default/web/").text


def test_a_workloads_older_evictions_are_a_page_away(owner):
    web, *pods = b.with_pods(b.stateful_set("web"), *["n1"] * 13)
    site.store(b.node("n1"), web, pods, minutes_ago=1)
    site.store(b.node("n1", "x:NoExecute"), web, [*map(evicted, pods)])
    page = owner.get("/c/prod/workloads/StatefulSet/default/web/")
    assert words(page).count("Evicted from n1") == 10
    assert words(follow(owner, page, "Next")).count("Evicted from n1") == 3
