from django.http import HttpRequest, HttpResponse
from msgspec.structs import astuple

from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.subjects import split_kind
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import wants
from dashboard.views.forms import SearchForm
from scheduling.engine.search import search as search_cluster
from scheduling.engine.search import search_kind
from scheduling.store.history import queries

_MOST_IN_THE_MENU = 5
_MOST_ON_THE_PAGE = 15


@cluster_page
def search(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    text = SearchForm.read(request.GET)["q"]
    is_menu = wants(request, "suggestions")
    context: dict[str, object] = {"text": text}
    if text:
        context |= _matches(scoped, text, _MOST_IN_THE_MENU if is_menu else _MOST_ON_THE_PAGE)
    return render_page(request, scoped, "parts/matches.html" if is_menu else "search.html", context)


def _matches(scoped: ScopedCluster, text: str, most: int) -> dict[str, object]:
    """In the snapshot, and in the history for what the snapshot no longer has."""
    kind, words = split_kind(scoped.cluster, text, scoped.scope.sees)
    if kind:
        matches = search_kind(scoped.cluster, kind, words, scoped.scope.sees, most)
    else:
        matches = search_cluster(scoped.cluster, words, scoped.scope.sees, most)
    pod_name = words.rpartition("/")[2]
    evictions = scoped.scope.narrow(queries.recent_evictions(scoped.stored)).filter(pod__contains=pod_name)
    past_pods = [row for row in evictions[:most] if row.subject not in scoped.cluster.objects.pods]
    past_taints = [taint for taint in queries.recent_taints(scoped.stored, text)[:most] if taint not in matches.taints]
    longest = max(len(past_pods), len(past_taints), *map(len, astuple(matches)))
    return {
        "found": matches,
        "evicted": [row for row in past_pods if row.confirmed],
        "gone": [row for row in past_pods if not row.confirmed],
        "past": past_taints,
        "is_empty": not longest,
        "is_cut": longest == most,
    }
