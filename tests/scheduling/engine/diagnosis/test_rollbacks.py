from tests.support import builders as b
from tests.support import rollouts as r
from tests.support.questions import explain


def test_a_daemon_set_that_outgrew_its_nodes_is_offered_its_old_revision():
    objects = [b.nodes("n", 2), r.daemon_set(2, cpu="5"), r.agent_pod("old", "n-2", 1, "aaa", cpu="100m")]
    diagnosis = explain(objects, r.agent_pod("new", "n-1", 2, "bbb", placed=False, cpu="5"), name="agent-new")
    assert diagnosis.fixes[1].commands == ["kubectl -n default rollout undo daemonset agent"]


def test_a_deployment_is_rolled_back_to_the_revision_that_runs():
    objects = [b.nodes("n", 1), r.deployment(7, cpu="9"), r.replica_set("aaa", 5), r.replica_set("bbb", 7)]
    pods = [r.web_pod("aaa", on="n-1", cpu="1"), r.web_pod("bbb", cpu="9")]
    diagnosis = explain(objects, pods, name="web-bbb-x7k2p")
    assert diagnosis.fixes[1].commands == ["kubectl -n default rollout undo deployment web --to-revision=5"]


def test_every_waiting_old_pod_is_deleted_once_the_template_is_mended():
    pods = [r.db_pod(ordinal, "old", cpu="9") for ordinal in (0, 1)]
    diagnosis = explain(b.nodes("n", 1), r.stateful_set("new", cpu="1"), pods, name="db-0")
    assert diagnosis.fixes[0].commands == ["kubectl -n default delete pod db-0 db-1"]
