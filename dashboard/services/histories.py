"""What `podfit history` and the API's history list."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from dashboard.access.scope import Scope
from dashboard.services import freshness
from dashboard.services.choices import check_filters, check_range
from dashboard.services.json_shapes import History
from dashboard.services.lost_taints import lost_taints
from scheduling.engine.history.steering import TolerationDifference
from scheduling.models import Consequence, Entry, StoredCluster
from scheduling.store.history import queries, telling, timeline
from scheduling.store.history.queries import Filters
from scheduling.store.history.records import EntryRecord, Harm, SpellRecord, TolerationRecord


class HistoryLists:
    """Each is oldest first. A filter of taints leaves out what has no key or effect to go by."""

    def __init__(
        self, stored: StoredCluster, scope: Scope, filters: Filters, workload: str, stretch: slice = slice(None)
    ) -> None:
        self._stored = stored
        self._scope = scope
        self._filters = filters
        self._workload = workload
        self._stretch = stretch
        self._selection = timeline.Selection((), workload, filters.node, filters.pool, filters.since, filters.until)
        self._asks_for_taints = bool(filters.key or filters.effect or filters.change or filters.action)

    def history(self) -> History:
        stored, filters, stretch = self._stored, self._filters, self._stretch
        on_devices = self.bearing_on_it(queries.device_changes(stored, filters))
        answer = History(
            changes=list(queries.records(self.bearing_on_it(queries.changes(stored, filters))[stretch])),
            harm=self._told(queries.consequences(stored, filters).exclude(kind=Consequence.Kind.UNBLOCKED)),
            snapshot=freshness.of_newest(stored),
            lost=[] if self._workload else lost_taints(stored, filters)[stretch],
            device_changes=queries.device_records(on_devices[stretch]),
            device_harm=self._told(queries.device_harm(stored, filters)),
            pool_changes=list(queries.records(self.bearing_on_it(queries.pool_changes(stored, filters))[stretch])),
            toleration_changes=self._tolerations(),
            entries=self._entry_records(),
            spells=self._spells(),
        )
        check_range(filters.since, filters.until)
        found = (answer.changes, answer.device_changes, answer.pool_changes, answer.toleration_changes, answer.entries)
        if stored.head and not any(found):
            check_filters(stored, self._scope, filters)
        return answer

    def unblocked(self) -> list[Harm]:
        return self._told(queries.consequences(self._stored, self._filters).filter(kind=Consequence.Kind.UNBLOCKED))

    def _told(self, consequences: QuerySet[Consequence]) -> list[Harm]:
        return list(map(queries.harm_record, self.its_own(consequences)[self._stretch]))

    def bearing_on_it(self, changes: QuerySet[Any]) -> QuerySet[Any]:
        """Of these taint changes, those that hurt or helped the workload, if one was asked for."""
        if not self._workload:
            return changes
        consequences = self.its_own(Consequence.objects.filter(cluster=self._stored))
        return changes.filter(action__in=consequences.values("action"))

    def its_own(self, consequences: QuerySet[Consequence]) -> QuerySet[Consequence]:
        visible = self._scope.narrow(consequences)
        return visible.filter(workload=self._workload) if self._workload else visible

    def _tolerations(self) -> list[TolerationRecord]:
        if self._filters.action:
            return []
        return list(islice(self._toleration_changes(), self._stretch.start, self._stretch.stop))

    def _toleration_changes(self) -> Iterator[TolerationRecord]:
        for entry, difference in timeline.toleration_changes(self._stored, self._selection, self._scope.namespaces):
            if _matches(difference, self._filters):
                yield telling.toleration_record(entry, difference)

    def _entry_records(self) -> list[EntryRecord]:
        if self._asks_for_taints:
            return []
        return list(telling.entry_records(self._entries()[self._stretch].iterator(), self._scope.namespaces))

    def _entries(self) -> QuerySet[Entry]:
        return timeline.entries(self._stored, self._selection, self._scope.namespaces).reverse()

    def _spells(self) -> list[SpellRecord]:
        if self._asks_for_taints or self._filters.location:
            return []
        rows = timeline.spells(self._stored, self._selection, self._scope.namespaces).reverse()
        on_page = rows.select_related("starting_entry", "starting_action")[self._stretch]
        return [telling.spell_record(spell, self._scope.namespaces) for spell in on_page.iterator()]


def _matches(difference: TolerationDifference, filters: Filters) -> bool:
    effects = [side.effect for side in (difference.toleration, difference.previous) if side]
    has_the_key = filters.key in ("", difference.toleration.key)
    return has_the_key and filters.effect in ("", *effects) and filters.change in ("", difference.change)
