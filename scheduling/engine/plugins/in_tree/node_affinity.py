from scheduling.engine.indexes.node_index import nodes_matching, nodes_matching_any_term, nodes_with_label, values_among
from scheduling.engine.model.cluster import Cluster, NodeSet, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.selectors import NodeTerm, Requirement, Selector
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.wording import listing

RULE = "NodeAffinity"


class _Unwanted(Reason, frozen=True):
    rule = RULE
    message = "node(s) didn't match Pod's node affinity/selector"
    advice = "Correct the pod's selector, or add a node with the labels that it asks for."


class SelectorUnmet(_Unwanted, frozen=True):
    requirement: Requirement

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"nodeSelector wants {self.requirement}{_instead(cluster, self.requirement, nodes)}")


class TermsUnmet(_Unwanted, frozen=True):
    terms: tuple[NodeTerm, ...]

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if not self.terms:
            return Evidence("node affinity has no terms, which matches no node")
        if len(self.terms) == 1:
            for requirement in self.terms[0].match_expressions:
                if not requirement.is_valid:
                    return Evidence(f"node affinity has the invalid requirement {requirement}, which matches no node")
                if not nodes & nodes_matching(cluster, requirement):
                    return Evidence(f"node affinity wants {requirement}{_instead(cluster, requirement, nodes)}")
        return Evidence(f"node affinity wants {listing(map(str, self.terms), conjunction='or')}")


class NotNamed(_Unwanted, frozen=True):
    """The pod lists nodes by name, and the scheduler does not look at the others."""

    message = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
    narrows = True

    names: tuple[str, ...]

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        gone = "" if cluster.node_set(self.names) else ", which does not exist"
        return Evidence(f"the pod is pinned to node {listing(self.names, conjunction='or')}{gone}")


class NamesConflict(_Unwanted, frozen=True):
    message = "pod affinity terms conflict"
    before_filters = True

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence("node affinity asks for two different node names at once")


def _instead(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> str:
    values = [value or '""' for value in values_among(cluster, requirement.key, nodes)]
    if not values:
        return "; no such label here"
    absent = ", or is absent" if nodes & ~nodes_with_label(cluster, requirement.key) else ""
    return f"; the label here is {listing(values, conjunction='or')}{absent}"


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    return _check(cluster, incoming.shape.node_selector, incoming.shape.node_terms, incoming.pod.pin)


def nodes_selected_by(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    return cluster.everywhere & ~check(cluster, incoming).rejected


@derived()
def _check(cluster: Cluster, selector: Selector, terms: tuple[NodeTerm, ...] | None, pin: str) -> Outcome:
    rejections: list[Rejection] = []
    considered = cluster.everywhere
    names = {pin} if pin else _named_nodes(terms or ())
    if names is not None:
        considered = cluster.node_set(names)
        rejections.append(
            (NotNamed(tuple(sorted(names))) if names else NamesConflict(), cluster.everywhere ^ considered)
        )
    rejections += [(SelectorUnmet(each), cluster.everywhere & ~nodes_matching(cluster, each)) for each in selector]
    if terms is not None:
        rejections.append((TermsUnmet(terms), considered & ~nodes_matching_any_term(cluster, terms, False)))
    return outcome(rejections)


def _named_nodes(terms: tuple[NodeTerm, ...]) -> set[str] | None:
    """The only nodes that can match, where every term names some."""
    names: set[str] = set()
    for term in terms:
        lists = [set(f.values) for f in term.match_fields if f.key == "metadata.name" and f.operator == "In"]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names if terms else None
