from collections import Counter, defaultdict

from django.http import HttpRequest, HttpResponse

from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.views.history import entries
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.indexes.unreadable import in_words
from scheduling.engine.plugins.registry import PLUGINS
from scheduling.store.history import queries

_TITLES = {
    **{plugin.name: plugin.title for plugin in PLUGINS},
    "Unreadable": "Cannot be judged",
    "Scheduler": "A node fits, and the pod still waits",
}
_MOST_IN_A_GROUP, _MOST_IN_AN_OPEN_GROUP = 6, 200


@cluster_page
def overview(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    by_rule = defaultdict(list)
    for stuck in scoped.stuck:
        by_rule[stuck.cause.rule].append(stuck)
    groups = []
    for rule, members in by_rule.items():
        shown = members[: _MOST_IN_AN_OPEN_GROUP if request.GET.get("rule") == rule else _MOST_IN_A_GROUP]
        groups.append(
            {
                "rule": rule,
                "title": _TITLES.get(rule, rule),
                "pods": sum(each.pod_count for each in members),
                "shown": [(each, with_pod_names(each.cause, scoped.scope.sees)) for each in shown],
                "others": len(members) - len(shown),
            }
        )
    findings = scoped.findings()
    stranded = [each for each in findings if each.id == "stranded"]
    muted = scoped.findings(muted=True)
    muted_stranded = sum(each.id == "stranded" for each in muted)
    recent = queries.actions(scoped.stored, queries.Filters(until=scoped.at))[:6]
    context = {
        "caveats": caveats.of_workloads(scoped) + caveats.of_muted(muted_stranded, "stranded workload"),
        "muted_count": len(muted),
        "unreadable": in_words(caveats.unreadable_objects(scoped)),
        "groups": groups,
        "waiting": sum(each.pod_count for each in scoped.stuck),
        "blocked": sum(each.pod_count for each in scoped.stuck if each.blocked),
        "stranded": stranded[:_MOST_IN_A_GROUP],
        "stranded_count": len(stranded),
        "findings": Counter(each.id for each in findings if each.id != "stranded").most_common(),
        "entries": entries(scoped, recent),
    }
    return scoped.render(request, "overview.html", context)


@cluster_page
def status(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """An open page polls this, to learn of a newer snapshot or of a failure."""
    shown = request.GET.get("shown", "")
    response = scoped.render(
        request, "parts/status.html", {"shown": shown, "is_newer": shown != str(scoped.stored.state)}
    )
    if shown == "0" and scoped.stored.head:
        response["HX-Refresh"] = "true"
    return response
