import pytest

from scheduling.engine.model.taints import Taint
from scheduling.engine.who_tolerates import who_tolerates
from tests.support.builders import DAY, cluster, daemon_set, deployment, node, pod, with_pods
from tests.support.questions import table

TAINT = "special=true:NoSchedule"
GPU, MIG, TPU = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "google.com/tpu"


def concerns(*objects):
    """Of the workloads that the taint on n1 admits, and of those that it repels."""
    built = cluster(*objects)
    found = who_tolerates(built, [Taint.from_text(TAINT)], built.bit["n1"], lambda namespace: True, 10)
    return [{each.workload.name: each.concern for each in listed} for listed in (found.admitted, found.repelled)]


def old_pod(owner, *tolerations):
    return pod("app-old", *tolerations, on="n1", owner=owner, labels={"pod-template-hash": "old"}, age=DAY)


@pytest.mark.parametrize(("workload", "owner"), [(deployment, "ReplicaSet/app-old"), (daemon_set, "DaemonSet/app")])
def test_an_old_pod_that_tolerates_the_taint_is_not_said_not_to(workload, owner):
    rollout = [with_pods(workload("app"), "n2"), old_pod(owner, "special")]
    expected = [{}, {"app": "its pods here tolerate it, but its newer ones do not"}]
    assert concerns(node("n1", TAINT), node("n2"), rollout) == expected


def test_a_rollout_that_adds_the_toleration_is_admitted():
    rollout = [with_pods(deployment("app", "special"), "n1"), old_pod("ReplicaSet/app-old")]
    assert concerns(node("n1", TAINT), rollout) == [{"app": ""}, {}]


ACCELERATORS = {
    "a MIG slice is a GPU": ({"has": {GPU: "1", MIG: "7"}}, {"needs": {MIG: "1"}}, ""),
    "a claim may be for a GPU": ({"has": {GPU: "1"}}, {"resourceClaims": [{"name": "gpu"}]}, ""),
    "a stray on a TPU node": ({"has": {TPU: "4"}}, {}, f"requests no {TPU}"),
    "a stray on a MIG node": ({"has": {GPU: "0", MIG: "7"}}, {}, f"requests no {MIG}"),
    "a stray where the plugin is down": ({"labels": {"nvidia.com/gpu.present": "true"}}, {}, "requests no accelerator"),
    "an ordinary node": ({"has": {"example.com/dongle": "1"}}, {}, ""),
}


@pytest.mark.parametrize(("machine", "spec", "concern"), **table(ACCELERATORS))
def test_who_does_not_use_the_accelerator(machine, spec, concern):
    admitted, _ = concerns(node("n1", TAINT, **machine), pod("app", "special", on="n1", **spec))
    assert admitted == {"app": concern}
