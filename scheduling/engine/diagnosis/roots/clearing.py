"""The agent that should take a start-up taint off a node, and whether it ever will."""

from functools import partial

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands, pod_spec
from scheduling.engine.diagnosis.roots import agent_fixes, csi_drivers
from scheduling.engine.diagnosis.roots.agent_fixes import title
from scheduling.engine.diagnosis.roots.agents import (
    Suspect,
    daemon_set_named,
    daemon_sets,
    has_role,
    is_up,
    workloads_named,
)
from scheduling.engine.diagnosis.roots.hitches import Hitch, central_hitch, hitch_on
from scheduling.engine.diagnosis.roots.names import only_watches, shared_words
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.known_agents import CLUSTER_DNS, NETWORK_PLUGINS, NO_NETWORK_PLUGIN, agents_clearing
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node, Owner
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.workloads.grouping import Workload, pods_of
from scheduling.engine.workloads.incoming import incoming_for_daemon_set, incoming_for_pod

# Where the agent is to be seen, a taint is stuck after this share of the policy's time.
_SHARE_OF_THE_TIME = 0.25


def awaits_an_agent(cluster: Cluster, taint: Taint, node: Node) -> bool:
    entry = catalogue_entry(cluster, taint)
    if entry.transient and (entry.from_start or lacks_network(cluster, taint, node)):
        return True
    # The kubelet does not say why, but a network plugin that cannot run there is reason enough.
    if may_lack_network(cluster, taint, node):
        hitch = clearing_hitch(cluster, taint, cluster.bit[node.name])
        return hitch is not None and hitch.is_lasting
    return False


def lacks_network(cluster: Cluster, taint: Taint, node: Node) -> bool:
    problem = node.problems.get(catalogue_entry(cluster, taint).condition)
    return problem is not None and problem.reason == NO_NETWORK_PLUGIN


def may_lack_network(cluster: Cluster, taint: Taint, node: Node) -> bool:
    """A node whose Ready condition is Unknown has stopped reporting, which no network plugin causes."""
    condition = catalogue_entry(cluster, taint).condition
    problem = node.problems.get(condition)
    return condition in ("Ready", "NetworkUnavailable") and problem is not None and problem.status != "Unknown"


def patience(cluster: Cluster) -> float:
    return cluster.policy.stuck_after_seconds * _SHARE_OF_THE_TIME


def is_overdue(cluster: Cluster, hitch: Hitch | None, age: float, now: float) -> bool:
    """An agent whose pod is new gets its time, however old the node is: a restart can put the taint back."""
    if not hitch:
        return age > cluster.policy.stuck_after_seconds
    if hitch.pod and hitch.pod.created and not hitch.is_lasting:
        age = min(age, now - hitch.pod.created)
    return age > patience(cluster)


@derived(*EVERY_TABLE)
def clearing_hitch(cluster: Cluster, taint: Taint, nodes: NodeSet) -> Hitch | None:
    """Of several agents that have a part in it, the one that is worst off."""
    hitches = []
    if suspect := _node_agent(cluster, taint, nodes):
        hitches.append(hitch_on(cluster, suspect, nodes, taint))
    for agent in _central_agents(cluster, taint):
        hitches.append(central_hitch(cluster, agent, nodes, taint))
    hitches = [_with_dns_circle(cluster, hitch, taint) for hitch in hitches]
    return max(hitches, key=lambda hitch: (hitch.is_lasting, not hitch.is_up), default=None)


def _central_agents(cluster: Cluster, taint: Taint) -> list[Workload]:
    known = agents_clearing(taint.key)
    return workloads_named(cluster, known.central) if known else []


def _node_agent(cluster: Cluster, taint: Taint, nodes: NodeSet) -> Suspect | None:
    if catalogue_entry(cluster, taint).condition:
        plugin = _network_plugin(cluster, nodes)
        is_reported = lacks_network(cluster, taint, cluster.first_in(nodes))
        return replace(plugin, is_guess=True) if plugin and not is_reported else plugin
    known = agents_clearing(taint.key)
    if known and (named := daemon_set_named(cluster, known.on_each_node, nodes)):
        return Suspect(named)
    if known and _central_agents(cluster, taint):
        return None
    domain, _, _ = taint.key.partition("/")
    if csi_drivers.is_csi(cluster, domain):
        return csi_drivers.node_plugin_of(cluster, domain, nodes)
    return None if known else _likely_agent(cluster, taint)


def _network_plugin(cluster: Cluster, nodes: NodeSet) -> Suspect | None:
    if named := daemon_set_named(cluster, NETWORK_PLUGINS.on_each_node, nodes):
        return Suspect(named)
    plugins = [daemon_set for daemon_set in daemon_sets(cluster) if has_role(cluster, daemon_set, "network plugin")]
    return Suspect(plugins[0], is_guess=True) if plugins else None


@derived(*EVERY_TABLE)
def _likely_agent(cluster: Cluster, taint: Taint) -> Suspect | None:
    """One that is named like the taint, or else the only one that tolerates it by its key."""
    signs = {}
    for daemon_set in daemon_sets(cluster):
        tolerations = incoming_for_daemon_set(cluster, daemon_set).shape.tolerations
        names_the_key = any(toleration.key == taint.key for toleration in tolerations)
        shared = shared_words(taint.key, daemon_set.name)
        if (shared or names_the_key) and not only_watches(daemon_set.name):
            signs[daemon_set] = (shared, names_the_key)
    likeliest = max(signs, key=lambda daemon_set: signs[daemon_set], default=None)
    if not likeliest:
        return None
    shared, names_the_key = signs[likeliest]
    if not shared and len(signs) > 1:
        return None
    return Suspect(likeliest, is_guess=not (shared and names_the_key))


def _with_dns_circle(cluster: Cluster, hitch: Hitch, taint: Taint) -> Hitch:
    pod = hitch.pod
    if not pod or pod.phase == "Pending" or not cluster.shape_of(pod).needs_cluster_dns:
        return hitch
    shut_out = _dns_shut_out_by(cluster, taint)
    if not shut_out:
        return hitch
    circle = "It uses cluster DNS, which this very taint keeps Pending, so the two are probably in a deadlock"
    return replace(
        hitch,
        state=f"{hitch.state}. {circle}",
        plain_state=f"{hitch.plain_state}. {circle}",
        fixes=partial(_break_the_circle, hitch.agent, *shut_out, taint),
        plain_remedy="Give that agent dnsPolicy: Default, or let cluster DNS tolerate the taint.",
        is_lasting=True,
    )


@derived(*EVERY_TABLE)
def _dns_shut_out_by(cluster: Cluster, taint: Taint) -> tuple[Workload, Evaluation] | None:
    servers = workloads_named(cluster, CLUSTER_DNS)
    if any(is_up(pod) for server in servers for pod in pods_of(cluster, server)):
        return None
    for server in servers:
        for pod in pods_of(cluster, server):
            evaluation = evaluate(cluster, incoming_for_pod(cluster, pod))
            if pod.unscheduled and not evaluation.fits and taint in evaluation.untolerated_taints:
                return server, evaluation
    return None


def _break_the_circle(agent: Workload, dns: Workload, of_dns: Evaluation, taint: Taint) -> list[Fix]:
    cluster = of_dns.cluster
    steps = []
    if agent.kind in POD_SPEC_PATHS and not agent.is_pod:
        body = pod_spec.within(agent.kind, {"dnsPolicy": "Default"})
        steps.append(commands.patch(cluster, agent.namespace, Owner(agent.kind, agent.name), body))
    own_resolver = Fix(
        f"Give {title(agent)} dnsPolicy: Default, so that it uses the node's resolver.",
        steps,
        notes=["Its logs should show failed look-ups. Afterwards it cannot look up Services by name."],
        patches=agent.key,
    )
    carriers = of_dns.untolerated_taints.get(taint, NO_NODES)
    return [own_resolver, *agent_fixes.tolerate(of_dns, dns, [taint], carriers)]
