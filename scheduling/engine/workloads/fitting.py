"""Where a workload as a whole could run."""

from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged


def narrowest_fit(workload: Workload, judged: list[Judged]) -> NodeSet | None:
    """The nodes for those of its pods that have the fewest. None where no pod of it would ever be scheduled."""
    if workload.kind == "DaemonSet":
        judged = judged[:1]  # its template, which speaks for all its pods
    narrowest = None
    for part in judged:
        pod, fits = part.evaluation.incoming.pod, part.evaluation.fits
        if not (pod.static or pod.terminating) and (narrowest is None or fits.bit_count() < narrowest.bit_count()):
            narrowest = fits
    return narrowest


def fits_nowhere(workload: Workload, judged: list[Judged]) -> bool:
    """Nearly every workload is spared the count."""
    return not all(part.evaluation.fits for part in judged) and narrowest_fit(workload, judged) == 0
