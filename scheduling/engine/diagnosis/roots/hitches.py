"""How an agent's pod is doing, and what keeps it from its work."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.cause import Horizon, find_cause
from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.roots import agent_fixes
from scheduling.engine.diagnosis.roots.agent_fixes import title
from scheduling.engine.diagnosis.roots.agents import (
    Suspect,
    any_labeller,
    is_up,
    labeller_of,
    nodes_running,
    pods_by_node,
    requirements_of,
)
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE, Root, as_clause, open_but_for
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import is_lasting, nodes_matching, nodes_with_label
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, is_transient_taint
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.wording import listing, sentence
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of
from scheduling.engine.workloads.incoming import incoming_for_daemon_set, incoming_for_pod

_LONGEST_CHAIN_OF_LABELLERS = 2
_STARTING = ("", "ContainerCreating", "PodInitializing")


class Hitch(Struct, frozen=True, kw_only=True):
    agent: Workload
    nodes: NodeSet  # those of which it is true
    state: str  # a predicate for the agent's name
    plain_state: str  # the same, with nothing of its spec or its pods' names
    fixes: Callable[[], list[Fix]]
    plain_remedy: str = "Look at the Events and logs of that agent and its pod."
    pod: Pod | None = None
    is_lasting: bool = False  # it will not pass by itself
    is_guess: bool = False
    labels_for: Workload | None = None  # the DaemonSet that needs this one's label first
    label: str = ""

    @property
    def is_up(self) -> bool:
        return self.pod is not None and is_up(self.pod)

    @property
    def horizon(self) -> Horizon:
        return "no current node" if self.is_lasting else "not now"

    def in_plain_words(self, role: str) -> str:
        """A clause that names no workload."""
        who = f"{role} needs a label, and what labels the node" if self.labels_for else role
        return f"{who} {self.plain_state}"


def hitch_on(cluster: Cluster, suspect: Suspect, nodes: NodeSet, clears: Taint | None = None) -> Hitch:
    """Of a DaemonSet on these nodes. `clears` is a taint that it is there to take off."""
    hitch = _daemon_set_hitch(cluster, suspect.workload, nodes, clears, _LONGEST_CHAIN_OF_LABELLERS)
    return replace(hitch, is_guess=hitch.is_guess or suspect.is_guess)


def _daemon_set_hitch(cluster: Cluster, agent: Workload, nodes: NodeSet, clears: Taint | None, depth: int) -> Hitch:
    nodes = (nodes & ~nodes_running(cluster, agent)) or nodes
    pods = pods_by_node(cluster, agent)
    first = cluster.first_in(nodes).name
    if pod := pods.get(first):
        return _pod_hitch(cluster, agent, pod, cluster.bit[first], clears)
    nodes &= ~cluster.node_set(name for name in cluster.names_in(nodes) if name in pods)
    evaluation = _evaluate_template(cluster, agent)
    wanted = nodes & nodes_selected_by(cluster, evaluation.incoming)
    if not wanted:
        return _unselected(evaluation, agent, nodes, depth)
    if repelled := wanted & union(evaluation.untolerated_taints.values()):
        return _repelled(evaluation, agent, repelled, clears)
    if unpinned := pods.get(""):
        return _pod_hitch(cluster, agent, unpinned, cluster.bit[cluster.first_in(wanted).name], clears)
    return _absent(cluster, agent, wanted)


@derived(*EVERY_TABLE)
def _evaluate_template(cluster: Cluster, daemon_set: Workload) -> Evaluation:
    return evaluate(cluster, incoming_for_daemon_set(cluster, daemon_set))


def central_hitch(cluster: Cluster, agent: Workload, nodes: NodeSet, clears: Taint | None = None) -> Hitch:
    """Of a workload that serves these nodes from wherever it runs."""
    pods = pods_of(cluster, agent)
    if pods:
        best = max(pods, key=lambda pod: (is_up(pod), bool(pod.node), pod.created, pod.name))
        return _pod_hitch(cluster, agent, best, nodes, clears)
    if agent.kind != "DaemonSet":
        return _absent(cluster, agent, nodes)
    hitch = _daemon_set_hitch(cluster, agent, cluster.everywhere, clears, depth=0)
    return replace(hitch, nodes=nodes)


def _repelled(evaluation: Evaluation, agent: Workload, nodes: NodeSet, clears: Taint | None) -> Hitch:
    """It speaks of those of the nodes that have the first one's taints."""
    cluster = evaluation.cluster
    untolerated = evaluation.untolerated_taints
    taints = [taint for taint in cluster.first_in(nodes).taints if taint in untolerated]
    for_good = [taint for taint in taints if taint == clears or is_lasting(cluster, taint)]
    taints = for_good or taints
    for taint in taints:
        nodes &= untolerated[taint]
    plain_state = f"does not tolerate {listing(map(str, taints))}"
    miss = near_miss(cluster, evaluation.incoming.shape.tolerations, taints[0])
    slip = f" (it tolerates {miss.toleration}: {miss.difference})" if miss and miss.is_slip else ""
    outcome = "is Pending" if evaluation.incoming.pod.shape else "has no pod there"
    return Hitch(
        agent=agent,
        nodes=nodes,
        state=f"{plain_state}{slip}, and so {outcome}",
        plain_state=f"{plain_state}, and so {outcome}",
        fixes=partial(agent_fixes.tolerate, evaluation, agent, taints, nodes),
        plain_remedy=f"Let that agent tolerate {listing(map(str, taints))}.",
        is_lasting=bool(for_good),
    )


def _unselected(evaluation: Evaluation, agent: Workload, nodes: NodeSet, depth: int) -> Hitch:
    cluster = evaluation.cluster
    selected = requirements_of(evaluation.incoming.shape)
    unmet = [requirement for requirement in selected if not nodes & nodes_matching(cluster, requirement)]
    if not unmet:
        return _absent(cluster, agent, nodes)
    for requirement in unmet:
        unlabelled = nodes & ~nodes_with_label(cluster, requirement.key)
        if not (unlabelled and depth):
            continue
        labeller = labeller_of(cluster, requirement.key, unlabelled) or any_labeller(cluster)
        if not labeller or labeller.workload == agent:
            continue
        hitch = _daemon_set_hitch(cluster, labeller.workload, unlabelled, None, depth - 1)
        if not hitch.is_up:
            is_guess = hitch.is_guess or labeller.is_guess
            return replace(hitch, labels_for=agent, label=requirement.key, is_guess=is_guess)
    return Hitch(
        agent=agent,
        nodes=nodes,
        state=f"selects nodes with {unmet[0]}, and so has no pod there",
        plain_state="has a selector that keeps it away",
        fixes=partial(agent_fixes.label, cluster, agent, unmet[0], nodes),
        plain_remedy="Give the node the labels that the agent selects, or widen its selector.",
        is_lasting=True,
    )


def _absent(cluster: Cluster, agent: Workload, nodes: NodeSet) -> Hitch:
    controller = controller_of(cluster, agent)
    is_refused = bool(controller and controller.refusal)
    is_switched_off = bool(controller and controller.replicas == 0)
    if is_switched_off:
        state = "is scaled to zero"
    elif is_refused:
        state = "has no pod, since Kubernetes refuses to create one"
    elif agent.kind == "DaemonSet":
        state = "has no pod there in this snapshot"
    else:
        state = "has no pod in this snapshot"
    fixes = partial(agent_fixes.inspect, cluster, agent, None)
    is_for_good = is_refused or is_switched_off
    return Hitch(
        agent=agent,
        nodes=nodes,
        state=state,
        plain_state=state,
        fixes=fixes,
        is_lasting=is_for_good,
        is_guess=not is_for_good,  # a dump may lack the pod
    )


def _pod_hitch(cluster: Cluster, agent: Workload, pod: Pod, nodes: NodeSet, clears: Taint | None) -> Hitch:
    if not pod.node:
        return _unscheduled(cluster, agent, pod, nodes, clears)
    is_failing = pod.waiting not in _STARTING
    if is_up(pod):
        doing = "running"
    elif is_failing:
        doing = f"down ({pod.waiting})"
    elif pod.phase == "Pending":
        doing = "still starting"
    else:
        doing = "not ready"
    return Hitch(
        agent=agent,
        nodes=nodes,
        state=f"has pod {pod.name} on {pod.node}, which is {doing}",
        plain_state=f"has a pod that is {doing}",
        fixes=partial(agent_fixes.inspect, cluster, agent, pod),
        pod=pod,
        is_lasting=is_failing,
    )


def _unscheduled(cluster: Cluster, agent: Workload, pod: Pod, nodes: NodeSet, clears: Taint | None) -> Hitch:
    evaluation = evaluate(cluster, incoming_for_pod(cluster, pod))
    own_node = cluster.bit.get(pod.pin, NO_NODES)
    if clears and (shut_out := _shut_out_of(evaluation, clears)):
        return replace(_repelled(evaluation, agent, shut_out, clears), nodes=nodes, pod=pod)
    cause = None if evaluation.fits else find_cause(evaluation, among=own_node or None)
    if not cause:
        why = ""
        fixes = partial(agent_fixes.inspect, cluster, agent, pod)
    else:
        why = f": {as_clause(cause.text)}"
        fixes = partial(agent_fixes.schedule, evaluation, agent)
    return Hitch(
        agent=agent,
        nodes=nodes,
        state=f"has pod {pod.name} Pending{why}",
        plain_state="has a pod that is Pending",
        fixes=fixes,
        pod=pod,
        plain_remedy="Apply a fix from that pod's diagnosis.",
        is_lasting=cause is not None,
    )


def _shut_out_of(evaluation: Evaluation, clears: Taint) -> NodeSet:
    """The nodes that an agent is kept off by the state that they are in, which may pass only once it runs."""
    cluster = evaluation.cluster
    if evaluation.fits:
        return NO_NODES
    if otherwise_open := open_but_for(evaluation, partial(is_transient_taint, cluster)):
        return otherwise_open & union(evaluation.untolerated_taints.values())
    carriers = evaluation.untolerated_taints.get(clears, NO_NODES)
    return carriers & nodes_selected_by(cluster, evaluation.incoming)


def root_of(hitch: Hitch, cause: Cause, symptom: str, role: str, headline: str = "") -> Root:
    """`symptom` is a clause on what the nodes lack, and `role` is what the agent is to them: "its device plugin"."""
    link = ", probably because" if hitch.is_guess else ", because"
    if hitch.is_up:
        link = ":"
    named = role
    if needer := hitch.labels_for:
        # A cause can hide only one namespace's names.
        who = f"{role}, {title(needer)}," if needer.namespace == hitch.agent.namespace else role
        named = f"{who} needs the label {hitch.label}. What labels the node"
    text = sentence(f"{symptom}{link} {named}, {title(hitch.agent)}, {hitch.state}")
    anonymous = sentence(f"{symptom}{link} {hitch.in_plain_words(role)}")
    cause = replace(cause, text=text, anonymous=anonymous, behind=hitch.agent.key, pods=[], pod_count=0)
    return Root(cause, hitch.fixes, keeps_other_fixes=False, headline=headline)
