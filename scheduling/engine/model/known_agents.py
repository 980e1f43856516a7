"""The catalogue's knowledge of which workloads set a node up, as patterns for their names. * matches anything."""

from fnmatch import fnmatchcase

from msgspec import Struct

NO_NETWORK_PLUGIN = "NetworkPluginNotReady"  # the reason of a node's Ready condition


class KnownAgents(Struct, frozen=True):
    on_each_node: tuple[str, ...] = ()  # DaemonSets
    central: tuple[str, ...] = ()  # workloads that serve every node from wherever they run


CLUSTER_DNS = ("*coredns", "kube-dns", "dns-default")
NETWORK_PLUGINS = KnownAgents(
    ("*calico-node", "cilium", "*flannel*", "*canal", "aws-node", "weave-net", "kube-router", "antrea-agent", "kindnet")
)
_FEATURE_DISCOVERY = KnownAgents(("*nfd*worker*", "*node-feature-discovery*worker*", "nfd", "node-feature-discovery"))

# By the key of the taint that they clear.
_CLEARING = {
    "node.cloudprovider.kubernetes.io/uninitialized": KnownAgents(
        on_each_node=("*cloud-node-manager*",),
        central=("*cloud-controller*", "*cloud-provider*", "ccm*", "*-ccm", "*-ccm-*", "*-cpi"),
    ),
    "node.cilium.io/agent-not-ready": KnownAgents(("cilium", "cilium-agent", "anetd"), ("cilium-operator",)),
    "cni.istio.io/not-ready": KnownAgents(("istio-cni*",), ("istiod*",)),
    "karpenter.sh/unregistered": KnownAgents(central=("karpenter", "*-karpenter")),
    "readiness.k8s.io/*": KnownAgents(central=("*readiness*controller*", "nrr-controller-manager")),
}
# By the key of the node label that they set, or that is set from what they find.
_LABELLING = {
    "*feature.node.kubernetes.io/*": _FEATURE_DISCOVERY,
    "nvidia.com/gpu.present": _FEATURE_DISCOVERY,
    "nvidia.com/gpu.deploy.*": _FEATURE_DISCOVERY,
    "nvidia.com/*": KnownAgents(("*gpu-feature-discovery*", "gfd", "*-gfd")),
}


def agents_clearing(taint_key: str) -> KnownAgents | None:
    return _look_up(taint_key, _CLEARING)


def agents_labelling(label_key: str) -> KnownAgents | None:
    return _look_up(label_key, _LABELLING)


def _look_up(key: str, entries: dict[str, KnownAgents]) -> KnownAgents | None:
    for pattern, agents in entries.items():
        if fnmatchcase(key, pattern):
            return agents
    return None
