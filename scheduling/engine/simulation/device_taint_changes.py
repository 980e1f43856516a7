"""What a change of device taints does to pods. What-ifs predict with it, and the history records with it."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.devices.extended import classes_by_resource
from scheduling.engine.indexes.devices.taints import DeviceTaint, taints_by_device
from scheduling.engine.indexes.devices.usage import consumers_of, usage
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import AllocatedDevice, DeviceId
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import NO_EXECUTE, Taint
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.fit_changes import FitChange
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.incoming import shapes_of
from scheduling.engine.workloads.judging import judge


class DeviceEviction(Struct, gc=False):
    pod: Pod
    seconds: int  # after the taint came
    device: DeviceId
    cause: DeviceTaint


def seconds_allowed(device: AllocatedDevice, taint: Taint) -> int | None:
    """None is for ever. Unlike on a node, only a toleration that spells out NoExecute counts, and any that matches."""
    if taint.effect != NO_EXECUTE:
        return None
    limits = [each.toleration_seconds for each in device.tolerations if each.effect and each.tolerates(taint)]
    if None in limits:
        return None
    return max(0, min((limit for limit in limits if limit is not None), default=0))


def devices_of(cluster: Cluster, pod: Pod) -> list[AllocatedDevice]:
    if not cluster.objects.resource_claims:
        return []
    claims = [cluster.objects.resource_claims[key] for key in sorted(usage(cluster).reserved.get(pod.key, ()))]
    return [device for claim in claims if claim.allocation for device in claim.allocation.devices]


def evicting_taints(cluster: Cluster, device: DeviceId) -> list[DeviceTaint]:
    """The eviction controller, unlike the scheduler, passes over a rule that has no selector."""
    rules = cluster.objects.device_taint_rules
    taints = taints_by_device(cluster).get(device, ())
    return [each for each in taints if each.taint.effect == NO_EXECUTE and (not each.rule or rules[each.rule].selector)]


def device_evictions(before: Cluster, after: Cluster) -> list[DeviceEviction]:
    """The pods that taints which only `after` has would evict, each for its soonest."""
    soonest: dict[str, DeviceEviction] = {}
    for key, claim in after.objects.resource_claims.items():
        for device in claim.allocation.devices if claim.allocation else ():
            for eviction in _for_new_taints(before, after, device, consumers_of(after, [key])):
                earlier = soonest.get(eviction.pod.key)
                if not earlier or eviction.seconds < earlier.seconds:
                    soonest[eviction.pod.key] = eviction
    return [soonest[key] for key in sorted(soonest)]


def _for_new_taints(
    before: Cluster, after: Cluster, device: AllocatedDevice, consumers: Iterable[Pod]
) -> Iterator[DeviceEviction]:
    earlier = {each.taint for each in evicting_taints(before, device.id)}
    for cause in evicting_taints(after, device.id):
        seconds = seconds_allowed(device, cause.taint)
        if seconds is not None and cause.taint not in earlier:
            running = (pod for pod in consumers if pod.node and not (pod.terminating or pod.finished))
            yield from (DeviceEviction(pod, seconds, device.id, cause) for pod in running)


def device_fit_changes(before: Cluster, after: Cluster) -> Iterator[FitChange]:
    """The clusters must differ in device taints only."""
    mapped = classes_by_resource(after).keys()
    for workload in workloads(after).values():
        if any(shape.claims_devices or not mapped.isdisjoint(shape.requests) for shape in shapes_of(after, workload)):
            for judged in judge(after, workload):
                earlier = evaluate(before, judged.evaluation.incoming)
                if earlier.fits != judged.evaluation.fits:
                    yield FitChange(workload, judged.pods, earlier, judged.evaluation)
