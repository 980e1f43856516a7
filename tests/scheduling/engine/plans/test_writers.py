import pytest
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.plans.dedicate import dedicate_pool
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.replace import replace_pool
from scheduling.engine.plans.runner import cluster_after, run_plan
from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database

PAY, TAINT = "Deployment/default/pay", "dedicated=pci:NoSchedule"
POOLS = [b.nodes("pci", 2), b.nodes("rest", 2)]


def verbs(runbook):
    return [step.verb for step in runbook.plan.steps]


def apps_on(cluster, runbook, pool):
    end = cluster_after(cluster, runbook.plan)
    return {end.shape_of(pod).labels["app"] for pod in end.objects.pods.values() if pod.node.startswith(pool)}


def test_a_pool_is_dedicated_with_nobody_stranded_at_any_step():
    agents = [app("agent", "pci-1", "pci-2", kind="DaemonSet", pool="pci"), b.daemon_set("other", pool="rest")]
    others = [app("web", "pci-1", "pci-2"), budget("web", maxUnavailable=1), app("fond", "pci-1", pool="pci")]
    cluster = b.cluster(POOLS, app("pay", "rest-1", "pci-1"), agents, others)
    runbook = dedicate_pool(cluster, "pci", TAINT, [PAY])

    assert verbs(runbook) == ["tolerate", "select", "select", "taint", "drain"]
    assert runbook.plan.steps[0].workloads == ("DaemonSet/default/agent", PAY)
    assert runbook.plan.steps[-1].pod_selector == "app!=pay"
    assert "bad" not in {each.state for each in (runbook.preview, *runbook.preview.steps)}
    assert (apps_on(cluster, runbook, "pci"), apps_on(cluster, runbook, "rest")) == ({"agent", "pay"}, {"web", "fond"})
    assert Plan.from_data(runbook.plan.as_data()) == runbook.plan


def test_the_selectors_come_last_where_the_others_fill_the_pool():
    cluster = b.cluster(
        POOLS, b.nodes("spare", 2), app("pay", "rest-1", cpu="2"), app("web", "pci-1", "pci-2", cpu="3")
    )
    runbook = dedicate_pool(cluster, "pci", TAINT, [PAY])

    assert (verbs(runbook), runbook.preview.outcome) == (["tolerate", "taint", "drain", "select"], "completes")


def test_a_workload_that_cannot_leave_is_named_and_the_plan_is_not_passed():
    nodes = [b.nodes("pci", 1, labels={"disk": "ssd"}), b.nodes("rest", 1)]
    cluster = b.cluster(nodes, app("pay", "pci-1"), app("fast", "pci-1", selector={"disk": "ssd"}))
    preview = dedicate_pool(cluster, "pci", TAINT, [PAY]).preview

    assert preview.state == "bad"
    assert preview.remarks[0].text == "Deployment default/fast selects only this pool, so it must stay or change"


def test_a_rollout_that_could_break_a_budget_is_reined_in():
    cluster = b.cluster(POOLS, app("pay", *["rest-1"] * 8), budget("pay", minAvailable=8))
    runbook = dedicate_pool(cluster, "pci", TAINT, [PAY])
    assert (runbook.plan.steps[0].max_unavailable, runbook.preview.workloads[0].lowest) == (0, 8)


def test_a_pool_is_replaced_by_the_fewest_nodes_that_will_do():
    places = [f"old-{number}" for number in range(1, 7)]
    cluster = b.cluster(
        b.nodes("old", 6), app("web", *places, cpu="1500m"), app("agent", *places, kind="DaemonSet", cpu="1")
    )
    runbook = replace_pool(cluster, "old", "new", cpu="6")
    adding, *others = runbook.plan.steps

    assert (adding.count, runbook.preview.state) == (2, "good")
    assert run_plan(cluster, Plan((replace(adding, count=1), *others))).unplaced


def test_what_names_the_old_pool_changes_first():
    shunning = app("shy", "rest-1", affinity=b.node_affinity(f"{b.POOL} NotIn old"))
    naming = [app("web", "old-1", pool="old"), app("agent", "old-1", kind="DaemonSet", pool="old")]
    cluster = b.cluster(b.nodes("old", 1), b.nodes("rest", 1), shunning, naming)
    runbook = replace_pool(cluster, "old", "new")
    early, _, late, *_ = runbook.plan.steps

    assert verbs(runbook) == ["retarget", "add-nodes", "retarget", "drain", "remove-nodes"]
    assert (early.workloads, early.keep) == (("DaemonSet/default/agent", "Deployment/default/shy"), True)
    assert (late.workloads, late.keep) == (("Deployment/default/web",), False)
    assert apps_on(cluster, runbook, "new") == {"agent", "web"}


def test_volumes_need_room_in_their_own_zone_and_the_largest_pods_go_first():
    nodes = [b.node(f"old-{number}", pool="old", zone=zone) for number, zone in enumerate("aabb")]
    database = zonal_database("db", **{"old-2": "b", "old-3": "b"})
    for pod in database[1:3]:
        pod["spec"]["containers"] = [b.container(requests={"cpu": "3"})]
    runbook = replace_pool(b.cluster(nodes, database), "old", "new")

    assert (runbook.plan.steps[0].count, runbook.preview.unplaced) == (4, [])
    assert runbook.plan.steps[1].nodes == ("old-2", "old-3", "old-0", "old-1")
    assert "Volumes keep 2 pods in b, so the new pool needs room there." in runbook.preview.notes


def test_a_pool_that_a_role_names_is_replaced_too():
    role = {"node-role.kubernetes.io/edge": ""}
    cluster = b.cluster(b.node("n1", labels=role), app("web", "n1", selector=role))
    preview = replace_pool(cluster, "edge", "rim").preview
    assert (preview.state, preview.workloads[0].to_pools) == ("good", {"rim": 1})


def test_no_number_of_nodes_is_said_to_do_where_a_budget_allows_nothing():
    cluster = b.cluster(b.nodes("old", 3), app("web", "old-1"), budget("web", maxUnavailable=0))
    runbook = replace_pool(cluster, "old", "new")
    assert (runbook.preview.outcome, runbook.plan.steps[0].count) == ("hangs", 3)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda cluster: dedicate_pool(cluster, "pci", TAINT, []), "who the pool is for"),
        (lambda cluster: dedicate_pool(cluster, "pci", "a:PreferNoSchedule", [PAY]), "keeps nobody out"),
        (lambda cluster: replace_pool(cluster, "pci", "rest"), "that no pool has yet"),
        (lambda cluster: replace_pool(cluster, "pci", "a b"), "not a label's value"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(write, words):
    with pytest.raises(InputError, match=words):
        write(b.cluster(POOLS, app("pay", "rest-1")))


def test_no_number_of_nodes_is_called_enough_where_a_pod_fits_none_of_them():
    cluster = b.cluster(b.nodes("old", 2), app("web", "old-1", "old-2", cpu="3"))
    preview = replace_pool(cluster, "old", "new", cpu="2").preview
    assert (preview.state, preview.notes[0]) == (
        "bad",
        "More nodes than 1 would not help the pods that are in trouble.",
    )
