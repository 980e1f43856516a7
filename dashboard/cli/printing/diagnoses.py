"""What `podfit explain` prints."""

from collections import Counter, defaultdict
from itertools import groupby

from dashboard.cli.printing.common import MOST_ROWS, shortened
from dashboard.cli.printing.node_table import print_node_table
from dashboard.cli.printing.preemption import print_preemption
from dashboard.cli.printing.ranking import print_ranking
from dashboard.cli.terminal import say, verbatim
from dashboard.services import presenting
from scheduling.engine.diagnosis.document import Diagnosis, Fix
from scheduling.engine.wording import count, duration, listing

_VERDICT_COLOURS = {"fits": "green", "blocked": "red", "unknown": "yellow"}
_VERDICTS_WORST_FIRST = {"blocked": "blocked", "unknown": "not fully checked", "fits": "with a node that fits"}
_MOST_IN_FULL = 3
_MOST_FIXES = 2


def print_diagnoses(diagnoses: list[Diagnosis], now: float, *, verbose: bool) -> None:
    """Of a workload's several diagnoses the first matters, and the others take a line each."""
    for position, (_, of_subject) in enumerate(groupby(diagnoses, _subject_in_cluster)):
        first, *others = of_subject
        if position > 0:
            say()
        _print_standing(first)
        _print_whole(first, 0, now, verbose=verbose)
        for other in others:
            say()
            if verbose:
                _print_whole(other, 0, now, verbose=True)
            else:
                _print_heading(other, 0, now)


def _subject_in_cluster(diagnosis: Diagnosis) -> object:
    """Two workloads of a manifest can share a name, and each is told of in full."""
    return (diagnosis.kind, diagnosis.subject) if diagnosis.workload else id(diagnosis)


def print_unscheduled(diagnoses: list[Diagnosis], now: float, *, verbose: bool) -> None:
    """Pods that wait for the same reason are told of once, and the blocked come first."""
    verdicts = list(_VERDICTS_WORST_FIRST)
    worst_first = sorted(diagnoses, key=lambda diagnosis: verdicts.index(diagnosis.verdict))
    if verbose:
        print_diagnoses(worst_first, now, verbose=True)
        return
    groups = _group_alike(worst_first)
    if len(groups) <= _MOST_IN_FULL:
        _print_in_full(groups, now)
    else:
        _print_tally(diagnoses)
        _print_in_brief(groups, now)


def _group_alike(diagnoses: list[Diagnosis]) -> list[list[Diagnosis]]:
    groups = defaultdict(list)
    for diagnosis in diagnoses:
        groups[presenting.sort_of(diagnosis)].append(diagnosis)
    return list(groups.values())


def _print_tally(diagnoses: list[Diagnosis]) -> None:
    of_pods = [diagnosis for diagnosis in diagnoses if diagnosis.kind == "Pod"]
    tally: Counter[str] = Counter(diagnosis.verdict for diagnosis in of_pods if not diagnosis.node)
    if workloads := len(diagnoses) - len(of_pods):
        say(f"{count(workloads, 'workload')} cannot make pods.", bold=True)
    if placed := len(of_pods) - tally.total():
        say(f"{count(placed, 'placed pod')} cannot run.", bold=True)
    counts = [f"{tally[verdict]:,} {words}" for verdict, words in _VERDICTS_WORST_FIRST.items() if tally[verdict]]
    if counts:
        say(f"{count(tally.total(), 'pod')} waiting for a node: {listing(counts)}.", bold=True)


def _print_in_brief(groups: list[list[Diagnosis]], now: float) -> None:
    with shortened(groups, MOST_ROWS, "other", verbose=False, indent=0) as first_groups:
        for diagnosis, *alike in first_groups:
            say()
            _print_standing(diagnosis)
            _print_heading(diagnosis, len(alike), now)
            if diagnosis.fixes:
                _print_fix_heading(diagnosis.fixes[0])
        say()
    say("Name a pod for every node's reasons, and the commands that fix it.", dim=True)


def _print_in_full(groups: list[list[Diagnosis]], now: float) -> None:
    last_workload = None
    for position, (diagnosis, *alike) in enumerate(groups):
        if position > 0:
            say()
        if diagnosis.workload != last_workload:
            _print_standing(diagnosis)
        last_workload = diagnosis.workload
        _print_whole(diagnosis, len(alike), now, verbose=False)


def _print_standing(diagnosis: Diagnosis) -> None:
    if standing := presenting.standing(diagnosis):
        say(f"{standing.workload.kind} {standing.workload.subject}: {standing.text}", bold=True)


def _print_whole(diagnosis: Diagnosis, others_alike: int, now: float, *, verbose: bool) -> None:
    layout = presenting.layout(diagnosis)
    _print_heading(diagnosis, others_alike, now)
    if note := presenting.revision_note(diagnosis):
        say(note, indent=2)
    say()
    if diagnosis.preemption:
        print_preemption(diagnosis.preemption, verbose=verbose)
        say()
    if diagnosis.state in ("refused", "suspended"):
        say("Once its pods are made:", indent=2, dim=True)
    print_node_table(diagnosis, layout, verbose=verbose)
    _print_taint_meaning(diagnosis, layout)
    if diagnosis.landing:
        print_ranking(diagnosis, verbose=verbose)
    _print_remarks(diagnosis, verbose=verbose)
    for fix in layout.fixes if verbose else layout.fixes[:_MOST_FIXES]:
        say()
        _print_fix(fix)


def _print_heading(diagnosis: Diagnosis, others_alike: int, now: float) -> None:
    more = f" and {others_alike:,} more like it" if others_alike else ""
    verdict = diagnosis.shortfall or diagnosis.verdict
    title = f"{diagnosis.kind} {diagnosis.subject}{more}: {verdict}{_particulars(diagnosis, now)}"
    if diagnosis.revision:
        title += f", {diagnosis.revision.label}"
    say(title, _colour(diagnosis), bold=True)
    cause = diagnosis.cause.text if diagnosis.cause else ""
    for text in (diagnosis.headline, cause, diagnosis.since):
        if text:
            say(text, indent=2)


def _colour(diagnosis: Diagnosis) -> str:
    if diagnosis.shortfall:
        return "red"
    is_unearned = diagnosis.verdict == "fits" and presenting.needs_caution(diagnosis)
    return "yellow" if is_unearned or diagnosis.resolves_by == "scale-up" else _VERDICT_COLOURS[diagnosis.verdict]


def _particulars(diagnosis: Diagnosis, now: float) -> str:
    """Also what tells apart the diagnoses of one workload."""
    if diagnosis.kind != "Pod" and diagnosis.pod:
        pods = count(diagnosis.pod_count, f"{diagnosis.state} pod")
        return f" ({pods}, judged by {diagnosis.pod})"
    if diagnosis.state == "unscheduled" and diagnosis.created:
        seen_at = diagnosis.dumped_at or now
        return f", Pending for {duration(seen_at - diagnosis.created)}"
    return ""


def _print_taint_meaning(diagnosis: Diagnosis, layout: presenting.Layout) -> None:
    if not (diagnosis.cause and diagnosis.cause.taint):
        return
    if entry := layout.known_taints.get(diagnosis.cause.taint):
        owner = f"Set by {entry.owner}." if entry.owner else ""
        sentences = [text for text in (owner, entry.meaning, entry.runbook) if text]
        if sentences:
            say(" ".join(sentences), indent=2, dim=True)


def _print_remarks(diagnosis: Diagnosis, *, verbose: bool) -> None:
    for unchecked in diagnosis.unchecked:
        say(f"Unchecked ({unchecked.rule}): {unchecked.text}", "yellow", indent=2)
    for pool in diagnosis.provisioning:
        if pool.admits or pool.matters or verbose:
            say(f"Pool {pool.pool}: {pool.text}.", indent=2)
    for note in diagnosis.notes:
        say(note, indent=2)
    if scheduler := diagnosis.scheduler:
        if verbose or scheduler.agreement != "agrees":
            say(f"The scheduler says: {scheduler.message}", indent=2, dim=True)
        say(scheduler.text, indent=2, dim=True)


def _print_fix_heading(fix: Fix) -> None:
    if fix.checked:
        say(f"Fix (checked: {presenting.what_was_checked(fix)}): {fix.text}", "green", indent=2)
    else:
        say(f"Advice: {fix.text}", indent=2)


def _print_fix(fix: Fix) -> None:
    _print_fix_heading(fix)
    for line in fix.commands or fix.snippet.splitlines():
        verbatim(line, indent=4)
    for note in fix.notes:
        say(note, indent=4, dim=True)
