import pytest

from scheduling.engine.model.autoscaling import DeclaredPool
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.taints import Taint
from tests.support import builders as b
from tests.support.builders import HOST, ZONE, node, node_affinity, node_pool, pod
from tests.support.pools import EC2, NODE_POOL, TYPE, made_by, scaled_down
from tests.support.questions import explain, table

ADMITS = "a node could be provisioned"
CPUS = "karpenter.k8s.aws/instance-cpu"
POOL = node_pool(
    "ml",
    "team=ml:NoSchedule",
    requirements=[f"{ZONE} In a,b", f"{CPUS} Gt 8"],
    labels={"tier": "gold"},
    startup_taints=["drivers:NoSchedule"],
    node_class=EC2,
)
LABELS = {
    "its own labels": ({"selector": {"tier": "gold", NODE_POOL: "ml"}}, ADMITS),
    "a well-known label that it leaves open": ({"selector": {"kubernetes.io/arch": "arm64"}}, ADMITS),
    "an old name of a label": ({"selector": {"failure-domain.beta.kubernetes.io/zone": "b"}}, ADMITS),
    "its node class": ({"selector": {"karpenter.k8s.aws/ec2nodeclass": "default"}}, ADMITS),
    "a later term": ({"affinity": node_affinity(f"{ZONE} In c", f"{ZONE} NotIn a")}, ADMITS),
    "a number in range": ({"affinity": node_affinity(f"{CPUS} Lt 17")}, ADMITS),
    "a number out of range": ({"affinity": node_affinity(f"{CPUS} Lt 9")}, f"wants {CPUS}<9"),
    "another zone": ({"selector": {ZONE: "c"}}, "the label here is a or b"),
    "a label that it never sets": ({"selector": {"disk": "ssd"}}, "wants disk=ssd; no such label"),
    "an unlisted label of a known domain": ({"selector": {"node.kubernetes.io/lifecycle": "spot"}}, "no such label"),
    "another provider's label": ({"selector": {"karpenter.azure.com/sku-family": "D"}}, "no such label"),
    "another system": ({"selector": {"kubernetes.io/os": "windows"}}, "the label here is linux"),
    "one host": ({"selector": {HOST: "n1"}}, f"wants {HOST}=n1"),
    "no toleration": ({"tolerations": []}, "would be tainted team=ml:NoSchedule"),
}


def answer(*objects, **facts):
    diagnosis = explain(node("n1", cpu="1", zone="a"), *objects, **facts)
    [pool] = diagnosis.provisioning
    assert diagnosis.verdict == "blocked"
    assert (diagnosis.resolves_by == "scale-up") == pool.admits == pool.text.startswith(ADMITS)
    return pool.text


@pytest.mark.parametrize(("spec", "words"), **table(LABELS))
def test_a_node_pool_gives_the_labels_that_karpenter_would(spec, words):
    assert words in answer(POOL, pod("app", "team=ml", cpu="8", **spec))


def ready(status, kind="Ready"):
    return {"conditions": [{"type": kind, "status": status, "message": "NodeClassReady=False"}]}


M5 = made_by("main", "m-1", "m5.xlarge", cpu="3920m", zone="a", taint="karpenter.sh/disrupted:NoSchedule")
ONLY_M5 = [f"{TYPE} In m5.xlarge"]
AGENT = b.daemon_set("agent", cpu="1")
GPU = {"needs": {"nvidia.com/gpu": "1"}}
POOLS = {
    "a size that nothing shows": ({}, {}, [], f"{ADMITS}, but the size of its machines is not known"),
    "500 CPUs": ({}, {"cpu": "500"}, [], "nothing shows that it has a machine with 500 cpu"),
    "a bound on CPUs": ({"requirements": [f"{CPUS} In 2,4"]}, {"cpu": "4"}, [], "has only 3940m"),
    "a size in a type's name": ({"requirements": ONLY_M5}, {"cpu": "5"}, [], "has only 3940m"),
    "a size that a node shows": ({"requirements": ONLY_M5}, {"cpu": "3930m"}, [M5], "has only 3920m"),
    "DaemonSets' room": ({"requirements": ONLY_M5}, {"cpu": "3"}, [M5, AGENT], "2920m free beside its DaemonSets"),
    "a DaemonSet's port": ({}, {"port": 80}, [b.daemon_set("proxy", port=80)], "80/TCP"),
    "families with no GPU": ({"requirements": [f"{TYPE} In m5.xlarge,c5.large"]}, GPU, [], "there is none here"),
    "a family with GPUs": ({"requirements": [f"{TYPE} In g5.2xlarge"]}, GPU, [], ADMITS),
    "a GPU that nothing shows": ({}, GPU, [M5], "nothing shows that it has a machine with 1 nvidia.com/gpu"),
    "a limit on GPUs": ({"limits": {"nvidia.com/gpu": 8}}, GPU, [], ADMITS),
    "a label for GPUs": ({"labels": {"workload": "gpu"}}, GPU, [], ADMITS),
    "a requirement of GPUs": ({"requirements": ["karpenter.k8s.aws/instance-gpu-count Gt 0"]}, GPU, [], ADMITS),
    "small machines": ({"requirements": ["karpenter.k8s.aws/instance-category In t"]}, {"cpu": "32"}, [], "32 cpu"),
    "its limit": ({"limits": {"cpu": 100}, "status": {"resources": {"cpu": "98"}}}, {}, [], "100 cpu (98 in use)"),
    "its limit, by its nodes": ({"limits": {"cpu": 6}}, {}, [M5], "limit of 6 cpu (4 in use)"),
    "its limit on nodes": ({"limits": {"nodes": 1}}, {}, [M5], "limit of 1 node"),
    "room below its limit": ({"limits": {"cpu": 8}}, {}, [M5], ADMITS),
    "not Ready": ({"status": ready("False")}, {}, [], "not Ready (NodeClassReady=False)"),
    "Ready": ({"status": ready("True")}, {}, [], ADMITS),
    "machines that never join": ({"status": ready("False", "NodeRegistrationHealthy")}, {}, [], "failed to launch"),
    "static": ({"replicas": 0}, {}, [], "it is static"),
    "a start-up taint with no agent": ({"startup_taints": ["x:NoSchedule"]}, {}, [AGENT], "could clear"),
    "a start-up taint and its agent": ({"startup_taints": ["x:NoSchedule"]}, {}, [b.daemon_set("agent", "x")], ADMITS),
    "its own refusal": ({}, {}, [b.event("app", "FailedScheduling", "no", source="karpenter")], "has refused"),
    "another autoscaler's refusal": ({}, {}, [b.event("app", "NotTriggerScaleUp", "no")], ADMITS),
}


@pytest.mark.parametrize(("pool", "spec", "others", "words"), **table(POOLS))
def test_sizes_limits_and_state_decide(pool, spec, others, words):
    assert words in answer(node_pool("main", **pool), pod("app", **{"cpu": "2", **spec}), others)


@pytest.mark.parametrize(
    ("key", "possible", "impossible"),
    [
        (ZONE, "eu-west-1c", "us-east-1a"),
        ("topology.kubernetes.io/region", "eu-west-1", "us-east-1"),
        ("kubernetes.io/arch", "arm64", "x86_64"),
        ("karpenter.sh/capacity-type", "on-demand", "ondemand"),
    ],
)
def test_an_open_pool_has_only_the_values_that_its_cloud_has(key, possible, impossible):
    live = [node("n1", cpu="1", zone="eu-west-1a", labels={"topology.kubernetes.io/region": "eu-west-1"})]
    ends = [explain(live, node_pool("main"), pod("app", cpu="2", selector={key: v})) for v in (possible, impossible)]
    assert [diagnosis.resolves_by for diagnosis in ends] == ["scale-up", None]


@pytest.mark.parametrize(("tolerated", "words"), [("team", ADMITS), ("nvidia.com/gpu", "does not tolerate its taint")])
def test_a_new_node_has_gpus_only_if_their_plugin_can_run_there(tolerated, words):
    plugin = b.daemon_set("nvidia-device-plugin", tolerated)
    assert words in answer(node_pool("gpu", "team=ml:NoSchedule"), plugin, pod("app", "team", **GPU))


def test_a_pool_that_is_held_back_leads_the_fixes():
    diagnosis = explain(node("n1", cpu="1"), node_pool("main", limits={"cpu": 0}), pod("app", cpu="2"))
    assert diagnosis.fixes[0].text.startswith("Raise the limits of NodePool main")


def test_a_size_that_a_node_shows_needs_no_caveat():
    assert answer(node_pool("main"), M5, pod("app", cpu="2")) == ADMITS


@pytest.mark.parametrize(("zones", "words"), [("a,c", ADMITS), ("a,b", "can be reached only from")])
def test_a_volume_chooses_the_zone(zones, words):
    storage = [b.claim("data", "disk"), b.volume("disk", "topology.ebs.csi.aws.com/zone In c")]
    assert words in answer(node_pool("main", requirements=[f"{ZONE} In {zones}"]), storage, pod("app", claims=["data"]))


@pytest.mark.parametrize(("zones", "words"), [("a,b", ADMITS), ("a", "would exceed maxSkew 1")])
def test_a_spread_chooses_the_zone(zones, words):
    others = [node("n2", cpu="1", zone="b"), pod("web-0", on="n1", labels={"app": "web"})]
    app = pod("app", cpu="2", labels={"app": "web"}, topologySpreadConstraints=b.spread("web"))
    assert words in answer(node_pool("main", requirements=[f"{ZONE} In {zones}"]), others, app)


GPU_TAINT = Taint("gpu", "true", "NoSchedule")
SIZE = {"cpu": 8000, "memory": 2**35}
DECLARED = {
    "a pool never seen": (DeclaredPool("gpu", taints=(GPU_TAINT,), allocatable=SIZE), ADMITS),
    "too small": (DeclaredPool("gpu", allocatable=SIZE | {"cpu": 1000}), "has only 1"),
    "no size": (DeclaredPool("gpu"), "nothing shows that it has a machine with 2 cpu"),
    "no room to grow": (DeclaredPool("gpu", allocatable=SIZE, max_nodes=0), "limit of 0 nodes"),
}


@pytest.mark.parametrize(("declared", "words"), **table(DECLARED))
def test_the_settings_describe_a_pool(declared, words):
    objects = [node("system-1", pool="system"), pod("app", "gpu", pool="gpu", cpu="2")]
    assert words in answer(objects, policy=Policy(declared_pools=(declared,)))


def test_a_last_node_is_the_template_without_the_taints_of_its_going():
    last = node("gpu-1", str(GPU_TAINT), pool="gpu", cpu="8")
    fitting, too_large = (pod(name, "gpu", pool="gpu", cpu=cpu) for name, cpu in (("app", "8"), ("large", "9")))
    assert scaled_down(last, fitting).provisioning[0].text == ADMITS
    assert "has only 8" in scaled_down(last, too_large, name="large").provisioning[0].text


def test_a_pool_that_went_unmarked_promises_nothing():
    last, app = node("gpu-1", pool="gpu"), pod("app", pool="gpu")
    assert scaled_down(last, app, is_marked=False).provisioning == []
    diagnosis = scaled_down(last, app, b.deployment("cluster-autoscaler"), is_marked=False)
    assert diagnosis.resolves_by is None
    assert "may have been deleted" in diagnosis.cause.text


@pytest.mark.parametrize(("most", "words"), [(2, ADMITS), (1, "limit of 1 node (1 in use)")])
def test_a_scale_up_for_another_pod_tells_a_pools_largest_size(most, words):
    said = b.event("other", "TriggeredScaleUp", f"pod triggered scale-up: [{{eks-big-1ac2 0->1 (max: {most})}}]")
    full = [node("big-1", pool="big"), pod("other", on="big-1", cpu="4")]
    assert words in answer(full, said, pod("app", cpu="2"))
