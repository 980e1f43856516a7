"""Which of a queue's ResourceFlavors Kueue could give a pod, quota aside."""

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.queues import ClusterQueue, ResourceFlavor
from scheduling.engine.model.selectors import Selector, from_labels, matches
from scheduling.engine.model.taints import Taint, first_match


class FlavorFit(Struct, frozen=True):
    flavor: ResourceFlavor
    untolerated: tuple[Taint, ...]
    is_selected: bool  # its labels agree with the pod's selector and affinity

    @property
    def fits(self) -> bool:
        return self.is_selected and not self.untolerated


def flavor_choices(cluster: Cluster, queue: ClusterQueue | None, shape: PodShape) -> list[list[FlavorFit]]:
    """The pod needs one flavor of each list, where the nearest is first. An unread queue may have any flavor."""
    flavors = cluster.objects.flavors
    if not queue:
        groups = [tuple(sorted(flavors))]
    else:
        asked_for = {"pods", *shape.requests}
        groups = [group.flavors for group in queue.groups if asked_for.intersection(group.resources)]
    choices = []
    for names in groups:
        if names and all(name in flavors and not flavors[name].flaw for name in names):
            fits = [_fit(flavors[name], shape) for name in names]
            choices.append(sorted(fits, key=lambda fit: (not fit.is_selected, len(fit.untolerated))))
    return choices


def _fit(flavor: ResourceFlavor, shape: PodShape) -> FlavorFit:
    tolerations = (*shape.tolerations, *flavor.tolerations)
    untolerated = tuple(taint for taint in flavor.taints if taint.blocks and not first_match(tolerations, taint))
    return FlavorFit(flavor, untolerated, _is_selected(flavor, shape))


def _is_selected(flavor: ResourceFlavor, shape: PodShape) -> bool:
    def agrees(selector: Selector) -> bool:
        """Kueue passes over the labels that the flavor does not set."""
        return matches(tuple(entry for entry in selector if entry.key in flavor.labels), flavor.labels)

    if not agrees(shape.node_selector):
        return False
    return not shape.node_terms or any(agrees(term.match_expressions) for term in shape.node_terms)


def with_flavors(shape: PodShape, flavors: list[ResourceFlavor]) -> PodShape:
    """The pod as Kueue would release it."""
    for flavor in flavors:
        selector = dict.fromkeys(shape.node_selector + from_labels(flavor.labels))
        tolerations = dict.fromkeys(shape.tolerations + flavor.tolerations)
        shape = replace(shape, node_selector=tuple(selector), tolerations=tuple(tolerations))
    return shape
