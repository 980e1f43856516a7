"""Whether a pool would add a node for a pod. That is never counted as a fit."""

from collections.abc import Hashable, Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.autoscaler_events import REFUSALS, last_words
from scheduling.engine.indexes.growable import GrowablePool, growable_pools
from scheduling.engine.indexes.node_index import nodes_by_taint
from scheduling.engine.model.catalogue import look_up
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.resources import is_extended
from scheduling.engine.model.taints import first_match
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, Group
from scheduling.engine.simulation.autoscaling.offers import (
    Machine,
    Offer,
    choose_machine,
    exceeded_limits,
    smallest_machine,
)
from scheduling.engine.simulation.autoscaling.templates import templates
from scheduling.engine.simulation.autoscaling.trial import Candidates, evaluate_on_templates
from scheduling.engine.simulation.autoscaling.wishes import wishes_of
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.wording import listing
from scheduling.engine.workloads.judging import scheduling_key

RULE = "Autoscaler"
SIZE_NOT_KNOWN = "the size of its machines is not known"


class Prospect(Struct, frozen=True):
    pool: GrowablePool
    evaluation: Evaluation  # of a miniature
    templates: NodeSet  # in that miniature
    offers: list[Offer] = []
    nearest: Group | None = None  # why the plugins refuse the templates that come closest, where they refuse all
    machine: Machine | None = None  # the one that it would add for a single pod
    is_at_limit: bool = False
    # Each is a clause about the pool.
    obstacle: str = ""  # why it adds no node, whatever the plugins say
    doubt: str = ""  # why podfit cannot tell whether it does
    caveats: tuple[str, ...] = ()  # what is not known, although a node can be expected

    @property
    def grows(self) -> bool:
        return bool(self.offers) and not (self.obstacle or self.doubt)

    @property
    def is_unsure(self) -> bool:
        return bool(self.offers and self.doubt) and not self.obstacle


def _nearest(evaluation: Evaluation, templates: NodeSet) -> Group | None:
    return None if evaluation.fits & templates else min(evaluation.groups(templates), key=_distance, default=None)


def _distance(group: Group) -> tuple[bool, int, int]:
    """The machine that stands for all others comes last, and says most."""
    reasons, nodes = group
    is_unselected = any(reason.seeks == "selected nodes" for reason in reasons)
    return is_unselected, len({reason.blocker() for reason in reasons}), -nodes.bit_length()


def may_get_a_node(cluster: Cluster, incoming: IncomingPod) -> bool:
    """None is made for a DaemonSet's pod, nor for one that bypasses the scheduler."""
    return bool(growable_pools(cluster)) and not (incoming.node_name or is_daemon(incoming.shape))


def prospects(cluster: Cluster, incoming: IncomingPod) -> Iterator[Prospect]:
    """For each pool, in the order in which they are tried."""
    if may_get_a_node(cluster, incoming):
        for name in growable_pools(cluster):
            yield prospect_in(cluster, incoming, name)


def first_to_grow(cluster: Cluster, incoming: IncomingPod) -> Prospect | None:
    return next((each for each in prospects(cluster, incoming) if heeding_refusal(cluster, each, incoming).grows), None)


def prospect_in(cluster: Cluster, incoming: IncomingPod, name: str) -> Prospect:
    """It holds for all pods that are alike: see `heeding_refusal`."""
    pod = incoming.pod
    if cluster.objects.shapes.get(pod.shape) is not incoming.shape:
        return work_out(cluster, incoming, growable_pools(cluster)[name], cluster)
    known = _known_prospects(cluster)
    key = (name, scheduling_key(pod), tuple(each.key for each in chain(*incoming.leaving.values())))
    if key not in known:
        known[key] = work_out(cluster, incoming, growable_pools(cluster)[name], cluster)
    return known[key]


@derived(*Objects.__struct_fields__)
def _known_prospects(cluster: Cluster) -> dict[Hashable, Prospect]:
    """A pod's shape cannot be hashed, so its callers fill this in."""
    return {}


def work_out(cluster: Cluster, incoming: IncomingPod, pool: GrowablePool, origin: Cluster) -> Prospect:
    """`origin` has the pool and the DaemonSets. In a simulation it is the cluster as it began."""
    wishes = wishes_of(cluster, incoming)
    evaluation, candidates = evaluate_on_templates(cluster, incoming, Candidates(origin, pool.name, wishes))
    small = evaluation.cluster
    by_name = {node.name: node for node in templates(origin, pool.name, wishes)}
    offers = [Offer(by_name[node], small.used.get(node, {})) for node in small.names_in(evaluation.fits & candidates)]
    prospect = Prospect(pool, evaluation, candidates, offers, _nearest(evaluation, candidates), obstacle=pool.obstacle)
    return _with_machine(origin, prospect, incoming) if offers and not pool.obstacle else prospect


def heeding_refusal(cluster: Cluster, prospect: Prospect, incoming: IncomingPod) -> Prospect:
    """An autoscaler sees what podfit cannot, so its refusal of this very pod stands."""
    pod = incoming.pod
    live = cluster.objects.pods.get(pod.key)
    if pod.node or not live or live.shape != pod.shape or prospect.obstacle or not prospect.offers:
        return prospect
    word = last_words(cluster, pod).get(prospect.pool.autoscaler)
    if word and word.reason in REFUSALS:
        return replace(prospect, obstacle=f"{prospect.pool.autoscaler} has refused this pod")
    return prospect


def _with_machine(cluster: Cluster, prospect: Prospect, incoming: IncomingPod) -> Prospect:
    pool, shape = prospect.pool, incoming.shape
    machine = choose_machine(prospect.offers, shape, 1, pool.headroom)
    if not machine:
        within_limits = [
            offer for offer in prospect.offers if not exceeded_limits(smallest_machine(offer, shape), pool.headroom)
        ]
        if within_limits:
            return replace(prospect, doubt=_too_large_to_expect(within_limits[0], incoming))
        exceeded = min(
            (exceeded_limits(smallest_machine(each, shape), pool.headroom) for each in prospect.offers), key=len
        )
        obstacle = f"a node for this pod would pass its {pool.describe_limit(exceeded[0])}"
        return replace(prospect, obstacle=obstacle, is_at_limit=True)
    template = machine.template
    caveats = [SIZE_NOT_KNOWN if template.likely else "", template.caveat]
    if why := cluster.facts.unknown.get("DaemonSet"):
        caveats.append(f"DaemonSets take room on a new node, and {why}")
    doubt = pool.doubt or _start_up_doubt(cluster, prospect, template.name) or _plugin_doubt(cluster, pool, shape)
    if shape.claims_devices:
        doubt = "which devices a new node would have is not known"
    elif prospect.evaluation.is_in_doubt:
        doubt = "something that decides it cannot be read"
    return replace(prospect, machine=machine, doubt=doubt, caveats=tuple(filter(None, caveats)))


def _too_large_to_expect(offer: Offer, incoming: IncomingPod) -> str:
    likely = offer.template.likely or {}
    beyond = [
        f"{readable(resource, amount)} {resource}"
        for resource, amount in offer.load(incoming.shape).items()
        if amount > likely.get(resource, 0) and resource in incoming.shape.requests
    ]
    return f"nothing shows that it has a machine with {listing(beyond)} to spare" if beyond else SIZE_NOT_KNOWN


def _start_up_doubt(cluster: Cluster, prospect: Prospect, template: str) -> str:
    """An autoscaler adds the node whatever its start-up taints, but the pod runs only once they have gone."""
    pool, small = prospect.pool, prospect.evaluation.cluster
    residents = [small.shape_of(pod) for pod in small.pods_on(template)]
    for taint in pool.startup_taints:
        if not taint.blocks or first_match(prospect.evaluation.incoming.shape.tolerations, taint):
            continue
        if pool.nodes and is_subset(pool.nodes, nodes_by_taint(cluster).get(taint, NO_NODES)):
            return f"every node that it has still carries the start-up taint {taint}"
        # Its other nodes have lost the taint, or a controller elsewhere may be the one to clear it.
        if pool.nodes or look_up(taint, cluster.policy.known_taints) or not daemons(cluster):
            continue
        if not any(first_match(shape.tolerations, taint) for shape in residents):
            return f"no DaemonSet that could clear its start-up taint {taint} tolerates it"
    return ""


def _plugin_doubt(cluster: Cluster, pool: GrowablePool, shape: PodShape) -> str:
    """A new node offers a device only once the vendor's plugin runs there."""
    for resource in filter(is_extended, shape.requests):
        vendor, _, _ = resource.partition(".")
        plugins = [each for each in daemons(cluster) if _is_device_plugin(each.workload.name, vendor)]
        if not plugins or any(node.allocatable.get(resource) for node in pool.samples):
            continue
        for taint in pool.taints:
            if taint.blocks and not any(first_match(each.pod_for("").shape.tolerations, taint) for each in plugins):
                return f"the device plugin for {resource} does not tolerate its taint {taint}"
    return ""


def _is_device_plugin(name: str, vendor: str) -> bool:
    return vendor in name and "device-plugin" in name
