"""A stretch of the history as the timeline of an incident review, in Markdown."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F

from dashboard.services.chronicle import KINDS, Chronicle, Happening
from dashboard.services.markdown import plain
from dashboard.services.times import on_the_clock, with_local_times
from scheduling.engine.wording import count, listing
from scheduling.models import Action, Consequence, Entry, Gap, Spell
from scheduling.store.history import descriptions, queries, telling
from scheduling.store.history.records import GONE

_MOST_HAPPENINGS = 300
_MOST_NAMED = 5
_MOST_GAPS = 20
_SHORTEST_GAP = timedelta(seconds=10)
_HARM = {
    "stranded": ("Left with no node", "workload"),
    "unblocked": ("Unblocked", "workload"),
    "evicted": ("Evicted", "pod"),
    GONE: ("Found gone", "pod"),
    "displaced": ("Displaced", "pod"),
    "preempted": ("Preempted", "pod"),
}


class _Line(NamedTuple):
    at: datetime
    after: datetime | None
    text: str


def incident_markdown(chronicle: Chronicle, caveats: list[str]) -> str:
    """The chronicle has both ends of its range. `caveats` are sentences."""
    since, until = chronicle.filters.since, chronicle.filters.until
    assert since
    assert until
    happenings = chronicle.newest(_MOST_HAPPENINGS + 1)
    if len(happenings) > _MOST_HAPPENINGS:
        caveats = [*caveats, f"Only the newest {_MOST_HAPPENINGS} entries are listed: shorten the range for the rest."]
    lines = [*_lines(chronicle, happenings[:_MOST_HAPPENINGS], until), *_gaps(chronicle, since, until)]
    title = f"**Timeline of {plain(_subject(chronicle))}**, {on_the_clock(since)} to {on_the_clock(until)}"
    table = "\n".join(_table(lines)) if lines else "Nothing is recorded in this range."
    return "\n\n".join([title, table, *map(plain, caveats)]) + "\n"


def _subject(chronicle: Chronicle) -> str:
    name = chronicle.stored.name
    subject = f"{chronicle.workload} in {name}" if chronicle.workload else name
    filters = chronicle.filters
    given = {**filters.location, "key": filters.key, "effect": filters.effect, "change": filters.change}
    limits = [f"{what} {value}" for what, value in given.items() if value]
    if set(chronicle.kinds) != set(KINDS):
        limits.append(f"only {listing(chronicle.kinds, len(KINDS))}")
    return f"{subject} ({', '.join(limits)})" if limits else subject


def _table(lines: list[_Line]) -> Iterator[str]:
    yield "| When | What happened |"
    yield "| --- | --- |"
    for line in sorted(lines, key=lambda line: line.at.replace(microsecond=0)):
        when = on_the_clock(line.at)
        if line.after and line.after != line.at:
            when = f"between {on_the_clock(line.after)} and {when}"
        yield f"| {when} | {plain(with_local_times(line.text))} |"


def _lines(chronicle: Chronicle, newest_first: list[Happening], until: datetime) -> Iterator[_Line]:
    """Changes come before spells, so that within one second a cause stands above its effect."""
    happenings = newest_first[::-1]
    yield from _of_actions(chronicle, [each for each in happenings if isinstance(each, Action)])
    entries = [each for each in happenings if isinstance(each, Entry)]
    for entry, record in zip(entries, telling.entry_records(entries, chronicle.scope.namespaces), strict=True):
        yield _Line(entry.at, entry.after, " ".join([record.text, *_went_on(entry), *_harm_in_words(record.impacts)]))
    for spell in happenings:
        if isinstance(spell, Spell):
            yield from _of_spell(chronicle, spell, until)


def _of_actions(chronicle: Chronicle, actions: list[Action]) -> Iterator[_Line]:
    rows = chronicle.scope.narrow(Consequence.objects.filter(action__in=actions)).order_by("pk")
    if chronicle.workload:
        rows = rows.filter(workload=chronicle.workload)
    harm: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for record in map(queries.harm_record, rows.iterator()):
        harm[record.action][record.kind].append(record.subject)
    for action in actions:
        sentences = [f"{descriptions.describe(action)}.", *_went_on(action), *_harm_in_words(harm[action.pk])]
        if action.unprocessed_count:
            sentences.append("Whom it hurt or helped is not worked out yet.")
        yield _Line(action.at, action.after, " ".join(sentences))


def _went_on(change: Action | Entry) -> list[str]:
    is_long = change.last_at - change.at > timedelta(minutes=1)
    return [f"That went on until {on_the_clock(change.last_at)}."] if is_long else []


def _harm_in_words(subjects_by_kind: dict[str, list[str]]) -> Iterator[str]:
    for kind, (verb, noun) in _HARM.items():
        if subjects := dict.fromkeys(subjects_by_kind.get(kind, ())):
            yield f"{verb}, {count(len(subjects), noun)}: {listing(subjects, _MOST_NAMED)}."


def _of_spell(chronicle: Chronicle, spell: Spell, until: datetime) -> Iterator[_Line]:
    record = telling.spell_record(spell, chronicle.scope.namespaces)
    start = f"{spell.workload} fell short of pods, at worst by {record.shortfall}. {record.cause}"
    if spell.end and spell.end <= until:
        end = f"{spell.workload}: the shortage ended after {telling.length_of(spell)}, when {spell.ending_text}."
        yield _Line(spell.start, None, start)
        yield _Line(spell.end, spell.end_after, end)
    else:
        yield _Line(spell.start, None, f"{start} That had not ended by the end of this range.")


def _gaps(chronicle: Chronicle, since: datetime, until: datetime) -> Iterator[_Line]:
    gaps = Gap.objects.filter(cluster=chronicle.stored, end__gte=since, start__lte=until)
    long_ones = gaps.alias(length=F("end") - F("start")).filter(length__gte=_SHORTEST_GAP).order_by("-length")
    for gap in long_ones[:_MOST_GAPS]:
        yield _Line(gap.start, None, f"podfit did not see the cluster from then until {on_the_clock(gap.end)}.")
