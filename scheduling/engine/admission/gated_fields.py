"""The parts of a pod's spec that the API server takes only with a feature gate."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.indexes.declared_features import nodes_by_feature
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import PodShape

_COMPARISON_GATE = "TaintTolerationComparisonOperators"


def gates_in_doubt(cluster: Cluster, template: PodShape) -> Iterator[str]:
    """A sentence for each gate that the template needs, and that is not known to be on."""
    if _compares_numbers(template) and not _takes_comparisons(cluster):
        yield _doubt("a toleration with Gt or Lt", _COMPARISON_GATE, "refuses the pod")
    for name in template.required_features:
        if not _takes(cluster, name):
            feature = features.NODE_FEATURES[name]
            yield _doubt(feature.needed_for, name, "drops that field" if feature.is_dropped else "refuses the pod")


def without_dropped_fields(cluster: Cluster, shape: PodShape) -> PodShape:
    if not shape.required_features:
        return shape
    kept = [name for name in shape.required_features if _takes(cluster, name) or not _is_dropped(name)]
    return replace(shape, required_features=tuple(kept))


def _is_dropped(name: str) -> bool:
    return features.NODE_FEATURES[name].is_dropped


def _doubt(part: str, gate: str, otherwise: str) -> str:
    return (
        f"It has {part}, and nothing shows that the feature gate {gate} is on. Without it the API server {otherwise}."
    )


def _compares_numbers(shape: PodShape) -> bool:
    return any(toleration.operator in ("Gt", "Lt") for toleration in shape.tolerations)


@derived("pods")
def _takes_comparisons(cluster: Cluster) -> bool:
    is_default = features.TAINT_TOLERATION_COMPARISON_OPERATORS.is_on(cluster.version)
    return is_default or any(map(_compares_numbers, cluster.objects.shapes.values()))


@derived("nodes", "pods")
def _takes(cluster: Cluster, name: str) -> bool:
    if features.NODE_FEATURES[name].is_on(cluster.version) or name in nodes_by_feature(cluster):
        return True
    return any(name in shape.required_features for shape in cluster.objects.shapes.values())
