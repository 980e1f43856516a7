"""Works out what two states of a cluster add to its entries, spells and tolerations, and then writes it."""

from scheduling.engine.audit.assessment import Assessment
from scheduling.engine.history.template_changes import TemplateComparison
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import combined
from scheduling.models import Impact, Nowhere, StoredCluster
from scheduling.store.history.entries import backfill
from scheduling.store.history.entries.moment import BATCH, Moment
from scheduling.store.history.entries.nodes import NodeEntries
from scheduling.store.history.entries.preemptions import PreemptionEntries
from scheduling.store.history.entries.spells import Spells
from scheduling.store.history.entries.templates import TemplateEntries
from scheduling.store.history.entries.tolerations import TolerationSpans
from scheduling.store.snapshots.step import Step


class EntryWriter:
    """Make it outside the transaction, once the one before it has been written. `write` it inside, exactly once.

    `before` is the last writer's `after`, however many snapshots ago, and the steps lead from one to the other.
    `stored` is as it was before them, and the assessment is of `after`. An empty step is worth a writer too, since
    spells come with time.
    """

    def __init__(
        self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step], assessment: Assessment
    ) -> None:
        backfill.begin(stored)
        self._moment = moment = Moment.of(stored, steps)
        delta = combined(step.delta for step in steps)
        comparison = TemplateComparison(before, after, delta)
        self._templates = TemplateEntries(moment, comparison)
        self._tolerations = TolerationSpans(moment, comparison)
        self._tolerations.compare_with_stored()

        earlier = Nowhere.objects.filter(cluster=stored).first()
        self._was_nowhere = set(earlier.workloads if earlier else ())
        self._nowhere = set(assessment.nowhere)
        # At first sight the nodes were there already.
        self._nodes = NodeEntries(moment, before if stored.head else after, after, delta)
        self._nodes.blame(sorted(self._nowhere - self._was_nowhere), sorted(self._was_nowhere - self._nowhere))
        self._preemptions = PreemptionEntries(moment, before, after, steps)
        self._spells = Spells(moment, before, after, assessment.stuck)

    def write(self) -> None:
        """Call it after the taints' consequences of the same snapshots are written."""
        self._tolerations.write()
        turns = self._templates.write()
        self._nodes.write(explained={impact.workload for impact in turns})
        self._preemptions.write()
        if self._nowhere != self._was_nowhere:
            self._write_recoveries()
            Nowhere.objects.update_or_create(cluster=self._moment.stored, defaults={"workloads": sorted(self._nowhere)})
        self._spells.write()

    def _write_recoveries(self) -> None:
        """Whatever blocks these later is not what stranded them."""
        turns = Impact.objects.filter(
            cluster=self._moment.stored,
            workload__in=self._was_nowhere - self._nowhere,
            kind__in=(Impact.Kind.STRANDED, Impact.Kind.UNBLOCKED),
        )
        latest = dict(turns.order_by("at", "pk").values_list("workload", "kind"))
        recovered = [key for key, kind in latest.items() if kind == Impact.Kind.STRANDED]
        Impact.objects.bulk_create([self._moment.impact(None, Impact.Kind.UNBLOCKED, key) for key in recovered], BATCH)
