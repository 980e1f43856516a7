import pytest

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.revisions import revision_of
from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support import rollouts as r

TAINT = "db=true:NoSchedule"
DB_NODES = b.nodes("db", 2, TAINT)
WEBHOOKS_UNREAD = {"MutatingWebhookConfiguration": "not in the dump"}


def labels(*objects):
    cluster = b.cluster(b.node("n1"), *objects)
    revisions = [revision_of(cluster, pod) for pod in cluster.objects.pods.values()]
    return [revision and revision.label for revision in revisions]


def cards(*objects):
    cluster = b.cluster(*objects)
    [workload] = workloads(cluster).values()
    return diagnose_workload(cluster, workload, b.NOW)


def diagnosis_of(name, *objects):
    cluster = b.cluster(*objects)
    return diagnose_pods(cluster, [cluster.objects.pods[f"default/{name}"]], b.NOW)[0]


def replacement(name, *objects, **facts):
    cluster = b.cluster(*objects, **facts)
    return incoming_for_pod(cluster, cluster.objects.pods[f"default/{name}"]).shape


def stranded(*objects):
    findings = assess(b.cluster(*objects), Clock(b.NOW, {})).findings
    return [finding.text for finding in findings if finding.id == "stranded"]


def test_after_a_rollback_the_older_replica_set_is_the_new_revision():
    pods = [r.web_pod("a", on="n1", age=b.DAY), r.web_pod("b", age=60)]
    replica_sets = [r.replica_set("a", 3), r.replica_set("b", 2)]
    assert labels(r.deployment(3), replica_sets, pods) == ["new revision 3", "old revision 2"]


def test_without_replica_sets_the_template_decides_and_then_age():
    pods = [r.web_pod("a", on="n1", cpu="1", age=b.DAY), r.web_pod("b", cpu="2", age=60)]
    assert labels(r.deployment(None, cpu="1"), pods) == ["new revision", "old revision"]
    assert labels(pods) == ["old revision", "new revision"]


def test_pods_of_the_one_revision_have_no_label_whatever_admission_gave_them():
    pod = r.web_pod("a", "spot:NoSchedule", on="n1", cpu="3", pool="added")
    assert labels(r.deployment(1, cpu="1"), r.replica_set("a", 1), pod) == [None]
    assert labels(r.deployment(None, cpu="1"), pod) == [None]


def test_a_daemon_that_a_rollback_returned_to_is_not_old():
    pods = [r.agent_pod("1", "n1", 1, "a"), r.agent_pod("2", "n2", 2, "b"), r.agent_pod("3", "n3", 3, "a")]
    assert labels(r.daemon_set(3), pods) == ["new revision 3", "old revision 2", "new revision 3"]
    assert labels(r.daemon_set(3), pods[0]) == [None]


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ({"tolerations": [b.toleration(TAINT)]}, {}, f"no longer tolerates {TAINT}"),
        ({"selector": {"disk": "hdd"}}, {"selector": {"disk": "ssd"}}, "selects disk=ssd instead of disk=hdd"),
        ({}, {"affinity": b.node_affinity("zone In a")}, "requires nodes with zone=a"),
        ({}, {"affinity": b.apart_from("web")}, f"keeps away from pods app=web by {b.HOST}"),
        ({}, {"topologySpreadConstraints": b.spread("web")}, f"spreads pods app=web over {b.ZONE} (maxSkew 1)"),
        ({"cpu": "100m"}, {"cpu": "5"}, "requests cpu 5 instead of 100m"),
        ({}, {"port": 80}, "needs host port 80/TCP"),
        ({}, {"priorityClassName": "high"}, "has the priority class high"),
    ],
)
@pytest.mark.parametrize("has_new_pod", [True, False])
def test_what_differs_is_said(old, new, difference, has_new_pod):
    objects = [r.deployment(2, **new), r.replica_set("a", 1), r.replica_set("b", 2), r.web_pod("a", **old)]
    cluster = b.cluster(DB_NODES, objects, [r.web_pod("b", **new)] if has_new_pod else [])
    assert revision_of(cluster, cluster.objects.pods["default/web-a-x7k2p"]).differences == [difference]


def test_what_admission_added_is_no_difference():
    injected = r.web_pod("b", *r.DEFAULTS, "spot:NoSchedule", pool="added")
    injected["spec"]["containers"].append(b.container("proxy", {"cpu": "1"}))
    revisions = [r.deployment(2), r.replica_set("a", 1), r.replica_set("b", 2)]
    cluster = b.cluster(DB_NODES, revisions, r.web_pod("a"), injected)
    assert revision_of(cluster, cluster.objects.pods["default/web-a-x7k2p"]).differences == []


@pytest.mark.parametrize(("template", "pod"), [("new", "old"), (None, "old"), (None, None)])
def test_an_on_delete_stateful_set_that_lost_its_toleration_could_not_come_back(template, pod):
    objects = [DB_NODES, r.stateful_set(template, spec=r.ON_DELETE), r.db_pod(0, pod, TAINT, *r.DEFAULTS, on="db-1")]
    [card] = cards(objects)
    assert (card.verdict, card.cause.taint) == ("blocked", TAINT)
    assert '"key":"db"' in card.fixes[0].commands[0]
    assert card.revision.differences == [f"no longer tolerates {TAINT}"]
    assert len(stranded(objects)) == 1


@pytest.mark.parametrize(("revision", "strategy"), [("same", r.ON_DELETE), (None, {})])
def test_a_toleration_from_a_webhook_is_kept_while_the_template_is_unchanged(revision, strategy):
    [card] = cards(DB_NODES, r.stateful_set(revision, spec=strategy), r.db_pod(0, revision, TAINT, on="db-1"))
    assert (card.verdict, card.revision) == ("fits", None)


def test_a_status_that_lags_behind_the_template_is_not_believed():
    lagging = r.stateful_set("old", spec=r.ON_DELETE)
    lagging["metadata"]["generation"] = 2
    lagging["status"]["observedGeneration"] = 1
    assert diagnosis_of("db-0", DB_NODES, lagging, r.db_pod(0, "old", TAINT, on="db-1")).verdict == "blocked"


def test_a_replacement_keeps_what_webhooks_evidently_added():
    pod = r.db_pod(0, "old", TAINT, *r.DEFAULTS, "spot:NoSchedule", on="db-1", cpu="1", pool="db")
    pod["spec"]["containers"].append(b.container("proxy", {"cpu": "500m"}))
    neighbour = [r.stateful_set("same", name="cache"), r.db_pod(0, "same", name="cache", pool="db", on="db-2")]
    shape = replacement("db-0", DB_NODES, r.stateful_set("new", cpu="2"), pod, neighbour, unknown=WEBHOOKS_UNREAD)
    assert {each.key for each in shape.tolerations} & {"db", "spot"} == {"spot"}
    assert shape.requests == {"cpu": 2500}
    assert list(map(str, shape.node_selector)) == [f"{b.POOL}=db"]


def test_a_replacement_keeps_its_own_volume():
    disk = [b.claim("data-db-1", "disk"), b.volume("disk", f"{b.HOST} In db-2")]
    pod = r.db_pod(1, "old", TAINT, on="db-2", claims=["data-db-1"])
    assert diagnosis_of("db-1", DB_NODES, disk, r.stateful_set("new", TAINT, cpu="1"), pod).fits == ["db-2"]


def test_a_replacement_needs_a_claim_that_the_template_has_come_to_name():
    changed = r.stateful_set("new", TAINT, claims=["shared"], spec=r.ON_DELETE)
    diagnosis = diagnosis_of("db-0", DB_NODES, changed, r.db_pod(0, "old", TAINT, on="db-1"))
    assert diagnosis.verdict == "blocked"
    assert "shared" in diagnosis.cause.text


def test_pods_below_a_partition_come_back_as_they_are():
    partitioned = r.stateful_set("new", spec={"updateStrategy": {"rollingUpdate": {"partition": 2}}})
    objects = [DB_NODES, partitioned, [r.db_pod(ordinal, "old", TAINT, on="db-1") for ordinal in range(3)]]
    assert [(card.verdict, card.pod_count) for card in cards(objects)] == [("blocked", 1), ("fits", 2)]


@pytest.mark.parametrize(("replicas", "verdict"), [(1, "fits"), (0, "blocked")])
def test_an_old_replica_set_replaces_its_own_pods_until_it_is_scaled_down(replicas, verdict):
    replica_sets = [r.replica_set("a", 1, replicas), r.replica_set("b", 2)]
    objects = [DB_NODES, r.deployment(2), replica_sets, r.web_pod("a", TAINT, on="db-1"), r.web_pod("b")]
    assert diagnosis_of("web-a-x7k2p", objects).verdict == verdict


def test_a_paused_deployments_template_does_not_count():
    paused = r.deployment(1, spec={"paused": True})
    [card] = cards(DB_NODES, paused, r.replica_set("a", 1), r.web_pod("a", TAINT, on="db-1"))
    assert (card.verdict, card.revision) == ("fits", None)


def test_a_what_if_goes_by_the_pool_that_the_template_has_moved_to():
    moved = [r.stateful_set("new", pool="b", spec=r.ON_DELETE), r.db_pod(0, "old", pool="a", on="a-1")]
    cluster = b.cluster(b.nodes("a", 1), b.nodes("b", 1), moved)
    preview = what_if(cluster, Scenario("cordon", nodes=["b-1"]))
    assert [entry.subject for entry in preview.stranded] == ["default/db"]


def test_a_stuck_pod_whose_template_has_been_mended_needs_only_deleting():
    [card] = cards(DB_NODES, r.stateful_set("new", TAINT), r.db_pod(0, "old"))
    assert [(fix.commands, fix.checked) for fix in card.fixes] == [(["kubectl -n default delete pod db-0"], True)]


def test_a_pending_pod_that_the_rollout_will_drop_gets_no_card():
    revisions = [r.deployment(2, TAINT), r.replica_set("a", 1), r.replica_set("b", 2)]
    [card] = cards(DB_NODES, revisions, r.web_pod("a"), r.web_pod("b", TAINT, on="db-1"))
    assert (card.verdict, card.revision.label) == ("fits", "new revision 2")


def test_old_pods_whose_replacement_is_already_stuck_get_no_card():
    [card] = cards(DB_NODES, r.stateful_set("new"), r.db_pod(0, "old", TAINT, on="db-1"), r.db_pod(1, "new"))
    assert card.pod == "default/db-1"


def test_running_pods_do_not_contradict_a_stuck_one_like_them():
    [card] = cards(b.node("n1"), b.with_pods(b.deployment("web", cpu="3"), "n1", None))
    assert card.verdict == "blocked"


class TestADaemonSetThatOutgrowsItsNodes:
    NODES = (b.nodes("general", 2), b.nodes("gpu", 1, "team=ml:NoSchedule", cpu="64"))
    OLD = r.agent_pod("old", "general-1", 1, "a", cpu="100m")

    def test_its_stuck_pod_tells_it_all(self):
        stuck = r.agent_pod("new", "general-2", 2, "b", cpu="5", placed=False)
        [card] = cards(self.NODES, r.daemon_set(2, cpu="5"), self.OLD, stuck)
        assert (card.pod, card.cause.rule) == ("default/agent-new", "NodeResourcesFit")
        assert "team" not in " ".join(card.fixes[0].commands)

    def test_before_any_pod_is_stuck_it_is_judged_on_the_nodes_that_it_runs_on(self):
        objects = [self.NODES, r.daemon_set(2, cpu="5", spec=r.ON_DELETE), self.OLD]
        [card] = cards(objects)
        assert (card.node, card.cause.rule) == ("general-1", "NodeResourcesFit")
        assert "team" not in " ".join(card.fixes[0].commands)
        assert len(stranded(objects)) == 1
