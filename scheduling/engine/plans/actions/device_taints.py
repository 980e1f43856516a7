"""taint-devices, which an administrator does with DeviceTaintRules."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b

import msgspec

from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.devices.inventory import inventories, local_nodes
from scheduling.engine.indexes.devices.taints import slices_without, taints_by_device
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import GROUP, DeviceId, DeviceSelector, DeviceTaintRule
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.taints import PREFER_NO_SCHEDULE, Taint
from scheduling.engine.plans.edits import TaintChanges, names
from scheduling.engine.plans.fit_effects import note_fit_changes
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import TaintDevices
from scheduling.engine.plans.targets import target_nodes
from scheduling.engine.simulation.device_taint_changes import device_evictions, device_fit_changes
from scheduling.engine.simulation.node_failure import evict_in_turn
from scheduling.engine.simulation.taint_eviction import TaintEviction
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.judging import Judged


def taint_devices(scene: Scene, step: TaintDevices) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    changes = TaintChanges.parse(step.taints)
    if not step.taints or any(taint.effect == PREFER_NO_SCHEDULE for taint in changes.added):
        raise InputError("Give a taint to add, with NoSchedule or NoExecute, or one to remove, as maintenance-.")
    devices = _target_devices(before, step, nodes)
    scene.preview.summary = f"Taint {count(len(devices), 'device')} of {describe_nodes(before, nodes)}"
    scene.preview.summary += f": {' '.join(step.taints)}"
    for named in changes.removed:
        _remove(scene, devices, named)
    if changes.added:
        _add(scene, devices, changes.added)

    after = scene.fork.frozen()
    for change in device_fit_changes(before, after):
        scene.tick()
        note_fit_changes(scene, change.workload, [(change.before.fits, Judged(change.after, change.pods))])
    if why := before.facts.unknown.get("ResourceClaim"):
        scene.remark(f"it depends on ResourceClaims, and {why}")
    _evict(scene, after)


def _target_devices(cluster: Cluster, step: TaintDevices, nodes: NodeSet) -> list[DeviceId]:
    """One that other nodes reach too is taken only by name."""
    if why := cluster.facts.unknown.get("ResourceSlice"):
        raise InputError(f"That needs the cluster's ResourceSlices, and {why}.")
    reached = {offer.id for inventory in inventories(cluster) if inventory.nodes & nodes for offer in inventory.offers}
    present = {name for _, _, name in reached}
    if missing := [name[:100] for name in step.devices if name not in present]:
        raise InputError(
            f"Those nodes have no device {listing(missing)}: they have {listing(sorted(present), 10) or 'none'}."
        )
    if step.devices:
        return sorted(device for device in reached if device[2] in step.devices)
    if own := sorted(device for device in reached if local_nodes(cluster)[device]):
        return own
    raise InputError("No ResourceSlice offers a device of those nodes' own.")


def _remove(scene: Scene, devices: list[DeviceId], named: Taint) -> None:
    cluster, fork = scene.before, scene.fork
    found = [
        each for device in devices for each in taints_by_device(cluster).get(device, ()) if names(named, each.taint)
    ]
    if not found:
        raise InputError(f"None of those devices has a taint {str(named).removesuffix(':')} to remove.")
    if rules := sorted({each.rule for each in found if each.rule}):
        scene.command(kubectl(cluster, "delete", "devicetaintrule", *rules))
        scene.note(f"Deleting DeviceTaintRule {listing(rules)} takes its taint off every device that it selects.")
        fork.put("device_taint_rules", {})  # the table is then the fork's own, and nothing rests on it
        for name in rules:
            fork.objects.device_taint_rules.pop(name, None)
    if of_drivers := {each.taint for each in found if not each.rule}:
        scene.by_hand(f"Only the devices' driver can take off {listing(sorted(map(str, of_drivers)))}.")
        fork.put("resource_slices", slices_without(fork, set(devices), of_drivers))


def _add(scene: Scene, devices: list[DeviceId], taints: tuple[Taint, ...]) -> None:
    cluster = scene.before
    rules = [DeviceTaintRule(taint, selector=each) for each in _selectors(cluster, devices) for taint in taints]
    by_name = {f"taint-{blake2b(msgspec.json.encode(rule), digest_size=5).hexdigest()}": rule for rule in rules}
    scene.fork.put("device_taint_rules", by_name)
    items = [_manifest(cluster, name, rule) for name, rule in by_name.items()]
    written = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, separators=(",", ":"))
    scene.command(f"echo {shlex.quote(written)} | {kubectl(cluster, 'apply', '-f', '-')}")
    if not (features.DRA_DEVICE_TAINT_RULES.is_on(cluster.version) or cluster.objects.device_taint_rules):
        scene.remark("DeviceTaintRules are off by default before 1.37")


def _selectors(cluster: Cluster, devices: list[DeviceId]) -> Iterator[DeviceSelector]:
    """One for each whole pool, and one for each other device."""
    sizes = Counter((driver, pool) for driver, pool, _ in local_nodes(cluster))
    chosen = Counter((driver, pool) for driver, pool, _ in devices)
    yield from (DeviceSelector(*pool) for pool in chosen if chosen[pool] == sizes[pool])
    yield from (DeviceSelector(*device) for device in devices if chosen[device[:2]] < sizes[device[:2]])


def _manifest(cluster: Cluster, name: str, rule: DeviceTaintRule) -> dict[str, object]:
    version = "v1beta2" if features.DRA_DEVICE_TAINTS.is_on(cluster.version) else "v1alpha3"
    if features.DRA_DEVICE_TAINT_RULES.is_on(cluster.version):
        version = "v1"
    spec = msgspec.to_builtins({"taint": rule.taint, "deviceSelector": rule.selector})
    return {"apiVersion": f"{GROUP}/{version}", "kind": "DeviceTaintRule", "metadata": {"name": name}, "spec": spec}


def _evict(scene: Scene, after: Cluster) -> None:
    evictions = device_evictions(scene.before, after)
    if not evictions:
        scene.settle()
        return
    scene.note("A NoExecute taint deletes pods outright: it ignores PodDisruptionBudgets.")
    for each in evictions:
        scene.evicted(each.pod, each.seconds, f"for its device {each.device[2]}")
    in_turn = [TaintEviction(each.pod, each.seconds, each.cause.taint) for each in evictions]
    evict_in_turn(scene.fork, scene.resettler, in_turn)
    scene.take_settled()
    for each in device_evictions(scene.before, scene.fork):
        scene.remark(f"{each.pod.key} would get a tainted device, and be evicted again", each.pod.namespace)
