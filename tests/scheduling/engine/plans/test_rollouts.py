import pytest

from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database
from tests.support.questions import manifest

NODES = [b.nodes("a", 2, zone="a"), b.nodes("b", 2, "team:NoSchedule", zone="a")]
TOLERATE = "tolerate: {workloads: [%s], taints: ['team:NoSchedule']%s}"
WEB = "Deployment/default/web"


def counts(result):
    return result.ready_before, result.lowest, result.ready_after


@pytest.mark.parametrize(
    ("strategy", "lowest"),
    [({}, 6), ({"type": "Recreate"}, 0), ({"rollingUpdate": {"maxUnavailable": 0}}, 8)],
)
def test_a_deployment_rolls_by_its_own_strategy(run, strategy, lowest):
    cluster = b.cluster(NODES, app("web", *["a-1"] * 8, spec={"strategy": strategy}))
    preview = run(cluster, TOLERATE % (WEB, ""))
    assert (counts(preview.workloads[0]), preview.evicted) == ((8, lowest, 8), [])


def test_a_rollout_breaks_a_budget_unless_the_step_reins_it_in(run):
    cluster = b.cluster(NODES, app("web", *["a-1"] * 8), budget("web", maxUnavailable=1))
    wild, gentle = (run(cluster, TOLERATE % (WEB, more)) for more in ("", ", max-unavailable: 1"))

    assert [remark.text for remark in wild.remarks] == ["budget default/web needs 7 ready and would fall to 6"]
    assert gentle.remarks == []
    assert '{"rollingUpdate":{"maxUnavailable":1}}' in gentle.commands[0].text


def test_a_selector_that_no_node_meets_stalls_the_rollout(run):
    cluster = b.cluster(NODES, app("web", "a-1", "a-2"))
    preview = run(cluster, f"select: {{workloads: [{WEB}], labels: {{disk: ssd}}}}", "drain: {pool: a}")
    [web] = preview.workloads

    assert (preview.outcome, counts(web), web.pending) == ("hangs", (2, 2, 2), 1)
    assert preview.headline.startswith("Hangs in the rollout of Deployment default/web: 0 of 2 placed")


def test_later_steps_replace_pods_from_the_new_template(run):
    cluster = b.cluster(NODES, app("web", "a-1", "a-2"), budget("web", maxUnavailable=1))
    preview = run(cluster, TOLERATE % (WEB, ""), "drain: {pool: a}")
    assert (preview.outcome, preview.workloads[0].to_pools, preview.workloads[0].lowest) == ("completes", {"b": 2}, 1)


def test_a_stateful_set_rolls_one_at_a_time_and_each_pod_keeps_its_volume(run):
    database = zonal_database("db", n1="a", n2="b")
    database[0]["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": {}}]
    cluster = b.cluster(b.node("n1", zone="a"), b.node("n2", zone="b"), database)
    rolled = run(cluster, TOLERATE % ("StatefulSet/default/db", ""))
    pinned = run(cluster, f"select: {{workloads: [StatefulSet/default/db], labels: {{{b.ZONE}: a}}}}")

    assert (rolled.outcome, counts(rolled.workloads[0])) == ("completes", (2, 1, 2))
    assert (pinned.outcome, counts(pinned.workloads[0])) == ("hangs", (2, 1, 1))


def test_running_pods_of_an_on_delete_set_do_not_get_the_toleration(run):
    database = app("db", "a-1", kind="StatefulSet", spec={"updateStrategy": {"type": "OnDelete"}})
    tolerate = "tolerate: {workloads: [StatefulSet/default/db], taints: ['x:NoExecute']}"
    preview = run(b.cluster(NODES, database), tolerate, "taint: {pool: a, taints: ['x:NoExecute']}")
    assert ([each.pod for each in preview.evicted], preview.unplaced) == (["default/db-0"], [])


def test_a_bare_pod_gains_a_toleration_where_it_is(run):
    cluster = b.cluster(NODES, b.pod("bare", on="a-1"))
    tolerate = "tolerate: {workloads: [Pod/default/bare], taints: ['x:NoExecute']}"
    preview = run(cluster, tolerate, "taint: {pool: a, taints: ['x:NoExecute']}")
    assert (preview.evicted, preview.workloads) == ([], [])


def test_a_bare_pod_keeps_its_time_limit(run):
    cluster = b.cluster(NODES, b.pod("bare", "x:NoExecute:60", on="a-1"))
    tolerate = "tolerate: {workloads: [Pod/default/bare], taints: ['x:NoExecute']}"
    preview = run(cluster, tolerate, "taint: {pool: a, taints: ['x:NoExecute']}")
    assert [each.after_seconds for each in preview.evicted] == [60]


def test_a_toleration_that_is_there_already_rolls_nothing(run):
    cluster = b.cluster(NODES, app("web", "a-1", tolerations=[b.toleration("team")]))
    preview = run(cluster, TOLERATE % (WEB, ""))
    assert (preview.commands, preview.workloads) == ([], [])


def test_a_workload_whose_template_was_not_read_is_not_green(run):
    cluster = b.cluster(NODES, app("web", "a-1", "a-2")[2:])
    preview = run(cluster, TOLERATE % (WEB, ""))
    assert (preview.state, preview.workloads[0].ready_after) == ("caveat", 2)
    assert "its rollout is a guess" in preview.headline


def test_an_applied_manifest_takes_room_from_later_steps(run):
    cluster = b.cluster(b.nodes("a", 2), app("web", "a-1", cpu="3"))
    files = {"new app.yaml": manifest(b.deployment("new", cpu="3", spec={"replicas": 1}))}
    preview = run(cluster, "apply: {file: new app.yaml}", "drain: {nodes: [a-1]}", manifests=files)

    assert preview.commands[0].text == "kubectl apply '--filename=new app.yaml'"
    assert preview.steps[0].headline == "It would start default/new."
    assert preview.unplaced == ["default/web-0"]
