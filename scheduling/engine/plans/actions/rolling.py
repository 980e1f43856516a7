"""apply, and the rollouts that follow any change of templates."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plans.actions.waiting import wait_for
from scheduling.engine.plans.guards import note_findings
from scheduling.engine.plans.results import Hang
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import Apply
from scheduling.engine.release import Manifest, diagnose_manifest
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.judging import prepared
from scheduling.engine.release.reporting import Report
from scheduling.engine.release.stage import Stage
from scheduling.engine.simulation.resettler import Fate
from scheduling.engine.wording import as_clause
from scheduling.engine.workloads.judging import scheduling_key


def apply(scene: Scene, step: Apply) -> None:
    if not step.file:
        raise InputError("Give the file to apply.")
    manifest = scene.setting.manifests.get(step.file)
    if manifest is None:
        raise InputError("A file can be applied only on the command line, with podfit what-if plan.")
    if manifest.mistakes:
        raise InputError(manifest.mistakes[0])
    scene.preview.summary = f"Apply {step.file}"
    scene.command(kubectl(scene.before, "apply", f"--filename={step.file}"))
    cluster, workloads = prepared(scene.before, manifest)
    for workload in workloads:
        wait_for(scene, workload.controller)
    roll(scene, cluster, workloads, manifest)


def roll(scene: Scene, cluster: Cluster, workloads: list[Applied], manifest: Manifest | None = None) -> None:
    """The scene goes on from where their controllers leave the cluster."""
    now = scene.setting.now
    report = Report(cluster, [each for each in workloads if not each.is_judged_apart], now)
    stage = report.end.stage
    scene.simulator, scene.growth = stage.simulator, stage.growth
    scene.tick()
    if not scene.setting.is_trial:
        # A manifest may also have hooks and CronJobs, which run at other times.
        _judge(scene, diagnose_manifest(scene.before, manifest, now).diagnoses if manifest else report.diagnoses())
    elif any(result.left_over for result in report.results):
        scene.preview.outcome = "hangs"
    for victim in (victim for result in report.results for victim in result.victims):
        is_replaced = stage.fork.shape_of(victim).owner is not None
        scene.fates[victim.key] = Fate(victim, "pending" if is_replaced else "lost", is_preempted=True)
    _write_back(stage, workloads)
    if not scene.setting.is_trial:
        note_findings(scene, stage.fork.frozen(), [each.controller.key for each in workloads])


def _judge(scene: Scene, diagnoses: list[Diagnosis]) -> None:
    for diagnosis in diagnoses:
        name = f"{diagnosis.kind} {diagnosis.subject}"
        namespace = ObjectRef.parse(diagnosis.subject).namespace
        counts = diagnosis.replicas
        if counts and counts.wanted and counts.ready < counts.wanted and diagnosis.is_short_of_pods:
            scene.preview.outcome = "hangs"
            scene.preview.hangs.append(_stall(diagnosis))
        elif diagnosis.is_short_of_pods:
            scene.remark(f"{name} could fall short of pods, if ties and races go another way", namespace)
        elif diagnosis.unchecked:
            scene.remark(f"for {name}, {as_clause(diagnosis.unchecked[0].text)}", namespace)


def _stall(diagnosis: Diagnosis) -> Hang:
    cause = diagnosis.cause
    why = (cause.anonymous if cause.behind else cause.text) if cause else ""
    text = f"{diagnosis.placed}, since {as_clause(why)}." if why else diagnosis.headline
    hang = Hang(diagnosis.kind, diagnosis.subject, text)
    if fix := next((fix for fix in diagnosis.fixes if fix.checked and not fix.patches), None):
        hang.way_out, hang.commands = fix.text, fix.commands
    return hang


def _write_back(stage: Stage, workloads: list[Applied]) -> None:
    """Writes into the fork what the stage kept apart: the controllers, the quotas and the pods that wait."""
    fork = stage.fork
    accepted = (each for each in workloads if not (each.immutable or each.is_namesake))
    fork.put("controllers", {each.controller.key: replace(each.controller, replicas=each.wanted) for each in accepted})
    fork.put("quotas", stage.ledger.objects.quotas)
    for pod_set in stage.queue:
        first = pod_set.next_pod().pod
        # Those that waited before keep their names.
        earlier = stage.ledger.pods_by_shape.get(first.shape, {}).values()
        pods = [pod for pod in earlier if pod.unscheduled and scheduling_key(pod) == scheduling_key(first)]
        pods += [first, *(replace(first, name=f"{first.name}-{number}") for number in range(1, pod_set.waiting))]
        for pod in pods[: pod_set.waiting]:
            fork.add_pod(pod)
