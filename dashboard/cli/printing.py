"""Results for a terminal: aligned, short by default, and coloured only where a person is looking."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import click
import msgspec

from dashboard.cli.failures import printable
from scheduling.engine.assessment import Assessment
from scheduling.engine.diagnosis import Diagnosis, Fix
from scheduling.engine.findings.base import Finding
from scheduling.engine.pools import NO_POOL
from scheduling.engine.taint_changes import ChangeRecord
from scheduling.engine.what_if import Affected, Preview
from scheduling.engine.wording import count, duration, listing

T = TypeVar("T")
_COLOURS = {"fits": "green", "blocked": "red", "unknown": "yellow", "high": "red", "medium": "yellow", "low": "cyan"}
_MOST_GROUPS, _MOST_ROWS, _MOST_IN_FULL = 4, 15, 3


def as_json(value: object) -> None:
    data = msgspec.json.encode(value)
    sys.stdout.buffer.write(msgspec.json.format(data) if sys.stdout.isatty() else data)
    sys.stdout.buffer.write(b"\n")


def _say(text: str = "", colour: str | None = None, *, bold: bool = False, dim: bool = False) -> None:
    text = printable(text)
    is_styled = (colour or bold or dim) and not os.environ.get("NO_COLOR")
    click.echo(click.style(text, colour, bold=bold, dim=dim) if is_styled else text)


def _table(rows: Sequence[Sequence[str]], indent: str = "") -> Iterator[str]:
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _first(items: Sequence[T], most: int, verbose: bool, noun: str) -> tuple[Sequence[T], list[str]]:
    """The items to show, and a line about the rest."""
    if verbose or len(items) <= most + 1:
        return items, []
    return items[:most], [f"  … and {count(len(items) - most, noun)}: -v shows all"]


def _lines(lines: Iterable[str], colour: str | None = None, *, dim: bool = False) -> None:
    for line in lines:
        _say(line, colour, dim=dim)


def diagnoses(found: list[Diagnosis], now: float, *, verbose: bool, named: bool) -> None:
    if not found:
        _say("No pod is waiting for a node.", "green")
        return
    alike: dict[object, list[Diagnosis]] = {}
    for each in found:
        key = (each.workload, each.headline, each.cause and each.cause.text)
        alike.setdefault(key if each.state == "unscheduled" and not (verbose or named) else id(each), []).append(each)
    in_full = verbose or named or len(alike) <= _MOST_IN_FULL
    for position, (first, *others) in enumerate(alike.values()):
        if position:
            _say()
        waited = (
            f", Pending for {duration(now - first.created)}" if first.state == "unscheduled" and first.created else ""
        )
        more = f" and {len(others):,} more like it" if others else ""
        _say(f"{first.kind} {first.subject}{more}: {first.verdict}{waited}", _COLOURS[first.verdict], bold=True)
        _lines(f"  {text}" for text in (first.headline, first.cause and first.cause.text, first.since) if text)
        if in_full:
            _evidence(first, verbose)
        for fix in first.fixes[: None if verbose else 2 if in_full else 1]:
            _fix(fix, in_full)
    if not in_full:
        _say("\nName a pod, or pass -v, for every node's reasons.", dim=True)


def _where(nodes: list[str], pools: list[str], verbose: bool) -> str:
    if verbose or len(nodes) <= 2 or NO_POOL in pools:
        return listing(nodes, len(nodes) if verbose else 2)
    return f"in {listing(pools, 2)}"


def _evidence(diagnosis: Diagnosis, verbose: bool) -> None:
    rows = []
    fitting, more_fitting = _first(diagnosis.fitting, _MOST_GROUPS, verbose, "more group")
    for group in fitting:
        limit = [f"fits for {duration(group.seconds)}"] if group.seconds is not None else []
        avoided = [f"avoided for {listing(group.avoided)}"] if group.avoided else []
        text = ", ".join(limit + avoided) or "fits"
        rows.append(("✓", count(len(group.nodes), "node"), _where(group.nodes, group.pools, verbose), text))
    rejections, more = _first(diagnosis.rejections, _MOST_GROUPS, verbose, "more group")
    for rejected in rejections:
        label = ("✕", count(len(rejected.nodes), "node"), _where(rejected.nodes, rejected.pools, verbose))
        rows += [(*(("", "", "") if n else label), reason.text) for n, reason in enumerate(rejected.reasons)]
    _say()
    _lines(_table(rows, "  "))
    _lines(more or more_fitting, dim=True)
    if entry := diagnosis.cause and diagnosis.known_taints.get(diagnosis.cause.taint or ""):
        _say(f"  Set by {entry.owner or 'someone'}. {entry.meaning} {entry.runbook}".rstrip(), dim=True)
    _lines((f"  ? Unchecked, {entry.rule}: {entry.text}" for entry in diagnosis.unchecked), "yellow")
    _lines(f"  NodePool {each.pool}: {each.text}." for each in diagnosis.provisioning if each.admits or verbose)
    _lines(f"  {note}" for note in diagnosis.notes)
    if view := diagnosis.scheduler:
        _lines([f"  The scheduler says: {view.message}"] * (verbose or view.agreement != "agrees"), dim=True)
        _say(f"  {view.text}", dim=True)


def _fix(fix: Fix, in_full: bool) -> None:
    label = f"Fix (checked: opens {count(len(fix.opens), 'node')})" if fix.checked else "Advice"
    _say(f"{chr(10) * in_full}  {label}: {fix.text}", "green" if fix.checked else None)
    if in_full:
        _lines(f"    {command}" for command in fix.commands or fix.snippet.splitlines())
        _lines((f"    {note}" for note in fix.notes), dim=True)


def preview(result: Preview, *, verbose: bool) -> None:
    def rows(affected: list[Affected]) -> list[tuple[str, ...]]:
        return [(each.kind, each.subject, each.text) for each in affected]

    evicted = [
        (each.pod, each.node, f"after {each.after_seconds:,} s" if each.after_seconds else "at once", each.note)
        for each in result.evicted
    ]
    _say(result.summary, bold=True)
    sections: tuple[tuple[str, str, Sequence[tuple[str, ...]]], ...] = (
        ("Evicted", "red", evicted),
        ("Left with no node", "red", rows(result.stranded)),
        ("DaemonSets that lose coverage", "yellow", rows(result.daemonset_gaps)),
        ("Unblocked", "green", rows(result.unblocked)),
    )
    for title, colour, table in sections:
        if table:
            shown, more = _first(table, _MOST_ROWS, verbose, "other")
            _say(f"\n{title}: {len(table):,}", colour)
            _lines([*_table(shown, "  "), *more])
    if not result.is_harmful:
        _say("\nNothing is evicted or left with no node.", "green")
    _lines(filter(None, [result.estimate, *result.notes]), dim=True)


def findings(found: list[Finding], *, verbose: bool) -> None:
    if not found:
        _say("No findings.", "green")
    for position, ((severity, name), group) in enumerate(groupby(found, lambda each: (each.severity, each.id))):
        members = list(group)
        shown, more = _first(members, _MOST_ROWS, verbose, "other")
        _say(f"{chr(10) * bool(position)}{name} ({severity}): {len(members):,}", _COLOURS[severity], bold=True)
        _lines([*_table([(each.kind, each.subject, each.text) for each in shown], "  "), *more])
        _lines((f"  → {remedy}" for remedy in dict.fromkeys(each.remedy for each in shown)), dim=True)


def changes(found: list[ChangeRecord]) -> None:
    if not found:
        _say("No taint has changed since the first snapshot.")
        return
    rows = [
        (
            f"{each.at[:19]}Z",
            each.node,
            each.change,
            f"{each.previous} → {each.taint}" if each.previous else each.taint,
            f"{each.after[:19]}Z" if each.after else "",
        )
        for each in found
    ]
    _lines(_table([("SEEN AT", "NODE", "CHANGE", "TAINT", "UNSEEN SINCE"), *rows]))


def stored(name: str, number: int, assessment: Assessment, output: str) -> None:
    nodes, pods = assessment.node_count, sum(pods for _, pods in assessment.sizes.values())
    if output == "json":
        as_json({"cluster": name, "snapshot": number, "nodes": nodes, "pods": pods})
    else:
        _say(f"Stored snapshot {number} of {name}: {count(nodes, 'node')}, {count(pods, 'live pod')}.")
