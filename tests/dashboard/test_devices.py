"""Device taints on the pages, in the API and in the audit."""

import pytest

from scheduling.models import Action
from tests.support import builders as b
from tests.support import devices as d
from tests.support import site
from tests.support.questions import audit

BROKEN = "example.com/unhealthy:NoExecute"
MARKED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByDeviceTaintManager"}]}


def state(*taints, status=None):
    mistyped = d.ask(tolerating=["example.com/unhealthy:NoSchedule"])
    return [
        [b.node("gpu-1", pool="gpu"), d.device_class(), d.gpus("gpu-1", 1, *taints, model="h100")],
        d.template("gpu", namespace="private-team"),
        b.pod("private-train", on="gpu-1", namespace="private-team", status=status, **d.from_template()),
        d.holding("private-train", "gpu-1", "gpu-0", namespace="private-team"),
        [d.claim("c", mistyped, namespace="shop"), b.pod("render", namespace="shop", **d.using("c"))],
    ]


@pytest.fixture
def paths(db):
    site.store(state(), minutes_ago=5)
    site.store(state(BROKEN, status=MARKED))
    action = Action.objects.get().pk
    return {
        "node": "/c/prod/nodes/gpu-1/",
        "taint": f"/c/prod/taints/{BROKEN}/",
        "pod": "/c/prod/pods/shop/render/",
        "history": "/c/prod/history/?node=gpu-1",
        "entry": f"/c/prod/history/{action}/?node=gpu-1",
        "csv": f"/c/prod/history.csv?list=device_consequences&action={action}",
        "what-if": "/c/prod/what-if/?1=taint-devices&1.nodes=gpu-1&1.taints=repair:NoExecute",
        "api": "/api/v1/clusters/prod/history",
    }


def text_of(client, path):
    response = client.get(path)
    assert response.status_code == 200, path
    return " ".join(response.getvalue().decode().split())


def test_the_pages_tell_of_the_device_its_taint_and_the_eviction(paths, owner):
    expected = {
        "node": ["gpu-0", "h100, 40Gi", "held by", "private-train", "from its driver"],
        "taint": ["On 1 device", f"{d.DRIVER}/gpu-1/gpu-0"],
        "pod": ["device taint", "the effect differs"],
        "history": ["on a device of node gpu-1", "1 pod evicted"],
        "entry": [f"{d.DRIVER}/gpu-1/gpu-0", "private-train"],
        "what-if": ["Taint 1 device of node gpu-1", "DeviceTaintRule"],
        "csv": ["evicted,private-team/private-train"],
    }
    for page, phrases in expected.items():
        text = text_of(owner, paths[page])
        assert [phrase for phrase in phrases if phrase not in text] == [], page


def test_the_api_keeps_devices_apart_from_nodes(paths, owner):
    history = owner.get(paths["api"]).json()

    assert (history["changes"], history["harm"]) == ([], [])
    assert [(each["node"], each["change"]) for each in history["device_changes"]] == [("gpu-1", "added")]
    assert ("evicted", "private-team/private-train") in [
        (each["kind"], each["subject"]) for each in history["device_harm"]
    ]


def test_no_page_names_another_teams_holder(paths, shopper):
    assert [page for page, path in paths.items() if "private" in text_of(shopper, path)] == []


def test_a_device_taint_that_tells_of_trouble_is_stuck_after_a_while():
    def findings(text, age, *more):
        return audit(b.node("gpu-1"), d.gpus("gpu-1", 2, b.taint(text, age)), *more)

    [finding] = findings(BROKEN, 3 * b.HOUR)
    [of_rule] = findings("note:None", 0, d.taint_rule("swap", "maintenance:NoSchedule", b.DAY, device="gpu-1"))

    assert (finding.id, finding.subject) == ("stuck-taint", "gpu-1")
    assert finding.text == "example.com/unhealthy should pass, but has stayed on its devices gpu-0 and gpu-1 for 3 h."
    assert "delete DeviceTaintRule swap" in of_rule.remedy
    assert findings(BROKEN, b.MINUTE) == findings("example.com/reserved=ml:NoSchedule", b.DAY) == []
