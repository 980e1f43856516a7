"""Tries each finder in turn. The first that finds a root decides."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Diagnosis
from scheduling.engine.diagnosis.roots.root import Finder, Root
from scheduling.engine.plugins.evaluation import Evaluation

_FINDERS: tuple[Finder, ...] = ()


def find_root(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    for finder in _FINDERS:
        if root := finder(evaluation, cause, now):
            return root
    return None


def with_root_cause(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    if diagnosis.state in ("gated", "finished"):
        return diagnosis
    root = find_root(evaluation, diagnosis.cause, evaluation.cluster.facts.made_at or now)
    if not root:
        return diagnosis
    other_fixes = diagnosis.fixes if root.keeps_other_fixes else []
    diagnosis = replace(diagnosis, cause=root.cause, fixes=[*root.fixes(), *other_fixes])
    if root.headline:
        return replace(diagnosis, verdict="blocked", headline=root.headline)
    return diagnosis
