import pytest

from scheduling.engine.model.catalogue import KnownTaint, OwnEntry, look_up
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.taints import Taint
from tests.support.builders import node, node_pool, pod
from tests.support.questions import explain


@pytest.mark.parametrize(
    "key",
    [
        "node.kubernetes.io/memory-pressure",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "efs.csi.aws.com/agent-not-ready",
        "startup-taint.cluster-autoscaler.kubernetes.io/drivers",
        "mesh.example.com/cni-not-ready",
    ],
)
def test_these_pass_by_themselves_and_are_never_tolerated(key):
    entry = look_up(Taint(key))
    assert (entry.transient, entry.automatic, entry.tolerable) == (True, True, False)


def test_a_teams_entry_adds_to_a_built_in_one():
    entry = look_up(Taint("node.kubernetes.io/disk-pressure"), (OwnEntry("node.kubernetes.io/*", runbook="wiki"),))
    assert (entry.runbook, entry.condition) == ("wiki", "DiskPressure")


def test_an_entry_with_a_value_covers_only_that_value():
    own = (OwnEntry("dedicated", owner="payments", value="pci"),)
    assert (look_up(Taint("dedicated", "pci"), own).owner, look_up(Taint("dedicated", "ml"), own)) == ("payments", None)


def test_a_teams_transient_taint_is_shown_and_waited_for():
    own = OwnEntry("acme.io/warming", owner="the cache team", transient=True)
    diagnosis = explain(node("n1", "acme.io/warming:NoSchedule"), pod("app"), policy=Policy(known_taints=(own,)))

    assert diagnosis.known_taints == {
        "acme.io/warming:NoSchedule": KnownTaint(own.key, "the cache team", transient=True)
    }
    assert diagnosis.cause.horizon == "not now"
    assert [fix.text for fix in diagnosis.fixes] == ["Wait for acme.io/warming to clear from node n1."]


def test_a_node_pools_start_up_taint_is_transient():
    pool = node_pool("general", startup_taints=["acme.io/drivers:NoSchedule"])
    assert explain(pool, node("n1", "acme.io/drivers:NoSchedule"), pod("app")).cause.horizon == "not now"
