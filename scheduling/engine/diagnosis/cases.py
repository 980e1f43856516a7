"""The ways in which a workload's pods differ. Each gets a diagnosis, and a row of the matrix."""

from typing import NamedTuple

from scheduling.engine.workloads.judging import Judged


class _Case(NamedTuple):
    shape: str  # empty for a template
    is_placed: bool
    fits: bool


def distinct_cases(judged: list[Judged]) -> list[Judged]:
    """Merges the parts of one shape that come to the same verdict, worst first. A DaemonSet's template stays first."""
    merged: dict[_Case, Judged] = {}
    for part in sorted(judged, key=_fewest_nodes_first):
        pod = part.evaluation.incoming.pod
        case = _Case(pod.shape, is_placed=bool(pod.node), fits=bool(part.evaluation.fits))
        if earlier := merged.get(case):
            merged[case] = Judged(earlier.evaluation, earlier.pods + part.pods)
        else:
            merged[case] = part
    return [merged[case] for case in sorted(merged, key=_most_urgent_first)]


def _fewest_nodes_first(part: Judged) -> tuple[int, str]:
    return part.evaluation.fits.bit_count(), part.evaluation.incoming.pod.name


def _most_urgent_first(case: _Case) -> tuple[bool, bool, bool]:
    return bool(case.shape), case.fits, case.is_placed
