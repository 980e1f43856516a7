"""Prometheus metrics, read from the database so that every web process gives the same. Labels are bounded."""

from collections import Counter
from collections.abc import Iterator

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from dashboard.services.mutes import Mutes
from scheduling.engine.audit.assessment import Assessment
from scheduling.engine.model.references import WorkloadRef
from scheduling.models import StoredCluster
from scheduling.store.snapshots.assessments import newest_assessment
from scheduling.store.snapshots.forecasts import newest_forecast

_MOST_NAMESPACES = 50
_OTHER_NAMESPACES = "(others)"  # no namespace can have this name


class _Clusters(Collector):
    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"podfit_{name}", meaning, labels=["cluster", *labels])

        age = gauge("snapshot_age_seconds", "Since the newest snapshot.")
        failing = gauge("collection_failing", "1 where the last collection failed.")
        failures = CounterMetricFamily("podfit_collection_failures", "Collections that failed.", labels=["cluster"])
        blocked = gauge("blocked_workloads", "Workloads with a pod that no node fits, or that is refused.")
        blocked_by = gauge("blocked_workloads_by_cause", "The same, by where and why.", "namespace", "cause")
        stranded = gauge("stranded_workloads", "Workloads that run now and could not come back.")
        findings = gauge("findings", "Audit findings that are not muted.", "id", "severity")
        ahead_age = gauge("look_ahead_age_seconds", "Since the snapshot that the audit last looked ahead from.")
        lag = gauge("processing_lag_seconds", "The age of the oldest snapshot that is not processed, or 0.")
        for stored in StoredCluster.objects.filter(source=StoredCluster.Source.LIVE):
            failing.add_metric([stored.name], bool(stored.error))
            failures.add_metric([stored.name], stored.failures)
            now = timezone.now()
            lag.add_metric([stored.name], (now - (stored.unprocessed_since or now)).total_seconds())
            if stored.taken_at:
                assessment = newest_assessment(stored)
                mutes = Mutes.of(stored)
                ahead = newest_forecast(stored)
                found = assessment.findings + (ahead.forecast.findings if ahead else [])
                unmuted = [finding for finding in found if not mutes.covering(finding)]
                if ahead:
                    ahead_age.add_metric([stored.name], (now - ahead.taken_at).total_seconds())
                age.add_metric([stored.name], (now - stored.taken_at).total_seconds())
                blocked.add_metric([stored.name], list(assessment.trouble().values()).count("blocked"))
                for labels, number in sorted(_blocked_by_cause(assessment).items()):
                    blocked_by.add_metric([stored.name, *labels], number)
                stranded.add_metric([stored.name], [finding.id for finding in unmuted].count("stranded"))
                counts = Counter((finding.id, finding.severity) for finding in unmuted)
                for labels, number in sorted(counts.items()):
                    findings.add_metric([stored.name, *labels], number)
        yield from (age, failing, failures, blocked, blocked_by, stranded, findings, ahead_age, lag)


def _blocked_by_cause(assessment: Assessment) -> Counter[tuple[str, str]]:
    """Each workload counts once, under the cause of its pods that have waited longest."""
    causes: dict[WorkloadRef, str] = {}
    for stuck in assessment.stuck:
        if stuck.blocked:
            causes.setdefault(WorkloadRef(stuck.kind, stuck.namespace, stuck.name), stuck.cause.rule)
    by_namespace = Counter(workload.namespace for workload in causes)
    worst = {namespace for namespace, _ in by_namespace.most_common(_MOST_NAMESPACES)}
    return Counter(
        (workload.namespace if workload.namespace in worst else _OTHER_NAMESPACES, cause)
        for workload, cause in causes.items()
    )


def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.PODFIT_METRICS_TOKEN
    if not (token and constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}")):
        return HttpResponse("Send PODFIT_METRICS_TOKEN as a bearer token.\n", "text/plain", status=401)
    registry = CollectorRegistry()
    registry.register(_Clusters())
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)
