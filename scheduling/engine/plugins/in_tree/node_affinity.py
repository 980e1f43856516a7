from typing import ClassVar

from scheduling.engine.indexes.node_index import (
    NAME_FIELD,
    nodes_matching,
    nodes_matching_any_term,
    nodes_with_label,
    values_among,
)
from scheduling.engine.indexes.pools import PROVIDER_LABELS, describe_nodes
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.selectors import NodeTerm, Requirement, Selector, values_allowed
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.remedies import EditNodeAffinity, EditNodeSelector, Remedy
from scheduling.engine.plugins.scores import Scores, among, normalized, summed
from scheduling.engine.wording import listing

_MOST_VALUES_NAMED = 6


class NodeAffinity(Plugin):
    name = "NodeAffinity"
    title = "No node matches the selector"
    word = "selector"
    meaning = "The node's labels must match the pod's nodeSelector and required node affinity."
    position = 40
    spec_fields = ("nodeSelector", "affinity.nodeAffinity")
    reads = Reads.NODE_LABELS
    weight = 2
    runs_in_kubelet = True

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return _rejections(cluster, incoming.shape.node_selector, incoming.shape.node_terms, incoming.pod.pin)

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        shape = incoming.shape
        if not shape.prefers_nodes:
            return {}
        return normalized(among(_by_weight(cluster, shape.prefers_nodes, shape.node_weights), fitting))

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "labels that the pod prefers"


class _NotSelected(Reason, frozen=True):
    rule = NodeAffinity.name
    message = "node(s) didn't match Pod's node affinity/selector"
    advice = "Add a node with the labels that it asks for, unless the selector is a mistake."
    lasting_words: ClassVar[tuple[str, ...]] = (
        "node selector",
        "pod's node affinity",
        "[nodeaffinity]",
        "filtered out by the prefilter",
    )
    seeks = "selected nodes"

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return f"no node has all the labels that it asks for: on {describe_nodes(cluster, nodes)}, {evidence}"

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        missing = self._missing_labels(cluster)
        if incoming.pod.pin and not missing:
            # Other nodes may well have the labels, but they are not this pod's.
            return Evidence(f"on {describe_nodes(cluster, nodes)}, {self.evidence(cluster, incoming, nodes).text}")
        if not missing:
            return super().cause(cluster, incoming, nodes)
        keys = dict.fromkeys(requirement.key for requirement in missing)
        values = [_existing_values(cluster, key) for key in keys if nodes_with_label(cluster, key)]
        return Evidence("; ".join([f"no node has the label {_any_of(missing)}", *values]))

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        missing = self._missing_labels(cluster)
        if incoming.pod.pin:
            return "Put the labels that it asks for on its node, if the DaemonSet is meant to run there."
        if not missing:
            return self.advice
        add_one = f"Add a node with the label {_any_of(missing)}"
        if all(_is_set_by_hand(requirement.key) for requirement in missing):
            return f"{add_one}, or put the label on a node of that kind."
        return f"{add_one}."

    def _missing_labels(self, cluster: Cluster) -> list[Requirement]:
        """Labels that no node at all has, where that alone explains the reason."""
        return []


class SelectorUnmet(_NotSelected, frozen=True):
    requirement: Requirement

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"nodeSelector wants {self.requirement}{_label_here(cluster, self.requirement, nodes)}")

    def remedy(self) -> Remedy:
        return EditNodeSelector(self.requirement)

    def _missing_labels(self, cluster: Cluster) -> list[Requirement]:
        return [self.requirement] if _is_on_no_node(cluster, self.requirement) else []


class TermsUnmet(_NotSelected, frozen=True):
    terms: tuple[NodeTerm, ...]

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if not self.terms:
            return Evidence("node affinity has no terms, which matches no node")
        if len(self.terms) == 1:
            for requirement in self.terms[0].match_expressions:
                if not requirement.is_valid:
                    return Evidence(f"node affinity has the invalid requirement {requirement}, which matches no node")
                if not nodes & nodes_matching(cluster, requirement):
                    return Evidence(f"node affinity wants {requirement}{_label_here(cluster, requirement, nodes)}")
        return Evidence(f"node affinity wants {listing(map(str, self.terms), conjunction='or')}")

    def remedy(self) -> Remedy:
        return EditNodeAffinity(self.terms)

    def _missing_labels(self, cluster: Cluster) -> list[Requirement]:
        missing = []
        for term in self.terms:
            of_term = [requirement for requirement in term.match_expressions if _is_on_no_node(cluster, requirement)]
            if not of_term:
                return []
            missing.append(of_term[0])
        return list(dict.fromkeys(missing))


class NotNamed(_NotSelected, frozen=True):
    """The pod lists nodes by name, and the scheduler does not look at the others."""

    message = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
    narrows = True

    names: tuple[str, ...]

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        gone = "" if cluster.node_set(self.names) else ", which does not exist"
        return Evidence(f"the pod is pinned to node {listing(self.names, conjunction='or')}{gone}")

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return evidence

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if _has_lost_its_node(cluster, incoming):
            return Evidence(f"node {incoming.pod.pin}, which the DaemonSet made this pod for, is not in this snapshot")
        return self.evidence(cluster, incoming, nodes)

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        if _has_lost_its_node(cluster, incoming):
            return "If the node is gone, the pod is a leftover that can be deleted."
        return "Name a node that can take the pod, or choose nodes by a label."


class NamesConflict(_NotSelected, frozen=True):
    message = "pod affinity terms conflict"
    lasting_words = ()
    before_filters = True

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence("node affinity asks for two different node names at once")

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return evidence


def nodes_selected_by(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    return cluster.everywhere & ~NodeAffinity.filter(cluster, incoming).rejected


@derived()
def _rejections(cluster: Cluster, selector: Selector, terms: tuple[NodeTerm, ...] | None, pin: str) -> Outcome:
    rejections: list[Rejection] = []
    considered = cluster.everywhere
    names = {pin} if pin else _named_nodes(terms or ())
    if names is not None:
        considered = cluster.node_set(names)
        reason = NotNamed(tuple(sorted(names))) if names else NamesConflict()
        rejections.append((reason, cluster.everywhere & ~considered))
    for requirement in selector:
        rejections.append((SelectorUnmet(requirement), cluster.everywhere & ~nodes_matching(cluster, requirement)))
    if terms is not None:
        rejections.append((TermsUnmet(terms), considered & ~nodes_matching_any_term(cluster, terms)))
    return outcome(rejections)


@derived()
def _by_weight(cluster: Cluster, terms: tuple[NodeTerm, ...], weights: tuple[int, ...]) -> Scores:
    """Where a snapshot lacks the weights, the terms count alike."""
    weighted = zip(terms, weights or [1] * len(terms), strict=True)
    parts = [{weight: nodes_matching_any_term(cluster, (term,))} for term, weight in weighted]
    return summed(cluster.everywhere, parts)


def _named_nodes(terms: tuple[NodeTerm, ...]) -> set[str] | None:
    """The only nodes that can match, where every term names some."""
    names: set[str] = set()
    for term in terms:
        named_by_term = values_allowed(term.match_fields, NAME_FIELD)
        if named_by_term is None:
            return None
        names |= named_by_term
    return names if terms else None


def _label_here(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> str:
    values = [value or '""' for value in values_among(cluster, requirement.key, nodes)]
    if not values:
        return "; no such label here"
    absent = ", or is absent" if nodes & ~nodes_with_label(cluster, requirement.key) else ""
    return f"; the label here is {listing(values, conjunction='or')}{absent}"


def _has_lost_its_node(cluster: Cluster, incoming: IncomingPod) -> bool:
    return bool(incoming.pod.pin) and incoming.pod.pin not in cluster.bit


def _is_on_no_node(cluster: Cluster, requirement: Requirement) -> bool:
    asks_for_a_label = requirement.operator in ("In", "Exists") and requirement.is_valid
    return asks_for_a_label and not nodes_matching(cluster, requirement)


def _any_of(requirements: list[Requirement]) -> str:
    return listing(map(str, requirements), conjunction="or")


def _existing_values(cluster: Cluster, key: str) -> str:
    values = [value or '""' for value in values_among(cluster, key, cluster.everywhere)]
    if len(values) == 1:
        return f"the only value of {key} is {values[0]}"
    return f"the values of {key} are {listing(values, most=_MOST_VALUES_NAMED)}"


def _is_set_by_hand(key: str) -> bool:
    """The kubelet and the provider set theirs from what the machine is."""
    domain, _, _ = key.rpartition("/")
    is_kubelets = domain.endswith("kubernetes.io") and not domain.startswith(("node-role.", "node-restriction."))
    return not is_kubelets and key not in PROVIDER_LABELS
