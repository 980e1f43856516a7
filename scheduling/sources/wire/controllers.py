"""The objects that own pods."""

from msgspec import field
from msgspec.structs import replace

from scheduling.engine.model import objects
from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.wire.common import Int32, Metadata, Object, Wire, to_owner
from scheduling.sources.wire.pod_spec import PodSpec, to_claims, to_shape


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


class Controller(Object):
    spec: ControllerSpec = field(default_factory=ControllerSpec)


def to_controller(kind: str, controller: Controller) -> objects.Controller:
    meta, spec = controller.metadata, controller.spec
    namespace = meta.namespace or "default"
    owner = to_owner(meta.controller)
    result = objects.Controller(kind, namespace, meta.name, owner, _manager(meta))
    template = spec.job_template.spec.template if spec.job_template else spec.template
    # A Deployment's ReplicaSets and a CronJob's Jobs are many, and only link pods to their owner.
    if not (template and template.spec) or (owner and owner.kind in ("Deployment", "CronJob")):
        return result
    stamped = {claim.metadata.name for claim in spec.volume_claim_templates}
    template.spec.volumes = [volume for volume in template.spec.volumes if volume.name not in stamped]
    claims = [replace(use, future=use.ephemeral) for use in to_claims(template.spec, meta.name)]
    claims += [objects.ClaimUse(f"{name}-{meta.name}-0", future=True) for name in sorted(stamped)]
    shape = to_shape(namespace, template.metadata.labels, None, template.spec)
    return replace(result, template=shape, claims=tuple(claims), rollout=_rollout(spec))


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
