"""Keeps the life of each toleration in each workload."""

from collections.abc import Collection, Iterable
from itertools import batched

from scheduling.engine.history.template_changes import TemplateComparison
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import Toleration
from scheduling.models import TolerationSpan
from scheduling.store.history.entries.moment import BATCH, Moment

SpanKey = tuple[str, Toleration]  # with the workload's key


def key_of(span: TolerationSpan) -> SpanKey:
    return span.workload, Toleration(span.key, span.operator, span.value, span.effect, span.seconds)


def new_span(moment: Moment, workload: str, toleration: Toleration) -> TolerationSpan:
    reference = WorkloadRef.parse(workload)
    return TolerationSpan(
        cluster=moment.stored,
        workload=workload,
        kind=reference.kind,
        namespace=reference.namespace,
        name=reference.name,
        key=toleration.key,
        operator=toleration.operator,
        value=toleration.value,
        effect=toleration.effect,
        seconds=toleration.toleration_seconds,
        start=moment.at,
    )


class TolerationSpans:
    def __init__(self, moment: Moment, comparison: TemplateComparison) -> None:
        self._moment = moment
        self._comparison = comparison
        self._tolerations = comparison.tolerations()
        self.started: list[TolerationSpan] = []
        self.ended: list[TolerationSpan] = []
        self.dropped: list[TolerationSpan] = []  # of short-lived Jobs and the like

    @property
    def workloads(self) -> Collection[str] | None:
        """Whose open spans it must be compared with. None is everyone's."""
        return None if self._comparison.is_whole else self._tolerations.keys()

    def compare_with_stored(self) -> None:
        spans = TolerationSpan.objects.filter(cluster=self._moment.stored, end=None)
        self.compare_with(spans if self.workloads is None else spans.filter(workload__in=self.workloads))

    def compare_with(self, open_spans: Iterable[TolerationSpan]) -> None:
        kept = set()
        for span in open_spans:
            if not self._has_ended(span):
                kept.add(key_of(span))
            elif self._comparison.was_short_lived(span.workload, span.start.timestamp(), self._moment.at.timestamp()):
                self.dropped.append(span)
            else:
                span.end = self._changed(span.workload).at
                self.ended.append(span)
        for workload, tolerations in self._tolerations.items():
            new = [each for each in sorted(tolerations, key=str) if (workload, each) not in kept]
            self.started += [new_span(self._changed(workload), workload, toleration) for toleration in new]

    def _changed(self, workload: str) -> Moment:
        return self._moment.of_template(workload, self._comparison.controller(workload))

    def _has_ended(self, span: TolerationSpan) -> bool:
        if span.workload in self._tolerations:
            return key_of(span)[1] not in self._tolerations[span.workload]
        # It may have gone while its kind could not be read.
        return self._comparison.is_whole and self._comparison.is_surely_gone(span.workload)

    def write(self) -> None:
        TolerationSpan.objects.bulk_update(self.ended, ["end"], batch_size=100)
        for batch in batched((span.pk for span in self.dropped), BATCH, strict=False):
            TolerationSpan.objects.filter(pk__in=batch).delete()
        TolerationSpan.objects.bulk_create(self.started, BATCH)
