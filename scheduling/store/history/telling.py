"""Entries and spells as scripts read them, with their sentences. `namespaces` is as in `timeline`."""

import math
from collections.abc import Iterable, Iterator
from itertools import batched

from scheduling.engine.history.steering import TolerationDifference
from scheduling.engine.model.taints import Toleration
from scheduling.engine.wording import duration, sentence
from scheduling.models import Entry, Impact, Spell
from scheduling.store.history import descriptions, entry_descriptions, timeline
from scheduling.store.history.records import EntryRecord, SpellRecord, TolerationRecord, rfc3339
from scheduling.store.history.timeline import Namespaces

_ENTRIES_AT_ONCE = 100
_MOST_IMPACTS_AT_ONCE = 1_000_000


def toleration_record(entry: Entry, difference: TolerationDifference) -> TolerationRecord:
    return TolerationRecord(
        workload=entry.workload,
        change=difference.change,
        toleration=_like_a_taint(difference.toleration),
        previous=_like_a_taint(difference.previous) if difference.previous else None,
        at=rfc3339(entry.at),
        after=rfc3339(entry.after) if entry.after else None,
        operator=difference.toleration.operator,
        seconds=difference.toleration.toleration_seconds,
        revision=entry.revision or None,
        entry=entry.pk,
    )


def _like_a_taint(toleration: Toleration) -> str:
    sign = {"Gt": ">", "Lt": "<"}.get(toleration.operator, "=")
    value = f"{sign}{toleration.value}" if toleration.value else ""
    effect = f":{toleration.effect}" if toleration.effect else ""
    return f"{toleration.key or '*'}{value}{effect}"


def entry_sentence(entry: Entry) -> str:
    """Of an entry that has been redacted."""
    clause = entry_descriptions.describe(entry)
    return f"{entry.workload}: {clause}." if entry.kind == Entry.Kind.TEMPLATE else sentence(clause)


def entry_records(entries: Iterable[Entry], namespaces: Namespaces) -> Iterator[EntryRecord]:
    for batch in batched(entries, _ENTRIES_AT_ONCE, strict=False):
        impacts = timeline.impacts_of(timeline.redacted(batch, namespaces), namespaces, _MOST_IMPACTS_AT_ONCE)
        for entry in batch:
            yield EntryRecord(
                entry=entry.pk,
                kind=entry.kind,
                text=entry_sentence(entry),
                at=rfc3339(entry.at),
                last_at=rfc3339(entry.last_at),
                after=rfc3339(entry.after) if entry.after else None,
                workload=entry.workload or None,
                node_count=entry.node_count,
                pools=entry.pools,
                stranded=_subjects(impacts[entry.pk], Impact.Kind.STRANDED),
                unblocked=_subjects(impacts[entry.pk], Impact.Kind.UNBLOCKED),
                displaced=_subjects(impacts[entry.pk], Impact.Kind.DISPLACED),
                preempted=_subjects(impacts[entry.pk], Impact.Kind.PREEMPTED),
            )


def _subjects(impacts: list[Impact], kind: str) -> list[str]:
    return list(dict.fromkeys(impact.subject for impact in impacts if impact.kind == kind))


def spell_record(spell: Spell, namespaces: Namespaces) -> SpellRecord:
    cause = timeline.cause_of(spell, namespaces)
    return SpellRecord(
        spell=spell.pk,
        workload=spell.workload,
        start=rfc3339(spell.start),
        end=rfc3339(spell.end) if spell.end else None,
        lacking=spell.lacking,
        wanted=spell.wanted,
        blocked=spell.blocked,
        rule=cause.rule,
        cause=cause.text,
        began_after=_began_after(spell, namespaces),
        ending=spell.ending or None,
        ended_when=spell.ending_text or None,
    )


def _began_after(spell: Spell, namespaces: Namespaces) -> str | None:
    if spell.starting_entry:
        [entry] = timeline.redacted([spell.starting_entry], namespaces)
        return entry_descriptions.describe(entry)
    return descriptions.describe(spell.starting_action) if spell.starting_action else None


def length_of(spell: Spell) -> str:
    """Of one that has ended."""
    assert spell.end
    seconds = (spell.end - spell.start).total_seconds()
    return f"up to {duration(seconds, math.ceil)}" if spell.end_after else duration(seconds)
