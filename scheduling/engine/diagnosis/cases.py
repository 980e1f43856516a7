"""The ways in which a workload's pods differ. Each gets a row of the matrix, and those that matter a diagnosis."""

from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.model.objects import PodShape
from scheduling.engine.workloads.daemon_sets import coverage_gaps
from scheduling.engine.workloads.judging import Judged
from scheduling.engine.workloads.revisions import is_superseded, revision_name, revisions_of


class _Case(NamedTuple):
    fits: bool
    is_template: bool = False
    is_placed: bool = False
    is_leaving: bool = False  # being deleted, or Pending until its rollout drops it
    is_old: bool = False
    revision: str = ""
    shape: str = ""  # what its replacement, or the waiting pod itself, is like


def all_cases(judged: list[Judged]) -> list[Judged]:
    """They speak for every pod, worst first. A DaemonSet's template comes before all."""
    merged = _merged(judged)
    cases = sorted(merged, key=lambda case: (not case.is_template, _urgency(case)))
    return [merged[case] for case in cases]


def distinct_cases(judged: list[Judged]) -> list[Judged]:
    """As few as tell the truth, and the one that matters first."""
    merged = _merged(judged)
    telling = [case for case in merged if _adds_something(case, merged)]
    return [merged[case] for case in sorted(telling, key=_urgency)]


def _merged(judged: list[Judged]) -> dict[_Case, Judged]:
    if len(judged) == 1:
        return {_Case(fits=bool(judged[0].evaluation.fits)): judged[0]}
    merged: dict[_Case, Judged] = {}
    for part in sorted(judged, key=_fewest_nodes_first):
        case = _case_of(part)
        if earlier := merged.get(case):
            earlier.pods.extend(part.pods)
        else:
            merged[case] = Judged(part.evaluation, list(part.pods))
    return merged


def _case_of(part: Judged) -> _Case:
    cluster, incoming = part.evaluation.cluster, part.evaluation.incoming
    pod = incoming.pod
    fits = bool(part.evaluation.fits)
    if not pod.shape:
        return _Case(fits, is_template=True)
    own_shape = cluster.shape_of(pod)
    revisions = revisions_of(cluster, own_shape)
    is_old = revisions is not None and pod.shape in revisions.old
    return _Case(
        fits,
        is_placed=bool(pod.node),
        is_leaving=pod.terminating or is_superseded(cluster, pod),
        is_old=is_old,
        revision=revision_name(cluster, own_shape) if is_old else "",
        shape=_digest_without_labels(incoming.shape),
    )


def _digest_without_labels(shape: PodShape) -> str:
    """Pods that differ only in labels, as a leader does from its followers, need no diagnosis each."""
    return replace(shape, labels={}).digest()


def _adds_something(case: _Case, merged: dict[_Case, Judged]) -> bool:
    others = [other for other in merged if other != case and not other.is_leaving]
    if case.is_leaving:
        return not others
    blocked = [other for other in others if not (other.fits or other.is_template)]
    if case.is_template:
        # A DaemonSet's stuck pod tells the rest, unless there are nodes that get no pod at all.
        return not blocked or (case.fits and bool(coverage_gaps(merged[case].evaluation)))
    if case.is_placed and case.fits and _are_well(merged[case]):
        # That these could return to their own places is no news beside a pod like them that has none.
        return case._replace(fits=False, is_placed=False) not in blocked
    if case.is_placed and case.is_old and not case.fits:
        # Its replacement would be just like a pod that is already stuck.
        return not any(other.shape == case.shape and not (other.is_placed or other.is_old) for other in blocked)
    return True


def _are_well(part: Judged) -> bool:
    return all(pod.phase == "Running" and pod.ready is not False for pod in part.pods)


def _fewest_nodes_first(part: Judged) -> tuple[int, str]:
    return part.evaluation.fits.bit_count(), part.evaluation.incoming.pod.name


def _urgency(case: _Case) -> tuple[bool, ...]:
    return case.is_leaving, case.fits, not case.is_template, case.is_placed, case.is_old
