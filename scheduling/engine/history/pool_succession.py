"""Tells when a new pool has taken the place of a tainted one, as in an upgrade that replaces a pool."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from scheduling.engine.history.node_memory import Machine, Memory, Vanished
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint

_LONGEST_OVERLAP_SECONDS = 3 * 86400
_LONGEST_ABSENCE_SECONDS = 3600
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def machine_of(node: Node) -> Machine:
    devices = tuple(sorted(name for name in node.allocatable if "/" in name))
    return Machine(node.labels.get(_INSTANCE_TYPE, ""), node.allocatable.get("cpu", 0), devices)


def forget_old_pools(memory: Memory, now: float) -> None:
    memory.new_pools = {pool: at for pool, at in memory.new_pools.items() if now - at < _LONGEST_OVERLAP_SECONDS}
    memory.vanished = {pool: old for pool, old in memory.vanished.items() if now - old.at < _LONGEST_ABSENCE_SECONDS}


def missed_by_successors(
    memory: Memory, nodes: Iterable[Node], pool_name: Callable[[Node], str]
) -> Iterator[tuple[Node, list[Taint]]]:
    """Each node that succeeds a vanished pool, with that pool's taints which none of the successors has."""
    if not (memory.vanished and memory.new_pools):
        return
    members = defaultdict(list)
    for node in nodes:
        members[pool_name(node)].append(node)
    for name, vanished in list(memory.vanished.items()):
        heirs = [node for pool in _successors(name, vanished, memory, members) for node in members[pool]]
        if heirs:
            del memory.vanished[name]
        kept = {taint.key for node in heirs for taint in node.taints}
        if missed := [taint for taint in vanished.taints if taint.key not in kept]:
            yield from ((node, missed) for node in heirs)


def _successors(name: str, vanished: Vanished, memory: Memory, members: dict[str, list[Node]]) -> list[str]:
    """The new pools that are named like it, or else those of the same machines that are named like no other."""
    new_pools = [pool for pool in memory.new_pools if pool in members]
    if namesakes := [pool for pool in new_pools if _stem(pool) == _stem(name)]:
        return namesakes
    older_stems = {_stem(pool) for pool in (*members, *memory.emptied) if pool not in memory.new_pools}
    unrelated = [pool for pool in new_pools if _stem(pool) not in older_stems]
    return [pool for pool in unrelated if machine_of(members[pool][0]) == vanished.machine]


def _stem(pool: str) -> str:
    """Without what marks a generation: gpu, gpu2, gpu-v2, gpu-1-31 and gpu-green have one stem."""
    return re.sub(r"([-_.]?v?[0-9]+|[-_.](old|new|blue|green))", "", pool)
