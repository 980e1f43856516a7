"""Which Karpenter NodePools could make a node for a pod. That is never counted as a fit."""

from msgspec import Struct

from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.indexes.pools import KARPENTER_LABEL
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import NodePool, PodShape
from scheduling.engine.model.selectors import Requirement, Selector, from_labels
from scheduling.engine.model.taints import first_match

# Karpenter gives a node these labels even where its pool does not mention them.
_WELL_KNOWN_DOMAINS = ("kubernetes.io", "k8s.io", "karpenter.sh", "k8s.aws", "azure.com", "csi.aws.com")
_OWN_DOMAINS = ("node-role.kubernetes.io", "node-restriction.kubernetes.io")


class Provisioning(Struct):
    pool: str
    admits: bool
    text: str


def admitting_pools(cluster: Cluster, incoming: IncomingPod) -> list[str]:
    return [result.pool for result in provisioning(cluster, incoming) if result.admits]


def provisioning(cluster: Cluster, incoming: IncomingPod) -> list[Provisioning]:
    shape = incoming.shape
    # No node is made for a DaemonSet's pod, nor for one that bypasses the scheduler.
    if incoming.node_name or (shape.owner and shape.owner.kind == "DaemonSet"):
        return []
    results = []
    for name, pool in sorted(cluster.objects.node_pools.items()):
        objection = _objection(name, pool, shape)
        text = objection or "a node could be provisioned: its taints and requirements admit the pod"
        results.append(Provisioning(pool=name, admits=not objection, text=text))
    return sorted(results, key=lambda result: not result.admits)


def _objection(name: str, pool: NodePool, shape: PodShape) -> str:
    if pool.flaw:
        return f"it cannot be read: {pool.flaw.problem}"
    for taint in pool.taints:
        if taint.blocks and not first_match(shape.tolerations, taint):
            return f"its nodes are tainted {taint}"
    offered = pool.requirements + from_labels(pool.labels | {KARPENTER_LABEL: name})
    objection = "node affinity can match no new node"
    for selector in _alternative_selectors(shape):
        unmet = [requirement for requirement in selector if not _can_meet(requirement.key, selector, offered)]
        if not unmet:
            return ""
        objection = f"its nodes cannot have {unmet[0]}"
    return objection


def _alternative_selectors(shape: PodShape) -> list[Selector]:
    """A new node must meet one of them. A term that names a node, or is empty, can match none."""
    if shape.node_terms is None:
        return [shape.node_selector]
    terms = [term for term in shape.node_terms if term.match_expressions and not term.match_fields]
    return [shape.node_selector + term.match_expressions for term in terms]


def _can_meet(key: str, selector: Selector, offered: Selector) -> bool:
    """Whether some value of this label, or its absence, suits both the pod and the pool."""
    asked = [requirement for requirement in selector if requirement.key == key]
    given = [requirement for requirement in offered if requirement.key == key]
    if key == HOSTNAME:
        return _all_accept(asked, "a-new-name")
    if not given and not _is_well_known(key):
        return _all_accept(asked, None)
    both = asked + given
    return any(_all_accept(both, value) for value in _values_worth_trying(both))


def _is_well_known(key: str) -> bool:
    domain, _, _ = key.rpartition("/")
    return domain.endswith(_WELL_KNOWN_DOMAINS) and domain not in _OWN_DOMAINS


def _all_accept(requirements: list[Requirement], value: str | None) -> bool:
    return all(requirement.accepts(value) for requirement in requirements)


def _values_worth_trying(requirements: list[Requirement]) -> list[str | None]:
    named = [value for requirement in requirements for value in requirement.values]
    numbers = [int(value) for value in named if value.isdecimal() and len(value) < 20]
    neighbours = [str(number + step) for number in numbers for step in (-1, 1)]
    return [None, "any-other-value", *named, *neighbours]
