"""What a timeline holds: bars for spells and for taints' lives, and marks for the other changes."""

from collections import defaultdict
from datetime import datetime, timedelta
from heapq import nlargest
from typing import Any, NamedTuple

from django.db.models import F, QuerySet
from django.utils.safestring import SafeString
from msgspec import Struct

from dashboard.services.chronicle import KIND_OF_ENTRY, TAINTS, Chronicle
from dashboard.services.freshness import is_overdue
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.axis import Axis, Bar, Period, Tick
from dashboard.views.drawing import Mark, Pen
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, Consequence, Entry, Gap, Impact, StoredCluster, TaintSpan
from scheduling.store.history import descriptions, queries, telling
from scheduling.store.history import timeline as stored_timeline
from scheduling.store.history.queries import Filters

_MOST_SPANS = 600
_MOST_ROWS = 250  # of each other kind
_MOST_TRACKS = 40
_MOST_WORKLOADS = 8
_MOST_POOLS = 5
_MOST_DESCRIBED = 40
_MOST_GAPS = 60
# Each routine relist leaves a moment unseen. Over weeks, drawing those would hatch half the timeline.
_ALWAYS_DRAWN = timedelta(seconds=10)
_PIXELS = 2000
_SHORT = "Short of pods"


class TrackKey(NamedTuple):
    lane: str
    what: str


class Track(Struct):
    lane: str
    what: str
    drawing: SafeString
    is_workload: bool = False  # `what` is its key


class Timeline(Struct):
    tracks: list[Track]  # of a pool or a node, and a taint
    other_tracks: list[Track]
    background: SafeString  # the grid and the gaps, drawn behind every track
    ticks: list[Tick]
    is_cut: bool
    of_nodes: bool


def timeline(scoped: ScopedCluster, chronicle: Chronicle, began: datetime) -> Timeline:
    """The chronicle has both ends of its range."""
    return _Drafter(scoped, chronicle).timeline(began)


class _Drafter:
    def __init__(self, scoped: ScopedCluster, chronicle: Chronicle) -> None:
        filters = chronicle.filters
        assert filters.since
        assert filters.until
        self._chronicle = chronicle
        self._stored = chronicle.stored
        self._axis = Axis(filters.since, filters.until)
        kept = {"key": filters.key, "effect": filters.effect, "change": filters.change, **filters.location}
        self._pen = Pen(scoped, self._axis, {"kind": chronicle.kinds, "workload": chronicle.workload, **kept})
        self._is_cut = False
        self._drawn_from: dict[str, datetime] = {}  # by lane
        self._first_seen: list[datetime] = []

    def timeline(self, began: datetime) -> Timeline:
        chronicle = self._chronicle
        draws_lives = TAINTS in chronicle.kinds and not chronicle.workload
        tracks = self._taint_lives() if draws_lives else []
        other_tracks = [*self._spells(), *self._taint_marks(), *self._entry_marks()]
        gaps = unseen_bars(self._stored, min([began, *self._first_seen]), self._axis)
        return Timeline(
            tracks=tracks,
            other_tracks=other_tracks,
            background=self._pen.background(widest(gaps)),
            ticks=self._axis.ticks(),
            is_cut=self._is_cut or len(gaps) > _MOST_GAPS,
            of_nodes=bool(chronicle.filters.location),
        )

    def _first[T](self, rows: QuerySet[Any, T], most: int = _MOST_SPANS) -> list[T]:
        listed = list(rows[:most])
        self._is_cut |= len(listed) == most
        return listed

    def _track(self, lane: str, what: str, drawing: SafeString, *, is_workload: bool = False) -> Track:
        """Where older rows are left out, it must not look quiet."""
        if lane in self._drawn_from:
            drawing = self._pen.left_out(self._drawn_from[lane]) + drawing
        return Track(lane, what, drawing, is_workload)

    def _taint_lives(self) -> list[Track]:
        filters = self._chronicle.filters
        lane = "node" if filters.location else "pool"
        rows = _spans(self._stored, filters, self._axis.end).values_list(lane, "taint", "start", "end", "action_id")
        ended = self._first(rows.filter(end__gte=self._axis.start).order_by("-end"))
        lasting = self._first(rows.filter(end=None).order_by("-pk"))
        self._first_seen += [start for _, _, start, _, _ in ended]
        periods: dict[TrackKey, list[Period]] = defaultdict(list)
        for name, taint, start, end, action in ended + lasting:
            periods[TrackKey(name, taint)].append(Period(start, end, action))

        def last_change(key: TrackKey) -> datetime:
            return max(period.end or period.start for period in periods[key])

        matching = sorted(key for key in periods if _matches(Taint.from_text(key.what), filters))
        self._is_cut |= len(matching) > _MOST_TRACKS
        # Where there are too many, those that changed last are kept.
        return [
            Track(*key, self._pen.bars(self._axis.bars(periods[key]), Taint.from_text(key.what).effect))
            for key in sorted(nlargest(_MOST_TRACKS, matching, key=last_change))
        ]

    def _spells(self) -> list[Track]:
        """A track for each of the workloads that were short last, and one for all the others."""
        periods = defaultdict(list)
        for spells in self._chronicle.spells:
            listed = self._first(spells.values_list("start", "end", "pk", "workload"), _MOST_ROWS)
            if len(listed) == _MOST_ROWS:
                self._drawn_from.setdefault(_SHORT, listed[-1][0])
            for start, end, pk, workload in listed:
                periods[workload].append(Period(start, end, pk))
        keys = sorted(periods, key=lambda key: max((each.end or self._axis.end, each.start) for each in periods[key]))
        keys.reverse()
        tracks = [self._spell_track(key, periods[key], is_workload=True) for key in keys[:_MOST_WORKLOADS]]
        if others := keys[_MOST_WORKLOADS:]:
            theirs = [period for key in others for period in periods[key]]
            tracks.append(self._spell_track(f"and {len(others):,} more", theirs, is_workload=False))
        return tracks

    def _spell_track(self, what: str, periods: list[Period], *, is_workload: bool) -> Track:
        drawing = self._pen.bars(self._axis.bars(periods), "spell", "spells/")
        return self._track(_SHORT, what, drawing, is_workload=is_workload)

    def _taint_marks(self) -> list[Track]:
        """A workload's timeline has all taints as marks. Any other has those that are not on nodes."""
        chronicle = self._chronicle
        if chronicle.workload:
            return self._action_track("Taints", chronicle.actions)
        if TAINTS not in chronicle.kinds:
            return []
        changes: dict[str, QuerySet[Any]] = {
            "Device taints": queries.device_changes(self._stored, chronicle.filters),
            "NodePool taints": queries.pool_changes(self._stored, chronicle.filters),
        }
        tracks = []
        for lane, rows in changes.items():
            if ids := self._first(rows.reverse().values_list("action_id", flat=True)):
                tracks += self._action_track(lane, Action.objects.filter(pk__in=ids).order_by("-at", "-pk"))
        return tracks

    def _action_track(self, lane: str, newest_first: QuerySet[Action]) -> list[Track]:
        chronicle = self._chronicle
        actions = self._first(newest_first, _MOST_DESCRIBED)
        harm = chronicle.scope.narrow(Consequence.objects.filter(action__in=actions))
        if chronicle.workload:
            harm = harm.filter(workload=chronicle.workload)
        harmful = set(harm.exclude(kind=Consequence.Kind.UNBLOCKED).values_list("action_id", flat=True))
        marks = [Mark(each.at, f"{each.pk}/", each.pk in harmful, descriptions.describe(each)) for each in actions]
        return [Track(lane, "", self._pen.marks(marks))] if marks else []

    def _entry_marks(self) -> list[Track]:
        """A track for each kind, and for the comings and goings of each of the busiest pools."""
        rows = []
        for entries in self._chronicle.entries:
            listed = self._first(entries.values_list("pk", "at", "kind", "pools"), _MOST_ROWS)
            if len(listed) == _MOST_ROWS:
                self._drawn_from.update((KIND_OF_ENTRY[kind].capitalize(), listed[-1][1]) for _, _, kind, _ in listed)
            rows += listed
        if not rows:
            return []
        harmful = self._harmful(since=min(at for _, at, _, _ in rows))
        texts = self._sentences([pk for pk, *_ in rows])
        marks: dict[str, dict[str, list[Mark]]] = {name: defaultdict(list) for name in KIND_OF_ENTRY.values()}
        for pk, at, kind, pools in rows:
            pool = pools[0] if kind == Entry.Kind.NODES else ""
            marks[KIND_OF_ENTRY[kind]][pool].append(Mark(at, f"entries/{pk}/", pk in harmful, texts.get(pk, "")))
        return [track for name, by_pool in marks.items() for track in self._tracks_of_kind(name, by_pool)]

    def _tracks_of_kind(self, name: str, by_pool: dict[str, list[Mark]]) -> list[Track]:
        lane = name.capitalize()
        pools = sorted(by_pool, key=lambda pool: (-len(by_pool[pool]), pool))
        tracks = [self._track(lane, pool, self._pen.marks(by_pool[pool])) for pool in sorted(pools[:_MOST_POOLS])]
        if others := pools[_MOST_POOLS:]:
            theirs = [mark for pool in others for mark in by_pool[pool]]
            tracks.append(self._track(lane, f"and {len(others):,} more", self._pen.marks(theirs)))
        return tracks

    def _harmful(self, since: datetime) -> set[int | None]:
        chronicle = self._chronicle
        impacts = chronicle.scope.narrow(Impact.objects.filter(cluster=self._stored, at__gte=since))
        if chronicle.workload:
            impacts = impacts.filter(workload=chronicle.workload).exclude(kind=Impact.Kind.UNBLOCKED)
        else:
            impacts = impacts.filter(kind=Impact.Kind.STRANDED)
        return set(impacts.values_list("entry_id", flat=True))

    def _sentences(self, ids: list[int]) -> dict[int, str]:
        """For hovering, where there are few enough."""
        if len(ids) > _MOST_DESCRIBED:
            return {}
        entries = stored_timeline.redacted(Entry.objects.filter(pk__in=ids), self._chronicle.scope.namespaces)
        return {entry.pk: telling.entry_sentence(entry) for entry in entries}


def _spans(stored: StoredCluster, filters: Filters, end: datetime) -> QuerySet[TaintSpan]:
    """A span with no node is a whole pool's."""
    spans = TaintSpan.objects.filter(cluster=stored, start__lte=end)
    if filters.key:
        spans = spans.filter(taint__startswith=filters.key)
    if filters.pool and not filters.node:
        return spans.filter(pool=filters.pool).exclude(node="")
    return spans.filter(node=filters.node)


def _matches(taint: Taint, filters: Filters) -> bool:
    return filters.key in ("", taint.key) and filters.effect in ("", taint.effect)


def unseen_bars(stored: StoredCluster, began: datetime, axis: Axis) -> list[Bar]:
    return axis.bars(_gaps(stored, axis) + _unwatched(stored, began, axis))


def widest(gaps: list[Bar]) -> list[Bar]:
    """As many as are drawn."""
    return nlargest(_MOST_GAPS, gaps, key=lambda bar: bar.width)


def _gaps(stored: StoredCluster, axis: Axis) -> list[Period]:
    shortest = min(axis.length / _PIXELS, _ALWAYS_DRAWN)
    gaps = Gap.objects.filter(cluster=stored, end__gte=axis.start, start__lte=axis.end)
    longest_first = gaps.alias(length=F("end") - F("start")).filter(length__gte=shortest).order_by("-length")
    return [Period(start, end) for start, end in longest_first.values_list("start", "end")[:_MOST_SPANS]]


def _unwatched(stored: StoredCluster, began: datetime, axis: Axis) -> list[Period]:
    """The range's ends that lie before the history began, or after collection stopped."""
    periods = []
    if axis.start < began:
        periods.append(Period(axis.start, min(began, axis.end)))
    last_seen = stored.taken_at or began
    if is_overdue(last_seen, axis.end) or (stored.error and last_seen < axis.end):
        periods.append(Period(max(last_seen, axis.start), axis.end))
    return periods
