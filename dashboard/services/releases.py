"""What is said of a whole manifest, on its page, in the terminal and in Markdown alike."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from dashboard.services import presenting
from dashboard.services.culprits import culprit_fields
from dashboard.services.json_shapes import ManifestEntry, SkippedEntry
from scheduling.engine.diagnosis.document import Diagnosis, Preemption
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.release.manifest import PoolLoss
from scheduling.engine.simulation.autoscaling.growth import describe_new_nodes
from scheduling.engine.wording import count, listing
from scheduling.sources.files.field_lines import MOST_LOCATED
from scheduling.sources.files.manifest_contents import ManifestContents, Mistake, Skipped, Source

Tone = Literal["bad", "warn", "good"]
GLYPHS = {"bad": "✕", "warn": "▲", "good": "✓"}
_MOST_KINDS = 12
_MOST_VICTIMS = 2


class Judged(Struct):
    diagnosis: Diagnosis
    source: Source  # at the field that is at fault, if one is
    document: Source

    @property
    def tone(self) -> Tone:
        if self.diagnosis.is_short_of_pods:
            return "bad"
        if self.diagnosis.verdict == "unknown" or presenting.needs_caution(self.diagnosis):
            return "warn"
        return "good"

    @property
    def glyph(self) -> str:
        return GLYPHS[self.tone]

    @property
    def outcome(self) -> str:
        placed = self.diagnosis.placed or self.diagnosis.verdict
        if preemption := self.diagnosis.preemption:
            placed += f", by evicting {_victims(preemption)}"
        if self.diagnosis.new_nodes:
            placed += f", with {describe_new_nodes(self.diagnosis.new_nodes)}"
        if at_risk := self.diagnosis.replicas_at_risk:
            return f"{placed}, {at_risk:,} at risk"
        return f"{placed}, not fully checked" if self.is_unknown else placed

    @property
    def is_unknown(self) -> bool:
        diagnosis = self.diagnosis
        return diagnosis.verdict == "unknown" or (diagnosis.resolves_by == "scale-up" and bool(diagnosis.unchecked))


class Report(Struct):
    workloads: list[Judged]
    mistakes: list[Mistake]
    skipped: list[Skipped]
    source_caveats: list[str]  # of the snapshot or dump
    pool_losses: list[PoolLoss] = []  # those that the reader may see

    @property
    def pool_loss_rows(self) -> list[tuple[str, str, str]]:
        return [
            (GLYPHS["bad" if loss.is_harmful else "warn"], f"{loss.kind} {loss.subject}", loss.text)
            for loss in self.pool_losses
        ]

    @property
    def harms_other_workloads(self) -> bool:
        return any(loss.is_harmful for loss in self.pool_losses)

    @property
    def worst_first(self) -> list[Judged]:
        return sorted(self.workloads, key=_badness)

    @property
    def unjudged(self) -> list[Skipped]:
        return [entry for entry in self.skipped if entry.may_make_pods]

    @property
    def passed_over(self) -> str:
        """A sentence that counts the objects which show no sign of making pods."""
        kinds = Counter(entry.kind for entry in self.skipped if not entry.may_make_pods)
        if not kinds:
            return ""
        counts = listing((f"{kind} ({number:,})" for kind, number in kinds.most_common()), _MOST_KINDS)
        return f"Passed over {count(kinds.total(), 'object')} with no sign of pods: {counts}."

    @property
    def troubles(self) -> list[str]:
        """A clause for each thing that is known to be wrong."""
        clauses = []
        if self.mistakes:
            clauses.append(f"the manifest has {count(len(self.mistakes), 'mistake')}, so part of it is not judged")
        if harmed := [loss for loss in self.pool_losses if loss.is_harmful]:
            pools = listing(dict.fromkeys(loss.pool for loss in harmed))
            clauses.append(f"the change to NodePool {pools} would shut out {count(len(harmed), 'workload')}")
        failures = Counter(_failure(judged.diagnosis) for judged in self.workloads if judged.tone == "bad")
        total = count(len(self.workloads), "workload")
        return clauses + [f"{number:,} of {total} would {failure}" for failure, number in failures.items()]

    @property
    def caveats(self) -> list[str]:
        """A clause for each thing that the answer does not cover."""
        clauses = list(self.source_caveats)
        doubtful = [judged for judged in self.workloads if judged.tone == "warn"]
        if unknown := sum(judged.is_unknown for judged in doubtful):
            clauses.append(f"{count(unknown, 'workload')} could not be fully checked")
        if shaky := sum(each.diagnosis.verdict == "fits" and not each.diagnosis.new_nodes for each in doubtful):
            clauses.append(f"{count(shaky, 'workload')} may not start")
        if unjudged := [f"{entry.kind} {entry.name}" for entry in self.unjudged]:
            clauses.append(f"{listing(unjudged)} may make pods that were not judged")
        return clauses

    @property
    def on_pools(self) -> list[str]:
        """A clause for each thing that rests on an autoscaler, and fails nothing."""
        clauses = []
        if waiting := sum(judged.diagnosis.resolves_by == "scale-up" for judged in self.workloads):
            clauses.append(f"{count(waiting, 'workload')} must wait for new nodes")
        if narrowed := sum(not loss.is_harmful for loss in self.pool_losses):
            clauses.append(f"{count(narrowed, 'workload')} on other nodes could no longer get a new one")
        return clauses

    @property
    def tone(self) -> Tone:
        if self.troubles:
            return "bad"
        return "warn" if self.caveats or self.on_pools else "good"

    @property
    def glyph(self) -> str:
        return GLYPHS[self.tone]

    @property
    def headline(self) -> str:
        if self.troubles:
            text = "; ".join([*self.troubles, *self.on_pools, *self.caveats])
            return text[0].upper() + text[1:]
        if buts := [*self.on_pools, *self.caveats]:
            return f"No workload is known to be blocked, but {'; '.join(buts)}"
        if not self.workloads:
            return "Every workload could still be provisioned"
        return "Every pod of every workload is placed"


def report_on(
    manifest: ManifestContents, diagnoses: list[Diagnosis], caveats: list[str], pool_losses: Iterable[PoolLoss] = ()
) -> Report:
    sources = manifest.sources_by_workload()
    workloads = []
    for diagnosis in diagnoses:
        key = WorkloadRef.of(diagnosis.kind, diagnosis.subject).key
        source = sources[key].pop(0)
        if source.path:
            diagnosis.notes.append(
                f"It is judged by {source.path} alone: its operator may change the pods or make more."
            )
        workloads.append(Judged(diagnosis, source, source))
    return located(Report(workloads, [], manifest.skipped, caveats, list(pool_losses)), manifest)


def located(report: Report, manifest: ManifestContents) -> Report:
    """With the line of each field that is at fault, which only whoever has the manifest's text can find."""
    problems = [judged for judged in report.workloads if judged.diagnosis.cause]
    for judged in problems[:MOST_LOCATED]:
        judged.source = manifest.at_field(judged.document, culprit_fields(judged.diagnosis, judged.document))
    report.mistakes = manifest.located_mistakes
    return report


def json_fields(report: Report) -> dict[str, object]:
    """What `explain -f` has beside its diagnoses."""
    sources = [
        ManifestEntry(each.diagnosis.kind, each.diagnosis.subject, **_place(each.document)) for each in report.workloads
    ]
    skipped = [
        SkippedEntry(each.kind, each.name, may_make_pods=each.may_make_pods, **_place(each.source))
        for each in report.skipped
    ]
    return {"headline": report.headline, "sources": sources, "skipped": skipped, "pool_losses": report.pool_losses}


def _place(source: Source) -> dict[str, Any]:
    return {"file": source.file, "line": source.line, "template": source.template, "path": source.path}


def _failure(diagnosis: Diagnosis) -> str:
    if diagnosis.old_pods_left:
        return "stall in a rollout"
    if diagnosis.state == "refused":
        return "have pods refused" if diagnosis.replicas and diagnosis.replicas.ready else "be refused"
    if diagnosis.resolves_by == "preemption" and not diagnosis.replicas_left_over:
        return "run only by preempting other pods"
    if diagnosis.replicas_at_risk and not diagnosis.replicas_left_over:
        return "risk leaving replicas Pending"
    return "have replicas left Pending" if diagnosis.fits or diagnosis.new_nodes else "fit on no node"


def _victims(preemption: Preemption) -> str:
    """Only those that the reader may see are named."""
    names = preemption.victims[:_MOST_VICTIMS]
    if others := preemption.victim_count - len(names):
        names.append(count(others, "other pod" if names else "pod"))
    return listing(names, most=len(names))


def _badness(judged: Judged) -> tuple[int, bool]:
    return list(GLYPHS).index(judged.tone), judged.diagnosis.verdict != "blocked"
