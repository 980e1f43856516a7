"""Since when a workload has had no node."""

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.store.history.descriptions import Hindsight
from scheduling.store.snapshots import states
from tests.support.builders import deployment, node, with_pods

PCI = "dedicated=pci:NoSchedule"
WEB = with_pods(deployment("web"), None)


def since(store):
    cluster = states.newest_state(store.stored)
    [diagnosis] = diagnose_pods(cluster, cluster.objects.pods.values(), store.now.timestamp())
    sentence = Hindsight(store.stored, cluster, store.now).added_to(diagnosis).since
    return sentence.replace("2027-01-15 ", "").replace(" UTC", "")


def test_the_last_flap_counts_and_not_the_first(store):
    store.list(node("n1"), WEB)
    for flap in range(11):
        store.watch([node("n1", *[PCI] * (flap % 2 == 0)), WEB], after=300)
    assert since(store).startswith("It fitted 1 node until 08:55:00, when")


def test_a_change_found_after_a_gap_is_not_backdated_to_one_before_it(store):
    store.list(node("n1"), node("n2"), WEB)
    store.watch([node("n1", PCI), node("n2"), WEB])
    store.list(node("n1", PCI), node("n2", PCI), WEB, after=840)
    assert len(store.actions()) == 2
    assert "until some time between 08:00:01 and 08:14:01" in since(store)


def test_of_an_action_that_spans_two_polls_the_second_took_the_last_node(store):
    store.list(node("n1"), node("n2"), WEB)
    store.list(node("n1", PCI), node("n2"), WEB)
    store.list(node("n1", PCI), node("n2", PCI), WEB)
    assert "until some time between 08:01:00 and 08:02:00" in since(store)


def test_a_stranding_is_over_once_any_node_fits(store):
    store.list(node("n1"), WEB)
    store.watch([node("n1", PCI), WEB])
    store.watch([node("n1", PCI), node("n2"), WEB])
    store.watch([node("n1", PCI), WEB], after=3600)
    assert since(store) == "It fitted 1 node until 09:00:02, when node n2 left the cluster."
