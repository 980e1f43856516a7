from itertools import pairwise

import pytest

from scheduling.engine.history.node_memory import Memory
from scheduling.engine.history.taint_changes import ChangeFinder
from tests.scheduling.store.recorder import with_uid
from tests.support.builders import DAY, cluster, node, nodes, pod

GPU, OTHER = "gpu=true:NoSchedule", "gpu=false:NoSchedule"
NOT_READY, CILIUM = "node.kubernetes.io/not-ready:NoSchedule", "node.cilium.io/agent-not-ready:NoSchedule"
RETIRING = "retiring=true:NoSchedule"
TRAINER = pod("trainer", GPU)
BOOTING = {"conditions": {"Ready": "False"}}


def gpu(number, *taints, **more):
    return node(f"gpu-{number}", *taints, pool="gpu", **more)


def changes(*history, seconds_apart=0):
    """It must make no difference whether each state is a snapshot, or all are steps of one."""
    states = [cluster(each) for each in history]

    def reported(*, in_one_snapshot):
        memory, found = Memory(), []
        finder = ChangeFinder(states[0], memory)
        for number, (before, after) in enumerate(pairwise(states)):
            finder = finder if in_one_snapshot else ChangeFinder(before, memory)
            old, new = before.objects.nodes, after.objects.nodes
            pairs = [(old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)]
            for change in finder.step(pairs, number * seconds_apart):
                origin = f" from {change.previous}" if change.previous else ""
                found.append(f"{change.node.name} {change.kind} {change.taint}{origin}")
        return found

    assert reported(in_one_snapshot=True) == reported(in_one_snapshot=False)
    return reported(in_one_snapshot=True)


CASES = {
    "added": ([[gpu(1)], [gpu(1, GPU)]], [f"gpu-1 added {GPU}"]),
    "removed": ([[gpu(1, GPU)], [gpu(1)]], [f"gpu-1 removed {GPU}"]),
    "another value": ([[gpu(1, GPU)], [gpu(1, OTHER)]], [f"gpu-1 changed {OTHER} from {GPU}"]),
    "another effect": (
        [[gpu(1, GPU)], [gpu(1, "gpu=true:NoExecute")]],
        [f"gpu-1 changed gpu=true:NoExecute from {GPU}"],
    ),
    "of two with one key, the one with the same effect is the one changed": (
        [[gpu(1, "gpu=a:NoExecute", GPU)], [gpu(1, OTHER)]],
        [f"gpu-1 changed {OTHER} from {GPU}", "gpu-1 removed gpu=a:NoExecute"],
    ),
    "reordering is no change": ([[gpu(1, GPU, "a:NoExecute")], [gpu(1, "a:NoExecute", GPU)]], []),
    "a node comes back under its name without it": (
        [[with_uid(node("n", GPU), "1")], [with_uid(node("n"), "2")]],
        [f"n lost {GPU}"],
    ),
    "or comes back later": ([[node("n", GPU)], [node("m")], [node("m"), node("n")]], [f"n lost {GPU}"]),
    "a dump without UIDs shows the same nodes": ([[with_uid(node("n", GPU), "1")], [node("n")]], [f"n removed {GPU}"]),
    "a name that comes back in another pool inherits nothing": (
        [
            [with_uid(node("ip-1", GPU, pool="gpu"), "1"), *nodes("general", 1)],
            [with_uid(node("ip-1", pool="general"), "2"), *nodes("general", 1)],
        ],
        [],
    ),
    "a passing taint is never lost": (
        [[with_uid(node("n", "node.kubernetes.io/disk-pressure:NoSchedule"), "1")], [with_uid(node("n"), "2")]],
        [],
    ),
    "most of the pool has it": (
        [[gpu(1, GPU), gpu(2, GPU), gpu(3)], [gpu(1, GPU), gpu(2, GPU), gpu(3), gpu(4)]],
        [f"gpu-4 lost {GPU}"],
    ),
    "half of the pool has it": ([[gpu(1, GPU), gpu(2)], [gpu(1, GPU), gpu(2), gpu(3)]], [f"gpu-3 lost {GPU}"]),
    "less than half has it": ([[gpu(1, GPU), gpu(2), gpu(3)], [gpu(1, GPU), gpu(2), gpu(3), gpu(4)]], []),
    "a node joins a pool of two while it is being taken off": (
        [[gpu(1, GPU), gpu(2, GPU)], [gpu(1), gpu(2, GPU)], [gpu(1), gpu(2, GPU), gpu(3)], nodes("gpu", 3)],
        [f"gpu-1 removed {GPU}", f"gpu-2 removed {GPU}"],
    ),
    "or while it is being put on": (
        [[gpu(1), gpu(2), TRAINER], [gpu(1, GPU), gpu(2), TRAINER], [gpu(1, GPU), gpu(2), gpu(3), TRAINER]],
        [f"gpu-1 added {GPU}"],
    ),
    "or while its value is being changed": (
        [[gpu(1, GPU), gpu(2, GPU)], [gpu(1, OTHER), gpu(2, GPU)], [gpu(1, OTHER), gpu(2, GPU), gpu(3, OTHER)]],
        [f"gpu-1 changed {OTHER} from {GPU}", f"gpu-3 added {OTHER}"],
    ),
    "half of the pool has what may be a start-up taint": (
        [[gpu(1)], [gpu(1), gpu(2, GPU)], [gpu(1), gpu(2, GPU), gpu(3)]],
        [f"gpu-2 added {GPU}"],
    ),
    "nodes in no pool are not alike": ([[node("a", GPU)], [node("a", GPU), node("b")]], []),
    "nothing is lost before Ready": ([[gpu(1, GPU)], [gpu(1, GPU), gpu(2, **BOOTING)]], []),
    "it is lost once, at Ready": (
        [[gpu(1, GPU)], *([gpu(1, GPU), gpu(2, **state)] for state in (BOOTING, {}, BOOTING, {}))],
        [f"gpu-2 lost {GPU}"],
    ),
    "it comes in time": ([[gpu(1, GPU)], [gpu(1, GPU), gpu(2, **BOOTING)], [gpu(1, GPU), gpu(2, GPU)]], []),
    "putting a lost taint back is news": (
        [[gpu(1, GPU)], [gpu(1, GPU), gpu(2)], [gpu(1, GPU), gpu(2, GPU)]],
        [f"gpu-2 lost {GPU}", f"gpu-2 added {GPU}"],
    ),
    "the pool's label comes after the node": (
        [[gpu(1, GPU)], [gpu(1, GPU), node("gpu-2", **BOOTING)], [gpu(1, GPU), gpu(2)]],
        [f"gpu-2 lost {GPU}"],
    ),
    "a rolling upgrade loses it on every node, the last too": (
        [
            [gpu(n, *[GPU] * (n < 4)) for n in members]
            for members in ((1, 2, 3), (2, 3), (2, 3, 4), (3, 4), (3, 4, 5), (4, 5), (4, 5, 6))
        ],
        [f"gpu-{n} lost {GPU}" for n in (4, 5, 6)],
    ),
    "a pool long without it is not expected to have it": (
        [[gpu(1, GPU)], [gpu(2, age=9 * DAY)], [gpu(2, age=9 * DAY), gpu(3, age=0)]],
        [f"gpu-2 lost {GPU}"],
    ),
    "a pool is replaced at once": (
        [nodes("gpu", 2, GPU), [gpu(3), gpu(4)]],
        [f"gpu-3 lost {GPU}", f"gpu-4 lost {GPU}"],
    ),
    "a pool is emptied, then filled": (
        [nodes("gpu", 2, GPU), [gpu(2, GPU)], [node("m")], [gpu(3)], [gpu(3), gpu(4)]],
        [f"gpu-3 lost {GPU}", f"gpu-4 lost {GPU}"],
    ),
    "a scale-down loses nothing": ([nodes("gpu", 3, GPU), [gpu(1, GPU)], [node("m")]], []),
    "a scale-up with the usual taints, also from zero, is no news": (
        [[gpu(1, GPU)], nodes("gpu", 3, GPU), [node("m")], [gpu(7, GPU)]],
        [],
    ),
    "a node joins with an unusual taint": ([[gpu(1)], [gpu(1), gpu(2, GPU)]], [f"gpu-2 added {GPU}"]),
    "start-up taints are no news, until the node has started": (
        [
            [gpu(1)],
            [gpu(1), gpu(2, NOT_READY, **BOOTING)],
            [gpu(1), gpu(2, NOT_READY, "node.kubernetes.io/not-ready:NoExecute", CILIUM, **BOOTING)],
            [gpu(1), gpu(2, CILIUM)],
            [gpu(1), gpu(2)],
            [gpu(1), gpu(2, NOT_READY, **BOOTING)],
        ],
        [f"gpu-2 added {NOT_READY}"],
    ),
    "it is taken off the pool as a node joins": ([[gpu(2, GPU)], [gpu(1), gpu(2)]], [f"gpu-2 removed {GPU}"]),
    "it is taken off the pool while a node boots": (
        [[gpu(1, GPU)], [gpu(1, GPU), gpu(2, **BOOTING)], [gpu(1), gpu(2, **BOOTING)], [gpu(1), gpu(2)]],
        [f"gpu-1 removed {GPU}"],
    ),
    "old nodes are retired": (
        [
            [gpu(1), gpu(2)],
            [gpu(1, RETIRING), gpu(2, RETIRING)],
            [gpu(1, RETIRING), gpu(2, RETIRING), gpu(3)],
            [gpu(3), gpu(4)],
        ],
        [f"gpu-1 added {RETIRING}", f"gpu-2 added {RETIRING}"],
    ),
    "they are retired and gone before the new ones come": (
        [[gpu(1)], [gpu(1, RETIRING)], [node("m")], [gpu(2), node("gpu-v2-1", pool="gpu-v2")]],
        [f"gpu-1 added {RETIRING}"],
    ),
    "they were being retired at first sight, as their pods show": (
        [[gpu(1, RETIRING), pod("web", on="gpu-1")], [gpu(1, RETIRING), gpu(2)], [gpu(2), gpu(3)]],
        [],
    ),
    "retiring does not excuse the pool's own taint": (
        [[gpu(1, GPU)], [gpu(1, GPU, RETIRING)], [gpu(1, GPU, RETIRING), gpu(2)]],
        [f"gpu-1 added {RETIRING}", f"gpu-2 lost {GPU}"],
    ),
    "a taint that a node has joined with is not for retiring": (
        [[gpu(1)], [gpu(1, GPU)], [gpu(1, GPU), gpu(2, GPU)], [gpu(1, GPU), gpu(2, GPU), gpu(3)]],
        [f"gpu-1 added {GPU}", f"gpu-3 lost {GPU}"],
    ),
    "nor is one that was put back": (
        [[gpu(1, GPU)], [gpu(2)], [gpu(2, GPU)], [gpu(2, GPU), gpu(3)]],
        [f"gpu-2 lost {GPU}", f"gpu-2 added {GPU}", f"gpu-3 lost {GPU}"],
    ),
    "taking the pool's own taint off a new node is news": (
        [[gpu(1, GPU)], [gpu(1, GPU), gpu(2, GPU)], [gpu(1, GPU), gpu(2)]],
        [f"gpu-2 removed {GPU}"],
    ),
    "a pool gives way to an untainted one": (
        [[gpu(1, GPU)], [gpu(1, GPU), *nodes("gpu-v2", 1, cpu="8")], nodes("gpu-v2", 1, cpu="8"), nodes("gpu-v2", 2)],
        [f"gpu-v2-1 lost {GPU}", f"gpu-v2-2 lost {GPU}"],
    ),
    "or to one of the same machines, afterwards": (
        [[gpu(1, GPU)], [node("m")], nodes("training", 1)],
        [f"training-1 lost {GPU}"],
    ),
    "or to one that has the taint": (
        [[gpu(1, GPU)], [*nodes("gpu-v2", 1, GPU), *nodes("web", 1)]],
        [f"gpu-v2-1 added {GPU}"],
    ),
    "a pool that scales to zero is not succeeded by other machines, or by another pool's successor": (
        [[gpu(1, GPU), *nodes("web", 1)], [*nodes("web-v2", 1), *nodes("batch", 1, cpu="64")]],
        [],
    ),
    "it is put on the pool for a workload, just before a node joins": (
        [[gpu(1), TRAINER], [gpu(1, GPU), TRAINER], [gpu(1, GPU), gpu(2), TRAINER]],
        [f"gpu-1 added {GPU}", f"gpu-2 lost {GPU}"],
    ),
    "taking it off one pool does not excuse another": (
        [[gpu(1, GPU), node("m", GPU)], [gpu(2), node("m", GPU)], [gpu(2), node("m")], [gpu(2), gpu(3), node("m")]],
        [f"gpu-2 lost {GPU}", f"m removed {GPU}", f"gpu-3 lost {GPU}"],
    ),
}


@pytest.mark.parametrize(("history", "expected"), CASES.values(), ids=CASES)
def test_changes(history, expected):
    assert changes(*history) == expected


@pytest.mark.parametrize(
    ("taint", "days", "is_lost"),
    [
        ("dedicated=pci:NoSchedule", 0, True),
        ("zone=secure:NoSchedule", 0, False),
        ("zone=secure:NoSchedule", 11, True),
        (RETIRING, 11, False),
    ],
)
def test_a_taint_set_by_hand_is_lost_in_an_upgrade_unless_it_was_for_retiring_the_nodes(taint, days, is_lost):
    found = changes([gpu(1)], [gpu(1, taint)], [gpu(2)], seconds_apart=days * DAY)
    assert (f"gpu-2 lost {taint}" in found) == is_lost


def test_a_reserving_taint_taken_off_a_fresh_pool_is_no_start_up_taint():
    taint = "dedicated=pci:NoSchedule"
    found = changes([node("m")], [node("m"), gpu(1, taint)], [node("m"), gpu(1)])
    assert found == [f"gpu-1 added {taint}", f"gpu-1 removed {taint}"]
