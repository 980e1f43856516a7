from collections import Counter

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboard import caveats
from dashboard.access.scope import display_name
from dashboard.models import Mute
from dashboard.viewpoint import Viewpoint, cluster_page
from dashboard.views.common import for_administrators, page_of
from scheduling.engine.errors import InputError

_LONGEST_NOTE = 500


@cluster_page
def audit(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    active, muted = v.findings(), v.findings(muted=True)
    chosen = [
        each for each in (muted if request.GET.get("muted") else active) if request.GET.get("id", each.id) == each.id
    ]
    page = page_of(request, chosen, 40)
    context = {
        "caveats": caveats.of_workloads(v) + caveats.of_muted(len(muted)),
        "page": page,
        "rows": [(v.told(each), v.mutes.get(each.key)) for each in page],
        "counts": list(Counter(each.id for each in active).items()),
        "total": len(active),
        "muted_count": len(muted),
        "longest_note": _LONGEST_NOTE,
    }
    return v.render(request, "audit.html", context)


@require_POST
@cluster_page
@for_administrators
def mute(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    key, note = request.POST.get("finding", ""), request.POST.get("note", "").strip()
    if key in v.mutes and "note" not in request.POST:
        v.mutes[key].delete()
    elif all(each.key != key for each in v.findings()):
        raise Http404("That finding is gone, or is muted already.")
    elif not (0 < len(note) <= _LONGEST_NOTE and note.isprintable()):
        raise InputError(f"Say why it is muted, in one line of at most {_LONGEST_NOTE} characters.")
    else:
        Mute.objects.get_or_create(
            cluster=v.stored, finding=key, defaults={"note": note, "author": display_name(v.viewer.user)}
        )
    return redirect(v.url("audit"))
