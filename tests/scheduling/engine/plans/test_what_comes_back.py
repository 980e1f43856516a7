"""Evicted pods that fit a node and still do not run again, and pods whose going is no harm."""

import pytest

from tests.support import builders as b
from tests.support.drain_builders import app, budget

NODES = b.nodes("n", 3)
DRAIN = "drain: {nodes: [n-1]}"


def on_eviction(action):
    return {"podFailurePolicy": {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}}


@pytest.mark.parametrize("step", [DRAIN, "taint: {nodes: [n-1], taints: ['x:NoExecute']}"])
@pytest.mark.parametrize(
    ("spec", "failed", "lost"),
    [
        ({}, 0, 0),
        ({}, 5, 1),
        ({"backoffLimit": 0}, 0, 2),
        ({"backoffLimit": 2}, 0, 0),
        ({"backoffLimitPerIndex": 0}, 0, 2),
        ({"backoffLimitPerIndex": 1}, 9, 0),
        ({"backoffLimit": 0, **on_eviction("Ignore")}, 0, 0),
        (on_eviction("FailJob"), 0, 2),
    ],
)
def test_an_eviction_uses_up_a_jobs_retries(run, step, spec, failed, lost):
    job = b.job("etl", spec={"parallelism": 2, **spec}) | {"status": {"failed": failed}}
    preview = run(b.cluster(NODES, b.with_pods(job, "n-1", "n-1")), step)
    assert (len(preview.lost), preview.state == "bad") == (lost, bool(lost))
    assert ("Its Job has no retry left" in preview.workloads[0].why) == bool(lost)


@pytest.mark.parametrize("steps", [[DRAIN], [DRAIN, "remove-nodes: {nodes: [n-1]}"]])
def test_a_replacement_that_the_api_server_refuses_is_trouble_with_a_cause(run, steps):
    preview = run(b.cluster(NODES, app("web", "n-1", "n-2", priorityClassName="retired")), *steps)
    [web] = preview.workloads
    assert (web.state, web.text, preview.unplaced) == ("bad", "1 stuck", ["default/web-0"])
    assert "PriorityClass retired" in web.why


def test_static_pods_come_and_go_with_their_nodes(run):
    proxy = b.pod("kube-proxy-n-1", on="n-1", owner="Node/n-1")
    steps = ["add-nodes: {like: n-1, count: 1}", DRAIN, "remove-nodes: {nodes: [n-1]}"]
    preview = run(b.cluster(NODES, proxy), *steps)
    assert [step.state for step in (*preview.steps, preview)] == ["good"] * 4
    assert preview.workloads == []


def test_a_status_with_no_expected_pods_does_not_stand_in_for_an_unread_controller(run):
    pods = app("web", "n-1", "n-2")[-2:]
    preview = run(b.cluster(NODES, pods, budget("web", maxUnavailable=1)), DRAIN)
    assert (preview.outcome, preview.state) == ("completes", "caveat")


@pytest.mark.parametrize(
    ("places", "mode", "stuck"),
    [
        (["n-1"], "ReadWriteOnce", 0),
        (["n-1", "n-1"], "ReadWriteOnce", 1),
        (["n-1", "n-1"], "ReadWriteMany", 0),
        (["n-1", "n-2"], "ReadWriteOnce", 0),  # it is on two nodes already
    ],
)
def test_pods_that_share_a_volume_and_land_apart(run, places, mode, stuck):
    storage = [b.claim("files", "disk", mode=mode), b.volume("disk", accessModes=[mode])]
    preview = run(b.cluster(NODES, storage, app("web", *places, claims=["files"], cpu="1")), DRAIN)
    assert (len(preview.stuck), preview.workloads[0].ready_after) == (stuck, len(places) - stuck)
