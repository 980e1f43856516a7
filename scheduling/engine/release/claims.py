"""The claims that a manifest brings, and those that are made for each pod."""

from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.admission.quotas import with_claim_charged
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import ClaimUse
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim
from scheduling.engine.release.applied import Applied


class PodClaims(NamedTuple):
    uses: tuple[ClaimUse, ...]
    new: dict[str, Claim]  # by key: those that have to be made first


def with_brought_claims(cluster: Cluster, brought: dict[str, Claim]) -> Cluster:
    """One that the cluster has already stays as it is."""
    new = {key: _as_created(cluster, claim) for key, claim in brought.items() if key not in cluster.objects.claims}
    for key, claim in surely_new(cluster, new).items():
        cluster = with_claim_charged(cluster, ObjectRef.parse(key).namespace, claim)
    return with_claims(cluster, new)


def with_claims(cluster: Cluster, new: dict[str, Claim]) -> Cluster:
    claims = foreseeable(cluster, new)
    return cluster.apply(Delta(Objects(claims=claims))) if claims else cluster


def surely_new(cluster: Cluster, new: dict[str, Claim]) -> dict[str, Claim]:
    """Where claims were not read, a quota may be counting these already."""
    return {} if "PersistentVolumeClaim" in cluster.facts.unknown else new


def foreseeable(cluster: Cluster, new: dict[str, Claim]) -> dict[str, Claim]:
    """Those that the scheduler will meet as they are. The others get a volume first, and nothing says where."""
    return {key: claim for key, claim in new.items() if _stays_unbound(cluster, claim)}


def bound_at_once(cluster: Cluster, new: dict[str, Claim]) -> dict[str, Claim]:
    """Those that wait for no pod, and for which the simulator can choose a volume."""
    if "PersistentVolume" in cluster.facts.unknown:
        return {}
    immediate = {name for name, each in cluster.objects.storage_classes.items() if not each.waits_for_pod}
    return {key: claim for key, claim in new.items() if claim.storage_class in immediate and not claim.volume}


def with_future_claims(cluster: Cluster, controller: Controller, brought: dict[str, Claim]) -> Controller:
    """A brought claim that is not foreseeable will still exist by the time that its pods do."""
    claims = []
    for use in controller.claims:
        key = ObjectRef(controller.namespace, use.name).key
        is_future = key in brought and key not in cluster.objects.claims
        claims.append(replace(use, future=True) if is_future else use)
    return replace(controller, claims=tuple(claims))


def claims_of(cluster: Cluster, workload: Applied, pod_name: str) -> PodClaims:
    controller, scale = workload.controller, workload.scale
    templates = {f"{name}-{pod_name}": claim for name, claim in scale.claim_templates.items()}
    templates |= {f"{pod_name}-{volume}": claim for volume, claim in scale.ephemeral_claims.items()}
    if not templates:
        return PodClaims(controller.claims, {})
    stand_ins = {f"{name}-{controller.name}-0" for name in scale.claim_templates}
    uses = [use for use in controller.claims if not use.ephemeral and use.name not in stand_ins]
    new = {}
    for name, template in templates.items():
        key = ObjectRef(controller.namespace, name).key
        if key not in cluster.objects.claims:
            new[key] = _as_created(cluster, template)
        uses.append(ClaimUse(name, future=key in new and not _stays_unbound(cluster, new[key])))
    return PodClaims(tuple(uses), new)


def _as_created(cluster: Cluster, claim: Claim) -> Claim:
    """A status in the manifest is not applied, and a claim that names no class gets the default."""
    claim = replace(claim, bind_completed=False, lost=False, terminating=False, created=0)
    defaults = [name for name, each in cluster.objects.storage_classes.items() if each.is_default]
    if claim.storage_class or claim.declines_class or len(defaults) != 1:
        return claim
    return replace(claim, storage_class=defaults[0])


def _stays_unbound(cluster: Cluster, claim: Claim) -> bool:
    """Until its pod is scheduled, or for good."""
    if claim.flaw:
        return True
    if claim.volume or "StorageClass" in cluster.facts.unknown:
        return False
    classes = cluster.objects.storage_classes
    storage_class = classes.get(claim.storage_class)
    if storage_class and storage_class.waits_for_pod:
        return True
    if storage_class and storage_class.provisions:
        return False
    lacks_default = bool(classes) and all(each.is_default is False for each in classes.values())
    if not (claim.storage_class or claim.declines_class or lacks_default):
        return False
    return not _may_find_a_volume(cluster, claim)


def _may_find_a_volume(cluster: Cluster, claim: Claim) -> bool:
    if "PersistentVolume" in cluster.facts.unknown:
        return True
    volumes = cluster.objects.volumes.values()
    return any(volume.available and volume.storage_class == claim.storage_class for volume in volumes)
