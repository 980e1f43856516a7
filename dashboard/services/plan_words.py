"""The words that the page and the command line share for a plan and its answer."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from scheduling.engine.errors import InputError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import Affected, Hang, PoolUse, State, WorkloadResult
from scheduling.engine.wording import as_clause, count, sentence

GLYPHS: dict[State, str] = {"good": "✓", "caveat": "▲", "bad": "✕"}
_WIDEST_COMMENT = 76


def glyph(preview: Preview) -> str:
    return GLYPHS[preview.state] if preview.is_reached else "·"


def verdict(preview: Preview) -> str:
    """In a few words, beside the glyph."""
    if not preview.is_reached:
        return "Not reached"
    if preview.outcome == "hangs":
        return "Hangs"
    return {"good": "Completes", "caveat": "Completes, with caveats", "bad": "Completes, but does harm"}[preview.state]


def unsaid(hang: Hang, preview: Preview) -> str:
    """Why it hangs, unless the headline has said so."""
    return "" if as_clause(hang.text) in preview.headline else hang.text


def dip(workload: WorkloadResult) -> str:
    """Empty unless fewer are ready on the way than at either end."""
    dips = workload.lowest < min(workload.ready_before, workload.ready_after)
    return f"{workload.lowest:,} at the lowest" if dips else ""


def ends(workload: WorkloadResult) -> str:
    return f"{workload.ready_before:,} → {workload.ready_after:,} ready"


def readiness(workload: WorkloadResult) -> str:
    return ", ".join(filter(None, (ends(workload), dip(workload))))


def outcome(workload: WorkloadResult) -> str:
    return ". ".join(filter(None, (workload.text, workload.why)))


def size(pool: PoolUse) -> str:
    after = count(pool.after.nodes, "node")
    return after if pool.before.nodes == pool.after.nodes else f"{pool.before.nodes:,} → {after}"


class Section(NamedTuple):
    title: str
    state: State
    workloads: list[Affected]


def sections(preview: Preview) -> list[Section]:
    """Who could, or could no longer, get a new pod."""
    every = (
        Section("Left with no node", "bad", preview.stranded),
        Section("DaemonSets that lose coverage", "caveat", preview.daemonset_gaps),
        Section("Let in", "caveat", preview.let_in),
        Section("Unblocked", "good", preview.unblocked),
    )
    return [section for section in every if section.workloads]


def pod_fates(preview: Preview, pods: Iterable[str]) -> dict[str, str]:
    """What becomes of each of these pods, in a few words."""
    clauses: dict[str, list[str]] = {pod: [] for pod in pods}
    for held in preview.held:
        if held.pod in clauses:
            clauses[held.pod].append(f"held on {held.node} by budget {held.budget}")
    for eviction in preview.evicted:
        if eviction.pod in clauses:
            delay = f" after {eviction.after_seconds:,} s" if eviction.after_seconds else ""
            clauses[eviction.pod] += [f"evicted from {eviction.node}{delay}", eviction.note]
    for move in preview.preempted:
        if move.pod in clauses:
            clauses[move.pod] += [f"preempted on {move.source}", f"moves to {move.to}" if move.to else "no new node"]
    for pod, destination in preview.destinations.items():
        if pod in clauses:
            clauses[pod].append(destination)
    for loss in preview.lost:
        if loss.pod in clauses:
            clauses[loss.pod].append(loss.text)
    return {pod: "; ".join(dict.fromkeys(filter(None, said))) for pod, said in clauses.items()}


def warnings(preview: Preview) -> list[str]:
    """The remarks for which the headline had no room."""
    return [sentence(remark.text) for remark in preview.remarks if remark.text not in preview.headline]


def notes(preview: Preview) -> list[str]:
    return [*preview.reservations, *(note for note in preview.notes if note.removesuffix(".") not in preview.headline)]


def commands_text(preview: Preview) -> str:
    return "\n".join(command.text for command in preview.commands)


def runbook_text(preview: Preview) -> str:
    """It says how the rehearsal went, since it is copied away from the rest of the answer."""
    lines = []
    for number, step in enumerate(preview.steps, start=1):
        lines += ["", _comment(f"{number}. {step.summary}"), commands_text(step)]
    if sum(not command.text.startswith("#") for command in preview.commands) > 1:
        # In a subshell, so that a terminal into which it is pasted stays open.
        lines = ["(", "set -e  # stop at the first command that fails", *lines, ")"]
    return "\n".join([_comment(f"Rehearsed by podfit: {preview.headline}"), *lines]) + "\n"


def _comment(text: str) -> str:
    lines = textwrap.wrap(" ".join(text.split()), _WIDEST_COMMENT, break_long_words=False, break_on_hyphens=False)
    return "\n".join(f"# {line}" for line in lines)


def parse_labels(words: tuple[str, ...]) -> dict[str, str | None]:
    """As kubectl label takes them."""
    labels: dict[str, str | None] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if equals:
            labels[key] = value
        elif word.endswith("-"):
            labels[word.removesuffix("-")] = None
        else:
            raise InputError(f"Write the label {word[:60]!r} as key=value, or as key- to remove it.")
    return labels
