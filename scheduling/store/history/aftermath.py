"""Works out what followed from some steps' taint changes, and then writes it. The changes are stored already."""

from collections.abc import Container

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.models import Gap, Report, StoredCluster, TaintChange
from scheduling.store import codec
from scheduling.store.history import actions, consequences, evictions, node_pools
from scheduling.store.history.devices import DeviceHistory
from scheduling.store.history.writer import stored_memory
from scheduling.store.snapshots.queue import Handover
from scheduling.store.snapshots.step import Step


class LooseEnds(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What a later snapshot may settle."""

    unexplained: list[evictions.Departure] = []
    stranded: list[str] = []  # the workloads that a change left with no node, until they have one


class AftermathWriter:
    def __init__(
        self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step], handovers: list[Handover]
    ) -> None:
        self._stored = stored
        self._after = after
        self._steps = steps
        self._loose_ends = _stored_loose_ends(stored)
        self._changes = _changes_of(stored, handovers)
        self._withdrawn = [change for handover in handovers for change in handover.withdrawn]
        self._recovered: list[str] = []
        self._departures = list(evictions.departures(before, after, steps)) if stored.head else []
        self._fit_changes = consequences.find_fit_changes(before, after, self._changes)
        self._devices = DeviceHistory(stored, before, after, steps)
        self._pool_turns = node_pools.find_turns(before, after)

    def follow_stranded(self, in_trouble: Container[str]) -> None:
        turned = [fit for fit in (*self._fit_changes.workloads, *self._devices.fits) if fit.is_stranded_or_unblocked]
        waiting = set(self._loose_ends.stranded) - {fit.workload for fit in turned}
        self._recovered = consequences.recovered(self._after, sorted(waiting), in_trouble)
        still_stranded = waiting - set(self._recovered)
        newly_stranded = {fit.workload for fit in turned if fit.after == 0}
        self._loose_ends.stranded = sorted(still_stranded | newly_stranded)

    def write(self) -> None:
        began = min(step.at for step in self._steps)
        now = max(step.at for step in self._steps)
        consequences.write(self._stored, self._changes, self._fit_changes)
        self._devices.write(Gap.objects.filter(cluster=self._stored, end__range=(began, now)))
        node_pools.write_turns(self._stored, self._pool_turns, (began, now))
        consequences.write_recoveries(self._stored, self._recovered, now)
        departures = self._loose_ends.unexplained + self._departures
        self._loose_ends.unexplained = evictions.write(self._stored, self._after, departures, now)
        actions.withdraw(self._stored, self._withdrawn, began, now)
        Report.objects.filter(cluster=self._stored).update(loose_ends=codec.encode(self._loose_ends))


def _stored_loose_ends(stored: StoredCluster) -> LooseEnds:
    if body := Report.objects.filter(cluster=stored).values_list("loose_ends", flat=True).first():
        return codec.decode(body, LooseEnds)
    released = stored_memory(stored)
    return LooseEnds(released.unexplained, released.stranded)


def _changes_of(stored: StoredCluster, handovers: list[Handover]) -> list[TaintChange]:
    ids = [pk for handover in handovers for pk in handover.change_ids or ()]
    if not ids:
        return []
    rows = TaintChange.objects.filter(cluster=stored, pk__range=(min(ids), max(ids))).exclude(node="")
    return list(rows.order_by("pk").prefetch_related("action"))
