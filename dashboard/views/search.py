from django.http import HttpRequest, HttpResponse
from msgspec.structs import astuple

from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.services.subjects import without_kind
from dashboard.views.common import wants
from scheduling.engine.search import search as search_cluster
from scheduling.store.history import queries


@cluster_page
def search(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    text, is_menu = request.GET.get("q", "").strip()[:300], wants(request, "suggestions")
    context: dict[str, object] = {"text": text}
    if text:
        most = 5 if is_menu else 15
        found = search_cluster(scoped.cluster, without_kind(text), scoped.scope.sees, most)
        evictions = scoped.scope.narrow(queries.recent_evictions(scoped.stored)).filter(
            pod__contains=text.rpartition("/")[2]
        )
        evicted = [each for each in evictions[:most] if each.subject not in scoped.cluster.objects.pods]
        past = [each for each in queries.recent_taints(scoped.stored, text)[:most] if each not in found.taints]
        longest = max(len(evicted), len(past), *map(len, astuple(found)))
        context |= {
            "found": found,
            "evicted": [each for each in evicted if each.confirmed],
            "gone": [each for each in evicted if not each.confirmed],
            "past": past,
            "is_empty": not longest,
            "is_cut": longest == most,
        }
    return scoped.render(request, "parts/matches.html" if is_menu else "search.html", context)
