"""A live workload as the release engine takes it: a controller with a template, and how it rolls."""

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import controllers_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller, Strategy
from scheduling.engine.model.objects import Pod, PodShape, PodTerm, Spread
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import Requirement, as_int64
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.in_tree.claims import find_claim
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.workloads.differences import HASH_LABELS
from scheduling.engine.workloads.grouping import Workload, controller_of, find_workload, pods_of, workload_of
from scheduling.engine.workloads.rollouts import Delivery, Scale

_GENERATION_LABEL = "pod-template-generation"
# A rollout changes these, and a Job that is made anew the last two.
REVISION_LABELS = (*HASH_LABELS, _GENERATION_LABEL, "controller-uid", "batch.kubernetes.io/controller-uid")


def named_workload(cluster: Cluster, key: str) -> Workload:
    named = WorkloadRef.parse(key)
    workload = find_workload(cluster, named.kind, named.namespace, named.name)
    if not workload:
        raise InputError(f"There is no workload {key[:200]}: name it as Kind/namespace/name.")
    return workload


def makers_of(cluster: Cluster, workload: Workload) -> list[Controller]:
    """Those whose templates its pods come from: its own, or those of the controllers that its operator runs."""
    own = controller_of(cluster, workload)
    if own and own.template:
        return [own]
    shapes = [cluster.objects.shapes[digest] for digest in workload.shapes]
    inner = {each.key: each for shape in shapes for each in controllers_of(cluster, shape) if each.template}
    return list(inner.values())


def stand_in(cluster: Cluster, workload: Workload) -> Controller:
    """For a workload whose template was not read. Its newest pod shows what that is like."""
    pods = [pod for pod in pods_of(cluster, workload) if not pod.terminating] or pods_of(cluster, workload)
    newest = max(pods, key=lambda pod: (pod.created, pod.name))
    template = replace(cluster.shape_of(newest), owner=None)
    claims = tuple(
        replace(use, name=f"{use.name.removesuffix(newest.name)}{workload.name}-0", future=True)
        if workload.kind == "StatefulSet" and use.name.endswith(f"-{newest.name}")
        else use
        for use in newest.claims
    )
    return Controller(
        workload.kind, workload.namespace, workload.name, template=template, claims=claims, replicas=len(pods)
    )


def scale_of(controller: Controller) -> Scale:
    strategy = controller.strategy or Strategy()
    return Scale(controller.replicas, strategy.max_unavailable, strategy.max_surge, strategy.recreates)


def with_new_template(cluster: Cluster, live: Controller, template: PodShape) -> Applied:
    pods = sorted(pods_of(cluster, workload_of(cluster, live)), key=lambda pod: (pod.created, pod.name))
    revision = template.digest()[:10]
    controller = replace(live, template=template, revision=revision, is_unobserved=False)
    if live.kind != "StatefulSet":
        controller = replace(controller, revision=str((as_int64(live.revision) or 0) + 1))
    if live.rollout == "paused":
        controller = replace(controller, rollout="")  # the step's commands resume it
    scale = replace(
        scale_of(live),
        first_ordinal=_first_ordinal(live, pods),
        claim_templates=_claim_templates(cluster, live, pods),
        stamped=_stamped(cluster.shape_of(pods[-1]), revision, controller.revision) if pods else None,
        delivery=Delivery(is_replaced=live.kind == "Job"),
    )
    return as_applied(cluster, controller, scale)


def _first_ordinal(live: Controller, pods: list[Pod]) -> int:
    if live.kind != "StatefulSet" or not live.replicas:
        return 0
    ordinals = [as_int64(pod.name.rpartition("-")[2]) or 0 for pod in pods if not pod.terminating]
    return min(ordinals) if ordinals and max(ordinals) >= live.replicas else 0


def _claim_templates(cluster: Cluster, live: Controller, pods: list[Pod]) -> dict[str, Claim]:
    """Each pod keeps its own claims. One that is yet to be made gets claims like a sibling's."""
    templates = {}
    for use in live.claims:
        if use.future and not use.ephemeral:
            name = use.name.removesuffix(f"-{live.name}-0")
            claims = (find_claim(cluster, pod, replace(use, name=f"{name}-{pod.name}")) for pod in pods)
            templates[name] = replace(next(filter(None, claims), Claim()), volume="", selected_node="", uid="")
    return templates


def _stamped(shape: PodShape, template_hash: str, generation: str) -> PodShape:
    """The labels that tell revisions apart, and the selectors that matchLabelKeys made of them, for the next one."""
    new = dict.fromkeys(HASH_LABELS, template_hash) | {_GENERATION_LABEL: generation}

    def renewed(requirement: Requirement) -> Requirement:
        is_stamp = requirement.key in new and requirement.values
        return replace(requirement, values=(new[requirement.key],)) if is_stamp else requirement

    def restamped[Rule: (Spread, PodTerm)](rule: Rule) -> Rule:
        return replace(rule, selector=rule.selector and tuple(map(renewed, rule.selector)))

    return replace(
        shape,
        owner=None,
        labels={key: value for key, value in new.items() if key in shape.labels},
        spread=tuple(map(restamped, shape.spread)),
        soft_spread=tuple(map(restamped, shape.soft_spread)),
        affinity=tuple(map(restamped, shape.affinity)),
        anti_affinity=tuple(map(restamped, shape.anti_affinity)),
        prefers_pods=tuple(replace(each, term=restamped(each.term)) for each in shape.prefers_pods),
    )
