"""The parts of nodes, pods and their owners that scheduling reads.

These structs are stored. To rename a field, keep its stored name with `field(name=…)`.
Times are seconds since the epoch.
"""

from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import field

from scheduling.engine.model.devices import DeviceClaimUse
from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.selectors import NodeTerm, Selector
from scheduling.engine.model.taints import Taint, Toleration

# CPU in thousandths, everything else in whole units.
Resources = dict[str, int]
Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"]

ANY_ADDRESS = "0.0.0.0"

# Labels that differ between the pods of a workload. They are kept on the pod, so that the pods share a shape.
IDENTITY_LABELS = frozenset(
    {
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
        # From 1.35 the API server copies these from the node as it binds a pod.
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
    }
)


class Condition(Record, frozen=True):
    status: str = ""
    reason: str = ""
    message: str = ""
    since: int = 0


class Node(Resource, frozen=True):
    name: str
    uid: str = ""
    created: int = 0
    labels: dict[str, str] = {}
    allocatable: Resources = {}
    taints: tuple[Taint, ...] = ()
    tainted_at: dict[str, int] = {}  # timeAdded, by the taint's text
    taint_list_writer: str = ""
    unschedulable: bool = False
    ready: bool = False
    problems: dict[str, Condition] = {}  # conditions that are not in their healthy state
    kubelet_version: str = ""
    declared_features: tuple[str, ...] | None = None  # None where the snapshot does not say
    capacity: Resources = {}  # kept only of Karpenter's nodes, since a NodePool's limits count it


class Owner(Record, frozen=True):
    kind: str
    name: str


class Container(Record, frozen=True):
    name: str
    role: Literal["app", "init", "sidecar"] = "app"
    request_millis: dict[str, int] = {}
    limit_millis: dict[str, int] | None = None  # None where the snapshot does not say


class HostPort(Record, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = ANY_ADDRESS

    def __str__(self) -> str:
        text = f"{self.port}/{self.protocol}"
        return text if self.address == ANY_ADDRESS else f"{text} on {self.address}"


class Disk(Record, frozen=True):
    """A disk named in the pod itself, not through a claim."""

    kind: str
    identity: str
    read_only: bool = False
    monitors: tuple[str, ...] = ()


class PodTerm(Record, frozen=True):
    topology_key: str
    selector: Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None


class WeightedTerm(Record, frozen=True):
    weight: int  # below zero for anti-affinity
    term: PodTerm


class Spread(Record, frozen=True):
    topology_key: str
    max_skew: int = 1
    selector: Selector | None = None
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False
    # Its place in the pod's list, only where a ScheduleAnyway constraint has the same key.
    position_beside_twin: int | None = None


class PodShape(Resource, frozen=True):
    """The part of a pod that scheduling reads. Equal pods share one."""

    namespace: str
    owner: Owner | None = None
    labels: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    node_selector: Selector = ()
    node_terms: tuple[NodeTerm, ...] | None = None
    node_name: str = ""  # only in templates: on a live pod it cannot be told from a binding
    prefers_nodes: tuple[NodeTerm, ...] = ()
    containers: tuple[Container, ...] = ()
    pod_request_millis: dict[str, int] = {}
    overhead_millis: dict[str, int] = {}
    requests: Resources = {}  # the total of the three above
    ports: tuple[HostPort, ...] = ()
    sidecar_ports: tuple[HostPort, ...] = ()
    host_network: bool = False
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    disks: tuple[Disk, ...] = ()
    priority: int = 0
    never_preempts: bool = False
    scheduler: str = ""
    runtime_class: str = ""
    gates: tuple[str, ...] = ()
    claims_devices: bool = False
    in_pod_group: bool = False
    priority_class: str = ""
    needs_cluster_dns: bool = False  # False also where the snapshot does not say
    # Only admission reads these three. They are known wherever the containers' limits are.
    pod_limit_millis: dict[str, int] = {}
    has_deadline: bool = False
    has_cross_namespace_affinity: bool = False
    inline_drivers: tuple[str, ...] = ()  # of the CSI volumes that are named in the pod itself
    # Only scores read these three. They too are known wherever the limits are.
    node_weights: tuple[int, ...] = ()  # one for each of `prefers_nodes`
    prefers_pods: tuple[WeightedTerm, ...] = ()
    soft_spread: tuple[Spread, ...] = ()
    required_features: tuple[str, ...] = ()  # those that a node must declare
    empty_dirs: tuple[str, ...] | None = None  # their names; None where the snapshot does not say
    device_claims: tuple[DeviceClaimUse, ...] = ()  # none beside `claims_devices` where the snapshot does not say

    @property
    def knows_limits(self) -> bool:
        return all(container.limit_millis is not None for container in self.containers)

    def digest(self) -> str:
        return blake2b(msgspec.msgpack.encode(self, order="deterministic"), digest_size=12).hexdigest()


class ClaimUse(Record, frozen=True):
    name: str
    ephemeral: bool = False
    future: bool = False  # it is created along with the pod


class Pod(Record, frozen=True):
    namespace: str
    name: str
    shape: str = field(default="", name="profile")  # its digest
    node: str = ""
    phase: Phase = "Running"
    created: int = 0
    identity_labels: tuple[tuple[str, str], ...] = ()
    claims: tuple[ClaimUse, ...] = ()
    uid: str = ""  # only where an ephemeral claim must be matched to it
    pin: str = ""  # the one node that a DaemonSet made this pod for
    static: bool = False
    terminating: bool = False
    evicted_by_taint: bool = False
    held: Resources | None = None  # what it holds during a resize, where that is not its shape's requests
    nominated: str = ""
    refusal: Condition | None = None  # the scheduler's last word on an unscheduled pod
    waiting: str = ""  # why the kubelet has not started it, or one of its containers is down
    ready: bool | None = None  # None where its status, or the snapshot, does not say
    failure: str = ""  # the kubelet's word for why it failed, such as Evicted
    started: int = 0  # status.startTime, where the snapshot has it
    preempted: bool = False  # the scheduler has told it to make way for another
    held_by_totals: Resources | None = None  # where comparing totals, not each container, gives another `held`
    evicted_by_device_taint: bool = False

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def unscheduled(self) -> bool:
        return not (self.node or self.terminating or self.finished)


class Service(Resource, frozen=True):
    """The scheduler spreads the pods that one selects."""

    selector: Selector = ()


class NodePool(Resource, frozen=True):
    """A Karpenter NodePool."""

    labels: dict[str, str] = {}
    requirements: Selector = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    limits: Resources | None = None  # "nodes" counts as a resource. None where the snapshot does not say.
    used: Resources = {}  # of the limited resources, by Karpenter's own count
    replicas: int | None = None  # set on a static pool
    weight: int = 0
    node_class: tuple[str, str] | None = None  # the label that names it on a node, and its name
    problems: dict[str, Condition] = {}  # Ready and NodeRegistrationHealthy, where they fail
    terminating: bool = False
