"""The PersistentVolumes that nobody uses, and what keeps a claim from each."""

from collections.abc import Iterator

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import matches
from scheduling.engine.model.storage import Claim, Volume
from scheduling.engine.wording import listing


@derived("volumes", "claims")
def _unused_volumes(cluster: Cluster) -> dict[str, Volume]:
    used = {claim.volume for claim in cluster.objects.claims.values()}
    volumes = sorted(cluster.objects.volumes.items())
    return {name: volume for name, volume in volumes if name not in used and not volume.terminating}


def has_a_match(cluster: Cluster, ref: ObjectRef, claim: Claim) -> bool:
    return any(not differences for differences in _differences_by_volume(cluster, ref, claim).values())


def nearest_volume(cluster: Cluster, ref: ObjectRef, claim: Claim) -> str:
    """A clause on a volume that misses the claim in one way only, if there is one."""
    for name, differences in _differences_by_volume(cluster, ref, claim).items():
        if len(differences) == 1:
            return f"volume {name} would do, but {differences[0]}"
    return ""


@derived("volumes", "claims")
def _differences_by_volume(cluster: Cluster, ref: ObjectRef, claim: Claim) -> dict[str, list[str]]:
    """Another claim's volume is left out."""
    return {
        name: list(_differences(volume, claim))
        for name, volume in _unused_volumes(cluster).items()
        if volume.reserved_for in ("", ref.key)
    }


def _differences(volume: Volume, claim: Claim) -> Iterator[str]:
    if volume.reserved_for_uid not in ("", claim.uid):
        yield "its claimRef still names an earlier claim"
    if volume.storage_class != claim.storage_class:
        yield f"its class is {volume.storage_class}" if volume.storage_class else "it has no class"
    if volume.size < (claim.size or 0):
        yield f"it has only {readable('storage', volume.size)}"
    if lacking := sorted(set(claim.access_modes) - set(volume.access_modes)):
        yield f"it does not offer {listing(lacking)}"
    if volume.block_mode != claim.block_mode:
        yield "its volumeMode differs"
    if not matches(claim.selector or (), volume.labels):
        yield "the claim's selector does not match it"
