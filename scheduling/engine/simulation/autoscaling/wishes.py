"""What it is about a pod that decides which of a pool's possible nodes is worth trying."""

from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.karpenter_labels import ALIASES, ZONE_ID
from scheduling.engine.model.objects import PodShape, PodTerm
from scheduling.engine.model.selectors import Requirement, Selector
from scheduling.engine.plugins.in_tree.claims import existing_claims
from scheduling.engine.plugins.in_tree.inter_pod_affinity import terms_avoiding
from scheduling.engine.plugins.in_tree.volume_zone import zone_requirements

_MOST_ALTERNATIVES = 8


class Wishes(Struct, frozen=True):
    """Most pods have the same, and so share their templates."""

    alternatives: tuple[Selector, ...] = ((),)  # a new node must meet one of them
    topology_keys: tuple[str, ...] = ()  # every value of these is worth trying
    volume_zones: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()  # beyond CPU and memory


def wishes_of(cluster: Cluster, incoming: IncomingPod) -> Wishes:
    shape = incoming.shape
    alternatives = _alternatives(shape)
    keys = {ALIASES.get(term.topology_key, term.topology_key) for term in wide_terms(cluster, incoming)}
    if incoming.pod.claims or any(requirement.key == ZONE_ID for requirement in chain(*alternatives)):
        keys.add(ZONE)
    return Wishes(
        alternatives,
        tuple(sorted({ZONE if key == ZONE_ID else key for key in keys})),
        _volume_zones(cluster, incoming),
        tuple(sorted(shape.requests.keys() - {"cpu", "memory"})),
    )


def wide_terms(cluster: Cluster, incoming: IncomingPod) -> list[PodTerm]:
    """The terms and constraints by which pods on other nodes bear on a new one."""
    shape = incoming.shape
    spreads = [PodTerm(spread.topology_key, spread.selector, (shape.namespace,)) for spread in shape.spread]
    terms = (*spreads, *shape.affinity, *shape.anti_affinity, *terms_avoiding(cluster, incoming))
    return [term for term in terms if term.topology_key != HOSTNAME]


def normalized(selector: Selector) -> Selector:
    return tuple(replace(requirement, key=ALIASES.get(requirement.key, requirement.key)) for requirement in selector)


def _alternatives(shape: PodShape) -> tuple[Selector, ...]:
    terms = [term.match_expressions for term in shape.node_terms or ()] or [()]
    return tuple(normalized(shape.node_selector + term) for term in terms[:_MOST_ALTERNATIVES])


def _volume_zones(cluster: Cluster, incoming: IncomingPod) -> tuple[str, ...]:
    requirements: list[Requirement] = []
    for _, claim in existing_claims(cluster, incoming):
        if volume := cluster.objects.volumes.get(claim.volume):
            terms = volume.node_terms or ()
            requirements += zone_requirements(volume)
        else:
            storage_class = cluster.objects.storage_classes.get(claim.storage_class)
            terms = storage_class.topologies if storage_class else ()
        requirements += chain.from_iterable(term.match_expressions for term in terms)
    named = [each.values for each in normalized(tuple(requirements)) if (each.key, each.operator) == (ZONE, "In")]
    return tuple(sorted(set(chain(*named))))
