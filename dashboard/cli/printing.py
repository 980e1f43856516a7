"""What each command prints: short by default, and whole with -v."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TypeVar

import click
import msgspec

from dashboard.cli.terminal import say, table, verbatim
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.document import Diagnosis, Fix
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.plans.what_if import Affected, Preview
from scheduling.engine.plugins import doubts
from scheduling.engine.wording import count, duration, listing

T = TypeVar("T")
Row = tuple[str, ...]
_COLOURS = {"fits": "green", "blocked": "red", "unknown": "yellow", "high": "red", "medium": "yellow", "low": "cyan"}
_WORST_FIRST = {"blocked": "blocked", "unknown": "not fully checked", "fits": "with a node that fits"}
_MOST_GROUPS, _MOST_ROWS, _MOST_IN_FULL = 4, 10, 3
_SHORT_NAME = 12


def as_json(value: object) -> None:
    data = msgspec.json.encode(value)
    # For a terminal it is indented, and in ASCII, since JSON lets some control characters through.
    click.echo(json.dumps(json.loads(data), indent=2) if sys.stdout.isatty() else data)


def as_json_with(answer: msgspec.Struct, **more: object) -> None:
    as_json(msgspec.structs.asdict(answer) | more)


def all_clear(claim: str, caveats: list[str]) -> None:
    """Green only where the claim covers everything."""
    if caveats:
        say(f"{claim}, but {listing(caveats, len(caveats))}.", "yellow")
    else:
        say(f"{claim}.", "green")


@contextmanager
def _shortened(items: Sequence[T], most: int, verbose: bool, noun: str, indent: int = 2) -> Iterator[Sequence[T]]:
    """Gives the items to show, and afterwards says how many were left out."""
    is_whole = verbose or len(items) <= most + 1
    yield items if is_whole else items[:most]
    if not is_whole:
        say(f"… and {count(len(items) - most, noun)}: -v shows all", indent=indent, dim=True)


def unscheduled(found: list[Diagnosis], now: float, *, verbose: bool) -> None:
    """Pods that wait for the same reason are told of once, and the blocked come first."""
    alike: dict[object, list[Diagnosis]] = {}
    for each in sorted(found, key=lambda each: list(_WORST_FIRST).index(each.verdict)):
        key = (each.namespace, each.workload or each.subject, each.state, each.headline, each.cause and each.cause.text)
        alike.setdefault(each.subject if verbose else key, []).append(each)
    in_full = verbose or len(alike) <= _MOST_IN_FULL
    if not in_full:
        tally: Counter[str] = Counter(each.verdict for each in found)
        verdicts = [f"{tally[verdict]:,} {words}" for verdict, words in _WORST_FIRST.items() if tally[verdict]]
        say(f"{count(len(found), 'pod')} waiting for a node: {listing(verdicts)}.", bold=True)
    with _shortened(list(alike.values()), _MOST_ROWS, verbose, "other", indent=0) as groups:
        for position, group in enumerate(groups):
            if position or not in_full:
                say()
            _diagnosis(group[0], now, len(group) - 1, in_full=in_full, verbose=verbose)
        if not in_full:
            say()
    if not in_full:
        say("Name a pod for every node's reasons, and the commands that fix it.", dim=True)


def diagnoses(found: list[Diagnosis], now: float, *, verbose: bool) -> None:
    for position, each in enumerate(found):
        if position:
            say()
        _diagnosis(each, now, 0, in_full=True, verbose=verbose)


def _diagnosis(diagnosis: Diagnosis, now: float, others: int, *, in_full: bool, verbose: bool) -> None:
    more = f" and {others:,} more like it" if others else ""
    title = f"{diagnosis.kind} {diagnosis.subject}{more}: {diagnosis.verdict}{_standing(diagnosis, now)}"
    say(title, _COLOURS[diagnosis.verdict], bold=True)
    for text in filter(None, (diagnosis.headline, diagnosis.cause.text if diagnosis.cause else "", diagnosis.since)):
        say(text, indent=2)
    if in_full:
        say()
        _nodes(diagnosis, verbose)
        _remarks(diagnosis, verbose)
    for fix in diagnosis.fixes[: None if verbose else 2 if in_full else 1]:
        _fix(fix, in_full)


def _standing(diagnosis: Diagnosis, now: float) -> str:
    """Also what tells apart the diagnoses of one workload."""
    if diagnosis.kind != "Pod" and diagnosis.pod:
        return f" ({count(diagnosis.pod_count, f'{diagnosis.state} pod')}, judged by {diagnosis.pod})"
    if diagnosis.state == "unscheduled" and diagnosis.created:
        return f", Pending for {duration((diagnosis.dumped_at or now) - diagnosis.created)}"
    return ""


def _nodes(diagnosis: Diagnosis, verbose: bool) -> None:
    def rows(glyph: str, nodes: list[str], pools: list[str], texts: list[str]) -> list[Row]:
        label = (glyph, count(len(nodes), "node"), _where(nodes, pools))
        names = [f"nodes: {', '.join(nodes)}"] if verbose and len(nodes) > 1 else []
        return [(*(("", "", "") if position else label), text) for position, text in enumerate(texts + names)]

    fitting = []
    for group in diagnosis.fitting:
        limit = [f"fits for {duration(group.seconds)}"] if group.seconds is not None else []
        avoided = [f"avoided for {listing(group.avoided)}"] if group.avoided else []
        fitting.append(rows("✓", group.nodes, group.pools, [", ".join(limit + avoided) or "fits"]))
    rejected = []
    for refusing in diagnosis.rejections:
        glyph = "?" if refusing.reasons[0].rule == doubts.RULE else "✕"
        rejected.append(rows(glyph, refusing.nodes, refusing.pools, [reason.text for reason in refusing.reasons]))
    first = fitting[:_MOST_GROUPS] + rejected[:_MOST_GROUPS]
    groups = fitting + rejected if verbose else first + fitting[_MOST_GROUPS:] + rejected[_MOST_GROUPS:]
    if not groups:
        return
    with _shortened(groups, len(first), verbose, "more group") as shown:
        table([row for group in shown for row in group], indent=2)


def _where(nodes: list[str], pools: list[str]) -> str:
    if len(nodes) > 1 and NO_POOL not in pools:
        return f"in {listing(pools, 2)}"
    # Cloud nodes' names are long, and would leave the reasons no room.
    return listing(nodes, 2 if len(nodes[0]) <= _SHORT_NAME else 1)


def _remarks(diagnosis: Diagnosis, verbose: bool) -> None:
    if entry := diagnosis.cause and diagnosis.known_taints.get(diagnosis.cause.taint or ""):
        parts = (entry.owner and f"Set by {entry.owner}.", entry.meaning, entry.runbook)
        say(" ".join(filter(None, parts)), indent=2, dim=True)
    for unchecked in diagnosis.unchecked:
        say(f"Unchecked ({unchecked.rule}): {unchecked.text}", "yellow", indent=2)
    for pool in diagnosis.provisioning:
        if pool.admits or verbose:
            say(f"NodePool {pool.pool}: {pool.text}.", indent=2)
    for note in diagnosis.notes:
        say(note, indent=2)
    if view := diagnosis.scheduler:
        if verbose or view.agreement != "agrees":
            say(f"The scheduler says: {view.message}", indent=2, dim=True)
        say(view.text, indent=2, dim=True)


def _fix(fix: Fix, in_full: bool) -> None:
    label = f"Fix (checked: opens {count(len(fix.opens), 'node')})" if fix.checked else "Advice"
    if in_full:
        say()
    say(f"{label}: {fix.text}", "green" if fix.checked else None, indent=2)
    if in_full:
        for line in fix.commands or fix.snippet.splitlines():
            verbatim(line, indent=4)
        for note in fix.notes:
            say(note, indent=4, dim=True)


def _section(title: str, colour: str, rows: Sequence[Row], verbose: bool) -> None:
    say(f"{title}: {len(rows):,}", colour, bold=True)
    with _shortened(rows, _MOST_ROWS, verbose, "other") as shown:
        table(shown, indent=2)


def preview(result: Preview, scope: str, caveats: list[str], *, verbose: bool) -> None:
    def rows(affected: list[Affected]) -> list[Row]:
        return [(each.kind, each.subject, each.text) for each in affected]

    evicted: list[Row] = [
        (each.pod, each.node, f"after {each.after_seconds:,} s" if each.after_seconds else "at once", each.note)
        for each in result.evicted
    ]
    say(result.summary, bold=True)
    for title, colour, affected in (
        ("Evicted", "red", evicted),
        ("Left with no node", "red", rows(result.stranded)),
        ("DaemonSets that lose coverage", "yellow", rows(result.daemonset_gaps)),
        ("Unblocked", "green", rows(result.unblocked)),
    ):
        if affected:
            say()
            _section(title, colour, affected, verbose)
    notes = list(filter(None, [result.estimate, *result.notes]))
    if notes or not result.is_harmful:
        say()
    if not result.is_harmful:
        all_clear(f"Nothing{scope} is evicted or left with no node", caveats)
    for note in notes:
        say(note, dim=True)


def findings(found: list[Finding], *, verbose: bool) -> None:
    for position, ((severity, name), group) in enumerate(groupby(found, lambda each: (each.severity, each.id))):
        members = list(group)
        if position:
            say()
        _section(f"{name} ({severity})", _COLOURS[severity], [(f.kind, f.subject, f.text) for f in members], verbose)
        remedies = list(dict.fromkeys(each.remedy for each in members))
        with _shortened(remedies, _MOST_IN_FULL, verbose, "other step") as shown:
            table([("→", remedy) for remedy in shown], indent=2)
