"""Which pods match a selector."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter

from scheduling.engine.indexes.label_index import LabelIndex
from scheduling.engine.indexes.node_index import label_values
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod, labels_of
from scheduling.engine.model.objects import IDENTITY_LABELS, Pod, PodTerm
from scheduling.engine.model.selectors import Selector, matches

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_KEY = attrgetter("key")


@derived("shapes")
def shapes_by_namespace(cluster: Cluster) -> dict[str, list[str]]:
    """Their digests."""
    by_namespace = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        by_namespace[shape.namespace].append(digest)
    return dict(by_namespace)


def namespaces_with_pods(cluster: Cluster) -> Iterable[str]:
    return shapes_by_namespace(cluster).keys()


@derived("shapes")
def _shapes_by_value(cluster: Cluster, namespace: str, key: str) -> dict[str | None, list[str]]:
    by_value = defaultdict(list)
    for digest in shapes_by_namespace(cluster).get(namespace, ()):
        by_value[cluster.objects.shapes[digest].labels.get(key)].append(digest)
    return dict(by_value)


def namespace_labels(cluster: Cluster, namespace: str) -> dict[str, str]:
    labels = {NAMESPACE_NAME_LABEL: namespace}
    if namespace in cluster.objects.namespaces:
        labels |= cluster.objects.namespaces[namespace].labels
    return labels


def covers_namespace(cluster: Cluster, term: PodTerm, namespace: str) -> bool:
    if namespace in term.namespaces:
        return True
    if not term.namespace_selector:
        return term.namespace_selector is not None
    return matches(term.namespace_selector, namespace_labels(cluster, namespace))


def term_matches(cluster: Cluster, term: PodTerm, namespace: str, labels: Mapping[str, str]) -> bool:
    return term.selector is not None and covers_namespace(cluster, term, namespace) and matches(term.selector, labels)


def term_matches_pod(cluster: Cluster, term: PodTerm, pod: Pod) -> bool:
    return term_matches(cluster, term, pod.namespace, labels_of(pod, cluster.shape_of(pod)))


def _shapes_worth_trying(cluster: Cluster, namespace: str, selector: Selector) -> list[str]:
    """The shortest list of digests that any one requirement leaves."""
    digests = shapes_by_namespace(cluster).get(namespace, [])
    for requirement in selector:
        if requirement.operator == "In":
            by_value = _shapes_by_value(cluster, namespace, requirement.key)
            narrowed = [digest for value in set(requirement.values) for digest in by_value.get(value, ())]
            digests = min(digests, narrowed, key=len)
    return digests


def _about_shapes(selector: Selector) -> Selector:
    return tuple([requirement for requirement in selector if requirement.key not in IDENTITY_LABELS])


@derived("shapes")
def _shapes_in_namespace(cluster: Cluster, namespace: str, selector: Selector) -> list[str]:
    about_shapes = _about_shapes(selector)
    digests = _shapes_worth_trying(cluster, namespace, about_shapes)
    return [digest for digest in digests if matches(about_shapes, cluster.objects.shapes[digest].labels)]


def _tells_replicas_apart(selector: Selector) -> bool:
    return not IDENTITY_LABELS.isdisjoint(map(_KEY, selector))


def _pods_among(cluster: Cluster, digests: Iterable[str], selector: Selector) -> list[Pod]:
    pods = [pod for digest in digests for pod in cluster.pods_by_shape[digest].values()]
    if not _tells_replicas_apart(selector):
        return pods
    return [pod for pod in pods if matches(selector, labels_of(pod, cluster.shape_of(pod)))]


def pods_in_namespace(cluster: Cluster, namespace: str, selector: Selector) -> list[Pod]:
    return _pods_among(cluster, _shapes_in_namespace(cluster, namespace, selector), selector)


def shapes_matched(cluster: Cluster, term: PodTerm) -> list[str]:
    """The digests of those whose pods match a term, but for the labels that are each pod's own."""
    if term.selector is None:
        return []
    if term.namespace_selector is None:
        return _shapes_in_namespaces(cluster, set(term.namespaces), term.selector)
    return _shapes_across_namespaces(cluster, term, term.selector, term.namespace_selector)


def _shapes_in_namespaces(cluster: Cluster, namespaces: Iterable[str], selector: Selector) -> list[str]:
    return [digest for namespace in namespaces for digest in _shapes_in_namespace(cluster, namespace, selector)]


def _shapes_across_namespaces(cluster: Cluster, term: PodTerm, of_pods: Selector, of_namespaces: Selector) -> list[str]:
    """Starts from the namespaces or from the shapes, whichever its selector leaves fewer of."""
    about_shapes = _about_shapes(of_pods)
    namespaces = _namespaces_by_label(cluster).worth_trying(of_namespaces)
    digests = _shapes_by_label(cluster).worth_trying(about_shapes)
    if len(namespaces) < len(digests):
        named_too = dict.fromkeys([*namespaces, *term.namespaces])
        covered = [name for name in named_too if covers_namespace(cluster, term, name)]
        return _shapes_in_namespaces(cluster, covered, of_pods)
    shapes = cluster.objects.shapes
    return [
        digest
        for digest in digests
        if matches(about_shapes, shapes[digest].labels) and covers_namespace(cluster, term, shapes[digest].namespace)
    ]


@derived("shapes", "namespaces")
def _namespaces_by_label(cluster: Cluster) -> LabelIndex:
    return LabelIndex((name, namespace_labels(cluster, name)) for name in namespaces_with_pods(cluster))


@derived("shapes")
def _shapes_by_label(cluster: Cluster) -> LabelIndex:
    return LabelIndex((digest, shape.labels) for digest, shape in cluster.objects.shapes.items())


def matches_own_labels(cluster: Cluster, term: PodTerm, pod: Pod) -> bool:
    """What is left of `term_matches_pod` for a pod of one of those shapes."""
    return not _tells_replicas_apart(term.selector or ()) or term_matches_pod(cluster, term, pod)


@derived("pods", "namespaces")
def placed_matches(cluster: Cluster, term: PodTerm) -> list[Pod]:
    """The pods that match a term and take up a place on a node."""
    pods = _pods_among(cluster, shapes_matched(cluster, term), term.selector or ())
    return list(filter(cluster.takes_a_place, pods))


def count_by_domain(cluster: Cluster, topology_key: str, pods: Iterable[Pod]) -> Counter[str]:
    values = label_values(cluster, topology_key)
    return Counter([values[pod.node] for pod in pods if pod.node in values])


def leaving_matches(cluster: Cluster, incoming: IncomingPod, terms: Iterable[PodTerm]) -> list[Pod]:
    """Those of the incoming pod's leaving pods that match every term."""
    if not incoming.leaving:
        return []
    return [
        pod
        for node, pods in incoming.leaving.items()
        if node in cluster.bit
        for pod in pods
        if all(term_matches_pod(cluster, term, pod) for term in terms)
    ]
