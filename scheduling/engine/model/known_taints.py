"""The taints that podfit knows: who sets each, whether it passes by itself, and what to do about it."""

from msgspec import Struct
from msgspec.structs import replace


class KnownTaint(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    key: str  # * matches anything
    owner: str = ""
    meaning: str = ""
    remedy: str = ""
    runbook: str = ""
    value: str = ""  # where set, the entry covers only this value
    automatic: bool = False  # software sets it and puts it back, so removing it by hand does not last
    transient: bool = False
    tolerable: bool = True  # whether a fix may tolerate it
    system: bool = False  # it guards nodes that are not for ordinary workloads
    virtual: bool = False  # its nodes run no DaemonSets
    shared: bool = False  # pods tolerate it as an option, without needing its nodes
    from_start: bool = False  # a node is born with it
    leaving: bool = False  # it goes only when the node does
    condition: str = ""
    timestamp_value: bool = False


def _transient(
    key: str, owner: str, meaning: str, remedy: str, *, condition: str = "", timestamp_value: bool = False
) -> KnownTaint:
    return KnownTaint(
        key,
        owner,
        meaning,
        remedy,
        automatic=True,
        transient=True,
        tolerable=False,
        condition=condition,
        timestamp_value=timestamp_value,
    )


def _condition(name: str, condition: str, meaning: str, remedy: str) -> KnownTaint:
    return _transient(
        f"node.kubernetes.io/{name}", "the node lifecycle controller", meaning, remedy, condition=condition
    )


def start_up(key: str, agent: str) -> KnownTaint:
    meaning = f"A new node has it until {agent} has set the node up."
    return replace(_transient(key, agent, meaning, f"If it stays, look at the pod of {agent}."), from_start=True)


def _leaving(
    key: str, owner: str, meaning: str = "The node is being taken away.", *, timestamp_value: bool = False
) -> KnownTaint:
    remedy = f"Its pods need other capacity; if the node stays, check {owner}."
    return replace(_transient(key, owner, meaning, remedy, timestamp_value=timestamp_value), leaving=True)


def _system(key: str, owner: str, meaning: str) -> KnownTaint:
    return KnownTaint(key, owner, meaning, "Run ordinary workloads on other nodes.", system=True)


def _accelerator(resource: str, device: str) -> KnownTaint:
    meaning = f"The node has {device}s, and is kept for pods that use them."
    return KnownTaint(resource, "the node pool", meaning, f"Tolerate it in pods that request a {device}.")


def _of_gke(key: str, meaning: str, remedy: str) -> KnownTaint:
    return KnownTaint(key, "GKE", meaning, remedy, automatic=True)


CONTROL_PLANE_KEYS = {f"node-role.kubernetes.io/{role}" for role in ("master", "control-plane", "controlplane")}
ARCHITECTURE = "kubernetes.io/arch"
AUTOPILOT_NODE = "cloud.google.com/autopilot-managed-node"
COMPUTE_CLASS = "cloud.google.com/compute-class"
GKE_SPOT = "cloud.google.com/gke-spot"
MACHINE_FAMILY = "cloud.google.com/machine-family"
_CONTROL_PLANE = "The node is kept for the control plane."
_SPOT = ("The node can be taken away at short notice.", "Tolerate it only where an interruption does no harm.")

BUILT_IN = (
    _condition("not-ready", "Ready", "The node is not Ready.", "Repair its kubelet, container runtime or CNI."),
    _condition("unreachable", "Ready", "The node has stopped reporting.", "Check its host and its network."),
    _condition("memory-pressure", "MemoryPressure", "The node is short of memory.", "Free memory on it."),
    _condition("disk-pressure", "DiskPressure", "The node is short of disk space.", "Free or enlarge its disk."),
    _condition("pid-pressure", "PIDPressure", "The node is short of process IDs.", "Stop what is using them up."),
    _condition("network-unavailable", "NetworkUnavailable", "The node has no pod network.", "Check CNI and routes."),
    KnownTaint(
        "node.kubernetes.io/unschedulable",
        "kubectl cordon or drain",
        "The node is cordoned.",
        "Uncordon it once the maintenance is over.",
        tolerable=False,
    ),
    KnownTaint(
        "node.kubernetes.io/out-of-service",
        "an administrator",
        "The node was declared dead, so that its pods and volumes are released.",
        "Remove the taint once the node has recovered.",
        tolerable=False,
    ),
    start_up("node.cloudprovider.kubernetes.io/uninitialized", "the cloud controller manager"),
    _transient(
        "node.cloudprovider.kubernetes.io/shutdown",
        "the cloud controller manager",
        "The node's machine is shut down.",
        "Start or replace the machine.",
    ),
    _system("node-role.kubernetes.io/control-plane", "the cluster's installer", _CONTROL_PLANE),
    _system("node-role.kubernetes.io/master", "the cluster's installer", _CONTROL_PLANE),
    _system("node-role.kubernetes.io/controlplane", "RKE", _CONTROL_PLANE),
    _system("node-role.kubernetes.io/etcd", "RKE", "The node is kept for etcd."),
    _system("node-role.kubernetes.io/infra", "an administrator", "The node is kept for routers and monitoring."),
    _system("CriticalAddonsOnly", "the cluster's provider", "The node is kept for system add-ons."),
    _leaving("ToBeDeletedByClusterAutoscaler", "the cluster autoscaler", timestamp_value=True),
    _leaving(
        "DeletionCandidateOfClusterAutoscaler",
        "the cluster autoscaler",
        "The node may be scaled away.",
        timestamp_value=True,
    ),
    start_up("startup-taint.cluster-autoscaler.kubernetes.io/*", "its start-up agent"),
    start_up("ignore-taint.cluster-autoscaler.kubernetes.io/*", "its start-up agent"),
    _transient(
        "status-taint.cluster-autoscaler.kubernetes.io/*",
        "a status agent",
        "The node is out of use for now.",
        "If it stays, check the agent that set it.",
    ),
    _leaving("karpenter.sh/disrupt*", "Karpenter"),
    start_up("karpenter.sh/unregistered", "Karpenter"),
    _transient(
        "karpenter.sh/rebooting", "Karpenter", "The node is being rebooted.", "If it stays, check its NodeClaim."
    ),
    start_up("readiness.k8s.io/*", "the node readiness controller"),
    KnownTaint(
        ARCHITECTURE,
        "GKE or the node pool",
        "The node has an Arm CPU.",
        "Tolerate it with an Arm image.",
        value="arm64",
        shared=True,
    ),
    _of_gke("sandbox.gke.io/runtime", "The node runs pods in a sandbox.", "Use the RuntimeClass of the taint's value."),
    _of_gke(
        COMPUTE_CLASS,
        "The node belongs to a ComputeClass.",
        "Select the class by this label, and GKE adds the toleration. A DaemonSet needs its own.",
    ),
    _of_gke(AUTOPILOT_NODE, "Autopilot manages the node.", "Select its ComputeClass, and GKE adds the toleration."),
    _of_gke(MACHINE_FAMILY, "The node is kept for pods that ask for its machine family.", "Select it by this label."),
    _of_gke("cloud.google.com/gke-queued", "The node was made for a ProvisioningRequest.", "Run the pod through one."),
    _system("components.gke.io/gke-managed-components", "the node pool", "The node is kept for GKE's own add-ons."),
    KnownTaint(GKE_SPOT, "the node pool", *_SPOT, shared=True),
    KnownTaint("cloud.google.com/gke-preemptible", "the node pool", *_SPOT, shared=True),
    KnownTaint("kubernetes.azure.com/scalesetpriority", "AKS", *_SPOT, automatic=True, shared=True),
    _leaving("cloud.google.com/impending-node-termination", "GKE"),
    _leaving("cloud.google.com/gke-quick-remove", "GKE's autoscaler"),
    _leaving("autoscaling.gke.io/defrag-*candidate", "GKE's autoscaler", timestamp_value=True),
    _transient("node.gke.io/balloon-pod-resize", "GKE", "The node is being resized.", "If it stays, replace the node."),
    _transient(
        "remediator.kubernetes.azure.com/unschedulable",
        "AKS",
        "Azure has scheduled maintenance or an eviction for the node's machine.",
        "If it stays, look at the node's events.",
    ),
    _accelerator("nvidia.com/gpu", "GPU"),
    _accelerator("amd.com/gpu", "GPU"),
    _accelerator("google.com/tpu", "TPU"),
    _accelerator("aws.amazon.com/neuron", "Neuron device"),
    KnownTaint(
        "eks.amazonaws.com/compute-type",
        "EKS",
        "The node is a Fargate task, made for one pod.",
        "Use a Fargate profile.",
        value="fargate",
        automatic=True,
        tolerable=False,
        virtual=True,
    ),
    KnownTaint(
        "eks.amazonaws.com/compute-type",
        "an administrator",
        "The node is an EKS hybrid node, outside AWS.",
        "Tolerate it in pods that are meant to run there.",
        value="hybrid",
    ),
    KnownTaint(
        "virtual-kubelet.io/provider",
        "the virtual kubelet",
        "The node is virtual.",
        "Tolerate it in pods that are made for that provider.",
        automatic=True,
        virtual=True,
    ),
    _transient(
        "UpdateInProgress",
        "OpenShift's machine config operator",
        "The node awaits an update.",
        "If it stays, check its MachineConfigPool.",
    ),
    start_up("node.cilium.io/agent-not-ready", "Cilium"),
    start_up("cni.istio.io/not-ready", "Istio's CNI agent"),
    start_up("*.csi.*/agent-not-ready", "the CSI driver"),
    _leaving("aws-node-termination-handler/*", "the AWS node termination handler"),
    start_up("node.cluster.x-k8s.io/uninitialized", "Cluster API"),
    _leaving("node.cluster.x-k8s.io/outdated-revision", "Cluster API", "A rollout is about to replace the node."),
    _transient(
        "weave.works/kured-node-reboot", "kured", "The node awaits a reboot.", "If it stays, check kured's lock."
    ),
    # Other agents name their start-up taints after those above.
    start_up("*/*not-ready", "its start-up agent"),
    start_up("*/uninitialized", "its start-up agent"),
)
