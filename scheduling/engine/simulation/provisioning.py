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
    return [each.pool for each in provisioning(cluster, incoming) if each.admits]


def provisioning(cluster: Cluster, incoming: IncomingPod) -> list[Provisioning]:
    shape = incoming.shape
    # No node is made for a DaemonSet's pod, nor for one that bypasses the scheduler.
    if incoming.node_name or (shape.owner and shape.owner.kind == "DaemonSet"):
        return []
    results = []
    for name, pool in sorted(cluster.objects.node_pools.items()):
        objection = _objection(name, pool, shape)
        text = objection or "a node could be provisioned: its taints and requirements admit the pod"
        results.append(Provisioning(name, not objection, text))
    return sorted(results, key=lambda result: not result.admits)


def _objection(name: str, pool: NodePool, shape: PodShape) -> str:
    if pool.flaw:
        return f"it cannot be read: {pool.flaw.problem}"
    for taint in pool.taints:
        if taint.blocks and not first_match(shape.tolerations, taint):
            return f"its nodes are tainted {taint}"
    offered = pool.requirements + from_labels(pool.labels | {KARPENTER_LABEL: name})
    unmet = ["node affinity can match no new node"]
    for term in shape.node_terms if shape.node_terms is not None else [None]:
        if term and (term.match_fields or not term.match_expressions):
            continue
        wanted = shape.node_selector + (term.match_expressions if term else ())
        if not (failing := [each for each in wanted if not _can_meet(each.key, wanted, offered)]):
            return ""
        unmet.append(f"its nodes cannot have {failing[0]}")
    return unmet[-1]


def _can_meet(key: str, wanted: Selector, offered: Selector) -> bool:
    asked = [each for each in wanted if each.key == key]
    given = [each for each in offered if each.key == key]
    if key == HOSTNAME:
        return all(each.accepts("a-new-name") for each in asked)
    domain = key.rpartition("/")[0]
    if not given and (not domain.endswith(_WELL_KNOWN_DOMAINS) or domain in _OWN_DOMAINS):
        return all(each.accepts(None) for each in asked)
    return any(all(each.accepts(value) for each in asked + given) for value in _values_worth_trying(asked + given))


def _values_worth_trying(requirements: list[Requirement]) -> list[str | None]:
    named = [value for each in requirements for value in each.values]
    numbers = [int(value) for value in named if value.isdecimal() and len(value) < 20]
    neighbours = [str(number + step) for number in numbers for step in (-1, 1)]
    return [None, "any-other-value", *named, *neighbours]
