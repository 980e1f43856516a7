"""A pod that its volume ties to one node or zone: where that is, and what is wrong there."""

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.cause import blame, find_cause
from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.intent import guards, is_selection
from scheduling.engine.diagnosis.roots.root import Finder, Root
from scheduling.engine.indexes.node_index import HOSTNAME, nodes_with_label
from scheduling.engine.indexes.pools import nodes_are
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet, is_one_node, is_subset
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.claims import existing_claims, nodes_reaching
from scheduling.engine.plugins.in_tree.unbound_claims import VOLUME_BINDING
from scheduling.engine.plugins.in_tree.volume_zone import nodes_outside, zone_requirements
from scheduling.engine.wording import listing
from scheduling.engine.workloads.incoming import incoming_for_pod

_MOST_PODS_TO_MOVE = 3


class Tie(Struct, frozen=True):
    claim: str
    nodes: NodeSet  # those that can reach the volume
    requirements: list[Requirement]

    @property
    def is_to_a_host(self) -> bool:
        return any(map(_names_a_host, self.requirements))

    @property
    def place(self) -> str:
        """Such as "zone b"."""
        for noun, names_one in (("node", _names_a_host), ("zone", _names_a_zone)):
            values = [value for requirement in filter(names_one, self.requirements) for value in requirement.values]
            if values:
                return f"{noun} {listing(dict.fromkeys(values), conjunction='or')}"
        return f"the place that has {listing(map(str, self.requirements))}"

    def __str__(self) -> str:
        return f"The volume of claim {self.claim} ties it to {self.place}"


def _names_a_host(requirement: Requirement) -> bool:
    return requirement.operator == "In" and requirement.key.lower().endswith((HOSTNAME, "/node", "/nodename"))


def _names_a_zone(requirement: Requirement) -> bool:
    return requirement.operator == "In" and requirement.key.endswith("/zone")


def ties_of(evaluation: Evaluation) -> list[Tie]:
    """The tightest first."""
    cluster = evaluation.cluster
    ties = []
    for use, claim in existing_claims(cluster, evaluation.incoming):
        volume = cluster.objects.volumes.get(claim.volume)
        if not (volume and claim.bound):
            continue
        nodes = nodes_reaching(cluster, volume)
        requirements = [requirement for term in volume.node_terms or () for requirement in term.match_expressions]
        for requirement in zone_requirements(volume):
            nodes &= ~nodes_outside(cluster, requirement)
            requirements.append(requirement)
        if requirements and nodes != cluster.everywhere:
            ties.append(Tie(use.name, nodes, requirements))
    return sorted(ties, key=lambda tie: tie.nodes.bit_count())


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    return explain(evaluation) if cause and not evaluation.fits else None


def explain(evaluation: Evaluation) -> Root | None:
    """For a pod that no node fits."""
    ties = ties_of(evaluation)
    if not ties or any(reason.before_filters for reason, _ in evaluation.rejections):
        return None
    tie = ties[0]
    if not tie.nodes:
        return _nowhere(evaluation, tie, _why_no_node(evaluation, tie))
    reach = tie.nodes
    for other in ties[1:]:
        reach &= other.nodes
        if not reach:
            return _apart(evaluation, tie, other)
    cluster = evaluation.cluster
    system = guards(cluster, evaluation.incoming.shape.tolerations).system
    if is_subset(reach, system) and not tie.is_to_a_host:
        return _nowhere(evaluation, tie, f"which has no worker: {nodes_are(cluster, reach)} kept for the system")
    return _wrong_there(evaluation, tie, reach)


def beside(finder: Finder) -> Finder:
    """For a finder whose root is about certain nodes: the tie says why only those count."""

    def find_with_tie(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
        root = finder(evaluation, cause, now)
        ties = ties_of(evaluation) if root else []
        if not (root and ties and ties[0].nodes):
            return root
        text = f"{ties[0]}. {root.cause.text}"
        anonymous = f"{ties[0]}. {root.cause.anonymous}" if root.cause.anonymous else ""
        return replace(root, cause=replace(root.cause, text=text, anonymous=anonymous))

    return find_with_tie


def _why_no_node(evaluation: Evaluation, tie: Tie) -> str:
    if tie.is_to_a_host:
        return "which is not in the cluster"
    for requirement in tie.requirements:
        if not nodes_with_label(evaluation.cluster, requirement.key):
            return f"and no node has the label {requirement.key} at all"
    return "which has no node"


def _nowhere(evaluation: Evaluation, tie: Tie, why: str) -> Root:
    cause = Cause(rule=_rule(evaluation), text=f"{tie}, {why}.", horizon="no current node")
    add = f"Bring {tie.place} back, under that name." if tie.is_to_a_host else f"Add a worker node in {tie.place}."
    return Root(cause, lambda: [Fix(add), *_start_afresh(evaluation, tie)], keeps_other_fixes=False)


def _apart(evaluation: Evaluation, tie: Tie, other: Tie) -> Root:
    text = f"{tie}, and that of claim {other.claim} to {other.place}: no node can reach both."
    cause = Cause(rule=_rule(evaluation), text=text, horizon="no current node")
    move = Fix(f"Restore the data of claim {other.claim} to a new volume in {tie.place}.")
    return Root(cause, lambda: [move, *_start_afresh(evaluation, other)], keeps_other_fixes=False)


def _wrong_there(evaluation: Evaluation, tie: Tie, reach: NodeSet) -> Root | None:
    blamed = blame(evaluation, among=reach)
    there = find_cause(evaluation, among=reach)
    if not (blamed and there):
        return None
    if is_selection(blamed.reason):
        evidence = blamed.reason.evidence(evaluation.cluster, evaluation.incoming, blamed.nodes)
        text = f"{tie}, which its own selector rules out: {evidence.text}."
    else:
        text = f"{tie}. {there.text}"
    cause = replace(there, text=text)
    resource = blamed.reason.used_up_resource
    if not resource or evaluation.incoming.pod.pin:
        return Root(cause, fixes=list)
    advice = blamed.reason.advise(evaluation.cluster, evaluation.incoming, blamed.nodes)
    return Root(cause, lambda: [_make_room(evaluation, tie, blamed.nodes, resource)], outdated_advice=advice)


def _make_room(evaluation: Evaluation, tie: Tie, nodes: NodeSet, resource: str) -> Fix:
    if not tie.is_to_a_host:
        return Fix(f"Add a node in {tie.place}, or move other pods out of it: room elsewhere does not help.")
    largest = _largest_movable(evaluation, nodes, resource)
    if not largest:
        return Fix(f"Make room on {tie.place}: a new node does not help.")
    names = [pod.key for pod in largest]
    return Fix(f"Move other pods off {tie.place}, starting with the largest.", pods=names, pod_count=len(names))


def _largest_movable(evaluation: Evaluation, nodes: NodeSet, resource: str) -> list[Pod]:
    cluster = evaluation.cluster

    def request(pod: Pod) -> int:
        return 1 if resource == "pods" else cluster.shape_of(pod).requests.get(resource, 0)

    def can_move(pod: Pod) -> bool:
        stays = pod.static or is_daemon(cluster.shape_of(pod)) or _has_local_volume(cluster, pod)
        return not (stays or pod.finished or pod.terminating or pod == evaluation.incoming.pod)

    pods = [pod for node in cluster.names_in(nodes) for pod in cluster.pods_on(node) if request(pod) and can_move(pod)]
    return sorted(pods, key=lambda pod: (-request(pod), pod.key))[:_MOST_PODS_TO_MOVE]


def _has_local_volume(cluster: Cluster, pod: Pod) -> bool:
    claims = existing_claims(cluster, incoming_for_pod(cluster, pod))
    volumes = [cluster.objects.volumes.get(claim.volume) for _, claim in claims]
    return any(volume.node_terms and is_one_node(nodes_reaching(cluster, volume)) for volume in filter(None, volumes))


def _rule(evaluation: Evaluation) -> str:
    rules = [reason.rule for reason, _ in evaluation.rejections if reason.seeks == "its volumes"]
    return rules[0] if rules else VOLUME_BINDING


def _start_afresh(evaluation: Evaluation, tie: Tie) -> list[Fix]:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    owner = evaluation.incoming.shape.owner
    text = f"Or give up the data of claim {tie.claim}, and recreate it where the pod can run."
    warning = "The new volume is empty, and the old one may be deleted with its data: take a snapshot or backup first."
    # Only a StatefulSet makes the claim again by itself.
    if not (pod.shape and owner and owner.kind == "StatefulSet"):
        return [Fix(text, notes=[warning])]
    steps = [
        kubectl(cluster, "-n", pod.namespace, "delete", "pvc", tie.claim, "--wait=false"),
        commands.delete_pod(cluster, pod.namespace, pod.name),
    ]
    return [Fix(text, steps, notes=[warning])]
