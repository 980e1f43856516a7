import pytest

from scheduling.engine.indexes.pools import describe_nodes, node_groups, pools
from scheduling.engine.model.policy import Policy
from tests.support.builders import cluster, node, nodes
from tests.support.questions import table

ROLE = "node-role.kubernetes.io"
POOLS = {
    "Karpenter": ({"karpenter.sh/nodepool": "x"}, "x"),
    "GKE": ({"cloud.google.com/gke-nodepool": "x"}, "x"),
    "AKS": ({"kubernetes.azure.com/agentpool": "x"}, "x"),
    "a label from the settings comes first": ({"team": "y", "karpenter.sh/nodepool": "x"}, "y"),
    "master is the control plane": ({f"{ROLE}/master": "", f"{ROLE}/worker": ""}, "control-plane"),
    "a particular role beats worker": ({f"{ROLE}/worker": "", f"{ROLE}/zeta": ""}, "zeta"),
    "no label": ({}, "no-pool"),
}


@pytest.mark.parametrize(("labels", "name"), **table(POOLS))
def test_a_nodes_pool(labels, name):
    assert list(pools(cluster(node("n1", labels=labels), policy=Policy(pool_labels=("team",))))) == [name]


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("a-1", "node a-1"),
        ("a-1 a-2", "pool a"),
        ("a-1 a-2 b-1 b-2", "pools a and b"),
        ("a-1 b-1", "2 nodes of pools a and b"),
        ("a-1 lone", "2 nodes"),
    ],
)
def test_nodes_are_described_by_their_pools(names, text):
    built = cluster(nodes("a", 2), nodes("b", 2), node("lone"))
    assert describe_nodes(built, built.node_set(names.split())) == text


def test_timestamps_in_taints_do_not_split_a_group():
    leaving = [node(f"n{n}", f"ToBeDeletedByClusterAutoscaler=179999000{n}:NoSchedule", pool="a") for n in (1, 2)]
    built = cluster(node("n0", pool="a"), leaving)
    assert [built.names_in(group.nodes) for group in node_groups(built)] == [["n0"], ["n1", "n2"]]
