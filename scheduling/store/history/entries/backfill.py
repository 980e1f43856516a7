"""Gives snapshots that were stored before tolerations had rows their tolerations and changed templates.

It works from the newest back, a stretch between two whole snapshots at a time, each in a transaction of its own.
So the rows are right at every moment, for as far back as they go.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import batched
from math import inf

from django.db import transaction
from django.db.models import QuerySet

from scheduling.engine.errors import Conflict
from scheduling.engine.history.template_changes import TemplateComparison
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.models import Backfill, Entry, Snapshot, StoredCluster, TolerationSpan
from scheduling.store.history.entries.moment import BATCH, Moment
from scheduling.store.history.entries.templates import number, template_entry
from scheduling.store.history.entries.tolerations import SpanKey, TolerationSpans, key_of
from scheduling.store.lease import lock_first
from scheduling.store.snapshots import states
from scheduling.store.snapshots.bodies import decode_delta

logger = logging.getLogger(__name__)


def run(seconds: float = inf) -> None:
    """Of every cluster. After so long it gives up the stretch that it is in."""
    deadline = time.monotonic() + seconds
    for stored in StoredCluster.objects.filter(backfill__isnull=False):
        try:
            while time.monotonic() < deadline and _step_back(stored, deadline):
                pass
        except Conflict as error:
            logger.warning("Cannot read the tolerations in the snapshots of %s: %s", stored.name, error)


def begin(stored: StoredCluster) -> None:
    """Writes the rows of the last such snapshot, which all later ones build on."""
    if Backfill.objects.filter(cluster=stored, has_begun=False).exists():
        _step_back(stored)


def _step_back(stored: StoredCluster, deadline: float = inf) -> bool:
    """Whether there may be more to do."""
    if not (progress := Backfill.objects.filter(cluster=stored).first()):
        return False
    as_found = Backfill.objects.filter(cluster=stored, number=progress.number, has_begun=progress.has_begun)
    stretch = _Stretch(stored)
    if progress.has_begun:
        for snapshot in _snapshots_leading_to(stored, progress.number):
            if time.monotonic() > deadline:
                return True
            stretch.replay(snapshot)
    else:
        stretch.start_at(progress.number)
    with transaction.atomic():
        # Another process may have done the same, or dropped the cluster's history.
        if not (lock_first(StoredCluster.objects.filter(pk=stored.pk)) and as_found.exists()):
            return True
        if stretch.first is None:
            as_found.delete()
            return False
        if progress.has_begun:
            stretch.join_later_rows()
        stretch.write()
        as_found.update(number=stretch.first, has_begun=True)
    return True


def _snapshots_leading_to(stored: StoredCluster, last: int) -> list[Snapshot]:
    """From the whole one before it. None where it is the oldest."""
    wholes = stored.snapshots.filter(is_whole=True, number__lt=last).order_by("-number")
    # One query, so that pruning cannot take rows away in between.
    rows: QuerySet[Snapshot] = stored.snapshots.filter(number__gte=wholes.values("number")[:1], number__lte=last)
    return list(rows.order_by("number"))


class _Stretch:
    """The rows that some snapshots would have had, had they been the only ones."""

    def __init__(self, stored: StoredCluster) -> None:
        self._stored = stored
        self.first: int | None = None
        self._cluster = Cluster()
        self._last_at: datetime | None = None
        self._open: dict[str, dict[SpanKey, TolerationSpan]] = defaultdict(dict)  # by workload
        self._ended: list[TolerationSpan] = []
        self._entries: list[Entry] = []

    def start_at(self, snapshot_number: int) -> None:
        """Where that has been pruned, the oldest that is left stands in."""
        snapshot = self._stored.snapshots.filter(number__gte=snapshot_number).defer("body").order_by("number").first()
        if snapshot:
            cluster = states.state_of(self._stored, snapshot.number, snapshot.state)
            self._follow(Cluster(), cluster, Delta(facts=cluster.facts), Moment(self._stored, snapshot.taken_at))
            self.first = snapshot.number

    def replay(self, snapshot: Snapshot) -> None:
        """The first must be whole."""
        if snapshot.body:
            before, delta = self._cluster, decode_delta(snapshot.body)
            self._cluster = (Cluster() if snapshot.is_whole else before).apply(delta)
            self._follow(before, self._cluster, delta, Moment(self._stored, snapshot.taken_at, self._last_at))
        self.first = self.first or snapshot.number
        self._last_at = snapshot.taken_at

    def _follow(self, before: Cluster, after: Cluster, delta: Delta, moment: Moment) -> None:
        comparison = TemplateComparison(before, after, delta)
        number(self._entries, comparison.new_revisions())
        self._entries += [template_entry(moment, difference) for difference in comparison.differences()]
        spans = TolerationSpans(moment, comparison)
        spans.compare_with(list(self._open_spans(spans.workloads)))
        for span in (*spans.ended, *spans.dropped):
            del self._open[span.workload][key_of(span)]
        self._ended += spans.ended
        for span in spans.started:
            self._open[span.workload][key_of(span)] = span

    def _open_spans(self, workloads: Collection[str] | None = None) -> Iterator[TolerationSpan]:
        for workload in self._open if workloads is None else workloads:
            yield from self._open[workload].values()

    def join_later_rows(self) -> None:
        """A stored row that starts where this stretch ends has really started earlier."""
        assert self._last_at
        earlier_starts = defaultdict(list)
        for later in TolerationSpan.objects.filter(cluster=self._stored, start=self._last_at).order_by("pk"):
            if span := self._open[later.workload].pop(key_of(later), None):
                earlier_starts[span.start].append(later.pk)
        for start, ids in earlier_starts.items():
            for batch in batched(ids, BATCH, strict=False):
                TolerationSpan.objects.filter(pk__in=batch).update(start=start)
        for span in self._open_spans():
            span.end = self._last_at

    def write(self) -> None:
        TolerationSpan.objects.bulk_create([*self._ended, *self._open_spans()], BATCH)
        Entry.objects.bulk_create(self._entries, BATCH)
