"""The objects that own pods."""

from msgspec import field
from msgspec.structs import replace

from scheduling.engine.model import controllers as controllers_model
from scheduling.engine.model import objects
from scheduling.engine.model.admission import Refusal
from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.wire.common import Condition, Int32, Metadata, Object, Wire, epoch, to_owner
from scheduling.sources.wire.pod_spec import PodSpec, to_claims, to_shape
from scheduling.sources.wire.refusals import to_refusal

_LONGEST_REVISION = 100
_AGENT_BY_FOLDER: dict[str, controllers_model.NodeAgent] = {
    "/device-plugins": "device plugin",
    "/plugins_registry": "CSI driver",
    "/cni/": "network plugin",
}


class Template(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PodSpec | None = None


class JobSpec(Wire):
    template: Template | None = None


class JobTemplate(Wire):
    spec: JobSpec = field(default_factory=JobSpec)


class RollingUpdate(Wire):
    max_unavailable: int | str = "25%"
    max_surge: int | str = "25%"
    partition: Int32 = 0


class Strategy(Wire):
    type: str = ""
    rolling_update: RollingUpdate = field(default_factory=RollingUpdate)


class ControllerSpec(Wire):
    template: Template | None = None
    job_template: JobTemplate | None = None
    volume_claim_templates: tuple[Object, ...] = ()
    replicas: Int32 | None = None
    paused: bool = False
    strategy: Strategy = field(default_factory=Strategy)
    update_strategy: Strategy = field(default_factory=Strategy)


class ControllerStatus(Wire):
    conditions: tuple[Condition, ...] = ()
    update_revision: str = ""


class Controller(Object):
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
        replicas=spec.replicas,
        created=epoch(meta.creation_timestamp),
        revision=_revision(controller),
        partition=spec.update_strategy.rolling_update.partition,
        refusal=_refusal(controller.status),
    )
    template = spec.job_template.spec.template if spec.job_template else spec.template
    # A Deployment's ReplicaSets and a CronJob's Jobs are many, and only link pods to their owner.
    if not (template and template.spec) or (owner and owner.kind in ("Deployment", "CronJob")):
        return result
    stamped = {claim.metadata.name for claim in spec.volume_claim_templates}
    template.spec.volumes = [volume for volume in template.spec.volumes if volume.name not in stamped]
    claims = [replace(use, future=use.ephemeral) for use in to_claims(template.spec, meta.name)]
    claims += [objects.ClaimUse(f"{name}-{meta.name}-0", future=True) for name in sorted(stamped)]
    shape = to_shape(namespace, template.metadata.labels, None, template.spec)
    return replace(
        result, template=shape, claims=tuple(claims), rollout=_rollout(spec), node_agent=_node_agent(template.spec)
    )


def _revision(controller: Controller) -> str:
    annotations = controller.metadata.annotations
    revision = annotations.revision or annotations.template_generation or controller.status.update_revision
    return revision[:_LONGEST_REVISION]


def _refusal(status: ControllerStatus) -> Refusal | None:
    for condition in status.conditions:
        if (condition.type, condition.status, condition.reason) == ("ReplicaFailure", "True", "FailedCreate"):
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


def to_scale(spec: ControllerSpec) -> Scale:
    rolling = spec.strategy.rolling_update
    surges = spec.strategy.type != "Recreate" and rolling.max_surge not in (0, "0%")
    return Scale(spec.replicas, rolling.max_unavailable if surges else "100%")


def _manager(meta: Metadata) -> str:
    labels, annotations = meta.labels, meta.annotations
    if application := annotations.argo_tracking.partition(":")[0] or labels.get("argocd.argoproj.io/instance"):
        return f"Argo CD application {application}"
    if flux := labels.get("helm.toolkit.fluxcd.io/name") or labels.get("kustomize.toolkit.fluxcd.io/name"):
        return f"Flux, through {flux},"
    if annotations.helm_release:
        return f"Helm release {annotations.helm_release}"
    return "Helm" if labels.get("app.kubernetes.io/managed-by") == "Helm" else ""
