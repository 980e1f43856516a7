"""The part of a diagnosis that follows from the evaluation alone, and so holds for all pods that are alike."""

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis import headlines
from scheduling.engine.diagnosis.cause import find_cause
from scheduling.engine.diagnosis.document import (
    Diagnosis,
)
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.node_groups import fitting_nodes, known_taints, rejected_nodes
from scheduling.engine.diagnosis.scheduler_message import first_failures
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation, verdict
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.workloads.daemon_sets import coverage_gaps, repelling_targets


class Placement(Struct, frozen=True):
    diagnosis: Diagnosis
    fixes_name_the_pod: bool  # so another pod needs fixes of its own


def diagnose_placement(evaluation: Evaluation, kind: str, subject: str) -> Placement:
    cluster = evaluation.cluster
    is_daemon_set_template = kind == "DaemonSet" and not evaluation.incoming.pod.shape
    gaps = coverage_gaps(evaluation) if is_daemon_set_template else NO_NODES
    among = gaps
    if gaps and (failing := _where_its_pods_fail(evaluation)):
        # Pods that cannot start matter more than nodes that it was perhaps never meant for.
        among, gaps = failing, NO_NODES
    if among or not evaluation.fits:
        cause = find_cause(evaluation, among=among or None)
        proposals = find_fixes(evaluation, among=among or None)
    else:
        cause = None
        proposals = []
    unchecked = evaluation.unchecked
    rejections = rejected_nodes(evaluation)
    fitting = fitting_nodes(evaluation)
    diagnosis = Diagnosis(
        kind=kind,
        subject=subject,
        verdict=verdict(evaluation.fits, unchecked),
        headline=headlines.of_placement(evaluation, gaps),
        cause=cause,
        fits=[] if evaluation.is_in_doubt else cluster.names_in(evaluation.fits),
        unchecked=unchecked,
        rejections=rejections,
        scheduler_reasons={text: nodes.bit_count() for text, nodes in first_failures(evaluation).items()},
        fixes=[proposal.fix for proposal in proposals],
        state="template",
        node_count=len(cluster.names),
        fitting=fitting,
        known_taints=known_taints(cluster, rejections, fitting),
    )
    return Placement(diagnosis, fixes_name_the_pod=any(proposal.names_the_pod for proposal in proposals))


def _where_its_pods_fail(evaluation: Evaluation) -> NodeSet:
    """The nodes for which a DaemonSet makes a pod that cannot run. While some fit, a full one is not counted."""
    served = nodes_selected_by(evaluation.cluster, evaluation.incoming) & ~repelling_targets(evaluation)
    return served & evaluation.rejected_even_empty if evaluation.fits else served


def with_unchecked(diagnosis: Diagnosis, entry: Unchecked) -> Diagnosis:
    unchecked = [*diagnosis.unchecked, entry]
    return replace(diagnosis, unchecked=unchecked, verdict="blocked" if diagnosis.verdict == "blocked" else "unknown")
