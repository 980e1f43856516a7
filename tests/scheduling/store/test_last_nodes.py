from datetime import timedelta

from scheduling.store import retention
from scheduling.store.snapshots import states
from tests.support.builders import NOW, node

GPU = "nvidia.com/gpu=true:NoSchedule"
LEAVING = f"ToBeDeletedByClusterAutoscaler={NOW}:NoSchedule"
SYSTEM = node("system-1", pool="system")


def gpu_node(*taints, name="gpu-1", zone="a", gpus="1"):
    return node(name, GPU, *taints, pool="gpu", zone=zone, has={"nvidia.com/gpu": gpus})


def after_a_restart(store):
    states.forget_unused(for_seconds=0)
    store.stored.refresh_from_db()
    return states.newest_state(store.stored).objects.last_nodes


def test_only_the_last_node_of_a_pool_in_a_zone_is_remembered(store):
    store.list(SYSTEM, gpu_node(), gpu_node(name="gpu-2"), gpu_node(name="gpu-3", zone="b"), node("loose", zone="a"))
    store.list(SYSTEM, gpu_node())
    assert {key: last.node.name for key, last in after_a_restart(store).items()} == {"gpu/b": "gpu-3"}


def test_a_mark_and_a_deletion_in_one_snapshot_are_a_scale_down(store):
    store.list(SYSTEM, gpu_node())
    store.watch([SYSTEM, gpu_node(LEAVING, gpus="0")], [SYSTEM])
    [last] = after_a_restart(store).values()
    assert (last.pool, last.was_scaled_down, last.node.allocatable["nvidia.com/gpu"]) == ("gpu", True, 1)


def test_it_outlasts_lists_and_retention_and_an_unchanged_snapshot_has_no_body(store):
    store.list(SYSTEM, gpu_node(LEAVING))
    store.list(SYSTEM)
    store.list(SYSTEM)
    assert store.stored.snapshots.get(number=3).body is None

    retention.prune(store.stored, store.now + timedelta(days=4000))
    assert store.stored.snapshots.count() == 1
    assert list(after_a_restart(store)) == ["gpu/a"]
