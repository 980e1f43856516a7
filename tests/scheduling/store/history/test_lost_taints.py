from scheduling.store.history import lost_taints
from scheduling.store.snapshots import states
from tests.support.builders import node, nodes

PCI, RETIRING = "dedicated=pci:NoSchedule", "retiring=true:NoSchedule"


def alarms(store):
    arguments = store.stored, states.newest_state(store.stored), store.now
    return lost_taints.still_missing(*arguments), lost_taints.gone_with_pool(*arguments)


def test_a_taint_that_was_restored_and_then_removed_is_no_alarm(store):
    store.list(node("old", PCI, pool="pay"))
    store.list(node("new", pool="pay"))
    assert alarms(store) == ({"pay": [PCI]}, {})
    store.list(node("new", PCI, pool="pay"))
    store.list(node("new", pool="pay"))
    assert alarms(store) == ({}, {})


def test_one_that_was_restored_and_lost_again_is(store):
    store.list(node("old", PCI, pool="pay"))
    store.list(node("new", pool="pay"))
    store.list(node("new", PCI, pool="pay"))
    store.list(node("newer", pool="pay"))
    assert alarms(store) == ({"pay": [PCI]}, {})


def test_a_pool_that_gives_way_to_an_untainted_one_makes_an_entry(store):
    store.list(nodes("pay", 2, PCI))
    store.list(nodes("pay", 2, PCI), nodes("pay-v2", 2))
    store.list(nodes("pay", 2, PCI, RETIRING), nodes("pay-v2", 2))
    store.list(nodes("pay-v2", 2))
    assert store.actions() == [("added", RETIRING, 2, 2), ("lost", PCI, 2, 2)]
    assert alarms(store) == ({"pay-v2": [PCI]}, {"pay": [PCI]})


def test_a_taint_that_was_removed_before_its_pool_did_not_go_with_it(store):
    store.list(nodes("pay", 2, PCI))
    store.list(nodes("pay", 2))
    store.list(nodes("pay-v2", 2))
    assert alarms(store) == ({}, {})


def test_a_pool_that_comes_long_after_another_went_does_not_succeed_it(store):
    store.list(nodes("pay", 2, PCI), node("n1"))
    store.list(node("n1"))
    store.list(nodes("pay-v2", 2), node("n1"), after=86400)
    assert store.actions() == []
