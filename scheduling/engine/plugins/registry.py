"""One module for each scheduler filter, under upstream's name and in upstream's order."""

from collections.abc import Callable

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import Outcome
from scheduling.engine.plugins.in_tree import (
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    out_of_reach,
    pod_topology_spread,
    scheduling_gates,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

Rule = Callable[[Cluster, IncomingPod], Outcome]

SCHEDULER_RULES: tuple[Rule, ...] = (
    scheduling_gates.check,
    node_unschedulable.check,
    taint_toleration.check,
    node_affinity.check,
    node_ports.check,
    node_resources_fit.check,
    volume_restrictions.check,
    node_volume_limits.check,
    volume_binding.check,
    volume_zone.check,
    pod_topology_spread.check,
    inter_pod_affinity.check,
    out_of_reach.check,
)

# A pod with spec.nodeName never meets the scheduler: only the kubelet can refuse it.
KUBELET_RULES: tuple[Rule, ...] = (
    node_name.check,
    taint_toleration.check,
    node_affinity.check,
    node_ports.check,
    node_resources_fit.check,
)

TAINTS_LENS: tuple[Rule, ...] = (taint_toleration.check,)
RULES_THAT_READ_TAINTS = frozenset({node_unschedulable.check, taint_toleration.check, pod_topology_spread.check})
