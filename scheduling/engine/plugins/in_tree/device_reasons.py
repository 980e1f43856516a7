"""Why DynamicResources refuses a node. The scheduler says the same few words for nearly all of them."""

from collections.abc import Hashable

from scheduling.engine.indexes.devices.inventory import inventories, layouts
from scheduling.engine.indexes.devices.selecting import first_unmet
from scheduling.engine.indexes.devices.taints import devices_by_taint, means_trouble
from scheduling.engine.indexes.devices.usage import USAGE_TABLES, consumers_of, usage
from scheduling.engine.indexes.near_miss import NearMiss, key_difference, looks_like, near_miss
from scheduling.engine.model.cluster import Cluster, Version, derived
from scheduling.engine.model.devices import DeviceRequest
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plugins.base import Evidence, Reason
from scheduling.engine.plugins.in_tree.device_claims import Needs, Source
from scheduling.engine.plugins.remedies import Remedy, TolerateOrRemoveDeviceTaint
from scheduling.engine.wording import count, listing, shortened

DYNAMIC_RESOURCES = "DynamicResources"


class DeviceReason(Reason, frozen=True):
    rule = DYNAMIC_RESOURCES
    message = "cannot allocate all claims"

    source: Source

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        raise NotImplementedError

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(self.describe(cluster, incoming, nodes))


class ClaimUnusable(DeviceReason, frozen=True):
    before_filters = True

    scheduler_words: str
    problem: str
    what_to_do: str

    def scheduler_text(self, version: Version) -> str:
        return self.scheduler_words

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"{self.source} {self.problem}"

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return self.what_to_do


class ClaimFull(ClaimUnusable, frozen=True):
    temporary = True


class NeverAllocated(DeviceReason, frozen=True):
    advice = "Replace nodeName with a node selector, so that the scheduler sees the pod."

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"nothing allocates {self.source}, since nodeName bypasses the scheduler"


class NoSuchClass(DeviceReason, frozen=True):
    advice = "Install the driver that brings the class, or recreate the claim with a class that exists."
    before_filters = True

    request: DeviceRequest

    def scheduler_text(self, version: Version) -> str:
        return f"request {self.request.name}: device class {self.request.device_class} does not exist"

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        written, classes = self.request.device_class, sorted(cluster.objects.device_classes)
        text = f"{self.source} asks for the device class {written}, which does not exist"
        if alike := [name for name in classes if looks_like(written, name)]:
            return f"{text} (was {alike[0]} meant?)"
        return f"{text}: the cluster has {listing(classes) or 'no class at all'}"


class AllocatedElsewhere(DeviceReason, frozen=True):
    message = "resourceclaim not available on the node"
    advice = "Make room where the claim's devices are, or give the pod a claim of its own from a template."
    seeks = "its devices"

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"{self.source} already has its devices, and they cannot be reached from here"

    @property
    def ignores_other_pods(self) -> bool:
        return False  # its devices go back with its last consumer


class NoDevices(DeviceReason, frozen=True):
    advice = "Add a node with such devices. If these have them, see that the driver's pod runs there."
    seeks = "any device"

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"no ResourceSlice offers any device, and {self.source} needs one"


class PoolUnsettled(DeviceReason, frozen=True):
    advice = "Look at the device driver's log: it has not finished publishing its ResourceSlices."
    temporary = True

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        pools = sorted({each.unsettled_pool for each in inventories(cluster) if each.nodes & nodes})
        return f"the device pool {listing(pools)} is incomplete or invalid, so the scheduler passes it over"


class SelectorMisses(DeviceReason, frozen=True):
    advice = "Add a node with such devices, unless the selector is a mistake."
    seeks = "its devices"

    device_class: str
    expression: str

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        selector = shortened(self.expression)
        if self.expression in cluster.objects.device_classes[self.device_class].selectors:
            return f"no device is of the class {self.device_class}, which {self.source} needs: it selects {selector}"
        return f"no device of the class {self.device_class} meets the selector of {self.source}, {selector}"


class TooFewDevices(DeviceReason, frozen=True):
    advice = "Add a node with more such devices, unless the count is a mistake."

    needed: int
    suitable: int

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"{self.source} needs {count(self.needed, 'device')}, and a node here has only {self.suitable} that suit"


class NoCombination(DeviceReason, frozen=True):
    advice = "Add a node with more such devices, or ask for less."

    constraint: str  # such as "the same gpu.example.com/numa"

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        if self.constraint:
            return f"{self.source} needs devices with {self.constraint}, and there is no such set"
        return "there are devices for each of its requests, but not for all of them at once"


class DevicesHeld(DeviceReason, frozen=True):
    advice = "Add nodes with such devices, or wait for the pods that hold them. Preemption never frees a device."
    daemon_advice = "A DaemonSet's pod needs its own node's devices: move the pods that hold them."
    crowding = True

    needs: Needs

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        claims, held, suitable = _holders(cluster, self.needs, nodes)
        if held == suitable:
            share = "the only device that suits" if held == 1 else f"all {held:,} devices that suit"
        else:
            share = f"{held:,} of the {suitable:,} devices that suit"
        text = f"{share} {self.source} {'is' if held == 1 else 'are'} held by other claims"
        if held < suitable:
            text += ", and the rest will not do on any one node"
        return Evidence(text, incoming.staying(consumers_of(cluster, claims)))


@derived(*USAGE_TABLES)
def _holders(cluster: Cluster, needs: Needs, nodes: NodeSet) -> tuple[set[str], int, int]:
    """The claims on these nodes' suitable devices, how many of those they hold, and how many there are."""
    requests = [request for spec in needs.demand.claims for request in spec.every_request]
    suitable = {
        offer.id
        for inventory, layout in layouts(cluster, needs.blanked).items()
        if inventory.nodes & nodes
        for offer, traits in zip(inventory.offers, layout.devices, strict=True)
        if any(not first_unmet(request.selectors, traits) for request in requests)
    }
    holders = usage(cluster).holders
    held = [claims for device in suitable if (claims := holders.get(device))]
    return set().union(*held), len(held), len(suitable)


class DeviceTainted(DeviceReason, frozen=True):
    taint: Taint
    requests: tuple[str, ...]  # the paths of those that it keeps from a device
    tolerations: tuple[Toleration, ...]  # theirs

    @property
    def word(self) -> str:
        return "device taint"

    @property
    def untolerated_device_taint(self) -> Taint:
        return self.taint

    def near_miss(self, cluster: Cluster, incoming: IncomingPod) -> NearMiss | None:
        # A toleration that is right for another device's taint is no slip of the keyboard.
        taints = devices_by_taint(cluster)
        idle = tuple(each for each in self.tolerations if not any(map(each.tolerates, taints)))
        if miss := near_miss(cluster, idle, self.taint):
            return miss
        for each in idle:
            if difference := key_difference(each.key, self.taint.key) if each.key != self.taint.key else "":
                return NearMiss(each, "key", difference, is_slip=True)
        return None

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        text = f"a device that suits {self.source} is tainted {self.taint}"
        if miss := self.near_miss(cluster, incoming):
            return f"{text}, and the claim tolerates {miss.toleration}: {miss.difference}"
        if self.source.kind == "extended resources":
            return f"{text}, which only a claim can tolerate"
        if first_match([each for each in incoming.shape.tolerations if each.key], self.taint):
            return f"{text}, and the toleration is on the pod, where it counts only for nodes: it belongs on the claim"
        return f"{text}, and no toleration of the claim matches"

    def remedy(self) -> Remedy:
        return TolerateOrRemoveDeviceTaint(self.taint)

    def blocker(self) -> Hashable:
        return DeviceTainted, self.taint.key

    def is_temporary(self, cluster: Cluster) -> bool:
        return self.crowding or means_trouble(cluster, self.taint)


class TaintedOrHeld(DeviceTainted, frozen=True):
    """Lifting the taint would do, and so would the end of other pods."""

    advice = "Or wait for the pods that hold the untainted devices."
    crowding = True

    needs: Needs

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        claims, held, _ = _holders(cluster, self.needs, nodes)
        text = f"{self.describe(cluster, incoming, nodes)}; other claims hold {count(held, 'device')} that would suit"
        return Evidence(text, incoming.staying(consumers_of(cluster, claims)))


class AllocationError(DeviceReason, frozen=True):
    advice = (
        "Recreate the claim or correct its class. A selector can guard an attribute that some devices lack with has()."
    )

    text: str
    passes: bool = False

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"{self.source} cannot be allocated: {self.text}"

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return PoolUnsettled.advice if self.passes else self.advice

    def is_temporary(self, cluster: Cluster) -> bool:
        return self.passes

    @property
    def ignores_other_pods(self) -> bool:
        return False  # a device that is taken is never looked at


class CycleEnded(AllocationError, frozen=True):
    """An error on one node keeps the pod off all."""

    before_filters = True

    def describe(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        return f"the scheduler gives up on every node, after an error in {self.source}: {self.text}"

    def is_named_by(self, text: str, version: Version) -> bool:
        return DYNAMIC_RESOURCES in text
