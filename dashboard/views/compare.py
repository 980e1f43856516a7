"""Two times side by side."""

from collections import defaultdict
from datetime import timedelta

from django.http import HttpRequest, HttpResponse

from dashboard.viewpoint import Viewpoint, cluster_page, parse_time
from scheduling.store.states import oldest_time

_MOST_ROWS = 100


@cluster_page
def compare(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    until = parse_time(request.GET.get("until", ""))
    oldest = oldest_time(v.stored)
    since = parse_time(request.GET.get("since", ""))
    context: dict[str, object] = {"since": since or max(oldest, v.taken_at - timedelta(days=1)), "until": until}
    if since:
        then, now = (
            Viewpoint(v.viewer, v.stored.slug, max(time, oldest)) for time in sorted((since, until or v.taken_at))
        )
        context |= _differences(then, now) | {"then": then, "now": now}
    return v.render(request, "history/compare.html", context)


def _differences(then: Viewpoint, now: Viewpoint) -> dict[str, object]:
    old, new = then.cluster.objects.nodes, now.cluster.objects.nodes
    retainted = defaultdict(list)
    for name in sorted(old.keys() & new.keys()):
        if (was := set(old[name].taints)) != (has := set(new[name].taints)):
            retainted[tuple(sorted(was - has)), tuple(sorted(has - was))].append(name)
    keys = dict.fromkeys([*now.trouble, *then.trouble])
    turned = [
        (key, then.trouble.get(key), now.trouble.get(key))
        for key in keys
        if then.trouble.get(key) != now.trouble.get(key)
    ]
    return {
        "retainted": [(*change, names) for change, names in retainted.items()][:_MOST_ROWS],
        "joined": sorted(new.keys() - old.keys()),
        "left": sorted(old.keys() - new.keys()),
        "replaced": sorted(name for name in old.keys() & new.keys() if old[name].uid != new[name].uid),
        "turned": turned[:_MOST_ROWS],
        "turned_count": len(turned),
    }
