"""add-nodes."""

from collections import Counter
from itertools import cycle, islice

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.pools import pool_of, pools
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.objects import Node, Resources
from scheduling.engine.model.quantity import in_scheduler_units, overflows, parse_millis, readable
from scheduling.engine.plans.actions.waiting import TIMEOUT
from scheduling.engine.plans.edits import TaintChanges, check_labels, label_words, relabelled
from scheduling.engine.plans.fit_effects import gap, note_layout_effects
from scheduling.engine.plans.guards import naming, note_findings
from scheduling.engine.plans.pool_labels import pool_labels, renaming
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import AddNodes
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.simulation.new_nodes import NewNode, add_nodes, copy_of, typical_nodes, unused_names
from scheduling.engine.wording import count, listing


def add(scene: Scene, step: AddNodes) -> None:
    before = scene.before
    # A real new node has none of what earlier steps did to the old ones.
    source = scene.setting.start if _knows(scene.setting.start, step.like or step.pool) else before
    patterns = _patterns(source, step)
    pool = step.pool or pool_of(patterns[0], before.policy).name
    taints = TaintChanges.parse(step.taints)
    names = islice(unused_names(before, pool), step.count)
    new = [_made(before, step, taints, copy_of(like, name)) for name, like in zip(names, cycle(patterns))]
    scene.changed_nodes = [each.node.name for each in new]
    scene.preview.summary = f"Add {count(step.count, 'node')} to pool {pool}"
    _write_commands(scene, step, pool, [each.node for each in new])

    add_nodes(scene.simulator, before, new)
    if not scene.setting.is_trial:
        after = scene.fork.frozen()
        note_layout_effects(scene, after, NO_NODES)
        note_findings(scene, after, naming(before, taints.added))
        _note_gaps(scene, after, source, new)
    scene.settle()


def _knows(cluster: Cluster, like: str) -> bool:
    return like in pools(cluster) or like in cluster.bit


def _patterns(cluster: Cluster, step: AddNodes) -> list[Node]:
    like = step.like or step.pool
    if not like:
        raise InputError("Say what the nodes are like: give a pool or a node.")
    if not _knows(cluster, like):
        raise InputError(f"There is no pool or node {like[:100]} to copy: the pools are {listing(pools(cluster), 10)}.")
    return typical_nodes(cluster, pools(cluster).get(like) or cluster.bit[like])


def _made(cluster: Cluster, step: AddNodes, taints: TaintChanges, new: NewNode) -> NewNode:
    changes = (renaming(cluster, new.node, step.pool) if step.pool else {}) | step.labels
    check_labels(changes)
    node = replace(new.node, labels=relabelled(new.node.labels, changes))
    node = replace(taints.applied_to(node), allocatable=node.allocatable | sizes_of(step))
    return replace(new, node=node)


def sizes_of(step: AddNodes) -> Resources:
    sizes = {}
    for resource, amount in (("cpu", step.cpu), ("memory", step.memory)):
        if amount != "":
            millis = parse_millis(amount)
            if millis <= 0 or overflows(resource, millis):
                raise InputError(f"No node has {resource} {str(amount)[:40]}: give an amount such as 8 or 32Gi.")
            sizes[resource] = in_scheduler_units(resource, millis)
    return sizes


def _note_gaps(scene: Scene, after: Cluster, source: Cluster, new: list[NewNode]) -> None:
    """The DaemonSets that run on the nodes that were copied, and would not on the copies."""
    for daemon in daemons(scene.before):
        wanted = daemon.wanted_nodes(source)
        expected = after.node_set(each.node.name for each in new if source.bit[each.like] & wanted)
        if missed := expected & ~daemon.wanted_nodes(after):
            scene.preview.daemonset_gaps.append(gap(after, daemon.workload, missed))


def _write_commands(scene: Scene, step: AddNodes, pool: str, nodes: list[Node]) -> None:
    first = nodes[0]
    traits = [f"{name} {readable(name, first.allocatable.get(name, 0))}" for name in ("cpu", "memory")]
    traits += [f"the taint {taint}" for taint in first.taints]
    traits += [f"the label {word}" for word in label_words(step.labels) if "=" in word]
    zones = Counter(node.labels[ZONE] for node in nodes if ZONE in node.labels)
    where = "".join(f", {number} in {zone}" for zone, number in sorted(zones.items()))
    like = f" like {step.like}" if step.like and step.like != pool else ""
    what = f"{count(len(nodes), 'node')}{like} to pool {pool}{where}"
    scene.by_hand(f"With your provider's tool, add {what}, with allocatable {listing(traits, len(traits))}.")
    for key, value in list(pool_labels(scene.before, first).items())[:1]:
        # kubectl wait would pass on the nodes that the pool has already, or fail at once where it has none.
        total = nodes_by_label_value(scene.before, key).get(value, NO_NODES).bit_count() + len(nodes)
        listed = kubectl(scene.before, "get", "nodes", f"--selector={key}={value}", "--output=name")
        scene.command(f'until [ "$({listed} | wc -l)" -ge {total} ]; do sleep 5; done')
        words = ["wait", "--for=condition=Ready", "nodes", f"--selector={key}={value}", TIMEOUT]
        scene.command(kubectl(scene.before, *words))
