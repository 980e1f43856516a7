import pytest

from tests.support.builders import HOST, ZONE, node, node_affinity, node_pool, pod
from tests.support.questions import explain, table

POOL = node_pool(
    "ml",
    "team=ml:NoSchedule",
    requirements=[f"{ZONE} In a,b", "karpenter.k8s.aws/instance-cpu Gt 8"],
    labels={"tier": "gold"},
    startup_taints=["drivers:NoSchedule"],
)
ADMITS = "a node could be provisioned"
CASES = {
    "its own labels": ({"selector": {"tier": "gold", "karpenter.sh/nodepool": "ml"}}, ADMITS),
    "a well-known label that it leaves open": ({"selector": {"kubernetes.io/arch": "arm64"}}, ADMITS),
    "a later term": ({"affinity": node_affinity(f"{ZONE} In c", f"{ZONE} NotIn a")}, ADMITS),
    "a number in range": ({"affinity": node_affinity("karpenter.k8s.aws/instance-cpu Lt 10")}, ADMITS),
    "a number out of range": ({"affinity": node_affinity("karpenter.k8s.aws/instance-cpu Lt 9")}, "cannot have"),
    "another zone": ({"selector": {ZONE: "c"}}, f"cannot have {ZONE}=c"),
    "a label that it never sets": ({"selector": {"disk": "ssd"}}, "cannot have disk=ssd"),
    "one host": ({"selector": {HOST: "n1"}}, f"cannot have {HOST}=n1"),
    "no toleration": ({"tolerations": []}, "tainted team=ml:NoSchedule"),
}


@pytest.mark.parametrize(("spec", "words"), **table(CASES))
def test_a_pool_that_could_make_a_node_is_named_and_is_no_fit(spec, words):
    diagnosis = explain(node("n1"), POOL, pod("app", "team=ml", cpu="8", **spec))
    [answer] = diagnosis.provisioning

    assert (diagnosis.verdict, answer.admits) == ("blocked", words == ADMITS)
    assert words in answer.text
