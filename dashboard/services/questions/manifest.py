"""Of a manifest that has not been applied yet."""

from typing import Self

from msgspec.structs import replace

from dashboard.services.questions.base import Answer, Question
from dashboard.services.questions.explain import ExplainQuestion, diagnose_named
from dashboard.services.releases import Report, report_on
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import matches, parse_selector
from scheduling.engine.release import diagnose_manifest, first_mistakes
from scheduling.engine.wording import listing
from scheduling.sources.files.manifest_contents import ManifestContents
from scheduling.sources.files.manifests import ParsedManifest
lazy from dashboard.services.questions.vantage import Vantage

_MOST_WORKLOADS_SENT = 1000
_KINDS_OFTEN_ABSENT = ("ResourceQuota", "LimitRange", "MutatingWebhookConfiguration")


class ManifestAnswer(Answer, kw_only=True):
    report: Report
    named: list[Diagnosis]
    mistakes: list[str]
    now: float

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [*(judged.diagnosis for judged in self.report.workloads), *self.named]


class ManifestQuestion(Question[ManifestAnswer], kw_only=True):
    """Its namespace may be made along with it, so that need not exist yet."""

    verb = "manifest"
    answer_type = ManifestAnswer

    manifest: ParsedManifest
    names: tuple[str, ...] = ()
    selector: str = ""

    @classmethod
    def beside(cls, question: ExplainQuestion, manifest: ParsedManifest) -> Self:
        """The selector then chooses among the manifest's workloads, and the names are explained as well."""
        if question.at:
            raise InputError("A manifest is judged against the cluster as it is now, not at another time.")
        return cls(
            manifest=manifest,
            names=question.names,
            selector=question.selector,
            namespace=question.namespace,
            usual_namespace=question.usual_namespace,
        )

    def as_sent(self) -> Self:
        return replace(self, manifest=self.manifest.without_secrets())

    def answer(self, vantage: Vantage) -> ManifestAnswer:
        contents = self.manifest.contents
        if contents.mistakes and not contents.workloads:
            raise InputError("\n".join(first_mistakes(contents.mistakes)))
        admit(contents, vantage)
        if self.selector:
            _keep_selected(contents, self.selector)
        report, mistakes = judge(contents, vantage, vantage.caveats())
        return ManifestAnswer(
            report=report,
            named=diagnose_named(vantage, self.names, self.namespace, self.usual_namespace),
            mistakes=mistakes,
            now=vantage.now,
            caveats=report.caveats,
            remarks=vantage.how_to_complete(_KINDS_OFTEN_ABSENT),
        )


def admit(contents: ManifestContents, vantage: Vantage) -> None:
    """Refuses what the asker may not have judged, and completes the rest from the cluster."""
    workloads = [*contents.workloads, *(borrower.workload for borrower in contents.borrowers)]
    if vantage.is_shared and len(workloads) > _MOST_WORKLOADS_SENT:
        raise InputError(f"A server judges at most {_MOST_WORKLOADS_SENT:,} workloads at once: send them in parts.")
    # Judging a pod in a namespace tells of the claims and pods there.
    if not all(vantage.sees(workload.namespace) for workload in workloads):
        raise InputError("The manifest has a workload outside your namespaces.")
    contents.lend_templates(vantage.cluster.objects.controllers)


def judge(contents: ManifestContents, vantage: Vantage, caveats: list[str]) -> tuple[Report, list[str]]:
    """With its first mistakes."""
    judgement = diagnose_manifest(vantage.cluster, contents, vantage.now)
    losses = [loss for loss in judgement.pool_losses if vantage.sees(ObjectRef.parse(loss.subject).namespace)]
    if contents.supporting.node_pools and not vantage.is_whole:
        caveats = [*caveats, "what its NodePools do outside your namespaces is not shown"]
    if evicted := [pod.key for pod in judgement.evicted if vantage.sees(pod.namespace)]:
        caveats = [*caveats, f"its DeviceTaintRules would evict {listing(evicted)}"]
    if contents.supporting.device_taint_rules and not vantage.is_whole:
        caveats = [*caveats, "what its DeviceTaintRules do outside your namespaces is not shown"]
    return report_on(contents, vantage.shown(judgement.diagnoses), caveats, losses), first_mistakes(judgement.mistakes)


def _keep_selected(contents: ManifestContents, selector: str) -> None:
    requirements = parse_selector(selector)
    contents.workloads = [
        workload
        for workload in contents.workloads
        if workload.template and matches(requirements, workload.template.labels)
    ]
    if not contents.workloads:
        unmatched = f"No workload in the manifest has pods that match {selector}: check the selector."
        raise InputError("\n".join([*first_mistakes(contents.mistakes), unmatched]))
