import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.document import for_viewer
from scheduling.engine.workloads.grouping import workloads
from tests.support.builders import NOW, cluster, daemon_set, deployment, job, node, pod, stateful_set, with_pods
from tests.support.questions import explain, table

PULLING = {
    "phase": "Pending",
    "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ErrImagePull"}}}],
}
STATES = {
    "unscheduled": (pod("app"), "1 of 2 nodes fits."),
    "gated": (pod("app", schedulingGates=[{"name": "quota"}]), "Gated. Once it is released, 1 of 2 nodes fits."),
    "starting": (pod("app", on="n1", status=PULLING), "Placed on n1 and waiting on the kubelet (ErrImagePull), not on"),
    "running": (pod("app", on="n2", pool="b"), "Runs on n2. It could not come back: no node fits."),
    "finished": (pod("app", on="n1", status={"phase": "Failed"}), "Failed on n1."),
}


@pytest.mark.parametrize("state", STATES)
def test_the_headline_says_what_state_the_pod_is_in(state):
    app, headline = STATES[state]
    diagnosis = explain(node("n1"), node("n2", "a:NoSchedule", pool="b"), app)
    assert (diagnosis.state, diagnosis.headline[: len(headline)]) == (state, headline)


def test_fitting_nodes_show_what_counts_against_them():
    tainted = [node("soft", "spot:PreferNoSchedule"), node("timed", "a:NoExecute")]
    fitting = explain(node("plain"), tainted, pod("app", "a:NoExecute:60")).fitting
    assert [(group.nodes, group.avoided, group.seconds) for group in fitting] == [
        (["plain"], [], None),
        (["soft"], ["spot:PreferNoSchedule"], None),
        (["timed"], [], 60),
    ]


def test_pods_outside_the_viewers_namespaces_are_not_named():
    built = cluster(node("n1"), pod("secret", on="n1", port=80, namespace="other"), pod("app", port=80))
    [diagnosis] = diagnose_pods(built, [built.objects.pods["default/app"]], NOW)
    shown = for_viewer(diagnosis, lambda namespace: namespace == "default")

    assert shown.cause.text == "On node n1, host port 80/TCP is taken (1 pod outside your namespaces)."
    assert "secret" not in repr(shown)


NEW_REVISION = with_pods(deployment("app", pool="b"), None, None, revision="7c6b5d4f9")
WORKLOADS = {
    "a stuck rollout shows the new pods first": (
        [with_pods(deployment("app"), None, None, "n1")[1::3], NEW_REVISION],
        [("blocked", "unscheduled", 2), ("fits", "running", 1)],
    ),
    "no pods leave the template": ([stateful_set("app", pool="b")], [("blocked", "template", 0)]),
    "a DaemonSet is judged by its template": (with_pods(daemon_set("app", cpu="4"), "n1"), [("fits", "template", 1)]),
}


@pytest.mark.parametrize(("objects", "expected"), **table(WORKLOADS))
def test_a_workload_has_a_diagnosis_for_each_way_its_pods_differ(objects, expected):
    built = cluster(node("n1"), node("n2", "a:NoSchedule", pool="b"), objects)
    [workload] = workloads(built).values()
    assert [(d.verdict, d.state, d.pod_count) for d in diagnose_workload(built, workload, NOW)] == expected


@pytest.mark.parametrize(("owner", "command"), [(job, "patch pod"), (stateful_set, "delete pod")])
def test_pods_that_share_a_diagnosis_get_one_fix_for_them_all(owner, command):
    built = cluster(node("n1", "team=ml:NoSchedule"), with_pods(owner("app"), None, None))
    pods = [built.objects.pods["default/app-0"], built.objects.pods["default/app-1"]]

    first, second = (diagnosis.fixes[0] for diagnosis in diagnose_pods(built, pods, NOW))

    assert f"{command} app-0 app-1" in first.commands[-1]
    assert first == second
