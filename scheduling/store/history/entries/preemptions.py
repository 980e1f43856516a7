"""Entries for preemptions, with who took whose place."""

from datetime import timedelta

from msgspec import Struct

from scheduling.engine.history.preemptions import Party, PreemptionFinder, preemptor_among
from scheduling.engine.indexes.pools import NO_POOL, pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.models import Entry, Impact
from scheduling.store.history.entries.folding import Folder
from scheduling.store.history.entries.moment import BATCH, Moment
from scheduling.store.snapshots.step import Step

# A snapshot can fall between a victim's mark and its preemptor's nomination.
_NOMINATED_WITHIN = timedelta(minutes=2)


class _Preemption(Struct):
    moment: Moment
    victim: Impact
    preemptor: Party | None


class PreemptionEntries:
    def __init__(self, moment: Moment, before: Cluster, after: Cluster, steps: list[Step]) -> None:
        stored = moment.stored
        self._moment = moment
        self._after = after
        self._found: list[_Preemption] = []
        finder = PreemptionFinder(before, after, [step.delta for step in steps])
        victims = finder.victims() if stored.head else []
        unclaimed = self._unclaimed()
        claimants = finder.claimants() if victims or unclaimed else {}
        for victim in victims:
            step, pod = steps[victim.step], victim.pod
            marked = Moment.of(stored, [step])
            impact = marked.impact(None, Impact.Kind.PREEMPTED, victim.workload, pod=pod.name, node=pod.node)
            preemptor = preemptor_among(claimants.get(pod.node, []), victim.priority, victim.step)
            self._found.append(_Preemption(marked, impact, preemptor))
        self._claimed: dict[int, list[Impact]] = {}
        for entry_id, impacts in unclaimed.items():
            preemptors = [preemptor_among(claimants.get(impact.node, []), None, 0) for impact in impacts]
            if any(preemptors):
                self._claimed[entry_id] = impacts
                for impact, preemptor in zip(impacts, preemptors, strict=True):
                    self._found.append(_Preemption(Moment(stored, impact.at, impact.after), impact, preemptor))

    def _unclaimed(self) -> dict[int, list[Impact]]:
        """By entry, the victims whose preemptor may be yet to be seen."""
        entries = Entry.objects.filter(
            cluster=self._moment.stored,
            kind=Entry.Kind.PREEMPTION,
            workload="",
            at__gte=self._moment.at - _NOMINATED_WITHIN,
        )
        return {entry.pk: list(entry.impacts.order_by("pk")) for entry in entries}

    def write(self) -> None:
        if not self._found:
            return
        # Their victims are filed afresh.
        Entry.objects.filter(pk__in=self._claimed).delete()
        folder = Folder(self._moment, {each.victim.node for each in self._found})
        for each in sorted(self._found, key=lambda each: each.moment.at):
            each.victim.pk = None
            each.victim.entry = folder.file(self._entry(each), each.victim.node, "preempted")
            each.victim.by_pod = each.preemptor.pod.name if each.preemptor else ""
        folder.save()
        Impact.objects.bulk_create([each.victim for each in self._found], BATCH)

    def _entry(self, preemption: _Preemption) -> Entry:
        node = self._after.objects.nodes.get(preemption.victim.node)
        pool = pool_of(node, self._after.policy).name if node else NO_POOL
        entry = preemption.moment.entry(Entry.Kind.PREEMPTION, pools=[pool])
        if preemptor := preemption.preemptor:
            entry.namespace = preemptor.pod.namespace
            entry.workload = entry.owner = preemptor.workload
        return entry
