"""The annotations by which Helm, Argo CD and Flux run an object as a hook, or replace it."""

from scheduling.engine.workloads.rollouts import Delivery, Moment
from scheduling.sources.files.custom_kinds import Parsed
from scheduling.sources.wire.common import Wire
from scheduling.sources.wire.decoding import decode_parsed

_MOMENTS: dict[str, Moment] = {
    **dict.fromkeys(("pre-install", "pre-upgrade", "PreSync"), "before"),
    **dict.fromkeys(("post-install", "post-upgrade", "PostSync"), "after"),
}
_WITH_THE_REST = "Sync"
# A hook of any other kind does not end, and so keeps its room.
_KINDS_THAT_END = ("Job", "Pod")


class _Metadata(Wire):
    labels: Parsed = {}
    annotations: Parsed = {}


def delivery_of(item: Parsed, *, has_helm_source: bool) -> Delivery:
    meta = decode_parsed(_Metadata, item.get("metadata") or {})
    hooks = _listed(meta, "argocd.argoproj.io/hook") or _listed(meta, "helm.sh/hook")
    is_forced_by_argo = "Force=true" in _listed(meta, "argocd.argoproj.io/sync-options")
    is_forced_by_flux = (
        str((meta.labels | meta.annotations).get("kustomize.toolkit.fluxcd.io/force")).lower() == "enabled"
    )
    return Delivery(
        moments=_moments(hooks) if item["kind"] in _KINDS_THAT_END else (),
        is_replaced=bool(hooks) or is_forced_by_argo or is_forced_by_flux,
        is_from_helm=has_helm_source or meta.labels.get("app.kubernetes.io/managed-by") == "Helm",
    )


def _listed(meta: _Metadata, annotation: str) -> list[str]:
    return str(meta.annotations.get(annotation, "")).replace(",", " ").split()


def _moments(hooks: list[str]) -> tuple[Moment, ...]:
    if not hooks or _WITH_THE_REST in hooks:
        return ()
    return tuple(dict.fromkeys(_MOMENTS[hook] for hook in hooks if hook in _MOMENTS)) or ("other",)
