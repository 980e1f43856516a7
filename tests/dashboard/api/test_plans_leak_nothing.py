"""No step shows a limited viewer a name from another namespace, in the API or on the page."""

import pytest

from tests.support import builders as b
from tests.support import site
from tests.support.drain_builders import app, budget

PRIVATE = {"namespace": "private-team"}
SCRATCH = [{"name": "private-scratch", "emptyDir": {}}]
OBJECTS = [
    [b.node(f"old-{number}", pool="old", zone=zone) for number, zone in enumerate("abc", start=1)],
    b.node("kept-1", "dedicated=x:NoSchedule", pool="kept", zone="a"),
    app("web", "old-1", "old-2", namespace="shop", cpu="1", priority=9, affinity=b.apart_from("web")),
    budget("web", namespace="shop", maxUnavailable=1),
    app("shy", "old-1", namespace="shop", port=80),
    app("private-port", "old-2", "old-3", port=80, cpu="3", volumes=SCRATCH, **PRIVATE),
    app("private-held", "old-2", pool="old", **PRIVATE),
    budget("private-held", minAvailable=1, **PRIVATE),
    app("private-db", "old-1", kind="StatefulSet", claims=["private-claim"], **PRIVATE),
    b.claim("private-claim", "disk", **PRIVATE),
    b.volume("disk", f"{b.HOST} In old-1"),
    b.with_pods(b.daemon_set("private-agent", **PRIVATE), "old-1", "old-2", "old-3"),
    b.with_pods(b.job("private-job", spec={"backoffLimit": 0}, **PRIVATE), "old-1"),
    b.pod("private-bare", on="old-1", **PRIVATE),
]
STEPS = [
    ("drain", {"nodes": "old-1"}),
    ("drain", {"pool": "old"}),
    ("fail", {"nodes": "old-1"}),
    ("remove-nodes", {"pool": "old"}),
    ("taint", {"pool": "old", "taints": "x:NoExecute"}),
    ("taint", {"pool": "kept", "taints": "dedicated-"}),
    ("add-nodes", {"like": "old", "pool": "new", "taints": "x:NoSchedule"}),
]
LISTS = ("nodes", "taints")


@pytest.mark.parametrize(("verb", "settings"), STEPS)
def test_a_step_names_nothing_of_another_namespace(db, owner, shopper, verb, settings):
    site.store(OBJECTS)
    step = {verb: {key: [value] if key in LISTS else value for key, value in settings.items()}}
    plan = {"steps": [{"cordon": {"nodes": ["old-3"]}}, step]}
    query = {"1": "cordon", "1.nodes": "old-3", "2": verb} | {f"2.{key}": value for key, value in settings.items()}

    def seen_by(client):
        answer = client.post("/api/v1/clusters/prod/what-if/plan", plan, "application/json")
        page = client.get("/c/prod/what-if/", query, follow=True)
        assert (answer.status_code, page.status_code) == (200, 200)
        return ["private" in answer.text, b"private" in page.getvalue()]

    assert seen_by(shopper) == [False, False]
    assert seen_by(owner) == [True, True]
