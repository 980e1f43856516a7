"""drain."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

from scheduling.engine.diagnosis.drains.hangs import explain_hangs
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.indexes.budget_index import budgets_of
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import describe, parse_selector
from scheduling.engine.plans.actions.node_edits import uncordoned
from scheduling.engine.plans.actions.waiting import wait_for
from scheduling.engine.plans.fit_effects import note_taint_effects
from scheduling.engine.plans.results import Hang, HeldPod
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import Drain
from scheduling.engine.plans.targets import address, target_nodes
from scheduling.engine.simulation import drain as simulation
from scheduling.engine.simulation.node_failure import hold_volumes
from scheduling.engine.simulation.resettler import LINGERING
from scheduling.engine.wording import as_clause, count, listing
from scheduling.engine.workloads.grouping import counted_workload

Batch = tuple[str, ...]
# Each way out is a simulation, in which every one of them has its turn again.
_MOST_PENDING_FOR_WAYS_OUT = 2_000


def drain(scene: Scene, step: Drain) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    names = [name for name in dict.fromkeys(step.nodes) if before.bit[name] & nodes] or before.names_in(nodes)
    batches = list(batched(names, step.at_a_time or len(names), strict=False))
    scene.preview.summary = _summary(scene, step, nodes)
    scene.heeds_budgets = True

    if step.uncordon:
        results = _drain_and_reopen(scene, step, batches)
    else:
        closed = before.with_nodes(map(simulation.cordoned, before.nodes_in(nodes)))
        note_taint_effects(scene, closed, nodes, opens=False)
        results = [_drain(scene, step, names)]

    for fate in scene.fates.values():
        if not (fate.is_preempted or fate.pod.terminating):
            scene.evicted(fate.pod)
    scene.stuck |= hold_volumes(scene.fork, [fate.pod for fate in scene.fates.values()])
    objections = [objection for result in results for objection in result.objections]
    _remark_on(scene, objections)
    _write_commands(scene, step, nodes, batches, sorted({objection.flag for objection in objections}))


def _summary(scene: Scene, step: Drain, nodes: NodeSet) -> str:
    parts = [f"Drain {describe_nodes(scene.before, nodes)}"]
    if step.pod_selector:
        parts[0] += f" of pods with {describe(parse_selector(step.pod_selector))}"
    if step.at_a_time and step.at_a_time < nodes.bit_count():
        parts.append(f"{count(step.at_a_time, 'node')} at a time")
    if step.uncordon:
        parts.append("and uncordon")
    return ", ".join(parts)


def _drain_and_reopen(scene: Scene, step: Drain, batches: list[Batch]) -> list[simulation.Drain]:
    results = []
    for batch in batches:
        results.append(_drain(scene, step, batch))
        if results[-1].held:
            break
        scene.simulator.put_nodes(uncordoned(scene.fork.objects.nodes[name]) for name in _to_reopen(scene, batch))
        scene.settle()
    return results


def _to_reopen(scene: Scene, batch: Batch) -> list[str]:
    """A node that someone else had cordoned stays so."""
    return [name for name in batch if not scene.before.objects.nodes[name].unschedulable]


def _drain(scene: Scene, step: Drain, names: Sequence[str]) -> simulation.Drain:
    selector = parse_selector(step.pod_selector)
    result = simulation.drain(scene.simulator, names, step.at_a_time or 0, pod_selector=selector)
    scene.take(result.fates, result.outlook)
    for doubt in result.doubts:
        scene.remark(as_clause(doubt.text), doubt.namespace)
    if result.held:
        _note_hang(scene, result)
    return result


def _note_hang(scene: Scene, result: simulation.Drain) -> None:
    preview = scene.preview
    preview.outcome = "hangs"
    preview.held = [HeldPod(held.pod, held.budget, held.node) for held in result.held]
    preview.hangs_at = list(dict.fromkeys(held.node for held in result.held))
    if result.not_reached:
        scene.note(f"The turn of {listing(result.not_reached)} never comes, and the cordon stays.")
    if scene.setting.is_trial:
        return
    is_crowded = len(scene.fork.pods_by_node.get("", ())) > _MOST_PENDING_FOR_WAYS_OUT
    if is_crowded:
        scene.note(f"No way out is tried while over {_MOST_PENDING_FOR_WAYS_OUT:,} pods are Pending. Find them room.")
    for hang in explain_hangs(scene.fork, result, most_ways=0 if is_crowded else 1):
        scene.tick()
        entry = Hang("PodDisruptionBudget", hang.budget, hang.text, list(hang.nodes))
        if hang.ways_out:
            best = hang.ways_out[0]
            entry.way_out, entry.commands = " ".join([best.text, *best.notes]), list(best.commands)
        preview.hangs.append(entry)


def _remark_on(scene: Scene, objections: list[simulation.Objection]) -> None:
    by_kind = defaultdict(list)
    for objection in objections:
        by_kind[objection.flag, ObjectRef.parse(objection.pod).namespace].append(objection)
    for (flag, namespace), alike in by_kind.items():
        pods = listing(dict.fromkeys(objection.pod.removesuffix(LINGERING) for objection in alike), 2)
        balks = "waits for ever for" if flag.startswith("--skip-wait") else "refuses"
        scene.remark(f"the drain {balks} {pods} without {flag}, which gives up {alike[0].lost}", namespace)


def _write_commands(scene: Scene, step: Drain, nodes: NodeSet, batches: list[Batch], flags: list[str]) -> None:
    cluster = scene.before
    flags = ["--ignore-daemonsets", *flags]
    if step.pod_selector:
        flags.append(f"--pod-selector={describe(parse_selector(step.pod_selector))}")
    if nodes.bit_count() > 1 and not step.uncordon:
        scene.command(kubectl(cluster, "cordon", *address(cluster, step, nodes)))
    unguarded = _unguarded_by_node(scene) if len(batches) > 1 else {}
    for batch in batches:
        if step.uncordon and len(batch) > 1:
            scene.command(kubectl(cluster, "cordon", *batch))
        if len(batch) == 1:
            scene.command(kubectl(cluster, "drain", *batch, *flags))
        else:
            # One kubectl would take them one after the other.
            each = kubectl(cluster, "drain", "{}", *flags)
            scene.command(f"{shlex.join(['printf', r'%s\n', *batch])} | xargs -P {len(batch)} -I {{}} {each}")
        if step.uncordon and (reopened := _to_reopen(scene, batch)):
            scene.command(kubectl(cluster, "uncordon", *reopened))
        for key in sorted({key for name in batch for key in unguarded.get(name, ())}):
            wait_for(scene, cluster.objects.controllers[key])


def _unguarded_by_node(scene: Scene) -> dict[str, set[str]]:
    """kubectl waits for no replacement. Where no budget makes it, the runbook must, before it takes the next node."""
    cluster = scene.before
    by_node = defaultdict(set)
    never_whole = set()
    for key, fate in scene.fates.items():
        pod = cluster.objects.pods[key]
        if fate.end in ("lost", "gone") or budgets_of(cluster, pod):
            continue
        workload = counted_workload(cluster, cluster.shape_of(pod))
        if workload and workload.key in cluster.objects.controllers:
            by_node[fate.pod.node].add(workload.key)
            if not fate.is_ready:
                never_whole.add(workload.key)
    return {node: keys - never_whole for node, keys in by_node.items()}
