from collections import Counter

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.access.scope import display_name
from dashboard.models import Mute
from dashboard.services import caveats
from dashboard.services.choices import check_choice
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.views.common import for_administrators, page_of
from scheduling.engine.audit.finding import FINDING_IDS
from scheduling.engine.errors import InputError

_LONGEST_NOTE = 500


@cluster_page
def audit(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    check_choice("finding", request.GET.get("id", ""), FINDING_IDS)
    active, muted = scoped.findings(), scoped.findings(muted=True)
    chosen = [
        each for each in (muted if request.GET.get("muted") else active) if request.GET.get("id", each.id) == each.id
    ]
    page = page_of(request, chosen, 40)
    context = {
        "caveats": caveats.of_workloads(scoped) + caveats.of_muted(len(muted)),
        "page": page,
        "rows": [(scoped.with_pod_names(each), scoped.mutes.covering(each)) for each in page],
        "counts": list(Counter(each.id for each in active).items()),
        "total": len(active),
        "muted_count": len(muted),
        "idle_mutes": scoped.mutes.idle(muted) if scoped.viewer.is_administrator and not scoped.past else [],
        "longest_note": _LONGEST_NOTE,
    }
    return scoped.render(request, "audit.html", context)


@require_POST
@cluster_page
@for_administrators
def mute(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """Mutes with a note, and unmutes without one. Either is safe to send twice."""
    key = request.POST.get("finding", "")
    if "note" in request.POST:
        _mute(scoped, key, request.POST["note"].strip())
    else:
        Mute.objects.filter(cluster=scoped.stored, finding=key).delete()
    return redirect(scoped.url("audit"))


def _mute(scoped: ScopedCluster, key: str, note: str) -> None:
    if not (finding := next((each for each in scoped.assessment.findings if each.key == key), None)):
        raise Http404("That finding is gone.")
    if not (0 < len(note) <= _LONGEST_NOTE and note.isprintable()):
        raise InputError(f"Say why it is muted, in one line of at most {_LONGEST_NOTE} characters.")
    if not scoped.mutes.covering(finding):
        fields = {"note": note, "author": display_name(scoped.viewer.user), "particulars": finding.particulars}
        Mute.objects.update_or_create(
            cluster=scoped.stored, finding=key, defaults=fields | {"created_at": timezone.now()}
        )
