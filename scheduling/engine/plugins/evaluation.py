"""The one evaluation that the matrix, diagnoses, fixes and what-ifs all derive from."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.unreadable import flaws
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.base import PASSES, Outcome, Reason, Rejection, Unchecked, Verdict, outcome
from scheduling.engine.plugins.doubts import weigh_doubts
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.plugins.plugin import Reads
from scheduling.engine.plugins.registry import KUBELET_PLUGINS, SCHEDULER_PLUGINS, Plugins, names_reading

_READING_TAINTS = names_reading(Reads.TAINTS)

Group = tuple[tuple[Reason, ...], NodeSet]


class Evaluation(Struct, frozen=True):
    cluster: Cluster
    incoming: IncomingPod
    outcomes: list[Outcome]
    fits: NodeSet
    unjudged: NodeSet = NO_NODES  # left out of `fits` only because something could not be read
    is_in_doubt: bool = False  # every node in `fits` is there only because something could not be read
    is_plain: bool = True  # each outcome is just as its plugin gave it

    @property
    def rejections(self) -> Iterator[Rejection]:
        return (rejection for outcome in self.outcomes for rejection in outcome.rejections)

    @property
    def untolerated_taints(self) -> dict[Taint, NodeSet]:
        """Each taint that rejects it, and on which nodes."""
        return {taint: nodes for reason, nodes in self.rejections if (taint := reason.untolerated_taint)}

    @property
    def unchecked(self) -> list[Unchecked]:
        entries = [entry for outcome in self.outcomes if outcome.unchecked for entry in outcome.unchecked]
        return list(dict.fromkeys(entries)) if entries else []

    @property
    def rejected_even_empty(self) -> NodeSet:
        return union([outcome.rejected_even_empty for outcome in self.outcomes if outcome.rejected_even_empty])

    def rejected_for(self, test: Callable[[Reason], bool]) -> NodeSet:
        rejected = NO_NODES
        for reason, nodes in self.rejections:
            if test(reason):
                rejected |= nodes
        return rejected

    def groups(self, among: NodeSet | None = None) -> list[Group]:
        """The rejected nodes, split so that the nodes of each part have exactly the same reasons."""
        rejected = self.cluster.everywhere & ~self.fits
        if among is not None:
            rejected &= among
        if not rejected:
            return []
        parts: list[Group] = [((), rejected)]
        for reason, nodes in self.rejections:
            _split(parts, reason, nodes & rejected)
        return parts


def _split(parts: list[Group], reason: Reason, nodes: NodeSet) -> None:
    """Gives the reason to these nodes. A part that has only some of them is cut in two."""
    for position in range(len(parts)):
        if not nodes:
            return
        reasons, members = parts[position]
        if inside := members & nodes:
            nodes &= ~inside
            if inside == members:
                parts[position] = ((*reasons, reason), members)
            else:
                parts[position] = (reasons, members & ~inside)
                parts.append(((*reasons, reason), inside))


def evaluate(cluster: Cluster, incoming: IncomingPod, plugins: Plugins | None = None) -> Evaluation:
    """Runs every plugin; none stops at another's failure."""
    outcomes = [plugin.filter(cluster, incoming) for plugin in plugins or _plugins_for(incoming)]
    return _gather(cluster, incoming, outcomes)


def evaluate_taints(cluster: Cluster, incoming: IncomingPod) -> Evaluation:
    """As if taints were the only rule."""
    outcomes = [TaintToleration.filter(cluster, incoming)]
    return _gather(cluster, incoming, outcomes, taints_only=True)


def with_other_taints(evaluation: Evaluation, cluster: Cluster) -> Evaluation:
    """The same incoming pod in a cluster that differs only in taints and cordons."""
    incoming = evaluation.incoming
    if flaws(cluster) or not evaluation.is_plain:
        return evaluate(cluster, incoming)
    outcomes = [
        plugin.filter(cluster, incoming) if plugin.name in _READING_TAINTS else outcome
        for plugin, outcome in zip(_plugins_for(incoming), evaluation.outcomes, strict=True)
    ]
    return _gather(cluster, incoming, outcomes)


def _plugins_for(incoming: IncomingPod) -> Plugins:
    return KUBELET_PLUGINS if incoming.node_name else SCHEDULER_PLUGINS


def _gather(
    cluster: Cluster, incoming: IncomingPod, outcomes: list[Outcome], *, taints_only: bool = False
) -> Evaluation:
    if not (flaws(cluster) or _has_doubts_or_errors(outcomes)):
        return Evaluation(cluster, incoming, outcomes, _fitting(cluster, outcomes))
    weighed = weigh_doubts(cluster, incoming, _with_errors_spread(cluster, outcomes), taints_only=taints_only)
    fits = _fitting(cluster, weighed.outcomes)
    return Evaluation(cluster, incoming, weighed.outcomes, fits, weighed.unjudged, weighed.is_in_doubt, is_plain=False)


def _has_doubts_or_errors(outcomes: list[Outcome]) -> bool:
    return any(each.doubts or each.errors for each in outcomes if each is not PASSES)


def _with_errors_spread(cluster: Cluster, outcomes: list[Outcome]) -> list[Outcome]:
    """The scheduler gives up at a filter's error, but runs no filter on a node that an earlier one has refused."""
    spread = []
    passing = cluster.everywhere
    for each in outcomes:
        reached = [(reason, cluster.everywhere) for reason, nodes in each.errors if nodes & passing]
        spread.append(outcome(reached[:1]) if reached else each)
        passing &= ~each.rejected
    return spread


def _fitting(cluster: Cluster, outcomes: list[Outcome]) -> NodeSet:
    rejected = NO_NODES
    for each in outcomes:
        if each.rejected:  # most reject nothing, and even an empty union copies the set
            rejected |= each.rejected
    return cluster.everywhere & ~rejected


def verdict(fits: NodeSet, unchecked: list[Unchecked]) -> Verdict:
    if not fits:
        return "blocked"
    return "unknown" if unchecked else "fits"


def is_transient_taint(cluster: Cluster, reason: Reason) -> bool:
    taint = reason.untolerated_taint
    return taint is not None and catalogue_entry(cluster, taint).transient


def permanently_rejected(evaluation: Evaluation) -> NodeSet:
    return evaluation.rejected_for(lambda reason: not reason.is_temporary(evaluation.cluster))
