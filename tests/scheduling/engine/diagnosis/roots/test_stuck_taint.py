import re

import pytest

from tests.support.agents import agent, waiting
from tests.support.builders import DAY, HOUR, MINUTE, NOW, deployment, node, node_pool, pod, with_pods
from tests.support.questions import audit, explain, table

CILIUM = "node.cilium.io/agent-not-ready"
OWN = "startup-taint.cluster-autoscaler.kubernetes.io/x1"
CLOUD = "node.cloudprovider.kubernetes.io/uninitialized"


def stuck(key, *more, age=DAY):
    return node("n1", f"{key}:NoSchedule", *more, age=age)


def says_wait(diagnosis):
    texts = [diagnosis.cause.text, *(text for fix in diagnosis.fixes for text in (fix.text, *fix.notes))]
    return any(re.search("wait", text, re.IGNORECASE) for text in texts)


AGENTS = {
    "it does not tolerate its own taint": (CILIUM, agent("cilium"), f"does not tolerate {CILIUM}"),
    "it crashes": (CILIUM, agent("cilium", "*", down=["n1"]), "down (CrashLoopBackOff)"),
    "it has no room": (CILIUM, agent("cilium", "*", pending=["n1"], cpu="9"), "Pending: on node n1"),
    "it runs": (CILIUM, agent("cilium", "*", on=["n1"]), "cilium-n1 on n1, which is running"),
    "a CSI driver": ("efs.csi.aws.com/agent-not-ready", agent("efs-csi-node"), "efs-csi-node, does not tolerate"),
    "one named like the taint": ("acme.io/warm-not-ready", agent("acme-warmer"), "probably because"),
    "the only one to tolerate it": (
        OWN,
        agent("prepare", OWN, down=["n1"]),
        "prepare-n1 on n1, which is down",
    ),
    "a controller that is shut out": (
        CLOUD,
        with_pods(deployment("acme-cloud-controller-manager", namespace="system"), None),
        f"does not tolerate {CLOUD}:NoSchedule, and so is Pending",
    ),
    "a controller that is switched off": (
        CLOUD,
        [deployment("acme-ccm", CLOUD, namespace="system", spec={"replicas": 0})],
        "is scaled to zero",
    ),
}


@pytest.mark.parametrize(("key", "objects", "words"), **table(AGENTS))
def test_the_agent_and_its_state_are_named(key, objects, words):
    others = [agent("fluent-bit"), agent("ebs-csi-node", "*", on=["n1"]), agent("cilium-envoy", "*", on=["n1"])]
    diagnosis = explain(stuck(key), others, objects, pod("app"))

    assert words in diagnosis.cause.text
    assert diagnosis.cause.behind.endswith(objects[0]["metadata"]["name"])
    assert diagnosis.fixes[0].patches == diagnosis.cause.behind
    assert not says_wait(diagnosis)


def test_an_agent_that_can_never_come_is_not_waited_for_on_a_new_node():
    objects = [stuck(CILIUM, "dedicated=a:NoSchedule", age=MINUTE), agent("cilium", CILIUM), pod("app", "dedicated")]
    diagnosis = explain(*objects)

    assert diagnosis.fixes[0].text == "Let DaemonSet system/cilium tolerate dedicated=a:NoSchedule."
    assert diagnosis.fixes[0].checked


YOUNG = {
    "a new node": [stuck(CILIUM, age=MINUTE), agent("cilium", "*", on=["n1"], age=30)],
    "a restarted agent on an old node": [stuck(CILIUM), agent("cilium", "*", on=["n1"], age=30)],
    "an agent behind another start-up taint": [
        stuck(CILIUM, f"{CLOUD}:NoSchedule", age=MINUTE),
        agent("cilium", CILIUM),
    ],
}


@pytest.mark.parametrize("objects", **table(YOUNG))
def test_what_is_still_in_its_time_is_not_called_stuck(objects):
    assert "stuck" not in explain(*objects, pod("app")).cause.text


@pytest.mark.parametrize("taint", [f"{CLOUD}=true", f"ToBeDeletedByClusterAutoscaler={NOW - DAY}"])
def test_with_no_agent_to_see_nobody_is_told_to_wait(taint):
    objects = [stuck(taint), agent("fluent-bit"), pod("app")]
    diagnosis = explain(*objects)

    assert ("stuck" in diagnosis.cause.text, diagnosis.cause.behind, says_wait(diagnosis)) == (True, "", False)
    assert all("wait" not in f"{each.text} {each.remedy}".lower() for each in audit(*objects))


def cloud(dns_on=None, **spec):
    controller = deployment("cloud-controller-manager", CLOUD, namespace="system", **spec)
    return [stuck(CLOUD), with_pods(controller, "n1"), with_pods(deployment("coredns", namespace="system"), dns_on)]


def test_the_circle_through_cluster_dns_is_broken_at_either_end():
    diagnosis = explain(cloud(), pod("app"))

    assert "deadlock" in diagnosis.cause.text
    assert '"dnsPolicy":"Default"' in diagnosis.fixes[0].commands[0]
    assert (diagnosis.fixes[1].patches, diagnosis.fixes[1].checked) == ("Deployment/system/coredns", True)


@pytest.mark.parametrize("how", [{"hostNetwork": True}, {"dnsPolicy": "Default"}, {"dns_on": "n1"}])
def test_there_is_no_circle_without_a_need_for_dns_that_is_down(how):
    assert "deadlock" not in explain(cloud(**how), pod("app")).cause.text


def test_a_node_with_no_network_is_followed_to_the_network_plugin():
    unready = node("n1", "node.kubernetes.io/not-ready:NoSchedule", conditions={"Ready": "False"})
    unready["status"]["conditions"][0]["message"] = "network not ready: reason:NetworkPluginNotReady"

    assert (
        "network plugin, DaemonSet system/calico-node" in explain(unready, agent("calico-node"), pod("app")).cause.text
    )
    assert explain(unready, pod("app")).fixes[0].text.startswith("Install a network plugin")


def test_the_finding_about_the_node_names_no_workload_and_the_agents_own_leads():
    findings = audit(stuck(CILIUM, age=HOUR // 2), agent("cilium", "*", down=["n1"]))
    of_agent, of_node = (each for each in findings if each.id in ("startup-taint", "stuck-taint"))

    assert (findings[0], of_agent.subject) == (of_agent, "system/cilium")
    assert of_node.text.endswith("The agent that should clear it has a pod that is down (CrashLoopBackOff).")
    assert of_node.pods == ["system/cilium-n1"]


def test_an_agent_that_is_still_pulling_its_image_is_no_finding():
    starting = pod("cilium-x", "*", on="n1", owner="DaemonSet/cilium", status=waiting("ContainerCreating"), age=MINUTE)
    assert audit(stuck(CILIUM, age=HOUR // 2), starting) == []


FULL = node("n1", cpu="1")


def test_a_start_up_taint_under_a_node_pools_taints_is_moved():
    pool = node_pool("main", f"{CILIUM}:NoExecute", "team=a:NoSchedule")
    diagnosis = explain(FULL, pool, pod("app", "team", cpu="2"))

    assert diagnosis.cause.text.startswith(f"NodePool main lists {CILIUM}")
    assert (
        f'"taints":[{{"key":"team","value":"a","effect":"NoSchedule"}}],"startupTaints":[{{"key":"{CILIUM}"'
        in (diagnosis.fixes[0].commands[0])
    )
    assert [each.id for each in audit(FULL, pool)] == ["startup-taint"]


POOLS = {
    "it is where it belongs": [node_pool("main", startup_taints=[f"{CILIUM}:NoExecute"])],
    "the pool is another team's": [node_pool("main", f"{CILIUM}:NoExecute", "team=a:NoSchedule")],
    "another pool admits the pod": [node_pool("main", f"{CILIUM}:NoExecute"), node_pool("spare")],
}


@pytest.mark.parametrize("pools", **table(POOLS))
def test_a_pool_that_does_not_hold_the_pod_back_is_not_blamed(pools):
    assert "under taints" not in explain(FULL, pools, pod("app", cpu="2")).cause.text


def test_a_controller_behind_another_passing_taint_is_let_past_that_one():
    unready = stuck(CLOUD, "node.kubernetes.io/not-ready:NoSchedule")
    controller = with_pods(deployment("cloud-controller-manager", CLOUD, namespace="system"), None)
    diagnosis = explain(unready, controller, pod("app"))

    assert "tolerate node.kubernetes.io/not-ready" in diagnosis.fixes[0].text
    assert (diagnosis.fixes[0].checked, says_wait(diagnosis)) == (True, False)


def test_a_stuck_node_does_not_hide_that_the_others_are_full():
    full = [node("n2"), node("n3"), pod("a", on="n2", cpu="4"), pod("b", on="n3", cpu="4")]
    diagnosis = explain(stuck(CILIUM), agent("cilium"), full, pod("app", cpu="1"))

    assert diagnosis.cause.text.endswith("Besides, on 2 nodes, the pod needs 1 cpu, at most 0 free.")
    assert diagnosis.cause.horizon == "not now"
    assert diagnosis.fixes[0].patches == "DaemonSet/system/cilium"
    assert any("capacity" in fix.text for fix in diagnosis.fixes)
    assert not any("to clear" in fix.text for fix in diagnosis.fixes)


def test_a_network_plugin_is_suspected_unasked_only_where_it_cannot_run():
    unready = node("n1", "node.kubernetes.io/not-ready:NoSchedule", conditions={"Ready": "False"})

    assert "probably because its network plugin" in explain(unready, agent("kube-flannel-ds"), pod("app")).cause.text
    assert explain(unready, agent("kube-flannel-ds", "*", on=["n1"]), pod("app")).cause.behind == ""
