"""Rehearses a plan: each step on the cluster as the one before leaves it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plans import steps
from scheduling.engine.plans.actions import adding, device_taints, emptying, losing, node_edits, rolling, template_edits
from scheduling.engine.plans.aftermath import Span, note_pods, pool_uses
from scheduling.engine.plans.by_workload import workload_results
from scheduling.engine.plans.growing import note_growth, with_growth
from scheduling.engine.plans.headcounts import Headcounts
from scheduling.engine.plans.plan import MOST_NODES, Plan, StepError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.scene import Progress, Scene, Setting, add_fates, no_progress
from scheduling.engine.plans.targets import target_nodes
from scheduling.engine.plans.whole import gathered, remark_on_passing_harm
from scheduling.engine.release import Manifest
from scheduling.engine.simulation.allowance import count_allowance
from scheduling.engine.simulation.node_failure import hold_shared_volumes

_ACTIONS: dict[type[steps.Step], Callable[[Scene, Any], None]] = {
    steps.AddNodes: adding.add,
    steps.Tolerate: template_edits.tolerate,
    steps.Select: template_edits.select,
    steps.Retarget: template_edits.retarget,
    steps.Apply: rolling.apply,
    steps.SetTaints: node_edits.set_taints,
    steps.TaintDevices: device_taints.taint_devices,
    steps.SetLabels: node_edits.set_labels,
    steps.Cordon: node_edits.cordon,
    steps.Uncordon: node_edits.uncordon,
    steps.Drain: emptying.drain,
    steps.Fail: losing.fail,
    steps.RemoveNodes: losing.remove_nodes,
}


def check_plan(cluster: Cluster, plan: Plan) -> None:
    """Refuses a plan that is too large, without rehearsing any of it."""
    nodes = 0
    for step in plan.steps:
        if isinstance(step, steps.AddNodes):
            nodes += step.count
        elif isinstance(step, steps.OnNodes):
            with suppress(InputError):  # its nodes may be those that an earlier step adds
                nodes += target_nodes(cluster, step).bit_count()
    if nodes > MOST_NODES:
        raise InputError(f"A plan's steps may choose at most {MOST_NODES:,} nodes in all, and these choose {nodes:,}.")


def run_plan(
    cluster: Cluster,
    plan: Plan,
    *,
    manifests: Mapping[str, Manifest] | None = None,
    progress: Progress = no_progress,
    now: float = 0,
) -> Preview:
    """`manifests` are the files that its `apply` steps name."""
    return rehearse(Setting(cluster, manifests or {}, progress, now), plan)


def cluster_after(cluster: Cluster, plan: Plan, *, progress: Progress = no_progress, now: float = 0) -> Cluster:
    """At the plan's end, or where it hangs. Replacements that find no node are in it, unscheduled."""
    for scene in _scenes(Setting(cluster, progress=progress, now=now, is_trial=True), plan):
        if scene.preview.outcome == "hangs":
            break
    return scene.fork.frozen()


def rehearse(setting: Setting, plan: Plan) -> Preview:
    previews: list[Preview] = []
    span: Span | None = None
    for scene in _scenes(setting, plan):
        if any(preview.outcome == "hangs" for preview in previews):
            unreached = Preview(scene.preview.summary, is_reached=False, commands=scene.preview.commands)
            previews.append(unreached.concluded())
            continue
        previews.append(_told(scene))
        if len(plan.steps) > 1:
            span = _extended(span or Span(setting.start, scene.fork, {}, {}, Headcounts(), []), scene)
    if not span:
        return replace(previews[0], steps=previews)
    whole = gathered(previews, span.after, setting)
    _tell(whole, span, setting)
    remark_on_passing_harm(whole, previews)
    return replace(whole, steps=previews).concluded()


def _scenes(setting: Setting, plan: Plan) -> Iterator[Scene]:
    """The steps after one that hangs are still tried, for their commands and their mistakes."""
    check_plan(setting.start, plan)
    setting = replace(setting, start=with_growth(setting.start, grows=plan.grow))
    scene = None
    for index, step in enumerate(plan.steps):
        if scene and scene.preview.outcome == "hangs":
            setting = replace(setting, is_trial=True)
        before = scene.fork.frozen() if scene else setting.start
        scene = Scene(setting, before, f"Step {index + 1} of {len(plan.steps)}: {step.verb}")
        scene.tick()
        try:
            _ACTIONS[type(step)](scene, step)
        except InputError as error:
            raise StepError(index, step.verb, str(error)) from error
        scene.stuck |= hold_shared_volumes(before, scene.fork, [fate.pod for fate in scene.fates.values()])
        yield scene


def _told(scene: Scene) -> Preview:
    counts = Headcounts()
    counts.follow(scene.fork, counts_budgets=not scene.heeds_budgets)
    _remark_on_budgets(scene, counts)
    if scene.before.facts.partial_pods:
        scene.remark(scene.before.facts.partial_pods)
    span = Span(scene.before, scene.fork, scene.fates, scene.stuck, counts, scene.changed_nodes)
    _tell(scene.preview, span, scene.setting)
    note_growth(scene)
    return scene.preview.concluded()


def _tell(preview: Preview, span: Span, setting: Setting) -> None:
    note_pods(preview, span)
    preview.workloads = workload_results(preview, span, setting)
    preview.pools = pool_uses(span)


def _extended(span: Span, scene: Scene) -> Span:
    span.after = scene.fork
    add_fates(span.fates, list(scene.fates.values()))
    span.stuck |= scene.stuck
    span.counts.follow(scene.fork, counts_budgets=False)
    span.changed_nodes += scene.changed_nodes
    return span


def _remark_on_budgets(scene: Scene, counts: Headcounts) -> None:
    for key, change in sorted(counts.of_budget.items()):
        if not change.lowest or key not in scene.before.objects.budgets:
            continue
        before = count_allowance(scene.before, key)
        lowest = before.healthy + change.lowest
        # A workload that is scaled down needs fewer.
        if lowest < before.desired and lowest < count_allowance(scene.fork, key).desired:
            clause = f"budget {key} needs {before.desired:,} ready and would fall to {lowest:,}"
            scene.remark(clause, ObjectRef.parse(key).namespace)
