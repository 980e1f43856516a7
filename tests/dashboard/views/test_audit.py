from dashboard.models import Mute
from tests.support import builders as b
from tests.support import site
from tests.support.pages import filled_in

KEY = "stranded Deployment/shop/checkout"


def stranded(client):
    return [
        each["subject"]
        for each in client.get("/api/v1/clusters/prod/audit").json()["findings"]
        if each["id"] == "stranded"
    ]


def test_a_finding_is_muted_with_a_note_and_unmuted(prod, owner):
    assert "shop/checkout" in stranded(owner)
    owner.post("/c/prod/audit/mute/", {"finding": KEY, "note": "Moving to another pool"})
    assert "shop/checkout" not in stranded(owner)
    assert "Moving to another pool" in owner.get("/c/prod/audit/?muted=1").text
    owner.post("/c/prod/audit/mute/", {"finding": KEY})
    assert "shop/checkout" in stranded(owner)


def test_an_empty_filter_hides_no_finding(prod, owner):
    assert "shop/checkout" in owner.get("/c/prod/audit/?id=").text


def test_muting_needs_a_note_and_a_finding(prod, owner):
    assert owner.post("/c/prod/audit/mute/", {"finding": KEY, "note": " "}).status_code == 400
    assert owner.post("/c/prod/audit/mute/", {"finding": "stranded Pod/a/b", "note": "why"}).status_code == 404


def test_the_page_is_filtered_by_id(prod, owner):
    page = owner.get("/c/prod/audit/?id=blanket-toleration").text
    assert "private-tools" in page
    assert "shop/checkout" not in page


DRIFT = "pool-drift Pool/gpu gpu:NoSchedule"


def store_pool(*untainted):
    site.store([b.node(name, *([] if name in untainted else ["gpu:NoSchedule"]), pool="gpu") for name in "abcde"])


def finding_ids(client):
    return [each["id"] for each in client.get("/api/v1/clusters/prod/audit").json()["findings"]]


def test_a_mute_does_not_hide_a_new_incident_on_another_node(owner):
    store_pool("a")
    owner.post("/c/prod/audit/mute/", {"finding": DRIFT, "note": "Node a is a canary"})
    assert finding_ids(owner) == []
    store_pool("b")
    assert finding_ids(owner) == ["pool-drift"]
    store_pool("a", "b")
    assert finding_ids(owner) == ["pool-drift"]
    owner.post("/c/prod/audit/mute/", {"finding": DRIFT, "note": "Both are canaries"})
    store_pool("b")
    assert finding_ids(owner) == []


def test_a_mute_is_listed_while_the_pool_is_healthy_and_can_be_lifted(owner):
    store_pool("a")
    owner.post("/c/prod/audit/mute/", {"finding": DRIFT, "note": "Node a is a canary"})
    store_pool()
    assert "1 idle" in owner.get("/c/prod/audit/").text
    assert "Node a is a canary" in owner.get("/c/prod/audit/?muted=1").text
    owner.post("/c/prod/audit/mute/", {"finding": DRIFT})
    assert not Mute.objects.exists()


def test_muting_and_unmuting_are_safe_to_send_twice(prod, owner):
    for form, left in (({"finding": KEY, "note": "why"}, 1), ({"finding": KEY}, 0)):
        assert [owner.post("/c/prod/audit/mute/", form).status_code for _ in range(2)] == [302, 302]
        assert Mute.objects.count() == left


def test_a_form_mutes_only_the_incident_that_it_showed(owner):
    def form_as_shown():
        return filled_in(owner.get("/c/prod/audit/"), "finding", "incident") | {"note": "Node a is a canary"}

    store_pool("a")
    form = form_as_shown()
    store_pool("a", "b")
    assert "has changed since it was shown" in owner.post("/c/prod/audit/mute/", form).text
    assert finding_ids(owner) == ["pool-drift"]
    owner.post("/c/prod/audit/mute/", form_as_shown())
    assert finding_ids(owner) == []


def test_a_mute_that_is_sent_again_does_not_undo_a_later_unmute(prod, owner):
    form = site.form_on(owner, "/c/prod/audit/") | {"finding": KEY, "note": "why"}
    for sent in (form, {"finding": KEY}, form):
        owner.post("/c/prod/audit/mute/", sent)
    assert not Mute.objects.exists()
