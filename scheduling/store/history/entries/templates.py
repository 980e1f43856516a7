"""Entries for changed templates."""

import msgspec

from scheduling.engine.history.template_changes import TemplateComparison, TemplateDifference
from scheduling.engine.model.references import WorkloadRef
from scheduling.models import Entry, Impact
from scheduling.store.history.entries.moment import BATCH, Moment


def template_entry(moment: Moment, difference: TemplateDifference) -> Entry:
    return moment.entry(
        Entry.Kind.TEMPLATE,
        namespace=WorkloadRef.parse(difference.workload).namespace,
        workload=difference.workload,
        owner=difference.owner,
        revision=difference.revision,
        previous_revision=difference.previous_revision,
        steering=msgspec.to_builtins(difference.change),
    )


def number(entries: list[Entry], new_revisions: dict[str, tuple[str, str]]) -> list[Entry]:
    """Gives the entries that waited for a revision's number the one that has come, and returns those."""
    numbered = []
    for entry in entries:
        previous, revision = new_revisions.get(entry.workload, (None, ""))
        if not entry.revision and entry.previous_revision == previous:
            entry.revision = revision
            numbered.append(entry)
    return numbered


class TemplateEntries:
    def __init__(self, moment: Moment, comparison: TemplateComparison) -> None:
        self._moment = moment
        self._new_revisions = comparison.new_revisions()
        self._entries = []
        for difference in comparison.differences():
            changed = moment.of_template(difference.workload, comparison.controller(difference.workload))
            entry = template_entry(changed, difference)
            entry.fitted_before, entry.fitted_after = comparison.fitted(difference)
            self._entries.append(entry)

    def write(self) -> list[Impact]:
        unnumbered = Entry.objects.filter(
            cluster=self._moment.stored, workload__in=self._new_revisions, kind=Entry.Kind.TEMPLATE, revision=""
        )
        Entry.objects.bulk_update(number(list(unnumbered), self._new_revisions), ["revision"], BATCH)
        Entry.objects.bulk_create(self._entries, BATCH)
        turned = [entry for entry in self._entries if bool(entry.fitted_before) != bool(entry.fitted_after)]
        return Impact.objects.bulk_create(map(self._impact, turned), BATCH)

    def _impact(self, entry: Entry) -> Impact:
        kind = Impact.Kind.UNBLOCKED if entry.fitted_after else Impact.Kind.STRANDED
        changed = Moment(self._moment.stored, entry.at, entry.after)
        return changed.impact(entry, kind, entry.owner, fitted=entry.fitted_after or entry.fitted_before)
