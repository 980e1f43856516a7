"""Runs the plugins on a pool's templates. The cheapest go first, since most pools fail those."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.dynamic_resources import DynamicResources
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.plugins.plugin import Reads
from scheduling.engine.plugins.registry import SCHEDULER_PLUGINS, Plugins
from scheduling.engine.simulation.autoscaling import miniature
from scheduling.engine.simulation.autoscaling.miniature import Surroundings
from scheduling.engine.simulation.autoscaling.templates import templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes

_ON_AN_EMPTY_NODE: Plugins = (TaintToleration, NodeAffinity)
# A driver publishes a node's devices only once the node is there.
_ON_A_NEW_NODE = tuple(plugin for plugin in SCHEDULER_PLUGINS if plugin is not DynamicResources)
_WITHOUT_NEIGHBOURS = tuple(plugin for plugin in _ON_A_NEW_NODE if not plugin.reads & Reads.OTHER_PODS_LABELS)


class Candidates(NamedTuple):
    origin: Cluster
    pool: str
    wishes: Wishes


def evaluate_on_templates(cluster: Cluster, incoming: IncomingPod, of: Candidates) -> tuple[Evaluation, NodeSet]:
    """An evaluation of a miniature, and the templates among its nodes."""
    own = miniature.own_surroundings(cluster, incoming)

    def run(names: tuple[str, ...], surroundings: Surroundings, plugins: Plugins) -> tuple[Evaluation, NodeSet]:
        # The origin keeps its answers, and will do where nothing that a simulation changes comes along.
        source = cluster if any(surroundings) else of.origin
        small = _miniature(source, of, names, surroundings, is_empty=plugins is _ON_AN_EMPTY_NODE)
        leaving = by_node(pod for pod in chain(*incoming.leaving.values()) if pod.key in surroundings.pods)
        pod = replace(incoming.pod, nominated="")
        return evaluate(small, replace(incoming, pod=pod, leaving=leaving), plugins), small.node_set(names)

    every_template = tuple(node.name for node in templates(*of))
    result = evaluation, candidates = run(every_template, Surroundings(own.nodes), _ON_AN_EMPTY_NODE)
    if not evaluation.fits & candidates:
        return result
    if not miniature.has_neighbours(cluster, incoming):
        return run(every_template, own, _ON_A_NEW_NODE)
    result = evaluation, candidates = run(every_template, own, _WITHOUT_NEIGHBOURS)
    # A node in one domain changes what is allowed in another, so each domain is tried alone.
    by_domain: dict[tuple[str | None, ...], list[str]] = defaultdict(list)
    for node in evaluation.cluster.nodes_in(evaluation.fits & candidates):
        by_domain[tuple(map(node.labels.get, of.wishes.topology_keys))].append(node.name)
    surroundings = miniature.with_neighbours(cluster, incoming, own) if by_domain else own
    for names in by_domain.values():
        result = evaluation, candidates = run(tuple(names), surroundings, _ON_A_NEW_NODE)
        if evaluation.fits & candidates:
            break
    return result


@derived(*Objects.__struct_fields__)
def _miniature(
    cluster: Cluster, of: Candidates, names: tuple[str, ...], surroundings: Surroundings, *, is_empty: bool
) -> Cluster:
    chosen = [node for node in templates(*of) if node.name in names]
    residents = () if is_empty else _residents(of.origin, of.pool, of.wishes, names)
    return miniature.miniature(cluster, chosen, surroundings, residents)


@derived(*Objects.__struct_fields__)
def _residents(origin: Cluster, pool: str, wishes: Wishes, names: tuple[str, ...]) -> miniature.Residents:
    return list(
        miniature.residents_of(origin, [node for node in templates(origin, pool, wishes) if node.name in names])
    )
