from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.access import submissions
from dashboard.access.scope import display_name
from dashboard.models import Mute
from dashboard.services import caveats
from dashboard.services.mutes import incident_of
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import for_administrators, page_of
from dashboard.views.forms import AuditForm, MuteForm
from scheduling.engine.audit.finding import Finding, tally
from scheduling.engine.errors import InputError

_LONGEST_NOTE = 500
_FINDINGS_IN_A_PAGE = 40


@cluster_page
def audit(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    query = AuditForm.read(request.GET)
    active = scoped.findings()
    muted = scoped.findings(muted=True)
    listed = muted if query["muted"] else active
    if query["id"]:
        listed = [finding for finding in listed if finding.id == query["id"]]
    page = page_of(request, listed, _FINDINGS_IN_A_PAGE)
    can_unmute = scoped.viewer.is_administrator and not scoped.past
    context = {
        "caveats": caveats.of_findings(scoped),
        "page": page,
        "rows": [_row(scoped, finding) for finding in page],
        "counts": tally(active),
        "total": len(active),
        "muted_count": len(muted),
        "idle_mutes": scoped.mutes.idle(muted) if can_unmute else [],
        "longest_note": _LONGEST_NOTE,
    }
    return render_page(request, scoped, "audit.html", context)


def _row(scoped: ScopedCluster, finding: Finding) -> tuple[Finding, str, Mute | None]:
    return scoped.with_pod_names(finding), incident_of(finding), scoped.mutes.covering(finding)


@require_POST
@cluster_page
@for_administrators
def mute(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """Mutes with a note, and unmutes without one. Either is safe to send twice."""
    form = MuteForm.read(request.POST)
    with transaction.atomic():
        if not submissions.receive(request).is_first:
            return redirect(scoped.url("audit"))
        if form["note"] is None:
            Mute.objects.filter(cluster=scoped.stored, finding=form["finding"]).delete()
        else:
            _mute(scoped, form["finding"], form["note"].strip(), form["incident"])
    return redirect(scoped.url("audit"))


def _mute(scoped: ScopedCluster, key: str, note: str, incident_shown: str) -> None:
    finding = next((finding for finding in scoped.all_findings if finding.key == key), None)
    if not finding:
        raise Http404("That finding is gone.")
    if incident_shown and incident_shown != incident_of(finding):
        raise InputError("That finding has changed since it was shown, so it was not muted. Look at the audit again.")
    if not (0 < len(note) <= _LONGEST_NOTE and note.isprintable()):
        raise InputError(f"Say why it is muted, in one line of at most {_LONGEST_NOTE} characters.")
    if scoped.mutes.covering(finding):
        return
    fields = {
        "note": note,
        "author": display_name(scoped.viewer.user),
        "particulars": finding.particulars,
        "created_at": timezone.now(),
    }
    Mute.objects.update_or_create(cluster=scoped.stored, finding=key, defaults=fields)
