"""Opens a spell when a workload is short of pods, and says what ended it."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from itertools import batched

import msgspec

from scheduling.engine.audit.stuck import Stuck
from scheduling.engine.history.shortages import Shortage, revision_of, shortages
from scheduling.engine.history.template_changes import may_be_unseen
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.grouping import Workload, controller_of, find_workload
from scheduling.engine.workloads.replicas import headcount
from scheduling.models import Consequence, Entry, Impact, Spell
from scheduling.store.history import descriptions, entry_descriptions
from scheduling.store.history.entries.moment import BATCH, Moment

Effect = Impact | Consequence
_TURNS = ("stranded", "unblocked")
# A stranded pod runs on until something evicts it.
_STRANDED_AT_MOST = timedelta(days=30)
# How long before a spell's start or end its reason can lie.
_TAKES_EFFECT_WITHIN = timedelta(minutes=5)
_WHILE_OPEN = ("counts_from", "blocked", "wanted", "lacking", "revision", "cause")
_AT_THE_END = ("end", "end_after", "ending", "ending_text", "ending_entry", "ending_action")


class Spells:
    """A row is written at first sight, and dropped again if it ends before it counts."""

    def __init__(self, moment: Moment, before: Cluster, after: Cluster, stuck: list[Stuck]) -> None:
        self._moment = moment
        self._before = before
        self._after = after
        self._started: list[Spell] = []
        self._changed: list[Spell] = []
        unended = {spell.workload: spell for spell in Spell.objects.filter(cluster=moment.stored, end=None)}
        for shortage in shortages(after, stuck, moment.at.timestamp()):
            if spell := unended.pop(shortage.workload, None):
                self._follow(spell, shortage)
            else:
                self._started.append(self._start(shortage))
        self._ended = [spell for spell in unended.values() if spell.counts_from <= moment.earliest]
        self._too_brief = [spell.pk for spell in unended.values() if spell.counts_from > moment.earliest]
        for spell in self._ended:
            spell.end, spell.end_after = moment.at, moment.since
            spell.ending, spell.ending_text = self._ending(spell)

    def _start(self, shortage: Shortage) -> Spell:
        start = self._moment.at
        if shortage.since:
            start = min(start, datetime.fromtimestamp(shortage.since, UTC))
        return Spell(
            cluster=self._moment.stored,
            namespace=WorkloadRef.parse(shortage.workload).namespace,
            workload=shortage.workload,
            start=start,
            counts_from=start + timedelta(seconds=shortage.least_seconds),
            blocked=shortage.blocked,
            wanted=shortage.wanted,
            lacking=shortage.lacking,
            revision=shortage.revision,
            cause=msgspec.to_builtins(shortage.cause),
        )

    def _follow(self, spell: Spell, shortage: Shortage) -> None:
        earlier = [getattr(spell, name) for name in _WHILE_OPEN]
        spell.counts_from = min(spell.counts_from, spell.start + timedelta(seconds=shortage.least_seconds))
        if shortage.blocked and not spell.blocked:
            spell.blocked, spell.cause = True, msgspec.to_builtins(shortage.cause)
        if shortage.lacking > spell.lacking:
            spell.lacking, spell.wanted = shortage.lacking, shortage.wanted
        # A revision that was there a snapshot ago has had its chance to end the spell.
        if (was := self._before.objects.controllers.get(spell.workload)) and was.revision == shortage.revision:
            spell.revision = shortage.revision
        if earlier != [getattr(spell, name) for name in _WHILE_OPEN]:
            self._changed.append(spell)

    def _ending(self, spell: Spell) -> tuple[str, str]:
        """As far as the cluster shows it. `write` looks for a recorded change."""
        reference = WorkloadRef.parse(spell.workload)
        workload = find_workload(self._after, reference.kind, reference.namespace, reference.name)
        if workload is None or not (workload.shapes or workload.is_pod or controller_of(self._after, workload)):
            if may_be_unseen(self._after, spell.workload):
                return Spell.Ending.UNSEEN, "podfit could no longer see it"
            return Spell.Ending.GONE, "it was deleted, or had finished"
        if self._wants_no_more_than_it_had(spell, workload):
            return Spell.Ending.SCALED_DOWN, "it no longer wanted those pods"
        if (revision := revision_of(self._after, workload)) not in ("", spell.revision):
            return Spell.Ending.ROLLOUT, f"revision {revision} was rolled out"
        return Spell.Ending.PLACED, "it got its pods"

    def _wants_no_more_than_it_had(self, spell: Spell, workload: Workload) -> bool:
        wanted = headcount(self._after, workload).wanted
        return wanted is not None and spell.wanted is not None and wanted <= max(0, spell.wanted - spell.lacking)

    def write(self) -> None:
        """Call it once the impacts and consequences of this moment are written."""
        self._find_starts()
        self._find_ends()
        Spell.objects.bulk_create(self._started, BATCH)
        Spell.objects.bulk_update(self._changed, _WHILE_OPEN, batch_size=100)
        Spell.objects.bulk_update(self._ended, _AT_THE_END, batch_size=100)
        for batch in batched(self._too_brief, BATCH, strict=False):
            Spell.objects.filter(pk__in=batch).delete()

    def _find_starts(self) -> None:
        keys = [spell.workload for spell in self._started]
        earliest = self._moment.earliest
        turns = effects_on(self._moment, keys, _TURNS, earliest - _STRANDED_AT_MOST)
        blows = effects_on(self._moment, keys, ("displaced", "preempted", "evicted"), earliest - _TAKES_EFFECT_WITHIN)
        for spell in self._started:
            stranding = [turn for turn in turns[spell.workload][-1:] if turn.kind == "stranded"]
            for reason in stranding or blows[spell.workload][-1:]:
                if isinstance(reason, Impact):
                    spell.starting_entry = reason.entry
                else:
                    spell.starting_action = reason.action

    def _find_ends(self) -> None:
        open_to_change = (Spell.Ending.ROLLOUT, Spell.Ending.PLACED)
        spells = {spell.workload: spell for spell in self._ended if spell.ending in open_to_change}
        since = self._moment.earliest - _TAKES_EFFECT_WITHIN
        preemptions = Entry.objects.filter(cluster=self._moment.stored, kind=Entry.Kind.PREEMPTION, workload__in=spells)
        for entry in preemptions.filter(last_at__gte=since):
            if entry.last_at >= (spell := spells[entry.workload]).start:
                spell.ending, spell.ending_entry = Spell.Ending.CHANGE, entry
                spell.ending_text = "it preempted other pods"
        for key, effects in effects_on(self._moment, spells, ("unblocked",), since).items():
            for effect in effects:
                if effect.at >= spells[key].start:
                    _credit(spells[key], effect)


def _credit(spell: Spell, effect: Effect) -> None:
    if isinstance(effect, Impact) and effect.entry:
        spell.ending_entry, spell.ending_action = effect.entry, None
        spell.ending_text = entry_descriptions.describe_for(effect)
    elif isinstance(effect, Consequence) and effect.action:
        spell.ending_entry, spell.ending_action = None, effect.action
        spell.ending_text = descriptions.describe(effect.action)
    else:
        return
    spell.ending = Spell.Ending.CHANGE


def effects_on(
    moment: Moment, keys: Collection[str], kinds: tuple[str, ...], since: datetime
) -> defaultdict[str, list[Effect]]:
    """What taints and entries did to these workloads, oldest first."""
    conditions = {"cluster": moment.stored, "workload__in": keys, "kind__in": kinds, "at__range": (since, moment.at)}
    effects: list[Effect] = [
        *Consequence.objects.filter(**conditions).select_related("action").order_by("pk"),
        *Impact.objects.filter(**conditions).select_related("entry").order_by("pk"),
    ]
    by_workload = defaultdict(list)
    for effect in sorted(effects, key=lambda effect: effect.at):
        by_workload[effect.workload].append(effect)
    return by_workload
