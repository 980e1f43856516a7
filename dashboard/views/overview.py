from collections import defaultdict

from django.http import HttpRequest, HttpResponse

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page, with_cluster
from dashboard.views.entries import entries
from dashboard.views.forms import OverviewForm, StatusForm
from scheduling.engine.audit.finding import tally
from scheduling.engine.audit.stuck import Stuck
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.indexes.unreadable import describe_unreadable
from scheduling.engine.plugins.registry import PLUGINS
from scheduling.store.history import queries

_REFUSED = "Refused"
_TITLES = {
    _REFUSED: "Refused by the API server",
    **{plugin.name: plugin.title for plugin in PLUGINS},
    "Unreadable": "Cannot be judged",
    "Scheduler": "A node fits, and the pod still waits",
    "Autoscaler": "Needs a new node",
    "Queue": "Held by a queue",
}
_MOST_IN_A_GROUP = 6
_MOST_IN_AN_OPEN_GROUP = 200
_MOST_ENTRIES = 6


@cluster_page
def overview(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    open_rule = OverviewForm.read(request.GET)["rule"]
    by_rule = defaultdict(list)
    for stuck in scoped.stuck:
        by_rule[_REFUSED if stuck.state == "refused" else stuck.cause.rule].append(stuck)
    groups = [_group(scoped, rule, members, is_open=rule == open_rule) for rule, members in by_rule.items()]
    blocked = [stuck for stuck in scoped.stuck if stuck.blocked]
    findings = scoped.findings()
    stranded = [finding for finding in findings if finding.id == "stranded"]
    muted = scoped.findings(muted=True)
    muted_stranded = sum(finding.id == "stranded" for finding in muted)
    recent = queries.actions(scoped.stored, queries.Filters(until=scoped.at))[:_MOST_ENTRIES]
    context = {
        "caveats": caveats.of_workloads(scoped) + caveats.of_muted(muted_stranded, "stranded workload"),
        "muted_count": len(muted),
        "unreadable": describe_unreadable(caveats.unreadable_objects(scoped)),
        "groups": groups,
        "waiting": sum(stuck.pod_count for stuck in scoped.stuck),
        "blocked": sum(stuck.pod_count for stuck in blocked),
        "nothing_fits": not any(stuck.fits for stuck in blocked if stuck.pod_count),
        "refused": sum(stuck.is_workload for stuck in blocked),
        "stranded": stranded[:_MOST_IN_A_GROUP],
        "stranded_count": len(stranded),
        "findings": tally(finding for finding in findings if finding.id != "stranded"),
        "entries": entries(scoped, recent),
    }
    return render_page(request, scoped, "overview.html", context)


def _group(scoped: ScopedCluster, rule: str, members: list[Stuck], *, is_open: bool) -> dict[str, object]:
    listed = members[: _MOST_IN_AN_OPEN_GROUP if is_open else _MOST_IN_A_GROUP]
    return {
        "rule": rule,
        "title": _TITLES.get(rule, rule),
        "pods": sum(stuck.pod_count for stuck in members),
        "workloads": sum(stuck.is_workload for stuck in members),
        "shown": [(stuck, with_pod_names(stuck.cause, scoped.scope.sees)) for stuck in listed],
        "others": len(members) - len(listed),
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
