from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.services import caveats
from dashboard.services.previewing import preview_for, scenario_from
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import pools
from scheduling.engine.plans.scenario import ACTIONS
from scheduling.engine.plans.what_if import Preview
from scheduling.engine.wording import count, listing


@cluster_page
def what_if(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """The whole scenario is in the address, so that it can be sent for review."""
    query = request.GET
    context: dict[str, object] = {"actions": ACTIONS, "pools": list(pools(scoped.cluster))[:1000]}
    action = query.get("action", "")
    # A link from a pool or a node fills the form in, and leaves the taint to the reader.
    if action and ("taint" in query or action not in ("taint", "tolerate")):
        fields = (query.get(name, "") for name in ("nodes", "selector", "pool", "taint", "workload"))
        try:
            preview = preview_for(scoped, scenario_from(action, *fields))
            context |= {"preview": preview, "outcome": _outcome(preview), "caveats": caveats.of_snapshot(scoped)}
            context["json_url"] = f"{reverse('api:what_if', args=[scoped.stored.slug])}?{query.urlencode()}"
        except InputError as error:
            return scoped.render(request, "what_if.html", context | {"error": error}, 400)
    return scoped.render(request, "what_if.html", context)


def _outcome(preview: Preview) -> str:
    effects = (
        (preview.evicted, "evict {}", "pod"),
        (preview.stranded, "leave {} with no node", "workload"),
        (preview.daemonset_gaps, "keep {} off some nodes", "DaemonSet"),
        (preview.unblocked, "unblock {}", "workload"),
    )
    clauses = [text.format(count(len(members), noun)) for members, text, noun in effects if members]
    return f"It would {listing(clauses, 4)}." if clauses else "Nothing would be evicted, stranded or unblocked."
