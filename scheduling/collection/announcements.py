"""Puts a message in the outbox when a workload has been blocked for some minutes, and another when that ends.

A spell is marked in the transaction that queues its message, so each is told once, whoever asks and however often.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduling.engine.wording import count, duration, listing, moment
from scheduling.models import Notification, Spell, StoredCluster
from scheduling.store.history import telling
from scheduling.store.lease import lock_first

BLOCKED = "blocked"
RECOVERED = "recovered"
ENDED = "ended"  # it lacks no pod, but only because it was scaled down, deleted or lost from sight
_RECOVERIES = (Spell.Ending.CHANGE, Spell.Ending.ROLLOUT, Spell.Ending.PLACED)
# Workloads that are hit together come due over many seconds, and must not each get a message.
_BETWEEN_MESSAGES = timedelta(minutes=1)
_MOST_AT_ONCE = 10_000
_MOST_REASONS = 3


def announce_spells() -> None:
    for stored in StoredCluster.objects.filter(source=StoredCluster.Source.LIVE):
        spells = Spell.objects.filter(cluster=stored)
        _announce(stored, BLOCKED, _long_blocked(stored, spells), "start_announced", _blocked_in_words)
        over = spells.filter(start_announced=True, end_announced=False, end__isnull=False)
        _announce(stored, RECOVERED, over.filter(ending__in=_RECOVERIES), "end_announced", _recovered_in_words)
        _announce(stored, ENDED, over.exclude(ending__in=_RECOVERIES), "end_announced", _ended_in_words)


def _long_blocked(stored: StoredCluster, spells: QuerySet[Spell]) -> QuerySet[Spell]:
    """By what podfit has seen, and not by the clock: a spell may have ended while nobody looked."""
    seen_until = stored.unprocessed_since or stored.taken_at
    if not (seen_until and settings.PODFIT_WEBHOOK_BLOCKED_MINUTES):
        return spells.none()
    latest_start = seen_until - timedelta(minutes=settings.PODFIT_WEBHOOK_BLOCKED_MINUTES)
    lasting = spells.filter(pk__in=spells.filter(end=None).values("pk"))
    return lasting.filter(blocked=True, start_announced=False, start__lte=latest_start, counts_from__lte=seen_until)


def _announce(
    stored: StoredCluster, change: str, due: QuerySet[Spell], mark: str, in_words: Callable[[list[Spell]], str]
) -> None:
    if not due.exists():
        return
    with transaction.atomic():
        lock_first(StoredCluster.objects.filter(pk=stored.pk))
        lately = Notification.objects.filter(cluster=stored, created_at__gt=timezone.now() - _BETWEEN_MESSAGES)
        if lately.filter(spells__change=change).exists():
            return
        spells = list(due.select_related("starting_entry", "starting_action").order_by("workload")[:_MOST_AT_ONCE])
        if not spells:
            return
        Spell.objects.filter(pk__in=[spell.pk for spell in spells]).update(**{mark: True})
        about = {
            "change": change,
            "workloads": [spell.workload for spell in spells],
            "since": min(spell.start for spell in spells).isoformat(),
        }
        Notification.objects.create(cluster=stored, text=in_words(spells), spells=about, due_at=timezone.now())


def _blocked_in_words(spells: list[Spell]) -> str:
    if len(spells) > 1:
        minutes = duration(settings.PODFIT_WEBHOOK_BLOCKED_MINUTES * 60)
        return f"{count(len(spells), 'workload')} have been blocked for {minutes} or more. {_by(spells, _cause)}"
    [spell] = spells
    since = moment(spell.start.timestamp())
    shortfall = telling.spell_record(spell, None).shortfall
    return f"{spell.workload} has been blocked since {since}, and lacks {shortfall}. {_cause(spell)}"


def _cause(spell: Spell) -> str:
    record = telling.spell_record(spell, None)
    return f"{record.cause} That began after {record.began_after}." if record.began_after else record.cause


def _recovered_in_words(spells: list[Spell]) -> str:
    if len(spells) > 1:
        return f"{count(len(spells), 'workload')} have recovered. {_by(spells, _ending)}"
    [spell] = spells
    return f"{spell.workload} has recovered after {telling.length_of(spell)}, when {spell.ending_text}."


def _ended_in_words(spells: list[Spell]) -> str:
    if len(spells) > 1:
        return f"{count(len(spells), 'workload')} are no longer listed as blocked. {_by(spells, _ending)}"
    return f"{spells[0].workload} is no longer listed as blocked: {_ending(spells[0])}"


def _ending(spell: Spell) -> str:
    return f"{spell.ending_text}."


def _by(spells: list[Spell], reason_of: Callable[[Spell], str]) -> str:
    """The commonest reasons, each with the first few of its workloads."""
    groups = defaultdict(list)
    for spell in spells:
        groups[reason_of(spell)].append(spell.workload)
    reasons = sorted(groups, key=lambda reason: -len(groups[reason]))
    sentences = [f"{listing(groups[reason])}: {reason}" for reason in reasons[:_MOST_REASONS]]
    if others := sum(len(groups[reason]) for reason in reasons[_MOST_REASONS:]):
        sentences.append(f"And {others:,} for other reasons.")
    return " ".join(sentences)
