from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.services import caveats, parameters
from dashboard.services.previewing import preview_for
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import pools
from scheduling.engine.plans.preview import Evicted, Preview
from scheduling.engine.plans.scenario import ACTIONS
from scheduling.engine.wording import count, listing

_MOST_POOLS = 1000
_MOST_EVICTIONS = 60


@cluster_page
def what_if(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """The whole scenario is in the address, so that it can be sent for review."""
    query = parameters.read(parameters.ScenarioParameters, {"action": "", **request.GET.dict()})
    context: dict[str, object] = {"actions": ACTIONS, "pools": list(pools(scoped.cluster))[:_MOST_POOLS]}
    # A link from a pool or a node fills the form in, and leaves the taint to the reader.
    awaits_taint = query.action in ("taint", "tolerate") and "taint" not in query.model_fields_set
    if not query.action or awaits_taint:
        return render_page(request, scoped, "what_if.html", context)
    try:
        preview = preview_for(scoped, query.scenario())
    except InputError as error:
        return render_page(request, scoped, "what_if.html", context | {"error": error}, status=400)
    api_path = reverse("api:what_if", args=[scoped.stored.slug])
    context |= {
        "preview": preview,
        "outcome": _outcome(preview),
        "first_evictions": _first_evictions(preview),
        "caveats": caveats.of_snapshot(scoped),
        "json_url": f"{api_path}?{request.GET.urlencode()}",
    }
    return render_page(request, scoped, "what_if.html", context)


def _first_evictions(preview: Preview) -> list[tuple[Evicted, str]]:
    destinations = preview.destinations
    return [(eviction, destinations.get(eviction.pod, "")) for eviction in preview.evicted[:_MOST_EVICTIONS]]


def _outcome(preview: Preview) -> str:
    effects = []
    if preview.evicted:
        effects.append(f"evict {count(len(preview.evicted), 'pod')}")
    if preview.unplaced:
        effects.append(f"leave {count(len(preview.unplaced), 'replacement')} Pending")
    if preview.preempted:
        effects.append(f"preempt {count(len(preview.preempted), 'other pod')}")
    if preview.stranded:
        effects.append(f"leave {count(len(preview.stranded), 'workload')} with no node")
    if preview.daemonset_gaps:
        effects.append(f"keep {count(len(preview.daemonset_gaps), 'DaemonSet')} off some nodes")
    if preview.unblocked:
        effects.append(f"unblock {count(len(preview.unblocked), 'workload')}")
    if not effects:
        return "Nothing would be evicted, stranded or unblocked."
    return f"It would {listing(effects, len(effects))}."
