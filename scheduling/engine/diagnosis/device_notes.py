"""NoExecute taints on devices, which can evict a pod that the scheduler is content to place."""

from collections.abc import Iterator

from scheduling.engine.indexes.devices.taints import devices_by_taint
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import AllocatedDevice, ClaimSpec
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.taints import first_match
from scheduling.engine.plugins.in_tree.device_claims import pod_claims
from scheduling.engine.simulation.device_taint_changes import devices_of, evicting_taints, seconds_allowed
from scheduling.engine.wording import duration, moment


def notes_on_devices(cluster: Cluster, incoming: IncomingPod) -> Iterator[str]:
    if not devices_by_taint(cluster):
        return
    devices = devices_of(cluster, incoming.pod)
    if not incoming.pod.node:
        for each in pod_claims(cluster, incoming, set()):
            if each.claim and each.claim.allocation:
                devices += each.claim.allocation.devices
            elif each.claim:
                yield from _on_tolerated_taints(cluster, each.claim.spec)
    for device in dict.fromkeys(devices):
        yield from _on_held_device(cluster, device)


def _on_held_device(cluster: Cluster, device: AllocatedDevice) -> Iterator[str]:
    for each in evicting_taints(cluster, device.id):
        if (seconds := seconds_allowed(device, each.taint)) is not None:
            when = f" from {moment(each.since + seconds)}" if each.since else ""
            yield f"Its device {'/'.join(device.id)} is tainted {each.taint}, which evicts the claim's pods{when}."


def _on_tolerated_taints(cluster: Cluster, spec: ClaimSpec) -> Iterator[str]:
    keeps_tolerations = features.ALLOCATION_KEEPS_TOLERATIONS.is_on(cluster.version)
    for taint, [device, *_] in devices_by_taint(cluster).items():
        for request in spec.every_request:
            given = AllocatedDevice(device, tolerations=request.tolerations if keeps_tolerations else ())
            if first_match(request.tolerations, taint) and (seconds := seconds_allowed(given, taint)) is not None:
                when = f"once that is {duration(seconds)} old" if seconds else "at once"
                yield f"Its claim may be given a device that is tainted {taint}, and the pod is then evicted {when}."
                break
