"""The objects that own pods."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert, field
from msgspec.structs import replace

from scheduling.engine.model import controllers as controllers_model
from scheduling.engine.model import objects
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.queues import QUEUE_LABEL
from scheduling.engine.model.selectors import Selector, from_labels
from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.wire.common import (
    Condition,
    Int32,
    LabelSelector,
    Metadata,
    Object,
    Wire,
    disguised,
    epoch,
    to_owner,
    to_selector,
)
from scheduling.sources.wire.pod_spec import Named, PodSpec, Volume, to_claims, to_shape
from scheduling.sources.wire.refusals import to_refusal
from scheduling.sources.wire.template_digests import (
    SecretVolume,
    Settings,
    TemplateContainer,
    digest,
    live_values_digest,
    outline_digest,
)
from scheduling.sources.wire.volumes import Claim, to_claim

_LONGEST_REVISION = 100
_LONGEST_LABEL_VALUE = 63
_DEFAULT_BACKOFF_LIMIT = 6
_JOB_CONTROLLER = "kubernetes.io/job-controller"
# The second is a Deployment's, whose very ReplicaSet is refused.
_REFUSED = (("ReplicaFailure", "True", "FailedCreate"), ("Progressing", "False", "ReplicaSetCreateError"))
_AGENT_BY_FOLDER: dict[str, controllers_model.NodeAgent] = {
    "/device-plugins": "device plugin",
    "/plugins_registry": "CSI driver",
    "/cni/": "network plugin",
}


class ControllerMetadata(Metadata):
    generation: int = 0


class TemplateMetadata(Wire):
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}


class Ephemeral(Wire):
    volume_claim_template: Claim = field(default_factory=Claim)


class TemplateVolume(Volume):
    ephemeral: Ephemeral | None = None
    config_map: Named | None = None
    secret: SecretVolume | None = None


class TemplateSpec(PodSpec):
    """More is read of a template than of each of its pods."""

    containers: tuple[TemplateContainer, ...] = ()
    init_containers: tuple[TemplateContainer, ...] = ()
    volumes: list[TemplateVolume] = []  # type: ignore[assignment]


class Template(Wire):
    metadata: TemplateMetadata = field(default_factory=TemplateMetadata)
    spec: TemplateSpec | None = None

    @property
    def settings(self) -> Settings:
        spec = self.spec or TemplateSpec()
        mounted = [volume.config_map or volume.secret for volume in spec.volumes]
        return Settings(spec.init_containers + spec.containers, self.metadata.annotations, mounted)


class JobSpec(Wire):
    template: Template | None = None
    parallelism: Int32 | None = None
    completions: Int32 | None = None


class JobTemplate(Wire):
    spec: JobSpec = field(default_factory=JobSpec)


class RollingUpdate(Wire):
    max_unavailable: int | str | None = None
    max_surge: int | str | None = None
    partition: Int32 = 0


class Strategy(Wire):
    type: str = ""
    rolling_update: RollingUpdate = field(default_factory=RollingUpdate)


class Ordinals(Wire):
    start: Int32 = 0


class FailureRule(Wire):
    action: str = ""
    on_pod_conditions: tuple[Condition, ...] = ()


class PodFailurePolicy(Wire):
    rules: tuple[FailureRule, ...] = ()

    @property
    def action_on_eviction(self) -> str:
        for rule in self.rules:
            if any(each.type == "DisruptionTarget" and each.status != "False" for each in rule.on_pod_conditions):
                return rule.action
        return "Count"


class ControllerSpec(Wire):
    template: Template | None = None
    job_template: JobTemplate | None = None
    volume_claim_templates: tuple[Claim, ...] = ()
    ordinals: Ordinals = field(default_factory=Ordinals)
    replicas: Int32 | None = None
    selector: Any = None  # its form goes by the kind
    paused: bool = False
    strategy: Strategy = field(default_factory=Strategy)
    update_strategy: Strategy = field(default_factory=Strategy)
    pod_management_policy: str = ""
    suspend: bool = False
    parallelism: Int32 | None = None
    completions: Int32 | None = None
    managed_by: str = ""
    service_name: str = ""
    completion_mode: str = ""
    backoff_limit: Int32 | None = None
    backoff_limit_per_index: Int32 | None = None
    pod_failure_policy: PodFailurePolicy = field(default_factory=PodFailurePolicy)

    @property
    def pod_template(self) -> Template | None:
        return self.job_template.spec.template if self.job_template else self.template


class ControllerStatus(Wire):
    conditions: tuple[Condition, ...] = ()
    update_revision: str = ""
    observed_generation: int = 0
    desired_number_scheduled: Int32 | None = None
    updated_number_scheduled: Int32 = 0
    succeeded: Int32 = 0
    failed: Int32 = 0

    def is_true(self, *types: str) -> bool:
        return any(condition.type in types and condition.status == "True" for condition in self.conditions)


class ObjectWithGeneration(Object, kw_only=True):
    metadata: ControllerMetadata = field(default_factory=ControllerMetadata)


class Controller(ObjectWithGeneration):
    spec: ControllerSpec = field(default_factory=ControllerSpec)
    status: ControllerStatus = field(default_factory=ControllerStatus)


def to_controller(kind: str, controller: Controller) -> controllers_model.Controller:
    meta, spec = controller.metadata, controller.spec
    namespace = meta.namespace or "default"
    owner = to_owner(meta.controller)
    result = controllers_model.Controller(
        kind,
        namespace,
        meta.name,
        owner,
        _manager(meta),
        replicas=_pods_wanted_by_job(controller) if kind == "Job" else spec.replicas,
        created=epoch(meta.creation_timestamp),
        revision=_revision(controller),
        partition=spec.update_strategy.rolling_update.partition,
        refusal=_refusal(controller.status),
        is_unobserved=0 < controller.status.observed_generation < meta.generation,
        in_order=kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        daemon_status=_daemon_status(controller.status),
        suspended=spec.suspend and not controller.status.is_true("Complete", "Failed"),
        queue=meta.labels.get(QUEUE_LABEL, "")[:_LONGEST_LABEL_VALUE],
        selector=_selector(kind, spec),
        retries=_retries(controller) if kind == "Job" else None,
        run_by="" if spec.managed_by == _JOB_CONTROLLER else spec.managed_by[:_LONGEST_LABEL_VALUE],
    )
    template = spec.pod_template
    if not (template and template.spec) or (result.is_a_link and not result.suspended):
        return result
    stamped = {claim.metadata.name for claim in spec.volume_claim_templates}
    template.spec.volumes = [volume for volume in template.spec.volumes if volume.name not in stamped]
    claims = [replace(use, future=use.ephemeral) for use in to_claims(template.spec, meta.name)]
    claims += [objects.ClaimUse(f"{name}-{meta.name}-0", future=True) for name in sorted(stamped)]
    shape = to_shape(namespace, template.metadata.labels, None, template.spec)
    return replace(
        result,
        template=shape,
        claims=tuple(claims),
        rollout=_rollout(spec),
        node_agent=_node_agent(template.spec),
        images=_images_digest(template.spec),
        outline=outline_digest(template.settings),
        values=live_values_digest(template.settings),
        immutable={path: digest(value) for path, value in _immutable_fields(kind, spec, shape)},
        strategy=_strategy(kind, spec) if kind in ("Deployment", "DaemonSet", "StatefulSet") else None,
    )


def _strategy(kind: str, spec: ControllerSpec) -> controllers_model.Strategy:
    written = spec.update_strategy if kind in ("DaemonSet", "StatefulSet") else spec.strategy
    update = written.rolling_update
    return controllers_model.Strategy(update.max_unavailable, update.max_surge, recreates=written.type == "Recreate")


def _immutable_fields(kind: str, spec: ControllerSpec, shape: objects.PodShape) -> Iterator[tuple[str, object]]:
    """With the API server's defaults. One that is left out of a manifest keeps its live value."""
    if selector := written_selector(kind, spec):
        yield "spec.selector", sorted(map(str, selector))
    if kind == "StatefulSet":
        yield "spec.serviceName", spec.service_name
        yield "spec.podManagementPolicy", spec.pod_management_policy or "OrderedReady"
        yield "spec.volumeClaimTemplates", [_claim_fields(claim) for claim in spec.volume_claim_templates]
    if kind == "Job":
        yield "spec.completionMode", spec.completion_mode or "NonIndexed"
        if spec.completions is not None and spec.completion_mode != "Indexed":
            yield "spec.completions", spec.completions
        # A completed Job's template is not kept, and a suspended one may still be steered.
        if not spec.suspend:
            steering = (*shape.node_selector, *shape.tolerations, *(shape.node_terms or ()))
            yield "spec.template", (shape.requests, sorted(map(str, steering)))


def written_selector(kind: str, spec: ControllerSpec) -> Selector | None:
    if spec.selector and kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"):
        return to_selector(convert(spec.selector, LabelSelector))
    return None


def _claim_fields(template: Claim) -> object:
    claim = to_claim(template)
    return template.metadata.name, claim.storage_class, claim.size, claim.access_modes, claim.block_mode


def _images_digest(spec: TemplateSpec) -> str:
    return disguised(" ".join(container.image for container in spec.init_containers + spec.containers))


def to_job(job: Controller) -> controllers_model.Controller:
    """Completed Jobs pile up by the thousand, and will make no pod, so their templates are not kept."""
    controller = to_controller("Job", job)
    return replace(controller, template=None, claims=()) if job.status.is_true("Complete") else controller


def _pods_wanted_by_job(job: Controller) -> int | None:
    spec, status = job.spec, job.status
    if status.is_true("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"):
        return 0
    if spec.parallelism is None and spec.completions is None:
        return None
    parallelism = 1 if spec.parallelism is None else spec.parallelism
    if spec.completions is None:
        # Once one pod of a work queue has succeeded, no other is made.
        return 0 if status.succeeded else parallelism
    return max(0, min(parallelism, spec.completions - status.succeeded))


def _retries(job: Controller) -> int | None:
    """An evicted pod counts as a failed one, unless the Job's policy says otherwise."""
    spec = job.spec
    action = spec.pod_failure_policy.action_on_eviction
    if action == "Ignore":
        return None
    if action in ("FailJob", "FailIndex") or spec.backoff_limit_per_index == 0:
        return 0
    if spec.backoff_limit is not None:
        return max(0, spec.backoff_limit - job.status.failed)
    return None if spec.backoff_limit_per_index else max(0, _DEFAULT_BACKOFF_LIMIT - job.status.failed)


def _selector(kind: str, spec: ControllerSpec) -> Selector | None:
    if spec.selector and kind == "ReplicationController":
        return from_labels(convert(spec.selector, dict[str, str]))
    return written_selector(kind, spec) if kind in ("ReplicaSet", "StatefulSet") else None


def _daemon_status(status: ControllerStatus) -> controllers_model.DaemonStatus:
    if status.desired_number_scheduled is None:
        return ""
    return "updating" if status.updated_number_scheduled < status.desired_number_scheduled else "settled"


def _revision(controller: Controller) -> str:
    annotations = controller.metadata.annotations
    revision = annotations.revision or annotations.template_generation or controller.status.update_revision
    return revision[:_LONGEST_REVISION]


def _refusal(status: ControllerStatus) -> Refusal | None:
    for condition in status.conditions:
        if (condition.type, condition.status, condition.reason) in _REFUSED:
            return to_refusal(condition.message)
    return None


def _node_agent(spec: PodSpec) -> controllers_model.NodeAgent:
    paths = [volume.host_path.path for volume in spec.volumes if volume.host_path]
    for folder, agent in _AGENT_BY_FOLDER.items():
        if any(folder in path for path in paths):
            return agent
    return ""


def _rollout(spec: ControllerSpec) -> str:
    """What keeps a new template from reaching the pods, if anything."""
    if spec.paused:
        return "paused"
    if spec.update_strategy.type == "OnDelete":
        return "OnDelete"
    return ""


def to_scale(kind: str, controller: Controller) -> Scale:
    spec = controller.spec
    strategy = _strategy(kind, spec)
    scale = Scale(
        replicas=_pods_at_once(kind, spec),
        max_unavailable=strategy.max_unavailable,
        max_surge=strategy.max_surge,
        recreates=strategy.recreates,
        first_ordinal=spec.ordinals.start,
        claim_templates={claim.metadata.name: to_claim(claim) for claim in spec.volume_claim_templates},
    )
    template = spec.pod_template
    if not (template and template.spec):
        return scale
    ephemeral = {
        volume.name: to_claim(volume.ephemeral.volume_claim_template)
        for volume in template.spec.volumes
        if volume.ephemeral
    }
    labels = template.metadata.labels | _labels_added_by(kind, controller.metadata.name)
    stamped = to_shape(controller.metadata.namespace or "default", labels, None, template.spec)
    return replace(scale, ephemeral_claims=ephemeral, stamped=stamped)


def _pods_at_once(kind: str, spec: ControllerSpec) -> int | None:
    if kind not in ("Job", "CronJob"):
        return spec.replicas
    job = spec.job_template.spec if spec.job_template else spec
    parallelism = 1 if job.parallelism is None else job.parallelism
    return parallelism if job.completions is None else min(parallelism, job.completions)


def _labels_added_by(kind: str, name: str) -> dict[str, str]:
    """A selector or matchLabelKeys may name them. No real hash or uid is a workload's name."""
    if kind == "Deployment":
        return {"pod-template-hash": name}
    if kind in ("StatefulSet", "DaemonSet"):
        return {"controller-revision-hash": name}
    if kind == "Job":
        keys = ("job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid")
        return dict.fromkeys(keys, name)
    return {}


def _manager(meta: Metadata) -> str:
    labels, annotations = meta.labels, meta.annotations
    if application := annotations.argo_tracking.partition(":")[0] or labels.get("argocd.argoproj.io/instance"):
        return f"Argo CD application {application}"
    if flux := labels.get("helm.toolkit.fluxcd.io/name") or labels.get("kustomize.toolkit.fluxcd.io/name"):
        return f"Flux, through {flux},"
    if annotations.helm_release:
        return f"Helm release {annotations.helm_release}"
    return "Helm" if labels.get("app.kubernetes.io/managed-by") == "Helm" else ""
