"""What has made no pod Pending yet."""

from dashboard.services.questions.base import Answer, Question
from scheduling.engine.audit.finding import FINDING_IDS, Finding, most_severe_first
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.errors import InputError
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.wording import count, listing
lazy from dashboard.services.caveats import of_muted
lazy from dashboard.services.questions.vantage import Vantage
lazy from scheduling.engine.workloads.incoming import selected_workloads


class AuditAnswer(Answer, kw_only=True):
    findings: list[Finding]


class AuditQuestion(Question[AuditAnswer], kw_only=True):
    verb = "audit"
    answer_type = AuditAnswer

    selector: str = ""
    ignored: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for typed in self.ignored:
            if typed not in FINDING_IDS:
                raise InputError(f"No finding has the id {typed!r}: choose from {listing(FINDING_IDS, 20, 'or')}.")
        parse_selector(self.selector)

    def answer(self, vantage: Vantage) -> AuditAnswer:
        def is_asked_for(namespace: str) -> bool:
            """Nodes and pools have none, and everyone sees them."""
            return self.reports(namespace) and (not namespace or vantage.sees(namespace))

        remarks = vantage.check_namespace(self.namespace)
        forecast = vantage.forecast()
        everything = most_severe_first(vantage.findings() + forecast.findings)
        in_scope = self._selected([finding for finding in everything if is_asked_for(finding.namespace)], vantage)
        unmuted = [finding for finding in in_scope if not vantage.is_muted(finding)]
        findings = [with_pod_names(finding, vantage.sees) for finding in unmuted if finding.id not in self.ignored]

        caveats = vantage.audit_caveats() + forecast.caveats(is_asked_for)
        if muted := len(in_scope) - len(unmuted):
            caveats += of_muted(muted)
        if left_out := len(unmuted) - len(findings):
            caveats.append(f"--ignore left out {count(left_out, 'finding')}")
        scope = vantage.scope_words(self.namespace)
        return AuditAnswer(findings=findings, caveats=caveats, scope=scope, remarks=remarks)

    def _selected(self, findings: list[Finding], vantage: Vantage) -> list[Finding]:
        if not (requirements := parse_selector(self.selector)):
            return findings
        selected = selected_workloads(vantage.cluster, requirements)
        return [finding for finding in findings if WorkloadRef.of(finding.kind, finding.subject).key in selected]
