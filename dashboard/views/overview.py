from collections import Counter

from django.http import HttpRequest, HttpResponse

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page, with_cluster
from dashboard.views.common import shows_all
from dashboard.views.entries import entries
from dashboard.views.forms import OverviewForm, StatusForm
from dashboard.views.last_day import last_day
from dashboard.views.waiting import WaitingWorkload, in_sum, rule_of, title_of, waiting_workloads
from scheduling.engine.audit.finding import tally
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.indexes.unreadable import describe_unreadable
from scheduling.engine.wording import listing
from scheduling.store.history import queries

_MOST_IN_THE_HEADLINE = 2
_MOST_WORKLOADS = 12
_MOST_WORKLOADS_ON_REQUEST = 100
_MOST_REASONS = 3
_MOST_STRANDED = 6
_MOST_ENTRIES = 6


@cluster_page
def overview(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    findings = scoped.findings()
    stranded = [finding for finding in findings if finding.id == "stranded"]
    muted = scoped.findings(muted=True)
    muted_stranded = sum(finding.id == "stranded" for finding in muted)
    recent = queries.actions(scoped.stored, queries.Filters(until=scoped.at))[:_MOST_ENTRIES]
    context = {
        **_what_waits(request, scoped),
        "caveats": caveats.of_workloads(scoped) + caveats.of_muted(muted_stranded, "stranded workload"),
        "muted_count": len(muted),
        "unreadable": describe_unreadable(caveats.unreadable_objects(scoped)),
        "stranded": stranded[:_MOST_STRANDED],
        "stranded_count": len(stranded),
        "findings": tally(finding for finding in findings if finding.id != "stranded"),
        "entries": entries(scoped, recent),
        "day": last_day(scoped),
    }
    return render_page(request, scoped, "overview.html", context)


def _what_waits(request: HttpRequest, scoped: ScopedCluster) -> dict[str, object]:
    rule = OverviewForm.read(request.GET)["rule"]
    workloads = waiting_workloads(scoped.stuck)
    current = [workload for workload in workloads if not workload.lead.superseded]
    chosen = [workload for workload in workloads if rule in ("", rule_of(workload.lead))]
    shown = chosen[: _MOST_WORKLOADS_ON_REQUEST if shows_all(request) else _MOST_WORKLOADS]
    rules = Counter(rule_of(workload.lead) for workload in workloads)
    return {
        "workloads": workloads,
        "leading": current[:_MOST_IN_THE_HEADLINE],
        "not_leading": len(current[_MOST_IN_THE_HEADLINE:]),
        "in_sum": listing(list(in_sum(workloads)), most=10) if workloads else "",
        "rules": [(name, title_of(name), number) for name, number in rules.most_common()],
        "offers_rules": bool(rule) or (len(workloads) > _MOST_WORKLOADS and len(rules) > 1),
        "rows": [_row(scoped, workload) for workload in shown],
        "not_shown": len(chosen) - len(shown),
    }


def _row(scoped: ScopedCluster, workload: WaitingWorkload) -> dict[str, object]:
    reasons = workload.reasons[:_MOST_REASONS]
    return {
        "workload": workload,
        "reasons": [(each, title_of(rule_of(each)), with_pod_names(each.cause, scoped.scope.sees)) for each in reasons],
        "other_pods": sum(each.pod_count for each in workload.reasons[_MOST_REASONS:]),
    }


@with_cluster
def status(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """An open page polls this, to learn of a newer snapshot or of a failure."""
    shown = StatusForm.read(request.GET)["shown"]
    context = {"shown": shown, "is_newer": shown != scoped.version}
    response = render_page(request, scoped, "parts/status.html", context)
    # The waiting page gives way to the real one at the first snapshot.
    if shown == "0" and scoped.stored.head:
        response["HX-Refresh"] = "true"
    return response
